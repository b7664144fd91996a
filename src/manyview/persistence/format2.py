"""The migration of format 2, which held an estimator's fitted attributes in place of sections."""

from typing import Any

import numpy as np

from manyview.data.matrices import Array
from manyview.persistence.tree import Part, map_parts

RETIRED = {"numbers": "normal-scores", "survival": "probit-survival", "trees": "node-trees"}
# Beside a month's name, a year of two digits was read by dateutil, as within 50 years of 2026.
FIRST_YEAR_OF_NAMED_MONTHS = 1976


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Return the sections of format 3, from the state of a model or a checkpoint."""
    if "snapshot" in state:
        return state | {"snapshot": _snapshot(state["snapshot"])}
    fitted = map_parts(state["fitted"], _todays_part)
    preparer = Part(
        "preparer",
        schema=fitted["schema_"],
        corrections=fitted["corrections_"],
        profiles=fitted["profiles_"],
    )
    sections = {"parameters": state["parameters"], "preparer": preparer}
    if "ensemble_" in fitted:
        return sections | _engine(fitted)
    sections["familiarity"] = fitted["familiarity_"]
    if "labels_" in fitted:
        sections["clusters"] = {
            "count": fitted["n_clusters_"],
            "labels": fitted["labels_"],
            "confidence": fitted["confidence_"],
        }
    return sections | (_consensus(fitted) if "index_" in fitted else _neural(fitted))


def _snapshot(snapshot: Part) -> Part:
    """Name GTMC-HOA's weights as those of its head, which has no buffer of `pairs`."""
    if "extract_common.weight" not in snapshot.tensors:
        return snapshot
    weights = {"tensors": snapshot.tensors, "best": snapshot.fields.get("best") or {}}
    renamed = {
        field: {f"head.{name}": values for name, values in arrays.items() if name != "pairs"}
        for field, arrays in weights.items()
    }
    return snapshot.renamed("snapshot", **renamed)


def _todays_part(part: Part) -> Part:
    """Return a part with today's tag and fields, set so that it does what it did."""
    match part.tag:
        case "projection":
            every = np.arange(len(part.strongest))
            as_they_are = {"origin": np.zeros(len(every)), "factor": np.ones(len(every))}
            tree_input = Part("tree-input", numbers=every, levels=(), **as_they_are)
            return part.renamed("projection", tree_input=tree_input)
        case "encoding":  # proportions, too, were given one count
            one_count = Part("pseudo-count", size=1.0, scale=None)
            return part.renamed("encoding", pseudo_count=one_count)
        case "pretrained-encoder":  # whatever its model declared; each picture in its own range
            mean = Part("pooling", max_tokens=512, overrides_tokenizer=False, modes=("mean",))
            pooling = mean if part.kind == "text" else None
            return part.renamed("pretrained-encoder", pooling=pooling, pixel_range=None)
        case "date-encoder" if part.order == "date":
            return part.renamed("date-encoder", first_year=FIRST_YEAR_OF_NAMED_MONTHS)
        case "profile":
            of_strata = {"shares", "effects", "spreads"}
            return Part("profile", **{k: v for k, v in part.fields.items() if k not in of_strata})
        case "spread":
            symmetric = {"knots": np.zeros(1), "sides": np.zeros((1, 2))}
            by_views = {"trees": part.forests, "weights": part.weights, "held_out": part.held_out}
            return Part("spread", **by_views, **symmetric)
    return part.renamed(RETIRED.get(part.tag, part.tag))


def _learners(old: Part) -> list[Part]:
    """Return today's learners for an old one, which may have held the weights of several."""
    match old.tag:
        case "kernel-ridge":
            shape = Part("kernel-shape", is_gaussian=False, width=old.width, rounding=old.rounding)
            shared = {"form": old.form, "shape": shape, "landmarks": old.landmarks}
            return [Part("kernel", weights=weights, **shared) for weights in old.weights]
        case "ridge":
            shared = {"form": "plain", "bias": np.zeros(old.weights.shape[2])}
            return [Part("linear", weights=w, is_least_squares=True, **shared) for w in old.weights]
        case "perceptron" if len(old.layers) == 1:
            weights, bias = old.layers[0]
            return [
                Part("linear", form="white", weights=weights.T, bias=bias, is_least_squares=False)
            ]
        case "perceptron":
            (first, first_bias), (last, last_bias) = old.layers
            biases = {"first_bias": first_bias, "last_bias": last_bias}
            return [Part("network", form="white", first=first.T, last=last.T, **biases)]
    return [old]


