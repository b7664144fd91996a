"""The table of named formats. Each is a module that can recognise a source, and read it."""

from dataclasses import replace
from typing import Protocol

from manyview.data.decision import Decision
from manyview.io.contents import Contents
from manyview.io.failures import parsing
from manyview.io.formats import (
    cbioportal,
    diann_matrix,
    diann_report,
    featurecounts,
    gct,
    geo,
    htseq,
    long,
    maf,
    mat,
    maxquant,
    metaboanalyst,
    metaphlan,
    npy,
    npz,
    olink,
    olink_wide,
    otu,
    pictures,
    plink,
    plink_raw,
    plink_traw,
    qiime,
    r,
    redcap,
    sas,
    scverse,
    spss,
    star,
    stata,
    table,
    tenx,
)
from manyview.io.plan import ReadPlan
from manyview.io.source import Source
from manyview.messages import InputError, Option, listing


class Format(Protocol):
    """A module that reads one format. `SIGN` is a clause that says what it is recognised by."""

    SIGN: str

    def recognise(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Contents: ...


# The first to recognise a source reads it. Those that go by the ending come before any that
# looks at text.
FORMATS: dict[str, Format] = {
    "pictures": pictures,
    "scverse": scverse,
    "10x": tenx,
    "mat": mat,
    "npz": npz,
    "npy": npy,
    "r": r,
    "stata": stata,
    "spss": spss,
    "sas": sas,
    "gct": gct,
    "geo": geo,
    "olink-wide": olink_wide,
    "maf": maf,
    "metaphlan": metaphlan,
    "qiime": qiime,
    "plink-raw": plink_raw,
    "plink-traw": plink_traw,
    "plink": plink,
    "cbioportal": cbioportal,
    "featurecounts": featurecounts,
    "maxquant": maxquant,
    "diann-report": diann_report,
    "diann-matrix": diann_matrix,
    "olink": olink,
    "redcap": redcap,
    "otu": otu,
    "star": star,
    "htseq": htseq,
    "metaboanalyst": metaboanalyst,
    "long": long,
    "table": table,
}
# The formats that an option is for. Elsewhere it would do nothing.
OPTION_FORMATS = {
    "layer": (
        "scverse",
        "r",
        "maf",
        "metaphlan",
        "maxquant",
        "diann-report",
        "olink",
        "star",
        "long",
    ),
    "obsm": ("scverse",),
    "highly_variable": ("scverse",),
}


def read_source(source: Source) -> Contents:
    """Read a source in the format that the user names, or else in the one that it shows."""
    format_ = source.settings.decision("format", source.name) or _recognise(source)
    name = format_.value
    if name not in FORMATS:
        raise InputError(
            Option("format"), f" must be one of {listing(FORMATS, len(FORMATS))}, not {name!r}."
        )
    source = source.with_learnt_layer(name)
    with parsing(source.path, f"the format {name!r}"):
        contents = FORMATS[name].read(source)
    layer = None if name == "scverse" else source.option("layer")  # an AnnData's is its `slot`
    for read_table in contents.tables:
        read_table.decide(format=format_)
        read_table.path = source.path
    plan = ReadPlan(source.name, source.where, format_)
    return replace(contents, format=name, layer=layer, plan=plan, path=source.path)


def _recognise(source: Source) -> Decision[str]:
    with parsing(source.path, "a table"):
        name = next(name for name, candidate in FORMATS.items() if candidate.recognise(source))
    return Decision(name, FORMATS[name].SIGN)
