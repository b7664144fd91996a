"""Fitting the meta-learner, which is the stacker and the fusion, to out-of-fold scores."""

from dataclasses import dataclass
from functools import partial

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, at_positions, part
from manyview.data.matrices import Array
from manyview.engine.fusion import Fusion
from manyview.engine.stacker import BaseScores, ViewScores, ViewStacker
from manyview.fitting.crossfit import MOST_USES, OutOfFoldScores
from manyview.fitting.dropping import Judged, with_least_evidence
from manyview.fitting.optimise import minimise, smoothing
from manyview.fitting.stacker import fit_stacker, noise_weights, source_presence
from manyview.fitting.training import TrainingData
from manyview.outcomes.numbers import Numbers

MAX_META_ROWS = 4000  # plenty for the fusion's few weights
SWAP_PRIOR = 0.1  # that one of a sample's views is another's
FUSION_PENALTY = 5.0  # nats: keeps the weights near their start until some hundreds of rows speak
N_GAPPY, GAPPY_SHARE = 1000, 0.25  # rows with views hidden on purpose, and their share of the loss
HIDDEN_SHARE = {"clean": 0.0, "gappy": 0.35, "swapped": 0.1}  # so that every count of views is met
FUSION_START = {  # typical of the weights that were fitted on the benchmark sets
    "overlap": 0.3,
    "kept": 0.6,
    "offset": 0.0,
    "agreement": 0.0,
    "cca": -0.2,
    "cca_overlap": 0.5,
}


@dataclass(frozen=True)
class Cases:
    """Held-out rows whose truth is known.

    Attributes:
        presence: (n, V).
        hypothesis: (n,) 0 if every view is the row's own, or 1 + v if view v is not.
        weights: (n,) in the loss. They add up to 1.
    """

    scores: ViewScores
    presence: Array
    y: Array
    hypothesis: Array
    weights: Array


def fit_meta_learner(
    training: TrainingData, scores: OutOfFoldScores, rng: np.random.Generator
) -> tuple[ViewStacker, Fusion]:
    """Weigh each source's learners, and then the views, on swaps and gaps made on purpose."""
    outcome, subsets = training.outcome, scores.ensembles[0].subsets
    presence = source_presence(scores.held_out.present, subsets)
    y, weights = training.y[scores.rows], training.weights[scores.rows]
    stacker = fit_stacker(scores.held_out.predictors, presence, y, weights, outcome)

    n_subsets, n_views = subsets.shape
    start = _starting_weights(n_views, n_subsets)
    same_source = training.data.same_source
    fusion = partial(Fusion, outcome, subsets, SWAP_PRIOR, same_source=same_source)
    if n_views == 1:  # there is nothing to weigh
        return stacker, fusion(**start)

    rows = training.sample(scores.rows, MAX_META_ROWS, rng)
    cases = _cases(training, rows, scores, stacker, rng)

    # To discount large numbers would lower their mean.
    doubt = 0.0 if isinstance(outcome, Numbers) else smoothing(len(rows))

    def loss(**free: Values) -> Values:
        """Return the log loss of the hypothesis, and of the outcome given the true one."""
        trial = fusion(**free)
        pooled = trial.pooled(cases.scores, cases.presence)
        evidence = trial.evidence(cases.scores, cases.presence, pooled)
        log_weight = trial.log_weight(evidence, cases.presence)
        given_truth = part(pooled, (np.arange(len(cases.y)), cases.hypothesis))
        misfit = outcome.log_loss(given_truth, cases.y, doubt)
        misfit = misfit - at_positions(log_weight, cases.hypothesis)
        penalty = sum(anp.sum(anp.square(free[name] - start[name])) for name in start)
        return anp.dot(cases.weights, misfit) + FUSION_PENALTY * penalty / len(rows)

    fitted = fusion(**minimise(loss, **start))
    sound = Judged.of(fitted, stacker(scores.held_out), y, weights)
    swapped_y = training.y[scores.swapped_rows]
    swapped_weights = training.weights[scores.swapped_rows]
    swapped = Judged.of(fitted, stacker(scores.swapped), swapped_y, swapped_weights)
    return stacker, with_least_evidence(fitted, sound, swapped)


def _starting_weights(n_views: int, n_subsets: int) -> dict[str, Values]:
    """Return the free fields of a `Fusion`, at the values to which the penalty draws them."""
    start = {name: np.array(value) for name, value in FUSION_START.items()}
    # Together, the subsets keep as much of the pooled score as one alone would.
    kept = np.repeat(start["kept"], n_subsets) ** (1 / max(n_subsets, 1))
    return start | {
        "kept": kept,
        "joint": 1 - kept,
        "view": np.zeros(n_views),
        "pair": np.zeros((n_views, n_views)),
    }


def _cases(
    training: TrainingData,
    rows: Array,
    scores: OutOfFoldScores,
    stacker: ViewStacker,
    rng: np.random.Generator,
) -> Cases:
    """Join the clean rows, the same with views hidden at random, and those with a swapped view."""
    gappy = np.resize(rng.permutation(rows), min(N_GAPPY, MOST_USES * len(rows)))
    unswapped = np.concatenate([rows, gappy])
    base = BaseScores.join([scores.held_out[scores.rows.searchsorted(unswapped)], scores.swapped])
    views = stacker(base)
    sizes = np.array([len(rows), len(gappy), len(scores.swapped)])
    shares = np.array([1 - GAPPY_SHARE - SWAP_PRIOR, GAPPY_SHARE, SWAP_PRIOR])
    hidden_share = np.repeat([*HIDDEN_SHARE.values()], sizes)[:, None]
    presence = (views.present & (rng.random(views.present.shape) >= hidden_share)).astype(float)
    # A swap cannot be seen in a view that is hidden, or that has no other beside it.
    truth = np.pad(1 + scores.swapped_views, (len(unswapped), 0))
    n_witnesses = presence * (presence @ ~training.data.same_source)
    is_visible = at_positions(np.pad(n_witnesses, ((0, 0), (1, 0))), truth) > 0
    every = np.concatenate([unswapped, scores.swapped_rows])
    weights = np.repeat(shares / sizes, sizes) * training.weights[every]
    weights *= noise_weights(base.predictors[:, -1], training.outcome)
    precise = views.in_precision(np.float64)
    return Cases(precise, presence, training.y[every], truth * is_visible, weights / weights.sum())
