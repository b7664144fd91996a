"""How much each feature of a row contributes to its answer, in the user's own columns and units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np
import pandas as pd
from autograd.misc import flatten
from scipy import sparse

from manyview.arrays import Values
from manyview.data.matrices import Array, as_dense
from manyview.data.views import View
from manyview.encoding.preparer import Prepared
from manyview.encoding.view_encoding import Encoding
from manyview.engine.answers import indexed_by_sample
from manyview.engine.engine import FormulaPredictor, StackedPredictor
from manyview.engine.ensemble import ViewEnsemble, sources
from manyview.engine.features import JointFeatures, ViewFeatures
from manyview.engine.formula import variant_for
from manyview.engine.learners.base import PATH
from manyview.engine.readings import JudgedRows, StackRows
from manyview.engine.scored import Scored
from manyview.messages import one_thread_at_a_time

COLUMNS = ["sample", "view", "feature", "value", "contribution"]
ROWS_AT_ONCE = 256  # bounds the memory of the gradients
NEGLIGIBLE = 1e-6  # of what contributions lack: smaller ones are rounding, and take no share of it

Outputs = Sequence[Sequence[Values]]  # the (n, outputs) values of each source's learners


@one_thread_at_a_time  # also since LightGBM may crash if two threads ask for Shapley values
def explain(scored: Scored[Any, Any], top: int | None) -> pd.DataFrame:
    """Return each row's `top` contributions, or all of them, the largest in size first.

    The table is indexed by the rows' positions, and has their names in the column `sample`.
    """
    columns = scored.predictor.columns
    tables = []
    for start in range(0, len(scored), ROWS_AT_ONCE):
        some = scored.take(slice(start, start + ROWS_AT_ONCE))
        table = _table(some.prepared, columns, contributions_of(some), top)
        tables.append(table.set_axis(table.index + start))
    return pd.concat(tables)


def explain_by_sample(scored: Scored[Any, Any], top: int | None) -> pd.DataFrame:
    """Return the same table, in which each row has its sample's index."""
    table = explain(scored, top)
    return indexed_by_sample(table, scored.prepared.samples[table.index])


def contributions_of(scored: Scored[Any, Any]) -> list[Array]:
    """Return (n, kept features) for each view, which add up to the answer less an average row's."""
    if isinstance(scored.predictor, FormulaPredictor):
        return _of_formula(scored, scored.predictor)
    assert isinstance(scored.predictor, StackedPredictor)
    return _of_stack(scored, scored.predictor)


def _of_formula(scored: Scored[Any, Any], predictor: FormulaPredictor[Any]) -> list[Array]:
    """Return the formula's terms: each coefficient times its value's distance from the mean."""
    formula, fusion, explained = predictor.formula, predictor.fusion, scored.explained()
    gradient = autograd.grad(lambda total: anp.sum(explained.of_scores(fusion.link(total))))
    slopes = gradient(np.tile(fusion.offset[0], (len(scored), 1))) / fusion.unit
    by_variant = formula.terms(formula.values(scored.prepared.data))
    variants = variant_for(scored.presence, formula.lacking)
    terms = np.einsum("ndt,nt->nd", by_variant[np.arange(len(scored)), variants], slopes)
    return [terms[:, formula.views == v] for v in range(len(predictor.columns))]


def _of_stack(scored: Scored[Any, Any], predictor: StackedPredictor[Any]) -> list[Array]:
    """Return the learners' shares.

    Each learner shares out its output among its features: trees by TreeSHAP, and the others by
    integrated gradients. The outputs count as far as they move the answer, on the way from an
    average row's outputs to this row's. How far each view is believed stays as it is for the row.
    What that leaves, such as the belief withheld from an odd row, is shared by the features' sizes.

    The rows are taken as they were for the answer. So a value that cannot be believed counts as a
    usual one, and a value past the training range has the share of its trend.
    """
    ensemble = predictor.ensemble
    judged = JudgedRows.of(predictor, scored.prepared.data)
    assert isinstance(judged, StackRows)
    data, trend = judged.as_learners_see_them()
    views = ensemble.project(data, np.float64)
    directions, wanted = _pull_on_answers(scored, predictor, *_outputs(ensemble, views))
    shares = _shares(ensemble, views, directions)
    if trend is not None:
        inner_views = ensemble.project(trend.inner, np.float64)
        inner_directions = [[x[trend.rows] for x in of_source] for of_source in directions]
        inner_shares = _shares(ensemble, inner_views, inner_directions)
        for at_end, inside in zip(shares, inner_shares, strict=True):
            trend.extend(at_end, inside)
    present = scored.views.present
    return _adding_up([of_view * present[:, [v]] for v, of_view in enumerate(shares)], wanted)


def _outputs(ensemble: ViewEnsemble, views: Sequence[ViewFeatures]) -> tuple[Outputs, Outputs]:
    """Return what each source's learners put out for these rows, and for as many average ones."""
    outputs, baselines = [], []
    by_source = zip(sources(views, ensemble.subsets), ensemble.source_learners, strict=True)
    for features, learners in by_source:
        pairs = [(learner, features[learner.form]) for learner in learners]
        outputs.append([learner(x).values for learner, x in pairs])
        baselines.append([learner.baseline(x.shape[1]).repeat(len(x), 0) for learner, x in pairs])
    return outputs, baselines


