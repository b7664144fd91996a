"""A report's figures as files: PDF and SVG with text that can be edited, and their numbers."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from manyview.data.raw import distinct
from manyview.io.output import together, whole_file, write_text
from manyview.io.tables import write_table

ENDINGS = (".svg", ".pdf", ".csv")


@dataclass(frozen=True)
class Picture:
    """A figure, the `numbers` that it shows, and a `description` for those who cannot see it."""

    svg: str
    pdf: bytes
    numbers: pd.DataFrame
    description: str

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()

    def write(self, stem: Path, mark: str = "") -> None:
        """Write the SVG, the CSV and the PDF. The SVG ends with the `mark` of its page."""
        write_text(self.svg + mark, f"{stem}.svg")
        write_table(self.numbers, f"{stem}.csv")
        with whole_file(f"{stem}.pdf") as draft:
            draft.write_bytes(self.pdf)


def write_figures(pictures: Iterable[Picture], page: Path) -> None:
    """Write pictures into `figures/` beside a page, in place of those of its earlier run.

    Their names begin with the page's, unless that is `report`.
    """
    pictures = list(pictures)
    folder = page.parent / "figures"
    page_name = _slug(page.stem)
    mark = f"<!-- manyview: {page_name} -->\n"
    prefix = "" if page_name == "report" else f"{page_name}-"
    names = distinct(prefix + _slug(picture.description) for picture in pictures)
    with together() as (stack, _):
        for name, picture in zip(names, pictures, strict=True):
            picture.write(folder / name, mark)
        stale = [
            file.with_suffix(ending)
            for file in folder.glob("*.svg")
            if file.stem not in names and file.read_bytes().endswith(mark.encode())
            for ending in ENDINGS
        ]

        @stack.push
        def remove_stale(error: object, *_: object) -> None:
            if not error:
                for file in stale:
                    file.unlink(missing_ok=True)


def _slug(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.casefold().removeprefix("the "))
    return "-".join(words)[:60] or "figure"
