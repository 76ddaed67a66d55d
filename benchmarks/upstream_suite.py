"""tt-lang's own tests and examples under `ttfuzz run`, with a reason for each that does not pass.

    python benchmarks/upstream_suite.py CHECKOUT OUT [--sample 2] [--only tests] [--again]

Results gather in OUT/results.json, so a run can be repeated for only what has not yet passed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from ttfuzz.harness.records import coverage

# A test's own values decide. The faults that ttfuzz sees beside them are listed apart.
RUN = [sys.executable, "-m", "ttfuzz", "run", "--faults", "warn"]
ERROR = re.compile(r"^[\w.]*(?:Error|Fault|NotModelled|Exception)\b.*", re.MULTILINE)


class Suite:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.out = options, options.out.absolute()
        self.out.mkdir(parents=True, exist_ok=True)
        self.path = self.out / "results.json"
        self.results = json.loads(self.path.read_text()) if self.path.exists() else {}

    def run(self, *arguments: str, timeout: float | None = None) -> tuple[int, str, list[dict]]:
        """The exit status, the output, and the launches."""
        command = [*RUN, "--compiler", self.options.compiler, "--keep", str(self.out), *arguments]
        command[len(RUN) : len(RUN)] = ["--coverage"] * self.options.coverage
        earlier = [coverage.load(self.out)] if (self.out / coverage.FILE_NAME).exists() else []
        variables = os.environ | {"TTLANG_HAS_DEVICE": "1", "OMP_NUM_THREADS": "1"}
        # As a build's activate script has it.
        folders = [str(self.options.checkout.absolute() / name) for name in ("python", "test")]
        variables["PYTHONPATH"] = ":".join([*filter(None, [os.getenv("PYTHONPATH")]), *folders])
        log = self.out / "last.log"
        with log.open("w") as file:
            status = subprocess.call(
                command,
                cwd=self.options.checkout,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                timeout=timeout,
            )
        if self.options.coverage:
            coverage.save(self.out, coverage.union([coverage.load(self.out), *earlier]))
        launches = (self.out / "launches.jsonl").read_text().splitlines()
        return status, log.read_text(errors="replace"), list(map(json.loads, launches))

    def is_due(self, name: str) -> bool:
        has_passed = self.results.get(name, {}).get("outcome") == "passed"
        return bool(re.search(self.options.match, name)) and not (self.options.again and has_passed)

    def note(self, name: str, kind: str, outcome: str, reason: str, launches: list[dict]) -> None:
        faults = {f"{e['verdict']}: {e['detail']}" for e in launches if e["verdict"] != "pass"}
        self.results[name] = {
            "kind": kind,
            "outcome": outcome,
            "reason": reason,
            "launches": len(launches),
            "faults": sorted(faults)[:3],
        }

    def save(self) -> None:
        self.path.write_text(json.dumps(self.results, indent=1))

    def tests(self) -> None:
        pytest = ("-m", "pytest", "-p", "no:cacheprovider", "--rootdir", ".")
        listing = self.run(*pytest, "--collect-only", "-q", "test/python")[1].splitlines()
        for line in listing:
            if line.startswith("ERROR test/"):
                self.note(line.split()[1], "file", "failed", "pytest cannot import it", [])
        names, seen = [], Counter()
        for name in (line for line in listing if re.match(r"test/\S+\.py::", line)):
            seen[function := name.partition("[")[0]] += 1
            if seen[function] <= self.options.sample and self.is_due(name):
                names.append(name)
        if not names:
            return
        (self.out / "names.txt").write_text("\n".join(names))
        report = self.out / "junit.xml"
        # Under xdist, a compiler that aborts costs one test.
        *_, launches = self.run(
            *(*pytest, "-v", "--tb=short", "--show-capture=no", f"--junitxml={report}"),
            *(f"-n{self.options.jobs}", f"--max-worker-restart={len(names)}"),
            *(f"--timeout={self.options.timeout}", f"@{self.out / 'names.txt'}"),
        )
        cases = {
            f"{case.get('classname')}.{case.get('name')}": case
            for case in ElementTree.parse(report).iter("testcase")
        }
        for name in names:
            function, bracket, parameters = name.partition("[")
            case = cases.get(re.sub(r"\.py::|::|/", ".", function) + bracket + parameters)
            own = [e for e in launches if (e["test"] or "").rpartition(" ")[0] == name]
            self.note(name, "test", *outcome_of(case), own)
        self.save()

    def examples(self) -> None:
        checkout = self.options.checkout
        for path in sorted((checkout / "examples").rglob("*.py")):
            name, text = str(path.relative_to(checkout)), path.read_text()
            if "ttl.operation" not in text or not self.is_due(name):
                continue
            # tt-lang's own mark on an example that is only for its Python simulator.
            is_marked = re.search(r"TTLANG_HARDWARE_CI: (skip|xfail)-compiler", text)
            kind = "simulator-only example" if is_marked else "example"
            is_test = "__main__" not in text and re.search(r"^def test_", text, re.MULTILINE)
            command = ("-m", "pytest", "-p", "no:cacheprovider", name) if is_test else (name,)
            try:
                status, output, launches = self.run(*command, timeout=self.options.timeout)
            except subprocess.TimeoutExpired:
                self.note(name, kind, "failed", "it passed the time limit", [])
            else:
                errors = ERROR.findall(re.sub(r"(?m)^E +", "", output)) or [f"status {status}"]
                reason = errors[-1] if status else ""
                self.note(name, kind, "failed" if status else "passed", reason, launches)
            self.save()

    def report(self) -> None:
        for name, result in sorted(self.results.items()):
            if result["outcome"] != "passed":
                print(f"{result['outcome']}: {name}: {result['reason'][:300]}")
            elif result["faults"]:
                print(f"passed with a fault: {name}: {result['faults'][0][:300]}")
        groups: dict[str, Counter] = {}
        for result in self.results.values():
            group = f"{result['kind']}s"
            if (
                result["kind"] == "test"
                and result["outcome"] == "passed"
                and not result["launches"]
            ):
                group = "tests that pass with no launch"
            groups.setdefault(group, Counter())[result["outcome"]] += 1
        for group, counts in groups.items():
            print(f"{group}: " + ", ".join(f"{n} {outcome}" for outcome, n in counts.most_common()))


def outcome_of(case: ElementTree.Element | None) -> tuple[str, str]:
    if case is None:
        return "failed", "pytest did not report it"
    for child in case:
        reason = " ".join(child.get("message", "").split())
        if child.tag in ("failure", "error"):
            return "failed", reason
        if child.tag == "skipped":
            return "xfailed" if child.get("type") == "pytest.xfail" else "skipped", reason
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--compiler", default="1.1.6")
    parser.add_argument("--only", choices=["tests", "examples", "report"])
    parser.add_argument("--sample", type=int, default=sys.maxsize, help="cases of each function")
    parser.add_argument("--match", default="", help="a pattern that names must contain")
    parser.add_argument("--again", action="store_true", help="leave out what has passed")
    parser.add_argument("--coverage", action="store_true", help="add up what all runs reach")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each")
    options = parser.parse_args()
    suite = Suite(options)
    if options.only in (None, "tests"):
        suite.tests()
    if options.only in (None, "examples"):
        suite.examples()
    suite.report()


if __name__ == "__main__":
    main()
