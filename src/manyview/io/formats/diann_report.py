"""DIA-NN's main report, in which each precursor's row repeats its protein group's quantity.

It is filtered as DIA-NN filters its matrices, so that either gives much the same view.
"""

import io

import pandas as pd

from manyview.io.contents import Contents, Table
from manyview.io.formats.diann_matrix import RUN
from manyview.io.formats.layers import choose_layer
from manyview.io.formats.pivot import features_by_samples
from manyview.io.formats.sample_names import name_columns_after_files
from manyview.io.source import PARQUET, Source
from manyview.messages import InputError

SIGN = "it has DIA-NN's columns Run and Protein.Group, beside a quantity such as PG.MaxLFQ"
# The columns that name what each kind of quantity measures.
NAMES = {
    "PG": ["Protein.Group", "Genes"],
    "Genes": ["Genes"],
    "Precursor": ["Precursor.Id", "Protein.Group", "Genes"],
}
QUANTITIES = (
    *("PG.MaxLFQ", "PG.Normalised", "PG.TopN", "PG.Quantity"),
    *("Genes.MaxLFQ", "Genes.MaxLFQ.Unique", "Precursor.Normalised", "Precursor.Quantity"),
)
LIMITS = {"Q.Value": 0.01, "Global.Q.Value": 0.01, "Global.PG.Q.Value": 0.01, "PG.Q.Value": 0.05}


def recognise(source: Source) -> bool:
    has_runs = "Run" in source.header or "File.Name" in source.header
    return has_runs and "Protein.Group" in source.header and bool(_quantities(source))


def read(source: Source) -> Contents:
    quantity = choose_layer(source, _quantities(source))
    feature, *others = NAMES[quantity.partition(".")[0]]
    about = [name for name in others if name in source.header]
    run = "Run" if "Run" in source.header else "File.Name"  # in the first versions
    rows = _columns(source, [run, "Channel", feature, *about], [quantity, "Decoy", *LIMITS])
    rows = rows.rename(columns={run: "Run"})
    if "Channel" in rows:
        rows["Run"] = (rows["Run"] + " " + rows["Channel"]).str.strip()
    is_unsure = (rows.reindex(columns=list(LIMITS)) > pd.Series(LIMITS)).any(axis=1)
    is_measured = (rows[quantity] > 0) & (rows[feature] != "") & (rows.get("Decoy", 0) == 0)
    passed = rows[is_measured & ~is_unsure].drop_duplicates(["Run", feature, quantity])
    if passed.empty:
        raise InputError(f"{source.where} has no {quantity} that passes 1% FDR. Check the search.")
    frame = features_by_samples(
        source, passed["Run"], passed[feature], passed[quantity], passed[[feature, *about]]
    )
    frame = frame.reindex(columns=[feature, *about, *rows["Run"].str.strip().unique()])
    table = Table(source.name, source.where, frame)
    name_columns_after_files(table, RUN)
    table.notes.append(f"{quantity!r}, with 0 as a gap")
    table.notes.append(f"{is_unsure.sum():,} rows above the limits of q-values left out")
    return Contents([table.with_features_in_rows(about=about)])


def _quantities(source: Source) -> list[str]:
    return [name for name in QUANTITIES if name in source.header]


def _columns(source: Source, texts: list[str], numbers: list[str]) -> pd.DataFrame:
    """Read just those of these columns that the report has. It may have gigabytes of others."""
    texts = [name for name in texts if name in source.header]
    numbers = [name for name in numbers if name in source.header]
    if source.ending in PARQUET:
        rows = pd.read_parquet(source.path, columns=[*texts, *numbers])
    else:
        rows = pd.read_csv(
            io.BytesIO(source.content),
            sep="\t" if "\t" in source.lines[0] else ",",
            usecols=[*texts, *numbers],
            dtype=dict.fromkeys(texts, object),
            keep_default_na=False,
            na_values={name: ["", "NA", "nan", "NaN"] for name in numbers},
        )
    words = rows[texts].astype("string").fillna("").astype(object)
    return pd.concat([words, rows[numbers].astype(float)], axis=1)
