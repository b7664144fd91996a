"""One look for every plot. Colours are Okabe and Ito's, and never the only thing to tell by."""

import io
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from manyview.data.views import as_word
from manyview.report.figures import Picture

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", "-.", ":")
GREY = "#8a949e"
LONGEST_NAME = 28

STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.edgecolor": "#d5dae0",
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # TrueType, which can be edited; journals refuse Type 3
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "manyview",
    # Whatever the user's own settings, names stay text, and an SVG holds its images.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.image_inline": True,
}


class Sheet(Figure):
    """A figure that manyview made, so its chart may set its size, and note its `numbers`."""

    numbers: pd.DataFrame | None = None


def picture(description: str, plot: Callable[..., Axes], *args: Any, **kwargs: Any) -> Picture:
    """Capture what `plot` draws, in the reports' style and without a window."""
    svg = io.StringIO()
    pdf = io.BytesIO()
    unstamped = dict.fromkeys(["Date", "Creator", "Type", "Format"])
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        sheet = Sheet(layout="constrained")
        plot(*args, ax=sheet.add_subplot(), **kwargs)
        sheet.savefig(svg, format="svg", metadata=unstamped)
        sheet.set_layout_engine("none")
        sheet.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    assert sheet.numbers is not None
    return Picture(svg.getvalue(), pdf.getvalue(), sheet.numbers, description)


def shows(axes: Axes, numbers: pd.DataFrame) -> Axes:
    """Note the numbers behind a plot, which a report writes beside it."""
    if isinstance(axes.figure, Sheet):
        axes.figure.numbers = numbers
    return axes


def with_names(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its index as the first column, ready to be written."""
    named = table.rename_axis(table.index.name or "name")
    return named.reset_index(allow_duplicates=True).rename(columns=as_word)


def name_of(values: object, default: str = "cluster") -> str:
    """Return the name of a Series, or the default for values that have none."""
    return str(getattr(values, "name", None) or default)


def canvas(ax: Axes | None, width: float, height: float, title: str = "") -> Axes:
    """Return the axes to draw on, of this size in inches unless the figure is the user's.

    At a width of 5.2, text stays legible when it is shrunk to a journal column's 3.5.
    """
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so reports do without it

        ax = pyplot.figure(FigureClass=Sheet, layout="constrained").add_subplot()
    if isinstance(ax.figure, Sheet):
        ax.figure.set_size_inches(width, height)
    if title:
        ax.set_title(short(title, 60))
    return ax


def look(position: int) -> dict[str, Any]:
    """Return a colour and a marker, which repeat together only after 56."""
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)]}


def legend(
    axes: Axes, handles: list[Any], names: Iterable[object], title: str = "", is_above: bool = False
) -> None:
    """Put a legend to the right of the axes, or above them."""
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "ncols": 1 + len(handles) // 16}
    if is_above:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "frameon": False}
    made = axes.legend(handles, ["-"] * len(handles), title=short(title) or None, **place)
    for text, name in zip(made.get_texts(), names, strict=True):  # it would hide names such as _a
        text.set_text(short(name))


def as_percent(*axes: Axis) -> None:
    """Write the ticks of shares in percent."""
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")


def short(name: object, limit: int = LONGEST_NAME) -> str:
    """Shorten a user's name to fit, and keep Matplotlib from taking it for a formula."""
    text = "".join(c if c.isprintable() else " " for c in as_word(name))
    text = text if len(text) <= limit else f"{text[: limit - 9]}…{text[-8:]}"
    return literal(text)


def literal(text: str) -> str:
    """Escape the dollar signs between which Matplotlib would see a formula."""
    return re.sub(r"(?<!\\)\$", r"\\$", text) if matplotlib.rcParams["text.parse_math"] else text
