"""Edits the tree that it runs in: use tools/test-controls, which makes a copy."""

import functools
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

REPORT = "build/control.xml"
CONTAINER_TESTS = "../container/"


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@functools.cache
def packages():
    """Those of the last commit, since the container's controls are all outside them."""
    built = output_of(Path(os.environ["CORDON_CHECKOUT"], "tools/build-deb"))
    return Path(built.splitlines()[0]).parent


def command_for(test):
    if not test.startswith(CONTAINER_TESTS):
        return [sys.executable, "-B", "-m", "pytest", f"tests/system/{test}"]
    archive = output_of("tools/build-container", "--packages", packages()).strip()
    return ["tools/test-container", "--archive", archive, "--", "-k", test.partition("::")[2]]


def outcome_of(test):
    """An error is no failure: it means that the test never got to probe anything."""
    Path(REPORT).unlink(missing_ok=True)
    subprocess.run([*command_for(test), "-x", "--junit-xml", REPORT], capture_output=True,
                   env={**os.environ, "CORDON_TEST_TIMEOUT": "20"})
    suite = ElementTree.parse(REPORT).find("testsuite")
    if int(suite.get("errors")) or int(suite.get("skipped")) or not int(suite.get("tests")):
        return "could not run"
    failure = suite.find("testcase/failure")
    if failure is None:
        return "STILL PASSES"
    return "fails: " + failure.get("message").partition("\n")[0][:120]


def outcome_without(control):
    path = Path(control["file"])
    source = path.read_text()
    if source.count(control["find"]) != 1:
        return f"was not run: {path} does not have the text once"
    skipped = f"if (false) {control['find']}"
    path.write_text(source.replace(control["find"], control.get("put", skipped)))
    try:
        return outcome_of(control["test"])
    finally:
        path.write_text(source)


controls = tomllib.loads(Path(__file__).with_name("controls.toml").read_text())
chosen = [name for name in controls if any(word in name for word in sys.argv[1:] or [""])]
if not all(controls[name]["test"].startswith(CONTAINER_TESTS) for name in chosen):
    subprocess.run(["tools/with-stack", "--", "true"], check=True)  # too slow for a test's time
caught = 0
for name in chosen:
    outcome = outcome_without(controls[name])
    print(f"without {name}: {controls[name]['test']} {outcome}", flush=True)
    caught += outcome.startswith("fails")
print(f"{caught} of {len(chosen)} removals were caught")
sys.exit(not chosen or caught != len(chosen))
