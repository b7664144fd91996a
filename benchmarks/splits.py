"""The classification sets, each split as `manyview reproduce gtmc` splits it, and made worse."""

from dataclasses import replace

import numpy as np

from benchmarks.size import Size
from manyview.data.views import MultiViewData, View
from manyview.experiments.gtmc.draws import Split

SETS = ("handwritten", "cub", "scene15", "pie", "landuse", "leaves", "rosmap")
NOISE_WIDTH = 100


def split(name: str, seed: int, size: Size) -> tuple[MultiViewData, dict[str, MultiViewData]]:
    """Return the training rows, and the test rows in four states."""
    drawn = Split.draw(size.load(name), seed)
    return drawn.train, {
        "clean": drawn.test,
        "harder": drawn.conflict_tests()["harder"],
        "noisy": drawn.with_noise(drawn.test, "sweep_noise", sigma=1.0),
        "missing": drawn.test.hiding(drawn.masks["missing_0.3"]),
    }


def with_noise_view(data: MultiViewData, seed: int) -> MultiViewData:
    """Add a view that says nothing of the samples."""
    values = np.random.default_rng(seed).normal(size=(len(data), NOISE_WIDTH))
    return replace(data, views=(*data.views, View("noise", values, np.ones(len(data), bool))))
