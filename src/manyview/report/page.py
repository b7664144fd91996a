"""A page of findings and sections. All text is escaped on its way into the template."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jinja2
import pandas as pd

from manyview import __version__
from manyview.data.views import as_word
from manyview.encoding.encoders.pictures import PixelRange, open_picture
from manyview.io.output import PathLike, together, write_text
from manyview.messages import Message
from manyview.report.figures import Picture, write_figures

THUMBNAIL = 110  # pixels

Format = str | Callable[[Any], str]


def cell_text(value: object) -> str:
    """Write a fraction with four digits, and anything else in full."""
    is_fraction = isinstance(value, float) and value % 1 and abs(value) < 1e4
    return f"{value:.4g}" if is_fraction else as_word(value)


def subsample_notice(n_analysed: int, n_samples: int) -> list[str]:
    """Return a first finding for a report that does not count every sample; else none."""
    if n_analysed == n_samples:
        return []
    return [f"This report counts {n_analysed:,} samples, drawn at random from the {n_samples:,}."]


@dataclass(frozen=True)
class Gallery:
    """A row of thumbnails, each with its file's name."""

    title: str
    thumbnails: list[tuple[str, str]]

    @classmethod
    def of(cls, title: str, files: Iterable[str], pixel_range: PixelRange) -> Self:
        thumbnails = []
        for file in files:
            if (picture := open_picture(file, THUMBNAIL, pixel_range)) is not None:
                picture.thumbnail((2 * THUMBNAIL, THUMBNAIL))
                jpeg = io.BytesIO()
                picture.save(jpeg, "JPEG")
                source = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
                thumbnails.append((Path(file).name, source))
        return cls(title, thumbnails)


@dataclass(frozen=True)
class Table:
    """Cells as text, which columns are `numeric`, and a `note` on any rows that are left out."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    note: str
    bold: frozenset[tuple[int, int]] = frozenset()  # cells, by row and column

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        formats: Mapping[str, Format] | None = None,
        limit: int = 25,
        numeric: Sequence[str] = (),
    ) -> Self:
        """Format the first rows. `formats` has a string or a function for any of the columns."""

        def cells(name: Any, column: pd.Series) -> list[str]:
            style = (formats or {}).get(name, cell_text)
            write = style.format if isinstance(style, str) else style
            return ["" if pd.isna(value) else write(value) for value in column.astype(object)]

        columns = [cells(name, column) for name, column in frame[:limit].items()]
        return cls(
            [str(name) for name in frame.columns],
            [list(row) for row in zip(*columns, strict=True)],
            [dtype.kind in "iuf" or name in numeric for name, dtype in frame.dtypes.items()],
            f"The first {limit:,} of {len(frame):,} rows." if len(frame) > limit else "",
        )


Block = Picture | Gallery | Table


@dataclass(frozen=True)
class Section:
    """A part of a page, with any `findings` that it adds to those at the top.

    If it `is_paired`, its pictures stand two in a row on paper too.
    """

    title: str
    text: str
    blocks: Sequence[Block] = ()
    findings: Sequence[str] = ()
    is_paired: bool = False


@dataclass(frozen=True)
class KeyFigure:
    """One of the few numbers at the top of a page, with its 95% `interval` and what it shows."""

    name: str
    value: str
    interval: str
    verdict: str


@dataclass(frozen=True)
class Page:
    """A whole report. Its `notes` are shown as warnings, each once."""

    title: str
    about: str
    findings: Sequence[str]
    sections: Sequence[Section]
    notes: Sequence[Message | str] = ()
    key_figures: Sequence[KeyFigure] = ()

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.notes)))

    def write(self, path: PathLike, figures: bool = True) -> None:
        """Write the page, and with `figures` its pictures beside it: all the files, or none."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("manyview.report", "."), autoescape=True, trim_blocks=True
        )
        text = templates.get_template("page.html").render(page=self, version=__version__)
        blocks = (block for section in self.sections for block in section.blocks)
        with together():
            write_text(text, path)
            if figures:
                write_figures((b for b in blocks if isinstance(b, Picture)), Path(path))
