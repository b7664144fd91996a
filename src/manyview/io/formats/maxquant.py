"""MaxQuant's proteinGroups.txt: one quantity for each sample, in which 0 means not seen.

With TMT, a sample is one channel of one experiment. With SILAC, it is an experiment if the
quantity is a ratio, and else one label of an experiment.
"""

import re

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.formats.layers import choose_layer
from manyview.io.source import Source

SIGN = "it has the column Protein IDs beside MaxQuant's intensities or ratios"
NAMES = ("Protein IDs", "Majority protein IDs", "Gene names")
FLAGS = ["Reverse", "Decoy", "Potential contaminant", "Contaminant", "Only identified by site"]
REPORTERS = ("Reporter intensity corrected", "Reporter intensity")
RATIOS = tuple(
    f"Ratio {pair}{form}" for form in (" normalized", "") for pair in ("H/L", "M/L", "H/M")
)
# What follows a quantity's name in the columns of another quantity, or of a statistic.
NOT_A_SAMPLE = re.compile(
    r"(?:normalized|variability|(?:iso-)?count|type|(?:not )?corrected|peptides)(?: .*)?"
)
SILAC_SAMPLE = re.compile(r"[LMH] .+")


def recognise(source: Source) -> bool:
    return any(name in source.header for name in NAMES[:2]) and bool(_quantities(source.header))


def read(source: Source) -> Contents:
    quantities = _quantities(source.header)
    quantity = choose_layer(source, quantities)
    samples = quantities[quantity]
    table = source.table(as_typed=NAMES)
    frame = table.frame
    names = frame.filter(NAMES)
    is_marked = names.iloc[:, 0].str.match("REV__|CON__", na=False)
    is_flagged = is_marked | (frame.filter(FLAGS) == "+").any(axis=1)
    values = frame[[f"{quantity} {sample}" for sample in samples]].set_axis(samples, axis=1)
    table.frame = pd.concat([names, values.mask(values == 0)], axis=1)[~is_flagged]
    table.frame = table.frame.reset_index(drop=True)
    table.notes.append(f"{quantity!r}, with 0 as a gap")
    table.notes.append(f"{is_flagged.sum():,} decoys, contaminants and site-only groups left out")
    return Contents([table.with_features_in_rows(about=list(names)[1:])])


def _quantities(header: list[str]) -> dict[str, list[str]]:
    """Return the samples of each quantity that the file has, the best quantity first."""
    pairs = {name[: len("Ratio H/L")] for name in header if name.startswith(RATIOS)}
    if len(pairs) > 1:  # no one ratio covers three labels
        order = (*REPORTERS, "LFQ intensity", "Intensity", "iBAQ", *RATIOS)
    else:
        order = (*REPORTERS, "LFQ intensity", *RATIOS, "Intensity", "iBAQ")
    by_quantity = {quantity: _samples(header, quantity, bool(pairs)) for quantity in order}
    return {quantity: samples for quantity, samples in by_quantity.items() if samples}


def _samples(header: list[str], quantity: str, is_silac: bool) -> list[str]:
    """Return a quantity's samples, without its sums over experiments, channels or labels."""
    rests = [name[len(quantity) + 1 :] for name in header if name.startswith(f"{quantity} ")]
    names = [rest for rest in rests if not NOT_A_SAMPLE.fullmatch(rest)]
    if quantity in REPORTERS:
        return [name for name in names if not name.isdigit()] or names
    if is_silac and quantity not in RATIOS:
        return list(filter(SILAC_SAMPLE.fullmatch, names)) or names
    return names