def _shares(
    ensemble: ViewEnsemble, views: Sequence[ViewFeatures], directions: Outputs
) -> list[Array]:
    """Return each view's (n, kept features) shares of the outputs, along their `directions`."""
    totals = [np.zeros((len(x.view.present), len(x.projection.columns))) for x in views]
    for source, features in enumerate(sources(views, ensemble.subsets)):
        learners = ensemble.source_learners[source]
        for learner, direction in zip(learners, directions[source], strict=True):
            slopes = learner.slopes(features[learner.form], direction)
            if isinstance(features, JointFeatures):
                shares = features.contributions(learner.form, slopes)
                totals = [total + share for total, share in zip(totals, shares, strict=True)]
            else:
                totals[source] += views[source].contributions(learner.form, slopes)
    return totals


def _pull_on_answers(
    scored: Scored[Any, Any], predictor: StackedPredictor[Any], outputs: Outputs, baselines: Outputs
) -> tuple[Outputs, Array]:
    """Return each output's mean slope on the answer, and (n,) the answers less an average row's."""
    explained = scored.explained()

    def answers(values: Outputs, presence: Array, log_say: Array) -> Values:
        scores = predictor.stacker.scores(predictor.ensemble.predictors(values))
        pooled = predictor.fusion.pooled(replace(scored.views, scores=scores), presence)
        return explained.of_scores(predictor.outcome.mixture(log_say, pooled))

    log_say = predictor.fusion(scored.views, scored.presence).log_say
    gradient = autograd.grad(lambda values: anp.sum(answers(values, scored.presence, log_say)))
    flat_outputs, unflatten = flatten(outputs)
    flat_baselines = flatten(baselines)[0]
    slopes = np.zeros_like(flat_outputs)
    for t, weight in PATH:
        on_the_way = unflatten(flat_baselines + t * (flat_outputs - flat_baselines))
        slopes += weight * flatten(gradient(on_the_way))[0]

    no_swap = np.where(np.arange(log_say.shape[1]) == 0, 0 * log_say, -np.inf)
    average = answers(baselines, np.ones_like(scored.presence), no_swap)
    return unflatten(slopes), explained.answers - average


def _adding_up(contributions: Sequence[Array], wanted: Array) -> list[Array]:
    """Share out what each row's contributions lack of its `wanted` sum, by their sizes."""
    lacking = wanted - sum(of_view.sum(axis=1) for of_view in contributions)
    size = np.sum([np.abs(of_view).sum(axis=1) for of_view in contributions], axis=0)
    has_shares = size > NEGLIGIBLE * np.abs(lacking)
    rate = np.divide(lacking, size, out=np.zeros_like(size), where=has_shares)
    return [of_view + rate[:, None] * np.abs(of_view) for of_view in contributions]


def _table(
    prepared: Prepared, columns: Sequence[Array], contributions: Sequence[Array], top: int | None
) -> pd.DataFrame:
    """Sum the contributions of the encoded `columns` by the feature that each comes from."""
    features: dict[str, Array] = {}
    totals: dict[str, Array] = {}
    for encoding, read, of_columns in zip(
        prepared.schema.inner_order, columns, contributions, strict=True
    ):
        name = encoding.source or encoding.name  # a text's embedding counts for the text
        features[name], places = np.unique(encoding.sources[read], return_inverse=True)
        cells = np.ones(len(places)), (np.arange(len(places)), places)
        membership = sparse.csr_array(cells, (len(places), len(features[name])))
        totals[name] = of_columns @ membership + totals.get(name, 0)
    by_view = [
        _view_table(view, prepared.given[view.name], features[view.name], totals[view.name], top)
        for view in prepared.schema.encodings
        if view.name in prepared.given
    ]
    table = pd.concat([of_view for of_view in by_view if len(of_view)] or by_view[:1])
    table = table.assign(size=-table["contribution"].abs())
    table = table.sort_values(["row", "size"], kind="stable", ignore_index=True)
    if top is not None:
        table = table.groupby("row").head(top)
    table = table.assign(sample=prepared.samples[table["row"]].to_numpy())
    return table.set_index("row").rename_axis(None)[COLUMNS]


def _view_table(
    encoding: Encoding, view: View, features: Array, totals: Array, top: int | None
) -> pd.DataFrame:
    """Return one view's largest contributions, beside the values that the user gave."""
    present = np.flatnonzero(view.present)
    columns = encoding.find_columns(view)[features]  # -1 for one that was not given
    largest = np.argsort(-np.abs(totals[present]), axis=1, kind="stable")[:, :top]
    rows = present.repeat(largest.shape[1])
    places = largest.ravel()
    cells = as_dense(view.values[:, columns])[rows, places]
    if cells.dtype == np.float32:  # so that 0.1 does not become 0.10000000149 beside other views
        cells = cells.astype(str).astype(float)
    values = pd.Series(np.where(columns[places] < 0, np.nan, cells))
    for j, words in view.categories.items():
        is_word = columns[places] == j
        values = values.mask(is_word, values[is_word].map(dict(enumerate(words))))
    names = np.array(encoding.feature_names, dtype=object)
    return pd.DataFrame(
        {
            "row": rows,
            "view": encoding.name,
            "feature": names[features[places]],
            "value": values,
            "contribution": totals[rows, places],
        }
    )
