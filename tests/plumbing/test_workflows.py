import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("workflow", sorted(ROOT.glob(".github/workflows/*")), ids=lambda p: p.name)
def test_a_cache_key_covers_every_file_with_a_pin(workflow):
    installs = re.compile(r"environments import .*\bEnvironment\b|^LAYOUT_VERSION", re.MULTILINE)
    pinning = {path for path in ROOT.glob("src/**/*.py") if installs.search(path.read_text())}
    pinning |= set(ROOT.glob("src/**/*requirements*.txt"))
    (key,) = re.findall(r"key: toolchains.*hashFiles\((.*)\)", workflow.read_text())
    assert len(pinning) >= 4
    assert pinning <= {path for glob in re.findall("'(.*?)'", key) for path in ROOT.glob(glob)}
