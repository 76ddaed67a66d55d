"""Small libraries from g++ stand for a compiler that is rebuilt."""

import subprocess

import pytest

from ttfuzz.harness.compilers.coverage import difference, mapping
from ttfuzz.harness.compilers.coverage.sites import SiteMap
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.support.storage import short_hash

SOURCE = """
extern "C" int puts(const char *);
extern "C" [[noreturn]] void __assert_fail(const char *, const char *, unsigned, const char *);
#define KEPT __attribute__((noinline, used))
// first
namespace llvm {
KEPT static int up(int n) { return n + 11; }
KEPT static int down(int n) { return n - 12; }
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
GROWTH = 'extern "C" int grown(int n) { return puts("a new text") + n; }\n\n'


def inventory_of(path):
    return Inventory({path.name: File(path, short_hash(path.read_bytes()), 0)}, {}, {}, {})


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path / "cache"))

    def built(source, *flags):
        path = tmp_path / short_hash(source, flags) / "libTTLang.so"
        path.parent.mkdir()
        command = ["g++", "-O1", "-shared", "-fPIC", "-xc++", "-", "-o", path, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return inventory_of(path)

    return built


def changed(old, new):
    change = difference.between(old, new, SiteMap())
    assert change
    return {(each.function.name, each.how) for each in change.functions}


def test_the_map_has_what_people_wrote_in_the_dialect(build):
    names = {function.name for function in mapping.mapped(build(SOURCE)).functions}
    assert names == {"emit", "Lowering<AddOp>::rewrite", "AddOp::verify"}


def test_code_that_only_moved_is_unchanged_and_keeps_its_sites(build):
    old, new = build(SOURCE), build(SOURCE.replace("// first", GROWTH))
    assert changed(old, new) == {("grown", "added")}
    assert changed(new, old) == {("grown", "removed")}
    before, after = (mapping.mapped(each).functions for each in (old, new))
    assert [f.sites for f in before] == [f.sites for f in after]
    assert [f.start for f in before] != [f.start for f in after]


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize(
    ("text", "edited", "function"),
    [
        ("calls > 40", "calls > 41", "Lowering<AddOp>::rewrite"),
        ("pack_tile", "peck_tile", "emit"),
        ("n + 11", "n + 13", "llvm::up"),
        ("return up(n)", "return down(n)", "llvm::step"),
    ],
)
def test_an_edit_names_its_function_and_no_other(build, text, edited, function, moves):
    source = SOURCE.replace(text, edited).replace("// first", GROWTH * moves)
    assert changed(build(SOURCE), build(source)) - {("grown", "added")} == {(function, "changed")}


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
    (sentence,) = difference.between(build(SOURCE), stripped, SiteMap()).elsewhere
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
