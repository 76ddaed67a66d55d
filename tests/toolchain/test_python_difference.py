import pytest

from ttfuzz.harness.compilers.coverage import difference
from ttfuzz.harness.compilers.coverage.sites import SiteMap
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.support.storage import short_hash

MODULE = '''\
LIMIT = 8


class Visitor:
    def visit(self, node, depth=0):
        """Visits."""
        def inner():
            return node.left
        if depth > LIMIT:
            raise ValueError(node)
        self.count += 1
        return inner()
'''


@pytest.fixture
def change(tmp_path):
    def inventory(text, name, **environment):
        path = tmp_path / short_hash(text)
        path.write_bytes(text.encode())
        return Inventory({}, {name: File(path, path.name, 0)}, {}, environment)

    def between(text, name="ttl/visitor.py", **environment):
        old = inventory(MODULE, name, HOME="/a")
        return difference.between(old, inventory(text, name, HOME="/b", **environment), SiteMap())

    return between


def test_comments_docstrings_and_line_ends_are_no_change(change):
    text = "\ufeff# A licence.\n" + MODULE.replace("Visits.", "Walks.").replace("    ", "\t")
    assert not change(text.replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("text", "edited", "function", "lines"),
    [
        ("depth > LIMIT", "depth >= LIMIT", "Visitor.visit", [9]),
        ("node.left", "node.right", "Visitor.visit.inner", [8]),
        ("+= 1", "+= True", "Visitor.visit", [11]),
        ("        self.count", "            self.count", "Visitor.visit", [11, 12]),
        ("            raise", "            log()\n            raise", "Visitor.visit", [10]),
        ("        self.count += 1\n", "", "Visitor.visit", [11]),
        ("depth=0", "depth=1", "Visitor.visit", [7, 9, 10, 11, 12]),
    ],
)
def test_an_edit_names_its_function_and_lines(change, text, edited, function, lines):
    found = change(MODULE.replace(text, edited))
    (each,) = found.functions
    assert (each.function.name, found.elsewhere) == (function, ())
    assert [*map(each.function.place, each.sites)] == [f"ttl/visitor.py:{n}" for n in lines]


def test_a_renamed_function_is_added_and_removed(change):
    found = change(MODULE.replace("def visit", "def walk")).functions
    assert {("Visitor.walk", "added"), ("Visitor.visit", "removed")} <= {
        (each.function.name, each.how) for each in found
    }


def test_a_changed_constant_is_a_change_where_it_is_used(change):
    (each,) = change(MODULE.replace("= 8", "= 9")).functions
    assert (each.how, [*map(each.function.place, each.sites)]) == ("affected", ["ttl/visitor.py:9"])


def test_what_has_no_function_is_told(change):
    for found, text in (
        (change(MODULE + "print()"), "ttl/visitor.py differs outside its functions"),
        (change(MODULE + "def f(): return 1\nTABLE = f()"), "`f` differs, and runs only at import"),
        (change("def ("), "Other files of the package differ: ttl/visitor.py"),
        (change(MODULE + "x = 1", "ttl/sim/a.py"), "Files that do no compiling differ"),
        (change(MODULE, TTLANG_COMPILER_OPTIONS="--x"), "differ: TTLANG_COMPILER_OPTIONS."),
    ):
        assert not found.functions
        assert text in " ".join(found.elsewhere + found.aside)
