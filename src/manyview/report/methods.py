"""The paragraph that ends each report: what was done in this run, and by whose method."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from manyview.analysis.panel import PanelAnalysis
from manyview.analysis.record import BatchRecord, FoldRecord, ModelRecord, RunRecord, seeds_in
from manyview.analysis.result import Evaluation, TimeCheck, versions
from manyview.analysis.use_record import UseRecord
from manyview.messages import counted, listing
from manyview.report.page import Section

MODELS = {
    "ConsensusClusterer": "clustering of nearest-neighbour graphs of the weighted views, "
    "by the Leiden algorithm (Traag et al., 2019)",
    "GTMCClassifier": "trusted multi-view classification with hierarchical opinion aggregation "
    "(GTMC-HOA; arXiv:2411.03713)",
    "IMCClusterer": "information-theoretic multi-view clustering (IMC)",
}
PROMISES = {
    "TrustedClassifier": "Prediction sets were conformal, at a coverage of {coverage:g}{among} "
    "(Sadinle et al., 2019), and predictions were accepted at an error of at most {max_error:g} by "
    "fixed-sequence testing (Angelopoulos et al., 2021).",
    "TrustedRegressor": "Intervals were conformal, at a coverage of {coverage:g} (Lei et al., "
    "2018).",
    "TrustedSurvival": "Curves came from {curves}.",
}
PROMISES_OF_PANELS = {"PanelClassifier": "TrustedClassifier", "PanelRegressor": "TrustedRegressor"}
REGRESSIONS = {
    "odds ratio": "a logistic regression",
    "difference": "a linear regression",
    "hazard ratio": "a Cox regression (Cox, 1972)",
    "subdistribution hazard ratio": "a Fine-Gray regression (Fine and Gray, 1999)",
}
HAZARDS = "a piecewise exponential model (Friedman, 1982)"
PROBIT = "a probit transformation model (Cheng et al., 1995)"  # in a file of 0.2.0
COMBAT = (
    "corrected in location and scale with empirical Bayes shrinkage, as in ComBat (Johnson et al., "
    "2007), without labels and allowing for each batch's mix of samples"
)
IN_EMBEDDING = (
    "aligned by mutual nearest neighbours (Haghverdi et al., 2018) and by ridge regression within "
    "soft clusters (Korsunsky et al., 2019)"
)
NORMALISED = {
    "genes": "as log counts of its 2,000 most deviant genes (Townes et al., 2019)",
    "proteins": "as centred log ratios (Stoeckius et al., 2017)",
    "peaks": "by TF-IDF of open peaks, without components that follow the depth",
}
AMONG = {False: "", True: " within each class", "auto": " within each class, small ones pooled"}
MISSING_VALUES = (
    "No sample was left out for a missing value. Boosted trees learnt what such a gap means, and "
    "the other learners took the training mean; where training had almost no such gaps, the answer "
    "was averaged over usual values of the feature. A missing view was not imputed."
)
SHIFT = (
    "Each feature was compared with training by a t test on winsorised values, by the gap between "
    "the distribution functions at the deciles, and by Fisher's exact test of missing values, at a "
    "false discovery rate of 0.5% (Benjamini and Hochberg, 1995)."
)


def of_fitted_model(record: UseRecord, sentences: Iterable[str]) -> Section:
    """Describe a fitted model and the batches that it met, around the report's own `sentences`."""
    model = _of_model(record.method, record.parameters, record.model)
    batches = _of_batches(record.batches, _correction(record))
    counts = [
        f"View {view!r} was normalised {NORMALISED[assay.removeprefix('logged ')]}."
        for view, assay in record.assays.items()
    ]
    return _section([*model, *counts, *sentences, *batches], seeds_in(record.parameters))


def _correction(record: UseRecord) -> str:
    if not record.aligns_embedding:
        return COMBAT
    if len(record.assays) == len(record.views):
        return IN_EMBEDDING
    return f"{COMBAT}, and {IN_EMBEDDING}"


def of_evaluation(result: Evaluation) -> Section:
    """Describe a run of `evaluate` or `validate`, from its record."""
    record = result.run.record
    settings = result.settings
    sentences = list(_of_model(settings["method"], settings["parameters"], record.model))
    if result.panel:
        sentences += _of_selection(result.panel)
    if record.folds is None:
        sentences += _of_cohort(record)
    else:
        sentences.append(_of_folds(result, record.folds))
        sentences += _of_separation(record, record.folds)
        sentences += _of_time_check(result.run.time_check, record.folds)
    sentences += _of_batches(record.batches)
    sentences += _of_metrics(result)
    sentences += _of_statistics(result)
    return _section(sentences, record.seeds)


