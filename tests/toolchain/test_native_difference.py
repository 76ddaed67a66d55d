"""Small libraries from g++, or from $CXX, stand for a compiler that is rebuilt."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from ttfuzz.harness.compilers.coverage import difference, mapping
from ttfuzz.harness.compilers.coverage.sites import SiteMap
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.engine.search.change import Builds, ChangeTally
from ttfuzz.harness.support.storage import short_hash

CXX = os.environ.get("CXX", "g++")
SOURCE = """
extern "C" int puts(const char *);
extern "C" [[noreturn]] void __assert_fail(const char *, const char *, unsigned, const char *);
#define KEPT __attribute__((noinline, used))
// first
namespace llvm {
KEPT static int up(int n) { return n + 11; }
KEPT static int down(int n) { return n - 12; }
KEPT int mode(int n) { static const int modes[] = {3, 1, 4}; return puts("fast") + modes[n]; }
KEPT int step(int n) { return up(n) * 3; }
KEPT int checked(int n) { if (n < 0) __assert_fail("n", "f", __LINE__, "g"); return down(n); }
}
namespace mlir::tt::ttl {
int calls;
KEPT int emit(int n) { ++calls; return puts(n ? "pack_tile" : "copy_tile") + llvm::step(n); }
namespace {
template <class Op> struct Lowering {
  KEPT static int rewrite(int n) {
    switch (n) {
      case 0: puts("a"); break;
      case 1: emit(5); break;
      case 2: llvm::step(7); puts("c"); break;
      case 3: emit(9); puts("d"); break;
      case 4: emit(emit(2)); break;
    }
    if (calls > 40) puts("many");
    return calls;
  }
};
}
struct AddOp { int verify(); int print(); };
int AddOp::verify() { return Lowering<AddOp>::rewrite(calls) + 1; }
int AddOp::print() { return puts("add"); }
}
"""
GROWTH = 'namespace mlir::tt::ttl { int grown(int n) { return puts("a new text") + n; } }\n\n'
# The tables have no symbols, and the first holds distances: so clang makes them of a switch.
TABLES = r"""
asm(R"(.pushsection .rodata.str1.1, "aMS", @progbits, 1
.Lrow: .asciz "row"
.Lcolumn: .asciz "column"
.section .rodata
.balign 4
.Lnames: .long .Lrow - .Lnames, .Lcolumn - .Lnames, .Lrow - .Lnames
.Lwidths: .long 32, 0, 16, 8
.Lbytes: .byte 65, 0, 66, 3
.popsection)");
extern "C" int note(const char *, int);
namespace mlir::tt::ttl {
KEPT const char *nameOf(long n) {
  const char *name;
  asm("lea .Lnames(%%rip), %%rcx; movslq (%%rcx,%1,4), %0; add %%rcx, %0"
      : "=r"(name) : "r"(n) : "rcx");
  return name;
}
KEPT int widthOf(long n) {
  asm("lea .Lwidths(%%rip), %%rcx; mov (%%rcx,%0,4), %k0" : "+r"(n) : : "rcx");
  return n;
}
KEPT int byteOf(long n) {
  asm("lea .Lbytes(%%rip), %%rcx; movzbl (%0,%%rcx), %k0" : "+r"(n) : : "rcx");
  return n;
}
KEPT const char *unitOf(int n) {
  switch (n) {
    case 0: return "fpu";
    case 1: return "sfpu";
    case 2: return "noc";
    case 3: return "l1";
  }
  return "none";
}
static const int sizes[] = {2048, 4096, 1088};
KEPT int sizeOf(int n) { return sizes[n]; }
KEPT double scaled(double x) { return x * 1.25; }
KEPT int logged(int n) { return note(__FILE__, __LINE__) + note("size", 77); }
KEPT int guarded(int n) { if (n > 8) __assert_fail("n <= 8", __FILE__, __LINE__, "g"); return n; }
}
"""
LAMBDAS = """
namespace mlir {
template <class F> KEPT static int walk(F visit) { return visit(tt::ttl::calls); }
}
namespace mlir::tt::ttl {
int first(int n) {
  // here
  n += walk([](int m) { return emit(m + 70); });
  return n + walk([](int m) { return emit(m * 90); });
}
int second(int n) {
  // there
  return n + walk([](int m) { return emit(m - 50); });
}
}
"""
LAMBDA = 'n += walk([](int m) { return puts(m ? "some" : "none"); });'


def inventory_of(path):
    return Inventory({path.name: File(path, short_hash(path.read_bytes()), 0)}, {}, {}, {})


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path / "cache"))

    def built(source, *flags):
        path = tmp_path / short_hash(source, flags) / "libTTLang.so"
        path.parent.mkdir()
        command = [CXX, "-O1", "-shared", "-fPIC", "-xc++", "-", "-o", path, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return inventory_of(path)

    return built


def changed(old, new):
    change = difference.between(old, new, SiteMap())
    assert change
    return {(each.function.name, each.how) for each in change.functions}


def listed(old, new):
    """As a gate does."""
    run = SimpleNamespace()
    ChangeTally(run, Builds(change=difference.between(old, new, SiteMap())), steered=True)
    assert run.change.changed_functions == len(run.change.functions)
    return [(row.name, row.how) for row in run.change.functions]


def test_the_map_has_what_people_wrote_in_the_dialect(build):
    names = {function.name for function in mapping.mapped(build(SOURCE)).functions}
    assert names == {"emit", "Lowering<AddOp>::rewrite", "AddOp::verify"}


def test_code_that_only_moved_is_unchanged_and_keeps_its_sites(build):
    old, new = build(SOURCE), build(SOURCE.replace("// first", GROWTH))
    assert changed(old, new) == {("grown", "added")}
    assert changed(new, old) == {("grown", "removed")}
    before, after = (mapping.mapped(each).functions for each in (old, new))
    after = [each for each in after if each.name != "grown"]
    assert [f.sites for f in before] == [f.sites for f in after]
    assert [f.start for f in before] != [f.start for f in after]


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize(
    ("text", "edited", "function"),
    [
        ("calls > 40", "calls > 41", "Lowering<AddOp>::rewrite"),
        ("pack_tile", "peck_tile", "emit"),
        ('"fast"', '"past"', "llvm::mode"),
        ("3, 1, 4", "3, 1, 5", "llvm::mode"),
        ("n + 11", "n + 13", "llvm::up"),
        ("return up(n)", "return down(n)", "llvm::step"),
    ],
)
def test_an_edit_names_its_function_and_no_other(build, text, edited, function, moves):
    source = SOURCE.replace(text, edited).replace("// first", GROWTH * moves)
    assert changed(build(SOURCE), build(source)) - {("grown", "added")} == {(function, "changed")}


def elsewhere_on_disk(source, folder):
    return f'#line {len(folder) * 10} "/{folder}/lib/Lowering.cpp"\n{source}'


def test_another_folder_other_lines_and_shifted_tables_change_no_function(build):
    old = build(elsewhere_on_disk(SOURCE + TABLES, "src"), "-O2")
    grown = SOURCE.replace("// first", GROWTH) + TABLES
    change = difference.between(old, build(elsewhere_on_disk(grown, "ci/work"), "-O2"), SiteMap())
    assert ([each.function.name for each in change.functions], change.elsewhere) == (["grown"], ())


@pytest.mark.parametrize(
    ("text", "edited", "function"),
    [
        (".Lcolumn - .Lnames, .Lrow", ".Lcolumn - .Lnames, .Lcolumn", "nameOf"),
        ('"column"', '"colour"', "nameOf"),
        ("16, 8", "16, 4", "widthOf"),
        ("66, 3", "66, 4", "byteOf"),
        ('"l1"', '"l2"', "unitOf"),
        ("1088", "1089", "sizeOf"),
        ("1.25", "1.5", "scaled"),
        ("77", "78", "logged"),
        ("n > 8", "n > 9", "guarded"),
        ("n <= 8", "n <= 9", "guarded"),
        ("case 3: emit(9)", "case 5: emit(9)", "Lowering<AddOp>::rewrite"),
    ],
)
def test_an_edit_of_a_constant_is_not_lost_among_what_only_moved(build, text, edited, function):
    source = (SOURCE + TABLES).replace(text, edited).replace("// first", GROWTH)
    old = build(elsewhere_on_disk(SOURCE + TABLES, "src"), "-O2")
    new = build(elsewhere_on_disk(source, "ci/work"), "-O2")
    assert changed(old, new) == {("grown", "added"), (function, "changed")}


def test_a_lambda_that_comes_goes_or_moves_changes_its_function_which_is_listed_once(build):
    plain = build(SOURCE + LAMBDAS)
    here, there = (build(SOURCE + LAMBDAS.replace(at, LAMBDA)) for at in ("// here", "// there"))
    assert listed(plain, here) == listed(here, plain) == [("first", "changed")]
    assert listed(here, there) == [("first", "changed"), ("second", "changed")]
    # The lambdas after the new one have other numbers, and the same code.
    assert len(difference.between(plain, here, SiteMap()).functions) == 2


def test_a_function_with_another_parameter_is_changed(build):
    old, new = (build(SOURCE + GROWTH.replace("int n", each)) for each in ("int n", "int, int n"))
    assert listed(old, new) == [("grown", "changed")]


def test_another_search_path_is_no_difference_even_in_a_stripped_library(build):
    old, new = (build(SOURCE, "-s", f"-Wl,-rpath,{path}") for path in ("/a", "/another/folder"))
    assert old.libraries["libTTLang.so"].digest != new.libraries["libTTLang.so"].digest
    assert not difference.between(old, new, SiteMap())


def test_only_the_edited_block_is_changed(build):
    old, new = build(SOURCE), build(SOURCE.replace("calls > 40", "calls > 41"))
    (each,) = difference.between(old, new, SiteMap()).functions
    assert (len(each.sites), len(each.successors)) == (1, 2)
    assert len(each.function.sites) > 8


def test_a_difference_in_no_function_is_still_a_difference(build):
    old, new = build(SOURCE), build(SOURCE.replace("int calls;", "int calls = 3;"))
    assert "data of libTTLang.so differs" in difference.between(old, new, SiteMap()).elsewhere[0]
    assert not difference.between(old, old, SiteMap())


def test_another_optimisation_level_is_sweeping(build):
    old, new = build(SOURCE), build(SOURCE, "-O0")
    site_map = SiteMap({function.key: function for function in mapping.mapped(new).functions})
    assert difference.between(old, new, site_map).is_sweeping


def test_no_breakpoint_goes_into_a_function_with_data_among_its_code(build):
    source = SOURCE.replace("++calls;", 'asm("jmp 1f; .byte 0x48, 0xb8; 1:"); if (n > 3) ++calls;')
    emit = next(each for each in mapping.mapped(build(source)).functions if each.name == "emit")
    assert emit.offsets == (0,)


def test_a_stripped_library_is_named_as_such(build):
    stripped = build(SOURCE, "-s")
    (gap,) = mapping.mapped(stripped).gaps
    assert "libTTLang.so is stripped of its symbols" in gap
    (sentence,) = difference.between(build(SOURCE + GROWTH), stripped, SiteMap()).elsewhere
    assert "stripped" in sentence


def test_another_architecture_is_named_as_such(build):
    path = build(SOURCE).libraries["libTTLang.so"].path
    with path.open("r+b") as file:
        file.seek(18)
        file.write((183).to_bytes(2, "little"))
    assert "is built for AArch64" in mapping.mapped(inventory_of(path)).gaps[0]


def test_a_damaged_cache_is_made_again(build, tmp_path):
    inventory = build(SOURCE)
    first = mapping.mapped(inventory)
    assert mapping.mapped(inventory) == first
    cached = [*tmp_path.glob("cache/coverage/*/*")]
    assert cached
    for path in cached:
        path.write_text("{")
    assert mapping.mapped(inventory) == first


def test_a_short_text_with_a_carriage_return_ends_where_it_ends(build):
    def source(neighbour):
        return rf"""{SOURCE}
        asm(R"(.pushsection .rodata
        .Lends: .asciz "\r\n"
        .asciz "{neighbour}"
        .popsection)");
        namespace mlir::tt::ttl {{
        KEPT const char *ends() {{ char *p; asm("lea .Lends(%%rip), %0" : "=r"(p)); return p; }}
        }}"""

    assert changed(build(source("one")), build(source("other") + GROWTH)) == {("grown", "added")}
