"""The migration of format 2, which held an estimator's fitted attributes in place of sections."""

from typing import Any

import numpy as np
from torch import Tensor

from manyview.persistence.tree import Part, map_parts

# The parts that held tensors, and now hold arrays.
IN_NUMPY = {"audit", "calibration", "classes", "fusion", "novelty", "opinion-head"}
IN_NUMPY |= {"recalibration", "spread", "stacker", "view-scores"}


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Return the sections of format 3, from the state of a model or a checkpoint."""
    if "snapshot" in state:
        return state
    fitted = map_parts(state["fitted"], _in_numpy)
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


def _in_numpy(part: Part) -> Part:
    if part.tag not in IN_NUMPY:
        return part
    arrays = {name: x.numpy() for name, x in part.fields.items() if isinstance(x, Tensor)}
    return part.renamed(part.tag, **arrays)


def _engine(fitted: dict[str, Any]) -> dict[str, Any]:
    fusion, audit = fitted["meta_learner_"].fusion, fitted["doubts_"]
    if fusion.fields.get("same_source") is None:
        fusion = fusion.renamed("fusion", same_source=np.eye(len(fusion.view), dtype=bool))
    head, target, strata_names = _outcome(fitted)
    predictor = Part(
        "predictor",
        ensemble=fitted["ensemble_"],
        stacker=fitted["meta_learner_"].stacker,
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
    placer = Part(
        "placer",
        index=fitted["index_"],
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
        structure=fitted["structure_"],
        stabilities=[partition.stability for partition in partitions],
    )
    return {"placer": placer, "search": search, "levels": fitted["levels_"]}


def _neural(fitted: dict[str, Any]) -> dict[str, Any]:
    network = {
        "chains": fitted["chains_"],
        "weights": {name: values.numpy() for name, values in fitted["network_"].items()},
        "history": fitted["history_"],
    }
    optional = {"classes": "classes_", "n_codes": "n_rows_", "restorers": "restorers_"}
    others = {section: fitted[name] for section, name in optional.items() if name in fitted}
    return {"network": network, **others}
