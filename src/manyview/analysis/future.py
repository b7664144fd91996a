"""Whether later samples are harder to predict than random folds suggest.

One more fit tells. Beside random folds, it is tested on the latest rows. Beside folds that are in
order of time, it is tested on rows drawn at random.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from scipy import stats

from manyview.analysis.folds import Fold, FoldPlan, time_blocks, without_tested_subjects
from manyview.analysis.parallel import run_tasks
from manyview.analysis.result import TimeCheck
from manyview.analysis.statistics import mean_and_error
from manyview.analysis.trial import Study, primary_scores
from manyview.data.matrices import Array
from manyview.data.subjects import stratified_folds
from manyview.data.times import entry_dates

N_PERIODS = 4  # the last is tested: enough rows for a score, and nearly a fold's rows to train on
N_SHARES = 20  # into which subjects are dealt, to draw a training set of any size
MAX_DATES = 2  # as each costs a fit
FEWEST_TESTED = 30  # subjects, below which a standard error cannot be relied on


def check_time(
    study: Study,
    plan: FoldPlan,
    held_out: pd.DataFrame,
    scheduler: str | None,
    rng: np.random.Generator,
) -> TimeCheck | None:
    """Compare the model's `held_out` rows with those of a fold of the other kind.

    Returns:
        None if there is no date, or the folds are the user's own. Of two dates, the worse counts.
    """
    is_ordered = plan.record.kind == "ordered"
    if is_ordered:
        folds = {plan.record.order: _random_fold(study, plan, rng)}
    elif plan.record.kind == "drawn":
        folds = dict(islice(_latest_folds(study), MAX_DATES))
    else:
        return None
    in_plan = held_out.groupby("row")[study.task.primary.name].mean()
    checks = []
    for column, fold in folds.items():
        if _is_usable(study, fold):
            work = [partial(primary_scores, study, fold)]
            [(_, scores)] = run_tasks(work, 1, scheduler, verbose=False)
            in_fold = pd.Series(scores, fold.test, float)
            later, at_random = (in_plan, in_fold) if is_ordered else (in_fold, in_plan)
            evidence = _evidence_of_fall(later, at_random, study.task.target.subjects)
            checks.append(TimeCheck(column, float(later.mean()), float(at_random.mean()), evidence))
    return max(checks, key=lambda check: (check.is_harder, check.fall), default=None)


def _evidence_of_fall(later: pd.Series, at_random: pd.Series, subjects: Array) -> float:
    """Return by how many standard errors the later scores are lower. Both are indexed by row.

    A model that has gone stale shows best on the rows that both have. Later rows that are harder
    for any model show only against all the others.
    """

    def summary(scores: pd.Series) -> tuple[float, float]:
        return mean_and_error(scores.to_numpy(float), subjects[scores.index])

    later_mean, later_error = summary(later)
    random_mean, random_error = summary(at_random)
    overall = random_mean - later_mean, np.hypot(later_error, random_error)
    paired = summary(at_random - later)
    return max((fall / error for fall, error in (overall, paired) if error > 0), default=0.0)


def _latest_folds(study: Study) -> Iterator[tuple[str | None, Fold]]:
    """Yield each date's name, and a fold that tests its latest rows."""
    for name, ranks in entry_dates(study.data):
        periods = time_blocks(ranks, N_PERIODS)
        last = periods.max()
        if last > 0:
            is_earlier = (periods >= 0) & (periods < last)
            fold = Fold(1, 1, np.flatnonzero(is_earlier), np.flatnonzero(periods == last))
            fold = without_tested_subjects(fold, study.task.target.subjects)
            # Where the same subjects come back throughout, few are left to learn from.
            if len(fold.train) >= is_earlier.sum() / 2:
                yield name, fold


def _random_fold(study: Study, plan: FoldPlan, rng: np.random.Generator) -> Fold:
    """Return a random fold that has as few rows to learn from as the plan's folds.

    That is their harmonic mean, since a model's excess error falls about as 1 / n.
    """
    target = study.task.target
    share = stats.hmean([len(fold.train) for fold in plan.folds]) / len(target)
    shares = stratified_folds(target.strata, target.subjects, N_SHARES, rng)
    is_training = shares < int(share * N_SHARES)
    return Fold(1, 1, np.flatnonzero(is_training), np.flatnonzero(~is_training))


def _is_usable(study: Study, fold: Fold) -> bool:
    target = study.task.target
    n_tested = len(np.unique(target.subjects[fold.test]))
    return n_tested >= FEWEST_TESTED and target.can_learn(fold.train)
