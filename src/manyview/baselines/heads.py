"""The linear evidence heads of EDL, TMC and ECML."""

from collections.abc import Sequence

from torch import Generator, nn

from manyview.nn.layers import FromViews


def linear_heads(widths: Sequence[int], n_classes: int, generator: Generator) -> FromViews:
    """Logits for each view. They start at zero: at TMC's low rate, a random start would linger."""
    heads = FromViews(widths, n_classes, generator)
    for parameter in heads.parameters():
        nn.init.zeros_(parameter)
    return heads
