"""The migration of format 1, whose parts were named by their classes.

Format 1 left some constants of prediction in the code. Their values are written out here, and must
never follow today's.
"""

from typing import Any

import numpy as np
from scipy import special

from manyview.data.matrices import Array
from manyview.persistence.tree import Part

LIMIT = 1e12
GRACE = 1.2
STEEPNESS = 10.0
BUFFERS: dict[str, dict[str, Any]] = {
    "CPMClassifier": {"search": [100, 0.02]},
    "DUAClassifier": {"search": [60, 0.015], "warm_up": 2 / 3, "votes": [1.02, 1.01, 1.0]},
}
# The fields of format 2's parts, in the order in which they are given below.
FIELDS = {
    "audit": "samples y predicted doubts mismatch",
    "calibration": "scores y strata subjects",
    "chain": "steps absent",
    "classes": "log_base_rate gains knee tail",
    "clip": "low high",
    "ensemble": "outcome projections learners subsets correlation",
    "familiarity": "columns chain landmarks usual grace steepness",
    "fusion": "outcome subsets",
    "impute": "fill",
    "landmark-index": "chains usual weights landmarks",
    "meta-learner": "stacker fusion",
    "novelty": "mean spread scale offset unusual",
    "opinion-head": "base_rate novelty log_temperature",
    "partition": "membership stability",
    "perceptron": "layers",
    "project": "mean axes",
    "projection": "columns strongest chain scatter shrink gain principal_axes",
    "root": "marked",
    "scale": "origin factor",
    "sphere": "lift radius",
    "stacker": "outcome weights intercept",
    "unit-rows": "",
    "view-correlation": "pairs tail",
    "view-scores": "present scores support nearness cca",
}


