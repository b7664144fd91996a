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
from manyview.encoding.encoders.pictures import open_picture
from manyview.io.output import PathLike, together, write_text
from manyview.report.figures import Picture, write_figures

THUMBNAIL = 110  # pixels

Format = str | Callable[[Any], str]


def _rounded(value: object) -> str:
    is_fraction = isinstance(value, float) and value % 1 and abs(value) < 1e4
    return f"{value:.4g}" if is_fraction else as_word(value)


MAX_SAMPLES = 100_000  # in a report. More would change none of its figures visibly.


def subsample_notice(n_samples: int) -> list[str]:
    """A first finding, for a report that does not show every sample."""
    text = f"This report counts {MAX_SAMPLES:,} samples, drawn at random from the {n_samples:,}."
    return [text] * (n_samples > MAX_SAMPLES)


@dataclass(frozen=True)
class Gallery:
    """A row of thumbnails, each with its file's name."""

    title: str
    thumbnails: list[tuple[str, str]]

    @classmethod
    def of(cls, title: str, files: Iterable[str]) -> Self:
        thumbnails = []
        for file in files:
            if (picture := open_picture(file, THUMBNAIL)) is not None:
                picture.thumbnail((2 * THUMBNAIL, THUMBNAIL))
                picture.save(jpeg := io.BytesIO(), "JPEG")
                source = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
                thumbnails.append((Path(file).name, source))
        return cls(title, thumbnails)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    note: str

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        formats: Mapping[str, Format] | None = None,
        limit: int = 25,
        numeric: Sequence[str] = (),
    ) -> Self:
        """`formats` has a format string or a function for each column that needs one."""

        def cells(name: Any, column: pd.Series) -> list[str]:
            style = (formats or {}).get(name, _rounded)
            write = style.format if isinstance(style, str) else style
            return ["" if pd.isna(value) else write(value) for value in column.astype(object)]

        columns = [cells(name, column) for name, column in frame[:limit].items()]
        return cls(
            [str(name) for name in frame.columns],
            [list(row) for row in zip(*columns, strict=True)],
            [dtype.kind in "iuf" or name in numeric for name, dtype in frame.dtypes.items()],
            f"The first {limit:,} of {len(frame):,} rows." if len(frame) > limit else "",
        )


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    blocks: Sequence[Picture | Gallery | Table] = ()


@dataclass(frozen=True)
class Page:
    title: str
    about: str
    findings: Sequence[str]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()

    def write(self, path: PathLike, figures: bool = True) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("manyview.report", "."), autoescape=True, trim_blocks=True
        )
        text = templates.get_template("page.html").render(page=self, version=__version__)
        blocks = (block for section in self.sections for block in section.blocks)
        with together():
            write_text(text, path)
            if figures:
                write_figures((b for b in blocks if isinstance(b, Picture)), Path(path))
