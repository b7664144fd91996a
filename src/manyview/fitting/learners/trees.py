"""Fitting boosted trees with LightGBM, for as many rounds as the held-out loss falls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.learners.base import BaseLearner
from manyview.engine.learners.linear import Linear
from manyview.engine.learners.tree_text import compact
from manyview.engine.learners.trees import BoostedTrees, filled, import_lightgbm
from manyview.fitting.learners.base import Search, TrainingSet
from manyview.fitting.learners.tree_losses import TreeLoss, tree_loss

if TYPE_CHECKING:
    from lightgbm import Booster

MAX_ROUNDS = 3000
PATIENCE = 2.5  # over the learning rate: the rounds in which the loss must fall,
LEAST_FALL = 3e-4  # and by what share
OVERRUN, FEW_JUDGES = 0.6, 300  # a loss on so few rows is noisy, so it gets that share more rounds
FEWEST_GAPS = 10  # in a feature, from which trees learn what a gap means
FEW_ROWS, FEW_CLASSES = 10_000, 2  # beyond these the rate rises, by the root of their number,
MAX_SPEED_UP, MAX_RATE = 2.5, 0.25  # and up to here
SETTLED = 1e-3  # nats. Among many classes, most trees are of one that has no more to gain
ROUNDS_POWER = 0.7  # more rows bear more rounds, though not in proportion
NARROW = 100  # features. More are binned coarsely, as the time goes by the bins


@dataclass(frozen=True)
class Boosting:
    """The size of the trees, and the share of the features that each sees, follow from the data.

    Attributes:
        rate: the learning rate, on few rows.
        is_random: whether thresholds are drawn at random (Geurts et al., 2006), which gives smooth
            functions. A category then counts by its rank. If not, splits are the best ones, and a
            category's levels are parted freely.
    """

    rate: float
    is_random: bool

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        loss = tree_loss(rows, is_plain=self.is_random)
        parameters = self._parameters(rows, rng)
        grower = Grower.start(rows.features["raw"], loss, parameters, self._categories(rows))
        if grower is None:
            return Search.among([(_silent(rows, loss), 0.0)])
        others = loss.on(held_out)
        grower.watch(held_out.features["raw"], others)
        losses: list[float] = []
        n_added: list[int] = []  # after each round, of which some add no tree
        patience = math.ceil(PATIENCE / parameters["learning_rate"])
        per_round = len(loss.spread)  # more trees a round cost more, and must gain more
        overrun = OVERRUN * min(FEW_JUDGES / len(held_out), 1) ** 0.5 / per_round
        best, n_at_best = math.inf, 0
        while len(losses) < min(n_at_best + max(patience, overrun * n_at_best), MAX_ROUNDS):
            grower.grow()
            losses.append(others.measure(grower.booster))
            n_added.append(grower.booster.current_iteration())
            if losses[-1] < best - LEAST_FALL * per_round * loss.scale(losses[-1]):
                best, n_at_best = losses[-1], len(losses)
        trees = grower.stopped()
        weight = float(held_out.weights.sum())
        totals = [weight * mean for mean in losses]
        return Search(totals, lambda setting: replace(trees, n_rounds=n_added[setting]))

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> BaseLearner:
        loss = tree_loss(rows, is_plain=self.is_random)
        parameters = self._parameters(rows, rng) | {"learning_rate": self._rate(rows, growth)}
        grower = Grower.start(rows.features["raw"], loss, parameters, self._categories(rows))
        if grower is None:
            return _silent(rows, loss)
        return grower.grown(round((setting + 1) * growth**ROUNDS_POWER))

    def _rate(self, rows: TrainingSet, growth: float = 1.0) -> float:
        """Return the folds' rate. More rows, or more classes, bear and need a higher one."""
        size = max(len(rows) / growth / FEW_ROWS, rows.outcome.n_predictors / FEW_CLASSES, 1)
        return min(self.rate * size**0.5, MAX_SPEED_UP * self.rate, MAX_RATE)

    def _categories(self, rows: TrainingSet) -> list[int]:
        return [] if self.is_random else np.flatnonzero(rows.features.is_category).tolist()

    def _parameters(self, rows: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        width = len(rows.features.is_category)
        return {
            "learning_rate": self._rate(rows),
            "num_leaves": int(np.clip(len(rows) ** 0.5 / 3, 6, 127)),
            "min_data_in_leaf": int(np.clip(len(rows) // 2000, 4, 20)),
            "feature_fraction": min(4 / width**0.5, 0.7) if width > 2 else 1.0,
            "bagging_fraction": 1.0 if self.is_random else 0.8,
            "bagging_freq": 1,
            "extra_trees": self.is_random,
            "min_gain_to_split": SETTLED if rows.outcome.n_predictors > 2 else 0,
            "lambda_l2": 1.0,
            "cat_smooth": 30,
            "max_bin": 255 if width <= NARROW else 63,
            "num_threads": rows.threads,
            "seed": int(rng.integers(2**31 - 100)),  # within LightGBM's 32 bits
        }


@dataclass(frozen=True, eq=False)
class Grower:
    """LightGBM's booster while it grows."""

    booster: "Booster"
    loss: TreeLoss
    fill: Array

    @classmethod
    def start(
        cls, x: Array, loss: TreeLoss, parameters: Mapping[str, Any], categories: list[int]
    ) -> "Grower | None":
        """Bin rows of the form `raw`. Return None if no feature can be split."""
        lightgbm = import_lightgbm()
        fill = _gap_fill(x)
        parameters = {
            **parameters,
            **loss.parameters,
            "deterministic": True,  # whatever the number of threads
            "force_col_wise": True,
            "feature_pre_filter": False,
            "verbose": -1,
        }
        data = lightgbm.Dataset(
            filled(x, fill), **loss.columns, categorical_feature=categories, params=parameters
        ).construct()
        if all(data.feature_num_bin(j) < 2 for j in range(len(fill))):
            return None
        return cls(lightgbm.Booster(parameters, data), loss, fill)

    def watch(self, x: Array, loss: TreeLoss) -> None:
        """Have the booster follow its answers for some held-out rows."""
        training = self.booster.train_set
        held_out = training.create_valid(
            filled(x, self.fill), **loss.columns, params=training.params
        )
        self.booster.add_valid(held_out, "held out")

    def grow(self) -> None:
        """Add a round. LightGBM adds none if its draw of rows and features allows no split."""
        self.booster.update(fobj=self.loss.gradients)

    def stopped(self) -> "LeadingTrees":
        """Return the trees, and let go of the rows, as `lightgbm.train` does at its end."""
        booster = self.booster.model_from_string(self.booster.model_to_string()).free_dataset()
        return LeadingTrees("raw", "", self.fill, self.loss.spread, self.loss.log_link, booster)

    def grown(self, n_rounds: int) -> BoostedTrees:
        """Grow so many rounds, and return them as a model keeps them."""
        for _ in range(n_rounds):
            self.grow()
        text = compact(self.booster.model_to_string(), len(self.fill), len(self.loss.spread))
        return BoostedTrees("raw", text, self.fill, self.loss.spread, self.loss.log_link)


@dataclass(frozen=True, eq=False)
class LeadingTrees(BoostedTrees):
    """The first rounds of a fold's booster. They are never saved, and need no text of their own."""

    booster: Any = None
    n_rounds: int = 0

    def _predict(self, x: Array, **options: Any) -> Array:
        return self.booster.predict(x, num_iteration=self.n_rounds, **options)


def _gap_fill(x: Array) -> Array:
    """Return each feature's middle value, or NaN where its gaps are enough to learn from."""
    leading = np.sort(x[:FEW_ROWS], axis=0)
    n_values = np.sum(~np.isnan(leading), axis=0)
    middle = np.nan_to_num(leading[n_values.clip(min=1) // 2, np.arange(x.shape[1])])
    return np.where(np.isnan(x).sum(axis=0) >= FEWEST_GAPS, np.nan, middle).astype(np.float32)


def _silent(rows: TrainingSet, loss: TreeLoss) -> Linear:
    """Return a learner that says nothing, with the outputs that the trees would have had."""
    width, n_outputs = rows.features["plain"].shape[1], loss.spread.shape[1]
    return Linear(
        "plain", np.zeros((width, n_outputs)), np.zeros(n_outputs), is_least_squares=False
    )
