"""Fitting the head for classes: its novelty, and its temperature."""

from dataclasses import replace

import autograd.numpy as anp
import numpy as np
from scipy import special
from scipy.optimize import brentq

from manyview.arrays import Values
from manyview.data.matrices import Array
from manyview.data.subjects import sample_rows
from manyview.engine.fusion import TINY, Fusion, Hypotheses
from manyview.engine.novelty import Novelty, has_joint_signs, shortfalls, signs_of_fit
from manyview.engine.opinion import OpinionHead
from manyview.engine.stacker import ViewScores
from manyview.fitting.engine import HeldOut
from manyview.fitting.meta import MAX_META_ROWS
from manyview.fitting.optimise import minimise, smoothing
from manyview.fitting.training import FIRST_OF_STRATUM
from manyview.outcomes.classes import Classes, cross_entropy

TEMPERATURE_PENALTY = 2.0  # on its logarithm, in nats over all the rows
# About how many of the meta-learner's weights are free, in effect. Penalties hold the others, and
# the final learners, with a quarter more rows than a fold's, make up for some of the optimism.
FITTED_WEIGHTS = 4
LEAST_DEVIANCE = 10.0  # below which the weights are small already

SLOPE = 2.0  # log odds of novelty for each deviation, so that three deviations take 1% to 80%
SHARE_OF_ERRORS = 0.1  # withholding more would harm the calibration of usual rows
LEAST_NOVELTY, MOST_NOVELTY = 0.002, 0.03  # bounds on its mean among held-out rows
UNUSUAL = 0.25  # about ten times that mean
MIN_SUPPORT_SPREAD, MIN_NEARNESS_SPREAD = 0.01, 0.001  # where held-out rows are all alike


def fit_opinion_head(
    held_out: HeldOut, classes: Array, class_weights: Array, rng: np.random.Generator
) -> OpinionHead:
    """Fit the head as if the classes had no weights, and then tilt its base rate by them."""
    fusion = held_out.fusion
    assert isinstance(fusion.outcome, Classes)
    log_base_rate = fusion.outcome.log_base_rate
    rows = sample_rows(held_out.y, MAX_META_ROWS, FIRST_OF_STRATUM, rng)
    views = held_out.scores[rows].in_precision(np.float64)
    y = held_out.y[rows]
    presence = views.present.astype(float)
    hypotheses = fusion(views, presence)

    novelty = _fit_novelty(views, hypotheses, y, fusion)
    head = OpinionHead(classes, np.exp(log_base_rate), novelty, np.zeros((), np.float32))
    withheld = novelty(views, presence, hypotheses, fusion)
    log_temperature = _fit_log_temperature(head, hypotheses, withheld, y, held_out.weights[rows])
    base_rate = special.softmax(log_base_rate + np.log(class_weights, dtype=float))
    return OpinionHead(classes, base_rate, novelty, log_temperature)


def _fit_log_temperature(
    head: OpinionHead, hypotheses: Hypotheses, novelty: Array, y: Array, weights: Array
) -> Array:
    """Return the log of the temperature at which the held-out rows' log loss is least."""
    shares = weights / weights.sum()

    def loss(log_temperature: Values) -> Values:
        tempered = replace(head, log_temperature=log_temperature)
        log_p = anp.log(tempered.probability(hypotheses, novelty) + TINY)
        misfit = anp.dot(shares, cross_entropy(log_p, y, smoothing(len(y))))
        return misfit + TEMPERATURE_PENALTY * anp.square(log_temperature) / len(y)

    best = minimise(loss, log_temperature=np.zeros(()))["log_temperature"]
    # The weights were fitted to these same rows. Where they show little, that flatters them,
    # so the scores shrink by about the share of the deviance that chance would explain.
    deviance = 2 * len(y) * (-shares @ np.log(head.base_rate)[y] - loss(best))
    return np.array(best + np.log1p(FITTED_WEIGHTS / max(deviance, LEAST_DEVIANCE)))


def _fit_novelty(views: ViewScores, hypotheses: Hypotheses, y: Array, fusion: Fusion) -> Novelty:
    """Standardise the signs of fit on held-out rows, and set how much belief those withhold."""
    presence = views.present.astype(np.float32)
    predicted = fusion.outcome.predict(hypotheses.mixture)
    is_joint = has_joint_signs(views, presence, fusion)
    signs = signs_of_fit(views, predicted)
    applies = np.column_stack([presence, is_joint, is_joint])

    mean = _weighted_mean(signs, applies)
    least_spread = np.full_like(mean, MIN_SUPPORT_SPREAD)
    least_spread[-1] = MIN_NEARNESS_SPREAD
    spread = np.sqrt(_weighted_mean((signs - mean) ** 2, applies)) + least_spread
    squares = shortfalls((signs - mean) / spread, presence) ** 2
    sizes = np.sqrt(_weighted_mean(squares, np.column_stack([np.ones_like(is_joint), is_joint])))
    novelty = Novelty(mean, spread, (sizes + MIN_SUPPORT_SPREAD) / SLOPE, 0.0, UNUSUAL)

    log_odds = novelty.log_odds(views, presence, hypotheses, fusion)
    wanted = min(LEAST_NOVELTY + SHARE_OF_ERRORS * np.mean(predicted != y), MOST_NOVELTY)
    offset = brentq(lambda shift: special.expit(log_odds + shift).mean() - wanted, -1e3, 1e3)
    return replace(novelty, offset=offset)


def _weighted_mean(values: Array, weights: Array) -> Array:
    return (weights * values).sum(0) / weights.sum(0).clip(min=1)
