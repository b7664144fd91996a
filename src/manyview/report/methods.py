"""The paragraph that ends each report: what was done in this run, and by whose method."""

from collections.abc import Iterable, Mapping
from typing import Any

from manyview.evaluation.result import Evaluation, versions
from manyview.messages import counted
from manyview.report.page import Section

MODELS = {
    "Trusted": "cross-fitted stacking of {learners} within and across views (Wolpert, 1992; "
    "Breiman, 1996), pooled under a mixture over which view, if any, is another sample's",
    "ConsensusClusterer": "clustering of nearest-neighbour graphs of the weighted views, "
    "spectral (Ng et al., 2002) or by the Leiden algorithm (Traag et al., 2019)",
    "GTMCClassifier": "trusted multi-view classification with hierarchical opinion aggregation "
    "(GTMC-HOA; arXiv:2411.03713)",
    "IMCClusterer": "information-theoretic multi-view clustering (IMC)",
}
PROMISES = {
    "TrustedClassifier": "Prediction sets were conformal, at a coverage of {coverage:g} (Sadinle "
    "et al., 2019), and predictions were accepted at an error of at most {max_error:g} by "
    "fixed-sequence testing (Angelopoulos et al., 2021).",
    "TrustedRegressor": "Intervals were conformal, at a coverage of {coverage:g} (Lei et al., "
    "2018).",
    "TrustedSurvival": "Curves came from a probit transformation model (Cheng et al., 1995).",
}
METRICS = {
    "classify": "The AUROC is the mean over each class against the rest (DeLong et al., 1988).",
    "regress": "R² is relative to the variance of the scored values.",
    "survive": "Uno's C (Uno et al., 2011) and the Brier score (Graf et al., 1999) are weighted "
    "for censoring, and calibration is judged at a time of {horizon:g}.",
}
BATCHES = (
    "Batches were corrected in location and scale with empirical Bayes shrinkage, as in ComBat "
    "(Johnson et al., 2007), without labels; a new batch was aligned from its own samples."
)
SHIFT = (
    "Means were compared with those in training by t tests on winsorised values, at a false "
    "discovery rate of 2% (Benjamini and Hochberg, 1995)."
)


def methods_section(
    method: str, parameters: Mapping[str, Any], sentences: Iterable[str]
) -> Section:
    found, seed = versions(), parameters.get("random_state")
    software = ", ".join(f"{name} {version}" for name, version in found.items())
    seeded = f"The model's seed was {seed}." if isinstance(seed, int) else "No seed was fixed."
    return Section(
        "Methods",
        " ".join([*_of_model(method, parameters), *sentences, seeded, f"Software: {software}."]),
    )


def of_evaluation(result: Evaluation) -> Section:
    settings = result.settings
    samples = counted(settings["n_samples"], "sample")
    if settings["folds"]:
        repeats = f", drawn {settings['repeats']} times" * (settings["repeats"] > 1)
        design = (
            f"It was cross-validated on {samples} in "
            f"{counted(settings['folds'], 'fold')}{repeats}, with the seed {settings['seed']}; "
            "all preprocessing and screening was fitted within the training folds."
        )
    else:
        design = f"The fitted model was applied to {samples}, with no new fit."
    sentences = [design, *[BATCHES] * bool(settings["n_batches"])]
    if settings["n_groups"]:
        sentences.append(f"The {settings['n_groups']:,} groups were the independent units.")
    sentences.append(METRICS[settings["task"]].format(**settings))
    if len(result.gains):
        sentences.append(
            "Models were compared by paired sign-flip tests, adjusted by Holm's (1979) method."
        )
    if len(result.shift) and result.shift["n_tested"].any():
        sentences.append(SHIFT)
    return methods_section(settings["method"], settings["parameters"], sentences)


def _of_model(method: str, parameters: Mapping[str, Any]) -> Iterable[str]:
    named = parameters.get("learners", "auto")
    learners = "its default base learners"
    if named != "auto":
        learners = f"the learners {named if isinstance(named, str) else ', '.join(named)}"
    what = MODELS.get("Trusted" if method in PROMISES else method, "").format(learners=learners)
    yield f"The model was {method}{': ' * bool(what)}{what}."
    if limits := parameters.get("max_features") if method in PROMISES else None:
        yield f"Features were limited to panels of {limits}, chosen within the training rows."
    for kind in ("text", "picture"):
        if name := parameters.get(f"{kind}_encoder"):
            yield f"Each {kind} was embedded by {name}."
    if method in PROMISES:
        yield PROMISES[method].format(**parameters)
