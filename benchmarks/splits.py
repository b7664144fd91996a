"""The classification sets, each split as `manyview reproduce gtmc` splits it, and made worse."""

from dataclasses import replace

import numpy as np

from benchmarks.size import Size
from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.experiments.gtmc.protocol import CONFLICTIVE_SIGMA, draw_masks

SETS = ("handwritten", "cub", "scene15", "pie", "landuse", "leaves", "rosmap")


def split(name: str, seed: int, size: Size) -> tuple[MultiViewData, dict[str, MultiViewData]]:
    """The training rows, and the test rows in four states."""
    data, rng = size.load(name), np.random.default_rng(seed)
    masks = draw_masks(data, seed)
    train, test = data.take(~masks["test"]), data.take(masks["test"])
    swapped = corruptions.swap(test, masks["harder_donors"])
    noisy = masks["harder_noise"]
    return train, {
        "clean": test,
        "harder": corruptions.add_noise(swapped, noisy, CONFLICTIVE_SIGMA, train, rng),
        "noisy": corruptions.add_noise(test, masks["sweep_noise"], 1.0, train, rng),
        "missing": test.hiding(masks["missing_0.3"]),
    }


def with_noise_view(data: MultiViewData, seed: int) -> MultiViewData:
    values: Array = np.random.default_rng(seed).normal(size=(len(data), 100))
    return replace(data, views=(*data.views, View("noise", values, np.ones(len(data), bool))))
