"""What each paper gives `reproduce`, and what it is given."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.artifacts import Artifacts
from manyview.experiments.specs import Kind, MethodSpec
from manyview.experiments.trials import Trial, TrialResult
from manyview.report.page import Section


@dataclass(frozen=True)
class Comparison:
    """The methods to compare, and the data sets.

    Attributes:
        specs: by their names in `--methods`.
        tune: whether to choose parameters by cross-validation, as the paper does.
        quick: whether this is a smoke run.
        named: the sets that were asked for one by one, and not as `all`.
    """

    specs: Mapping[str, MethodSpec]
    sets: Mapping[str, MultiViewData]
    tune: bool
    quick: bool
    first_seed: int
    named: Collection[str] = ()


@dataclass(frozen=True)
class Results:
    """All that a run produced, from which the tables and figures are made."""

    sets: Mapping[str, MultiViewData]
    trials: Sequence[tuple[Trial, TrialResult]]
    scores: pd.DataFrame
    settings: pd.DataFrame


@dataclass(frozen=True)
class Paper:
    """The experiments of one paper, or the protocols that several share.

    Attributes:
        sets, parts: the names of its data sets and of its experiments.
        specs: the methods that `all` stands for.
        kinds: of the methods that can take part.
        plan: the trials of every part, for one seed.
        masks: the split, if there is one, and the corruptions that a seed draws for a set.
        sections: the tables and figures.
        claims: a table of its claims, if it has any, as `claims.weigh` judges them from the scores.
    """

    title: str
    sets: Sequence[str]
    parts: Sequence[str]
    specs: Mapping[str, MethodSpec]
    kinds: Sequence[Kind]
    plan: Callable[[Comparison, int], Iterator[Trial]]
    masks: Callable[[MultiViewData, int], dict[str, Array]]
    sections: Callable[[Results, Artifacts], Iterator[Section]]
    claims: Callable[[pd.DataFrame], pd.DataFrame] | None = None
