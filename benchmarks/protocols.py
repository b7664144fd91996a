"""The manual's tables of the protocols, from the scores that `manyview reproduce` left here."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import Row, Tables
from benchmarks.size import Size
from manyview.experiments.artifacts import Artifacts
from manyview.experiments.protocols.report import TABLES
from manyview.report.page import Table

SCORES = Path(__file__).with_name("papers") / "protocols"


def tables(size: Size) -> Tables:
    scores = pd.concat(pd.read_csv(file) for file in sorted(SCORES.glob("*.csv")))
    with TemporaryDirectory() as folder:
        for table in TABLES:
            if section := table.section(scores, Artifacts(Path(folder), is_smoke=False)):
                yield section.findings[0], rows(section.blocks[0])


def rows(table: Table) -> Iterator[Row]:
    for i, row in enumerate(table.rows):
        cells = [f"**{cell}**" if (i, j) in table.bold else cell for j, cell in enumerate(row)]
        yield dict(zip(table.header, cells, strict=True))
