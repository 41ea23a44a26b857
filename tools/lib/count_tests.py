"""count_tests.py REPORT...: adds up JUnit reports. One that is missing counts as a failure."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


counts: Counter[str] = Counter()
for report in map(Path, sys.argv[1:]):
    if report.exists():
        counts.update(map(outcome, ElementTree.parse(report).iter("testcase")))
    else:
        counts["failed"] += 1
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
