"""One trial of the IMC paper: cluster all the rows, then compare with labels that it never saw."""

import numpy as np

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import balanced
from manyview.experiments.level import Leveller
from manyview.experiments.scoring import cluster_scores
from manyview.experiments.search import Grid, coordinate_search
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.fitting.graphs.cuts import modularity
from manyview.fitting.graphs.knn import neighbour_graph

NOISE_SHARES = (0.1, 0.3, 0.5)
MISSING_SHARES = (0.2, 0.4, 0.6)


def draw_masks(data: MultiViewData, seed: int) -> dict[str, Array]:
    """Draw a trial's corruptions.

    `missing` has a column for each view. `noise` has one for each feature, with -1 for pepper and
    1 for salt.
    """
    rng = np.random.default_rng(seed)
    shape = len(data), sum(view.width for view in data.views)
    masks = {}
    for share in MISSING_SHARES:
        masks[f"missing_{share}"] = corruptions.random_gaps(data.present, share, rng)
    for share in NOISE_SHARES:
        masks[f"noise_{share}"] = corruptions.random_grains(shape, share, rng)
    return masks


def run_search(
    data: MultiViewData, spec: MethodSpec, seed: int, grid: Grid, share: float
) -> TrialResult:
    """Choose settings without labels, by the clusters' modularity in a graph of neighbours."""
    data = _corrupted(data, "noise", share, seed)
    rng = np.random.default_rng(seed)
    views = Leveller.fit(data, leaves_gaps=True, seed=seed).encode(data)
    rows = np.hstack([balanced(view, rng, unit="row")(view) for view in views])
    graph = neighbour_graph(rows, rows, rng)

    def score(candidate: MethodSpec) -> float:
        clusters = candidate.build(data, seed).fit_predict(candidate.shown(data))
        return modularity(graph, clusters)

    return coordinate_search(spec, grid, "modularity", score)


def run_protocol(
    data: MultiViewData,
    spec: MethodSpec,
    seed: int,
    level: bool = False,
    test: str = "normal",
    share: float = 0.0,
) -> TrialResult:
    """Cluster the rows, corrupted as `test` says, and score the clusters against the labels."""
    data = _corrupted(data, test, share, seed)
    if level:  # every row is a training row, so none is unfamiliar
        leveller = Leveller.fit(data, spec.allows_missing_views, seed)
        data = leveller(data, discount=False)
    clusters = spec.build(data, seed).fit_predict(spec.shown(data))
    return TrialResult.of(test, share, cluster_scores(spec, clusters, data))


def _corrupted(data: MultiViewData, test: str, share: float, seed: int) -> MultiViewData:
    if not share:
        return data
    mask = draw_masks(data, seed)[f"{test}_{share}"]
    return data.hiding(mask) if test == "missing" else corruptions.salt_and_pepper(data, mask)
