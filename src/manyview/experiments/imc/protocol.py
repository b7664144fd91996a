"""One trial of the IMC paper: cluster all the rows, then compare with labels that it never saw."""

import numpy as np

from manyview.data.views import Array, MultiViewData
from manyview.evaluation import corruptions
from manyview.evaluation.agreement import agreement
from manyview.experiments.level import Level
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.outcomes.labels import encode_classes

NOISE_SHARES = (0.1, 0.3, 0.5)
MISSING_SHARES = (0.2, 0.4, 0.6)


def draw_masks(data: MultiViewData, seed: int) -> dict[str, Array]:
    """`missing` has a column a view. `noise` has one a feature: -1 for pepper, and 1 for salt."""
    rng, width = np.random.default_rng(seed), sum(view.width for view in data.views)
    return {
        **{f"missing_{s}": corruptions.random_gaps(data.present, s, rng) for s in MISSING_SHARES},
        **{
            f"noise_{s}": corruptions.random_grains((len(data), width), s, rng)
            for s in NOISE_SHARES
        },
    }


def run_protocol(
    data: MultiViewData,
    spec: MethodSpec,
    seed: int,
    level: bool = False,
    test: str = "normal",
    share: float = 0.0,
) -> TrialResult:
    if share:
        corrupt = {"noise": corruptions.salt_and_pepper, "missing": corruptions.hide}[test]
        data = corrupt(data, draw_masks(data, seed)[f"{test}_{share}"])
    if level:  # every row is a training row, so none is unfamiliar
        data = Level.fit(data, spec.allows_missing_views, seed)(data, discount=False)
    clusters = spec.build(data, seed).fit_predict(spec.shown(data))
    scores = agreement(encode_classes(data.y)[1], np.asarray(clusters))
    return TrialResult([(test, share, name.upper(), value) for name, value in scores.items()])
