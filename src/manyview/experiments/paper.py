"""What each paper gives `reproduce`, and what it is given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from manyview.experiments.entrants import Entrant
from manyview.experiments.exhibits import Exhibits
from manyview.experiments.trials import Outcome, Trial
from manyview.report.page import Section
from manyview.views.data import Array, MultiViewData


@dataclass(frozen=True)
class Field:
    """Who competes, and on what.

    Attributes:
        entrants: by their names in `--methods`.
        tune: whether to choose parameters by cross-validation, as the paper does.
    """

    entrants: Mapping[str, Entrant]
    sets: Mapping[str, MultiViewData]
    tune: bool


@dataclass(frozen=True)
class Results:
    sets: Mapping[str, MultiViewData]
    trials: Sequence[tuple[Trial, Outcome]]
    scores: pd.DataFrame


@dataclass(frozen=True)
class Paper:
    """Attributes:
    sets, parts: the names of its data sets and of its experiments.
    needs: the methods that a user's class must have.
    plan: the trials of every part, for one seed.
    masks: the split, if there is one, and the corruptions that a seed draws for a set.
    claims: a table of its claims, as `claims.weigh` judges them from the scores.
    sections: the tables and figures.
    """

    title: str
    sets: Sequence[str]
    parts: Sequence[str]
    entrants: Mapping[str, Entrant]
    needs: Sequence[str]
    plan: Callable[[Field, int], Iterator[Trial]]
    masks: Callable[[MultiViewData, int], dict[str, Array]]
    claims: Callable[[pd.DataFrame], pd.DataFrame]
    sections: Callable[[Results, Exhibits], Iterator[Section]]
