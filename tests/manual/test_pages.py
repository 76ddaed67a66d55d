"""The manual's tables are fresh, and all that it points to is there."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.simulator.rules import RULES
from ttfuzz.harness.targets import registry
from ttfuzz.reference.kernel.analysis.pattern import PREFIX, Pattern

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def spans(page, kind):
    return [span for block in blocks(page) for span in block.children or () if span.type == kind]


def anchors(page):
    parts = blocks(page)
    titles = (parts[at + 1].content for at, part in enumerate(parts) if part.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(folder, link):
    name, _, anchor = link.partition("#")
    return (folder / name).exists() and (not anchor or anchor in anchors(folder / name))


def test_the_generated_tables_are_fresh():
    command = [sys.executable, "-m", "cogapp", "--check", "--diff", "-P", "-I", "docs", *PAGES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, f"Run `cog -rP -I docs docs/*.md`.\n{done.stdout}{done.stderr}"


def test_the_table_of_rules_has_those_of_the_simulator():
    listed = {rule for rules in RULES.values() for names in rules for rule in names.split()}
    files = (ROOT / "src/ttfuzz/harness/simulator").rglob("*.py")
    code = "".join(path.read_text() for path in files if path.name != "rules.py")
    slugs = set(re.findall(r'"([a-z]+(?:-[a-z0-9]+)+)"', code)) - {"utf-8"}
    assert slugs <= listed
    # Some rules are put together from a verb, as in f"{verb}-past-end".
    forms = [
        re.sub("{.*?}", "[a-z]+", form) for form in re.findall(r'f"([a-z{}]+-[a-z{}-]+)"', code)
    ]
    unused = {rule for rule in listed if not re.search(f'"{rule}[":]', code)}
    assert not {rule for rule in unused if not any(re.fullmatch(form, rule) for form in forms)}


@each_page
def test_links_and_their_anchors_resolve(page):
    links = [span.attrs["href"] for span in spans(page, "link_open")]
    local = [page.name * link.startswith("#") + link for link in links if "://" not in link]
    assert [link for link in local if not resolves(page.parent, link)] == []


@each_page
def test_the_source_paths_that_are_named_exist(page):
    text = page.read_text()
    package = re.findall(r"`((?:reference|generators|oracles|harness)/[\w/.-]+)", text)
    others = re.findall(r"(?<![\w/])((?:tests|benchmarks|\.ci)/[\w/.-]*\w)", text)
    cases = re.findall(r"`((?:tosa|order)_\w+\.(?:mlir|ll))`", text)
    paths = [*others, *(f"src/ttfuzz/{path}" for path in package)]
    paths += [f"tests/mlir/cases/{name}" for name in cases]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_examples_of_settings_and_triggers_are_valid():
    examples = [
        tomllib.loads(b.content) for page in PAGES for b in blocks(page) if b.info == "toml"
    ]
    assert examples
    for table in (table for example in examples for table in example.get("bug", [example])):
        if "triggers" not in table:
            Settings.model_validate(table)
        for name in (name for trigger in table.get("triggers", ()) for name in trigger):
            if name.startswith(PREFIX):
                Pattern.parse(name)
            else:
                assert name in registry.load("kernel").all_features


def test_the_code_refers_only_to_pages_that_exist():
    folders = (ROOT / name for name in ("src", "tests", "benchmarks", ".github"))
    kinds = {".py", ".toml", ".yml", ".html", ".h", ".cpp"}
    files = [path for folder in folders for path in folder.rglob("*") if path.suffix in kinds]
    mention = re.compile(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?")
    links = {(path.name, link) for path in files for link in mention.findall(path.read_text())}
    assert links
    assert [(name, link) for name, link in links if not resolves(ROOT, link)] == []