def of_panel(panel: PanelAnalysis) -> Section:
    """Describe how a panel was fitted, for the page of its formula."""
    return _section(list(_of_selection(panel)), seeds=())


def _of_selection(panel: PanelAnalysis) -> Iterator[str]:
    """Yield the sentences on how a panel was fitted."""
    forced = f", after {listing(panel.always, 12)}, which had to be in" if panel.always else ""
    yield (
        f"The panel was {REGRESSIONS[panel.effect_noun]} on at most "
        f"{counted(panel.max_features, 'feature')}, chosen by forward selection under a ridge "
        f"penalty{forced}. It was shrunk by stacking the nested models in five-fold "
        "cross-validation (Breiman, 1996), with the selection repeated in each fold. Missing "
        "values were replaced by training means, and a missing view by regression on the others."
    )


def _section(sentences: Sequence[str], seeds: Sequence[int | None]) -> Section:
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    return Section("Methods", " ".join([*sentences, *_of_seeds(seeds), f"Software: {software}."]))


def _of_seeds(seeds: Sequence[int | None]) -> Iterator[str]:
    if None in seeds:
        yield "No seed was recorded for the model."
    elif len(seeds) == 1:
        yield f"The model's seed was {seeds[0]}."
    elif seeds:
        yield f"The seeds of the model's parts were {', '.join(map(str, seeds))}."


def _of_model(method: str, parameters: Mapping[str, Any], record: ModelRecord) -> Iterator[str]:
    yield from _of_method(method, parameters, record)
    if record.cause is not None:
        yield f"Each competing event had its own hazard, and the risk was of {record.cause}."
    if record.n_calibrated:
        yield f"It was a copy, calibrated anew on {counted(record.n_calibrated, 'sample')}."
    for kind, name in record.encoders:
        yield f"Each {kind} was embedded by {name}."


def _of_method(method: str, parameters: Mapping[str, Any], record: ModelRecord) -> Iterator[str]:
    if method in MODELS:
        yield f"The model was {method}: {MODELS[method]}."
    elif method in PROMISES:
        yield f"The model was {method}: {_stacking(parameters['learners'], record.n_views == 1)}."
        yield MISSING_VALUES
        if limits := parameters["max_features"]:
            yield f"Features were limited to {_limits(limits)}, chosen within the training rows."
    else:
        yield f"The model was {method}."
    if promise := PROMISES.get(PROMISES_OF_PANELS.get(method, method)):
        among = AMONG[parameters.get("coverage_per_class", False)]
        curves = PROBIT if record.is_probit else HAZARDS
        yield promise.format(among=among, curves=curves, **parameters)


def _stacking(learners: str | Sequence[str], has_one_view: bool) -> str:
    names = [learners] if isinstance(learners, str) else list(learners)
    which = "its default base learners" if names == ["auto"] else f"the learners {', '.join(names)}"
    if has_one_view:
        return f"cross-fitted stacking of {which} (Wolpert, 1992; Breiman, 1996)"
    return (
        f"cross-fitted stacking of {which} within and across views (Wolpert, 1992; Breiman, 1996), "
        "pooled under a mixture over which view, if any, is another sample's"
    )


def _limits(limits: int | Mapping[str, int]) -> str:
    if isinstance(limits, Mapping):
        return " and ".join(f"{limit} in {view!r}" for view, limit in limits.items())
    return f"{limits} in each view"


def _of_cohort(record: RunRecord) -> Iterator[str]:
    yield f"The fitted model was applied to {counted(record.n_samples, 'sample')}, with no new fit."
    if record.scores_training_rows:
        yield "It had learnt from all of them, so these are training scores, and no validation."
    elif record.n_in_training:
        yield f"Left out, as it had learnt from them: {counted(record.n_in_training, 'sample')}."


