"""LightGBM's text of a model, cut down to what prediction and TreeSHAP read, and checked.

LightGBM trusts the text that it is given: a child that points nowhere would crash the process.
"""

import re

import numpy as np

from manyview.data.matrices import Array

Fields = dict[str, str]

OF_SPLITS = [
    "split_feature",
    "threshold",
    "decision_type",
    "left_child",
    "right_child",
    "internal_count",
]
OF_LEAVES = ["leaf_value", "leaf_count"]
OF_CATEGORIES = ["cat_boundaries", "cat_threshold"]
KEYS = ["num_leaves", "num_cat", *OF_SPLITS, *OF_LEAVES, *OF_CATEGORIES]
NUMBERS = re.compile(r"[-+.e\dinf ]*", re.ASCII)
IS_CATEGORICAL = 1  # a bit of `decision_type`


def compact(text: str, n_features: int, per_round: int) -> str:
    """Return the same trees without gains, the features' ranges, and digits that mean nothing."""
    trees = _trees(text)
    for tree in trees:
        tree["leaf_value"] = " ".join(f"{float(x):.6g}" for x in tree["leaf_value"].split())
    return _text(trees, n_features, per_round)


def is_sound(text: str, n_features: int, per_round: int) -> bool:
    """Return whether a text is as `compact` writes it, and each of its trees is a whole tree."""
    try:
        trees = _trees(text)
        return (
            min(n_features, per_round, len(trees)) > 0
            and len(trees) % per_round == 0
            and text == _text(trees, n_features, per_round)
            and all(_is_tree(tree, n_features) for tree in trees)
        )
    except (KeyError, ValueError, OverflowError):
        return False


def _trees(text: str) -> list[Fields]:
    blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
    by_tree = (block.split("\n")[1:] for block in blocks)  # without the tree's number
    return [dict(line.split("=", 1) for line in lines if line) for lines in by_tree]


def _text(trees: list[Fields], n_features: int, per_round: int) -> str:
    header = {
        "version": "v4",
        "num_class": per_round,
        "num_tree_per_iteration": per_round,
        "label_index": 0,
        "max_feature_idx": n_features - 1,
        "feature_names": " ".join(f"x{j}" for j in range(n_features)),
        "feature_infos": " ".join(["none"] * n_features),
    }
    lines = ["tree", *(f"{key}={value}" for key, value in header.items()), ""]
    for number, tree in enumerate(trees):
        lines += [f"Tree={number}", *(f"{key}={tree[key]}" for key in KEYS if key in tree), "", ""]
    return "\n".join([*lines, "end of trees", ""])


def _is_tree(tree: Fields, n_features: int) -> bool:
    """Return whether the fields make one whole tree, in which every index points somewhere."""
    if not all(NUMBERS.fullmatch(values) for values in tree.values()):
        return False
    n_leaves, n_sets = int(tree["num_leaves"]), int(tree["num_cat"])
    values = np.array(tree["leaf_value"].split(), float)
    if n_leaves < 1 or len(values) != n_leaves or not np.isfinite(values).all():
        return False
    if len(_integers(tree["leaf_count"])) != n_leaves:
        return False
    if any(len(tree[key].split()) != n_leaves - 1 for key in OF_SPLITS):
        return False
    if n_leaves == 1:
        return n_sets == 0

    # Each node but the root is the child of one earlier split. Leaf k is written as -1 - k.
    children = np.stack([_integers(tree["left_child"]), _integers(tree["right_child"])])
    nodes = np.delete(np.arange(-n_leaves, n_leaves - 1), n_leaves)
    features = _integers(tree["split_feature"])
    return bool(
        np.array_equal(np.sort(children, axis=None), nodes)
        and ((children < 0) | (children > np.arange(n_leaves - 1))).all()
        and ((features >= 0) & (features < n_features)).all()
        and (_integers(tree["internal_count"]) > 0).all()
        and _has_its_sets(tree, n_sets)
    )


def _has_its_sets(tree: Fields, n_sets: int) -> bool:
    """Return whether each split on a category points to one of the tree's sets of categories."""
    is_categorical = (_integers(tree["decision_type"]) & IS_CATEGORICAL) > 0
    sets = np.array(tree["threshold"].split(), float)[is_categorical]
    if not np.array_equal(np.sort(sets), np.arange(len(sets))) or len(sets) != n_sets:
        return False
    if not n_sets:
        return True
    bounds = _integers(tree["cat_boundaries"])
    return bool(
        len(bounds) == n_sets + 1
        and bounds[0] == 0
        and (np.diff(bounds) >= 0).all()
        and bounds[-1] == len(_integers(tree["cat_threshold"]))
    )


def _integers(values: str) -> Array:
    return np.array(values.split(), np.int64)
