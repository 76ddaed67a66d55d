"""How many findings does a run make of one cause? Give it the output of `ttfuzz fuzz --no-known`.

Each finding is put down to the known entry that explains its reproducer. Of several, one that lists
its pass is taken, and then the one with the most particular trigger. A finding that no entry
explains is listed for you to read, and is not counted.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.causes import kind_of
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.targets.kernel.target import KernelTarget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    bugs = known_bugs.load("kernel", None)
    entries = [bug.entry for bug in bugs if not bug.entry.fixed_in]
    by_cause, target = defaultdict(list), KernelTarget().knowing(known_bugs.features_named(bugs))
    for finding in OutputFolder(parser.parse_args().out).findings():
        # Read again, since the run did not know the patterns of the list.
        features = target.features(target.loads(finding.source))
        named = finding.explanation.first_bad_pass
        fits = [
            (named in entry.passes, len(trigger), entry.id)
            for entry in entries
            for trigger in entry.triggers
            if trigger <= features and kind_of(entry.verdict, "") == kind_of(finding.verdict, "")
        ]
        is_reduced = finding.reduction != "none"
        by_cause[max(fits)[2] if fits and is_reduced else ""].append(finding)
    for cause, findings in sorted(by_cause.items()):
        print(cause or "Unexplained or unreduced")
        for finding in findings:
            print(f"  {finding.id} [{finding.explanation.first_bad_pass}] {finding.title}")
    rest, count = by_cause.pop("", []), sum(map(len, by_cause.values()))
    ratio = count / max(len(by_cause), 1)
    print(f"{count} findings for {len(by_cause)} causes: {ratio:.2f} each. {len(rest)} others.")


if __name__ == "__main__":
    main()
