"""Proves that an image can run each language that it declares."""

from pathlib import Path

from .confine import run_inside
from .host import report
from .recipe import Recipe

_IMPORT = "import importlib, sys; [importlib.import_module(name) for name in sys.argv[1:]]"

# Saves standard input as the script, then runs the language's command on it, as a job would.
_RUN_SCRIPT = """
import os, pathlib, sys
script = pathlib.Path("/tmp", sys.argv[1])
script.write_bytes(sys.stdin.buffer.read())
os.execvp(sys.argv[2], [*sys.argv[2:], str(script)])
"""


def smoke_test(root: Path, recipe: Recipe) -> None:
    run_inside(root, recipe, "importing the 'preload' modules",
               ["python3", "-c", _IMPORT, *recipe.preload])
    for name, language in recipe.languages.items():
        run_inside(root, recipe, f"the smoke test of language '{name}'",
                   ["python3", "-c", _RUN_SCRIPT, language["script"], *language["command"]],
                   stdin=recipe.smoke.get(name, ""))
    if not any(root.glob("**/libnss_unknown.so.2")):
        report("warning: without libnss-unknown, programs that look up their user name will fail")
