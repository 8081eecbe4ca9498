"""Figures: their style, their grid of panels, and their bytes. No text in them is read as mathematics."""

import contextlib
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pinnc.diagnostics import printable

PANEL = (5.2, 3.7)  # inches
LONGEST_LABEL = 60
FRAME_MILLISECONDS = 80
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 11,
    "axes.titlesize": 12,
    "axes.labelsize": 12,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.use_mathtext": False,
    "axes.xmargin": 0,
    "axes.titley": 1.0,
    "lines.linewidth": 2,
    "legend.fontsize": 9.5,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "grid.color": "0.9",
    "axes.axisbelow": True,
    "figure.constrained_layout.h_pad": 0.09,
    "figure.constrained_layout.w_pad": 0.09,
    "savefig.dpi": 140,
    "agg.path.chunksize": 10_000,  # Agg gives up on a longer curve that fills its panel
}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Picture(Figure):
    """A Matplotlib figure. An animation has `frames`, each of which redraws it for one instant."""

    frames: Sequence[Callable[[], None]] = ()

    def suffix(self, still: str) -> str:
        return "gif" if self.frames else still

    def warn(self, text: str) -> None:
        """Puts a banner above everything, and above the title if there is one."""
        box = {"facecolor": "#b2182b", "edgecolor": "none", "pad": 4}
        lines = "\n".join(filter(None, [text, self.get_suptitle()]))
        self.suptitle(lines, fontsize=12, fontweight="bold", color="white", bbox=box)
        self.set_size_inches(max(self.get_figwidth(), PANEL[0]), self.get_figheight() + 0.3)

    def rendered(self, still: str = "png") -> bytes:
        """The content of a file with the suffix `suffix(still)`."""
        stream = io.BytesIO()
        with styled():
            if self.frames:
                first, *others = map(self._frame, self.frames)
                first.save(stream, "gif", save_all=True, append_images=others, duration=FRAME_MILLISECONDS, loop=0)
            elif still == "png":
                self._image(STYLE["savefig.dpi"]).save(stream, "png", dpi=(STYLE["savefig.dpi"],) * 2, compress_level=3)
            else:
                self.savefig(stream, format=still)
        return stream.getvalue()

    def _image(self, dpi: float) -> Image.Image:
        """Drawn once, where `savefig` would go through it twice."""
        own, before = self.canvas, self.dpi
        try:
            canvas, self.dpi = FigureCanvasAgg(self), dpi
            canvas.draw()
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        finally:
            self.dpi = before
            self.set_canvas(own)

    def _frame(self, draw: Callable[[], None]) -> Image.Image:
        draw()
        image = self._image(100)
        self.set_layout_engine("none")  # the axes must not move between frames
        return image


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(count: int, columns: int = 3, size: tuple[float, float] = PANEL) -> tuple[Picture, list[Axes]]:
    """A picture with `count` panels, in rows of at most `columns`."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    picture = Picture(figsize=(size[0] * columns + 0.8, size[1] * rows + 0.3), layout="compressed")
    grid = picture.add_gridspec(rows, columns)
    return picture, [picture.add_subplot(grid[index]) for index in range(count)]


def label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…"


def name_upright(panel: Axes, text: str) -> None:
    """Names the vertical axis. A short name is not turned, since a `u` on its side reads as an `n`."""
    panel.set_ylabel(label(text))
    if len(text) < 4:
        panel.set_ylabel(label(text), rotation=0, va="center", labelpad=5 + 3 * len(text))


def graph(panel: Axes, across: str, up: str = "", title: str = "") -> None:
    """Dresses a panel of curves or markers."""
    panel.set(xlabel=label(across), title=label(title))
    name_upright(panel, up)
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(True)


def legend(panel: Axes, **options: Any) -> None:
    """Names the curves, if there are several."""
    if len(panel.get_legend_handles_labels()[0]) > 1:
        panel.legend(**options)


def logarithmic(panel: Axes, which: Literal["x", "y"]) -> None:
    panel.set(**{f"{which}scale": "log"})
    in_powers(panel.xaxis if which == "x" else panel.yaxis)


def in_powers(axis: Axis) -> None:
    """Matplotlib's own labels for a logarithmic axis are mathtext."""
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: _power(value)))
    axis.set_minor_locator(ticker.NullLocator())


def _power(value: float) -> str:
    exponent = round(math.log10(value))
    return f"10{str(exponent).translate(SUPERSCRIPTS)}" if math.isclose(value, 10.0**exponent) else f"{value:.3g}"
