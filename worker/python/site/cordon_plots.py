"""Matplotlib's backend in a job: plt.show() saves each open figure as a PNG among the outputs.

It changes Agg itself, because so much code begins with matplotlib.use("Agg").
"""

import itertools
import os
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureCanvasBase, FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg as FigureCanvas
from matplotlib.text import Text

OUTPUT = Path("/work/output")
CJK_FAMILY = "Noto Sans CJK JP"


class FigureManager(FigureManagerBase):  # type: ignore[misc]
    def show(self) -> None:
        if getattr(self.canvas, "saved_as_picture", False):
            return  # savefig() and then show() is one chart, not two
        names = (OUTPUT / f"figure_{number}.png" for number in itertools.count(1))
        self.canvas.figure.savefig(next(name for name in names if not name.exists()))

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        for _, manager in sorted(Gcf.figs.items()):
            manager.show()
        Gcf.destroy_all()  # as when the user has closed the windows


def print_figure(canvas: Any, filename: Any, *arguments: Any, **options: Any) -> Any:
    result = FigureCanvasBase.print_figure(canvas, filename, *arguments, **options)
    if isinstance(filename, str | os.PathLike):
        path = Path(filename).absolute()
        kind = options.get("format") or path.suffix[1:] or canvas.get_default_filetype()
        if path.is_relative_to(OUTPUT) and kind.lower() in ("png", "jpg", "jpeg"):
            canvas.saved_as_picture = True
    return result


def fall_back_to_cjk() -> None:
    """Whatever font a style or the job chooses, glyphs that it lacks come from the CJK font.

    Opening that font takes a tenth of a chart's time, so it waits for a text that may need it.
    """
    fonts = font_manager.fontManager
    files = [font.fname for font in fonts.ttflist if font.name == CJK_FAMILY]
    regular = sorted(files, key=lambda path: "Regular" not in path)[:1]
    find, preprocess = fonts._find_fonts_by_props, Text._preprocess_math
    fallback: list[str] = []

    def find_fonts(*given: Any, **named: Any) -> list[str]:
        first, *others = find(*given, **named)
        return [first, *(path for path in others if path not in regular), *fallback]

    def notice_text(text: Text, line: str) -> Any:  # called for every line that is laid out
        if not line.replace("\N{MINUS SIGN}", "").isascii():
            fallback[:] = regular
        return preprocess(text, line)

    fonts._find_fonts_by_props, Text._preprocess_math = find_fonts, notice_text


FigureCanvas.manager_class = FigureManager
FigureCanvas.print_figure = print_figure
fall_back_to_cjk()