def _stack(ensemble: Part, stacker: Part) -> tuple[Part, Part]:
    """Return both with a learner for each penalty, and with the weights in that order."""
    weights = stacker.weights.copy()
    n_views = len(ensemble.projections)
    n_readings = 2 if ensemble.outcome.tag == "classes" else 1
    for source, of_source in enumerate(weights):
        order = _order_of_predictors(ensemble.learners[min(source, n_views)], n_readings)
        of_source[: len(order)] = of_source[order]
    learners = tuple(
        tuple(new for old in of_source for new in _learners(old)) for of_source in ensemble.learners
    )
    ensemble = ensemble.renamed("ensemble", learners=learners)
    return ensemble, stacker.renamed("stacker", weights=weights)


def _order_of_predictors(learners: list[Part], n_readings: int) -> Array:
    """Return the stacker's predictors by penalty. They went by reading, and then by penalty."""
    order: list[int] = []
    for old in learners:
        n_penalties = len(_learners(old))
        n_predictors = n_penalties * (1 if old.tag == "perceptron" else n_readings)
        by_reading = len(order) + np.arange(n_predictors).reshape(-1, n_penalties)
        order += by_reading.T.ravel().tolist()
    return np.array(order, int)


def _engine(fitted: dict[str, Any]) -> dict[str, Any]:
    fusion, audit = fitted["meta_learner_"].fusion, fitted["doubts_"]
    if fusion.fields.get("same_source") is None:
        fusion = fusion.renamed("fusion", same_source=np.eye(len(fusion.view), dtype=bool))
    head, target, strata_names = _outcome(fitted)
    ensemble, stacker = _stack(fitted["ensemble_"], fitted["meta_learner_"].stacker)
    predictor = Part(
        "predictor",
        ensemble=ensemble,
        stacker=stacker,
        fusion=fusion,
        familiarity=fitted["familiarity_"],
        head=head,
        panels=fitted["panels_"],
        strata_names=strata_names,
    )
    records = Part(
        "records",
        samples=audit.samples,
        target=target,
        predicted=audit.predicted,
        doubts=audit.doubts,
        mismatch=audit.mismatch,
    )
    calibration = _with_groups_of_one(fitted["calibration_"])
    return {"predictor": predictor, "calibration": calibration, "records": records}


def _with_groups_of_one(calibration: Part) -> Part:
    """Make each described row its own group, so that `next_view` answers as it did."""
    descriptors = calibration.fields.get("descriptors")
    if descriptors is None:
        return calibration
    grouped = Part("descriptor-groups", groups=np.arange(len(calibration.y)), means=descriptors)
    return calibration.renamed("calibration", grouped=grouped)


def _outcome(fitted: dict[str, Any]) -> tuple[Part, Part, Any]:
    """Return the head, the training rows' target, and the names of the strata."""
    if "classes_" in fitted:
        classes = fitted["classes_"]
        target = Part("class-target", values=fitted["doubts_"].y, classes=classes)
        return fitted["head_"].renamed("opinion-head", classes=classes), target, classes
    values = fitted["labels_seen_"]
    if "spread_" in fitted:
        thirds = np.array(["low", "middle", "high"], dtype=object)
        return fitted["spread_"], Part("number-target", values=values), thirds
    head = Part(
        "survival-head",
        follow_up=float(values[:, 0].max()),
        median_time=float(np.median(values[:, 0])),
        recalibration=fitted.get("recalibration_"),
    )
    strata_names = np.array(["censored", "event"], dtype=object)
    return head, Part("survival-target", values=values), strata_names


def _consensus(fitted: dict[str, Any]) -> dict[str, Any]:
    partitions = fitted["partitions_"]
    counts = [len(partition.stability) for partition in partitions]
    index = fitted["index_"]
    space = Part(  # each chain ended with its sphere
        "joint-space",
        chains=tuple(Part("chain", steps=x.steps[:-1], absent=x.absent[:-1]) for x in index.chains),
        spheres=tuple(chain.steps[-1] for chain in index.chains),
        usual=index.usual,
        weights=index.weights,
    )
    placer = Part(
        "placer",
        locator=Part("locator", space=space),
        centroids=index.landmarks,
        falloff=1.0,
        parents=None,
        n_neighbours=fitted["n_neighbours_"],
        memberships=[partition.membership for partition in partitions],
        chosen=counts.index(fitted["n_clusters_"]),
        centre=fitted["centre_"],
        axes=fitted["axes_"],
    )
    search = Part(
        "cluster-search",
        scores=fitted["scores_"],
        is_clear=fitted["is_clear_"],
        stabilities=[partition.stability for partition in partitions],
    )
    return {"placer": placer, "search": search, "levels": fitted["levels_"]}


def _neural(fitted: dict[str, Any]) -> dict[str, Any]:
    network = {
        "chains": fitted["chains_"],
        "weights": fitted["network_"],
        "history": fitted["history_"],
    }
    optional = {"classes": "classes_", "n_codes": "n_rows_", "restorers": "restorers_"}
    others = {section: fitted[name] for section, name in optional.items() if name in fitted}
    return {"network": network, **others}