def migrate(estimator: str, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a model or a checkpoint, as format 2 holds it."""
    if "snapshot" in state:
        return state | {"snapshot": state["snapshot"].renamed("snapshot")}
    fitted = state["fitted"]
    encodings = tuple(item.renamed("encoding") for item in fitted["schema_"].encodings)
    fitted["schema_"] = fitted["schema_"].renamed("schema", encodings=encodings)
    fitted |= {"corrections_": None, "profiles_": None}
    if "jury_" in fitted:
        _trusted(fitted)
    elif "atlas_" in fitted:
        _consensus(fitted)
    else:
        _neural(fitted, estimator)
    if fitted.get("familiarity_"):
        fitted["familiarity_"] = [_familiarity(item) for item in fitted["familiarity_"]]
    return state


def _new(tag: str, *values: Any, **fields: Any) -> Part:
    """Return a part of format 2, from the values of its `FIELDS` and any others by name."""
    return Part(tag, **dict(zip(FIELDS[tag].split(), values, strict=True)), **fields)


def _limit(width: int) -> Part:
    return _new("clip", np.full(width, -LIMIT), np.full(width, LIMIT))


def _scaler(old: Part, ranges: Part | None = None) -> Part:
    """Return the chain of a plain scaler.

    `ranges` is the min-max scaler by whose range a discounting model clipped its input.
    """
    steps = [_new("impute", old.fill), _new("scale", old.origin, old.factor), _limit(len(old.fill))]
    if ranges:
        span = np.divide(1, ranges.factor, out=0 * ranges.factor, where=ranges.factor > 0)
        steps.insert(1, _new("clip", ranges.origin - span, ranges.origin + 2 * span))
    return _new("chain", tuple(steps), (old.fill - old.origin) * old.factor)


def _balancer(old: Part, radius: float) -> Part:
    fill, factor, rank = old.normalise.fill, old.normalise.factor, old.axes.shape[1]
    steps = (
        _new("impute", fill),
        _new("root", old.normalise.rooted),
        _new("unit-rows") if factor is None else _new("scale", 0 * fill, factor),
        _new("project", old.mean, old.axes),
        _limit(rank),
        _new("sphere", old.lift, radius),
    )
    return _new("chain", steps, np.zeros(rank + 1))


def _standardiser(old: Part) -> Part:
    low, span = old.low, old.span
    factor: Array = np.ones_like(span) if old.counts else 1 / np.where(span > 0, span, 1)
    steps = (
        _new("impute", old.fill),
        _new("clip", low - span, low + 2 * span),
        _new("scale", low, factor),
        _new("root", old.rooted),
        *([_new("unit-rows")] if old.counts else []),
        _new("scale", old.mean, old.factor),
    )
    return _new("chain", steps, np.zeros(len(low)))


def _familiarity(old: Part) -> Part:
    chain = _scaler(old.scaler)
    return _new("familiarity", old.columns, chain, old.landmarks, old.usual, GRACE, STEEPNESS)


def _neural(fitted: dict[str, Any], estimator: str) -> None:
    """Migrate a neural method's attributes, in place."""
    del fitted["widths_"]
    scalers = fitted.pop("scalers_")
    ranges = [None] * len(scalers)
    if "classes_" in fitted and fitted["familiarity_"]:
        ranges = [familiarity.scaler for familiarity in fitted["familiarity_"]]
    fitted["chains_"] = [
        _scaler(old, clipping)
        if old.tag == "Scaler"
        else _balancer(old, (old.axes.shape[1] + 1) ** 0.5)
        for old, clipping in zip(scalers, ranges, strict=True)
    ]
    if "restorers_" in fitted:
        fitted["restorers_"] = [item.renamed("restorer") for item in fitted["restorers_"]]
    fitted["network_"] |= {k: np.array(v) for k, v in BUFFERS.get(estimator, {}).items()}


def _consensus(fitted: dict[str, Any]) -> None:
    """Migrate a `ConsensusClusterer`'s attributes, in place."""
    atlas, count = fitted.pop("atlas_"), fitted.pop("count_")
    chains = tuple(_balancer(item, 1.0) for item in atlas.balancers)
    fitted["index_"] = _new("landmark-index", chains, atlas.usual, atlas.weights, atlas.landmarks)
    fitted["scores_"] = dict(enumerate(count.scores.tolist(), 2)) if count else {}
    fitted["is_clear_"] = count and bool(count.clarity > 3)
    fitted["partitions_"] = [
        _new("partition", fitted.pop("landmark_membership_"), fitted.pop("stability_"))
    ]
    fitted["levels_"] = fitted["labels_"][:, None]
    fitted["n_neighbours_"] = int(2.5 * int(np.clip(len(atlas.landmarks[0]) ** 0.5, 1, 12)))


def _trusted(fitted: dict[str, Any]) -> None:
    """Migrate a `TrustedClassifier`'s attributes, in place.

    The joint kernel becomes the one subset, whose stacker has the weights that fusion had.
    """
    jury, judge, audit = fitted.pop("jury_"), fitted.pop("judge_"), fitted["doubts_"]
    old = judge.fusion
    novelty = judge.novelty
    voices = fitted["calibration_"].voices
    outcome = _classes(judge.log_base_rate)
    subsets = np.ones((1, len(jury.spaces)), bool)
    weights = np.concatenate([judge.blend.weights, np.concatenate([old.joint, np.zeros(4)])[None]])
    intercept = np.concatenate([judge.blend.bias, 0 * judge.blend.bias[:1]])
    fusion = _new(
        "fusion",
        outcome,
        subsets,
        prior=0.1,
        overlap=old.overlap,
        view=old.say,
        kept=old.apart[None] if jury.joint else np.ones(1),
        joint=np.ones(1) if jury.joint else np.zeros(1),
        offset=old.offset,
        agreement=old.sharpness,
        cca=old.kin,
        pair=old.kin_pair,
        cca_overlap=old.kin_overlap,
    )
    scores = _new(
        "view-scores",
        voices.present,
        np.hstack([voices.odds, old.joint[None] @ voices.joint]),
        np.hstack([voices.support, voices.joint[:, :1]]),
        voices.nearness,
        voices.kinship,
    )
    labels = fitted["calibration_"].labels  # of one row for each subject
    units = np.array([1.0] * (len(novelty.mean) - 1) + [10.0])  # of the nearness
    signs = novelty.mean / units, novelty.spread / units
    y = audit.labels
    fitted |= {
        "ensemble_": _ensemble(jury, subsets),
        "meta_learner_": _new("meta-learner", _new("stacker", outcome, weights, intercept), fusion),
        "head_": _new(
            "opinion-head",
            special.softmax((judge.log_base_rate + judge.tilt).astype(float)),
            _new("novelty", *signs, novelty.scale / 2, novelty.offset, 0.25),
            np.array(-judge.heat),
        ),
        "calibration_": _new("calibration", scores, labels, labels, np.arange(len(labels))),
        "doubts_": _new("audit", audit.samples, y, audit.predicted, audit.doubts, audit.mismatch),
        "panels_": [item.renamed("panel") for item in fitted["panels_"]],
    }


def _classes(log_base_rate: Array) -> Part:
    return _new("classes", log_base_rate, (8.0, 2.0), 0.05, 4.0)


def _ensemble(jury: Part, subsets: Array) -> Part:
    """Return the learners. The linear discriminant becomes a network of one layer."""
    log_base_rate = np.log(jury.base_rate.astype(float))
    projections = []
    learners: list[tuple[Any, ...]] = []
    for v, (space, witness) in enumerate(zip(jury.spaces, jury.witnesses, strict=True)):
        centres = witness.centres.astype(float)
        discriminant = centres / space.within, -np.square(centres).sum(1) / 2 / space.within
        first, first_bias, last, last_bias = (
            item[v].astype(float) for item in jury.networks.layers
        )
        hidden = (space.compact_axes.astype(float) @ first).T, first_bias[0]
        network = hidden, (last.T, last_bias[0] - log_base_rate)
        kernels = _kernel("white", witness.white), _kernel("plain", witness.plain)
        learners.append(
            (*kernels, _new("perceptron", (discriminant,)), _new("perceptron", network))
        )
        whitening = space.scatter, space.shrink, space.gain, space.principal_axes
        chain = _standardiser(space.standardise)
        projections.append(
            _new("projection", space.columns, np.arange(len(space.columns)), chain, *whitening)
        )
    width = sum(len(space.columns) for space in jury.spaces)
    silent = Part(
        "KernelRidge",
        landmarks=np.zeros((1, width)),
        weights=np.zeros((1, len(log_base_rate))),
        width=1e-9,  # so that nothing is near it
    )
    learners.append((_kernel("white", jury.joint or silent),))
    pairs = tuple(item.renamed("canonical-pair") for item in jury.kinship.pairs)
    parts = tuple(projections), tuple(learners), subsets, _new("view-correlation", pairs, 4.0)
    return _new("ensemble", _classes(log_base_rate), *parts)


def _kernel(form: str, old: Part) -> Part:
    return old.renamed("kernel-ridge", form=form, weights=old.weights[None], rounding=1e-3)
