"""MaxQuant's proteinGroups.txt: one quantity for each sample, in which 0 means not seen."""

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.source import Source
from manyview.messages import InputError, Option, listing

NAMES = ("Protein IDs", "Majority protein IDs")
QUANTITIES = ("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ")  # best first
FLAGS = ["Reverse", "Potential contaminant", "Contaminant", "Only identified by site"]


def recognise(source: Source) -> bool:
    return any(name in source.header for name in NAMES) and bool(_quantities(source.header))


def read(source: Source) -> Contents:
    quantities = _quantities(source.header)
    quantity = source.option("layer") or next(iter(quantities))
    if quantity not in quantities:
        raise InputError(
            f"{source.where} has no quantity for ",
            Option("layer", quantity),
            f". It has {listing(quantities)}.",
        )
    table = source.table(as_typed=NAMES).with_features_in_rows()
    frame = table.frame
    names = frame[next(name for name in NAMES if name in frame)]
    is_flagged = (frame.filter(FLAGS) == "+").any(axis=1) | names.str.match("REV__|CON__", na=False)
    values = frame[quantities[quantity]].rename(columns=lambda name: name[len(quantity) + 1 :])
    table.frame = pd.concat([names, values.mask(values == 0)], axis=1)[~is_flagged]
    table.frame = table.frame.reset_index(drop=True)
    table.notes.append(f"{quantity!r}, with 0 as a gap")
    table.notes.append(f"{is_flagged.sum():,} decoys, contaminants and site-only groups left out")
    return Contents([table])


def _quantities(header: list[str]) -> dict[str, list[str]]:
    """Return the columns of each quantity. `iBAQ peptides` is a count, and no sample."""
    by_quantity = {
        quantity: [c for c in header if c.startswith(f"{quantity} ") and c != "iBAQ peptides"]
        for quantity in QUANTITIES
    }
    return {quantity: columns for quantity, columns in by_quantity.items() if columns}
