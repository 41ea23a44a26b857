"""Dummy work, done before a job arrives, so that the job does not pay for first uses."""

import io
import os
import shutil
import sys
from collections.abc import Iterator

FONT_LIST = "/usr/share/cordon/matplotlib"


def restore_caches() -> None:
    """Matplotlib reads its list of fonts only from a directory that it can write to."""
    if os.path.isdir(FONT_LIST):
        shutil.copytree(FONT_LIST, "/tmp/.cache/matplotlib", copy_function=shutil.copyfile)
        os.chmod("/tmp/.cache/matplotlib", 0o700)


def analyse_a_table() -> Iterator[None]:
    """Yields between steps, where a worker that has got its job stops."""
    pandas = sys.modules["pandas"]
    rows = "".join(f"{n},{'nsew'[n % 4]},{n}.5,{n}\n" for n in range(200))
    table = pandas.read_csv(io.BytesIO(f"id,key,real,whole\n{rows}".encode()))
    yield
    sums = table.groupby("key", as_index=False)[["real", "whole"]].sum()
    table.groupby("key")["real"].sum().reset_index()
    yield
    sums.to_csv(os.devnull, index=False)
    yield
    repr(sums)


def draw_a_chart() -> None:
    pyplot = sys.modules["matplotlib.pyplot"]
    figure, axes = pyplot.subplots()
    axes.bar(["a", "b"], [1, 2], label="bars")
    axes.plot([1, 2])
    axes.legend()
    figure.tight_layout()
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def in_template() -> None:
    """Runs the imports that libraries put off until first use."""
    if "pandas" in sys.modules:
        list(analyse_a_table())
    if "matplotlib.pyplot" in sys.modules:
        draw_a_chart()
        # A worker closes every descriptor, so no font may stay open.
        sys.modules["matplotlib.font_manager"]._get_font.cache_clear()


def in_worker() -> Iterator[None]:
    """Makes this fork copy the pages that most jobs write to, a step at a time."""
    yield
    if "pandas" in sys.modules:
        yield from analyse_a_table()
