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
    """Whatever font a style or the job chooses, glyphs that it lacks come from the CJK font."""
    fonts = font_manager.fontManager
    fallback = [font.fname for font in fonts.ttflist if font.name == CJK_FAMILY]
    regular = sorted(fallback, key=lambda path: "Regular" not in path)[:1]
    find = fonts._find_fonts_by_props
    fonts._find_fonts_by_props = lambda *given, **named: [*find(*given, **named), *regular]


FigureCanvas.manager_class = FigureManager
FigureCanvas.print_figure = print_figure
fall_back_to_cjk()