def _of_folds(result: Evaluation, folds: FoldRecord) -> str:
    n_samples = result.run.record.n_samples
    seed = result.settings["seed"]
    samples = counted(n_samples, "sample")
    if folds.n_folds == 1:
        held_out = f"{folds.n_held_out:,} of {samples}"
        design = f"It was tested once, on a held-out set of {held_out}"
    else:
        design = f"It was cross-validated on {samples} in {counted(folds.n_folds, 'fold')}"

    if folds.kind == "drawn":
        design += f", stratified by {result.run.task.stratified_by()} and drawn at random"
        if folds.repeats > 1:
            design += f" {folds.repeats} times"
        design += " with no fixed seed" if seed is None else f" with the seed {seed}"
    elif folds.kind == "ordered":
        by = repr(folds.order) if folds.order else "time"
        design += (
            f", in the order of {by}: each test set was a later period than all of its training "
            "rows, and rows of the same time were never split"
        )
    elif folds.kind == "batches":
        design += ", leaving out one batch at a time"
    elif folds.kind == "splitter":
        design += f", as split by {folds.splitter}"
    else:
        design += ", as given by the user"

    if folds.n_folds > 1 and folds.n_held_out < n_samples:
        design += f"; {folds.n_held_out:,} of the samples were held out and scored"
    return f"{design}."


def _of_separation(record: RunRecord, folds: FoldRecord) -> Iterator[str]:
    """Say what was kept apart between training and test rows."""
    if record.found_groups:
        yield f"Rows were grouped into subjects by {record.found_groups}."
    if record.n_groups:
        yield "No group had rows among both the training and the test rows of a fold."
    if folds.n_duplicates:
        noun = "group" if record.n_groups else "row"
        yield (
            "Exact duplicates were never split between training and test rows, which joined "
            f"{counted(folds.n_duplicates, noun)} to another."
        )
    if folds.n_purged:
        yield f"For that, {counted(folds.n_purged, 'row')} had to be left out of some training set."
    but = ", but for the alignment of new batches" if _was_aligned(record) else ""
    yield f"All preprocessing and screening was fitted on the training rows{but}."
    if folds.n_pooled:
        yield (
            "As many folds held one kind of outcome only, metrics of ranking and any diagnosis "
            f"came from {counted(folds.n_pooled, 'larger fold')}, pooled from them and fitted anew."
        )


def _of_time_check(check: TimeCheck | None, folds: FoldRecord) -> Iterator[str]:
    if check is None:
        return
    split = "a random split" if folds.kind == "ordered" else f"the latest rows by {check.column!r}"
    yield f"To tell whether later samples are harder, one more fit was tested on {split}."


def _was_aligned(record: RunRecord) -> bool:
    return record.batches is not None and bool(record.batches.aligned)


def _of_batches(batches: BatchRecord | None, correction: str = COMBAT) -> Iterator[str]:
    if batches is None:
        return
    ways = []
    if batches.known:
        ways.append(f"{listing(sorted(batches.known))} as learnt in training")
    if batches.aligned:
        ways.append(f"{listing(sorted(batches.aligned))}, where new, from the batch's own samples")
    if ways:
        yield f"Batches were {correction}: {'; '.join(ways)}."
    if batches.uncorrected:
        yield f"Not corrected, where new and too small: {listing(sorted(batches.uncorrected))}."
    elif not ways:
        yield "The model was fitted with batches, but these samples had none and were uncorrected."


def _of_metrics(result: Evaluation) -> Iterator[str]:
    definitions = result.run.task.metric_methods(result.scores)
    if definitions is None:
        return
    yield definitions
    if len(result.net_benefit):
        yield (
            "The calibration curve is a local linear regression, and clinical use was judged by "
            "net benefit (Vickers and Elkin, 2006)."
        )
    folds = result.run.record.folds
    if folds is not None and folds.n_folds > 1:
        but = ", but for those of subgroups" if len(result.subgroups) else ""
        yield f"Metrics of ranking compare samples only within a fold{but}."


def _of_statistics(result: Evaluation) -> Iterator[str]:
    yield (
        "The 95% confidence intervals come from each subject's influence on the estimate, or else "
        "from a bootstrap of subjects, and take the predictions as fixed."
    )
    n_groups = result.run.record.n_groups
    if n_groups:
        yield f"The samples were in {counted(n_groups, 'group')}, which were the independent units."
    if len(result.gains):
        yield (
            f"Models were compared in {result.run.compared_by.noun} by paired sign-flip tests, "
            "adjusted by Holm's (1979) method."
        )
    if len(result.shift) and result.shift["n_tested"].any():
        yield SHIFT
