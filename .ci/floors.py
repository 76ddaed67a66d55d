"""Installs the lowest version that pyproject.toml allows of each direct dependency but torch."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
pins = [re.sub(r">=([^,]+).*", r"==\1", line) for line in project["dependencies"]]
pins = [pin for pin in pins if not pin.startswith("torch==")]
sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", *pins]))
