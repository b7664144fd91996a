"""What a seed draws for each protocol. Every method of a trial meets the same draws."""

import numpy as np

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects
from manyview.data.views import MultiViewData
from manyview.experiments.gtmc import draws as gtmc
from manyview.experiments.sets import draw_folds
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.outcomes.labels import encode_classes

INCOMPLETE_SHARE = 0.5  # of the rows, which lose one view
UNALIGNED_SHARE = 0.5  # of a clusterer's rows
UNKNOWN_SHARE = 0.319  # of the classes, which is an "openness" of 0.1
OPEN_TRAINING_SHARE = 0.1  # of each known class
OPEN_VALIDATION_SHARE = 1 / 9  # of the other rows
FEWEST_TRAINING = 2  # rows of a known class, without which no method can cross-validate
# Each draw has a stream of its own, so that none shifts another.
MASKS_STREAM = 2
LABELS_STREAM = 3
PAIRING_STREAM = 4
LEAST_UNCERTAINTY = 1e-300  # so that a row without any still has a place in the order


def draw_masks(data: MultiViewData, seed: int) -> dict[str, Array]:
    """Draw the split and the conflicts as for the GTMC-HOA paper, and the other protocols' masks.

    `incomplete` marks the views that are hidden. `unaligned_donors` give the row from which each
    view of a clusterer's rows comes, and `unaligned_test_donors` the same among a classifier's
    test rows. `paired`, `open_train`, `open_test` and `unknown` mark rows.
    """
    of_paper = gtmc.draw_masks(data, seed)
    names = [name for name in of_paper if name.startswith(("test", "conflictive", "harder"))]
    rng = np.random.default_rng([seed, MASKS_STREAM])
    present = data.present
    test_present = present[of_paper["test"]]

    can_lose = rng.permutation(np.flatnonzero(present.sum(axis=1) > 1))
    loses = np.isin(np.arange(len(data)), can_lose[: round(INCOMPLETE_SHARE * len(data))])
    unpaired = rng.permutation(len(data)) < round(UNALIGNED_SHARE * len(data))
    every_test_row = np.ones(len(test_present), bool)
    return {
        **{name: of_paper[name] for name in names},
        "incomplete": corruptions.random_views(present, loses, rng),
        "paired": ~unpaired,
        "unaligned_donors": corruptions.shuffled_donors(present, unpaired, rng),
        "unaligned_test_donors": corruptions.shuffled_donors(test_present, every_test_row, rng),
        **_open_split(data, rng),
    }


def draw_wrong_labels(data: MultiViewData, spec: MethodSpec, seed: int) -> TrialResult:
    """Let an evidential classifier say which rows get a wrong label first, and which label.

    It is fitted on a split of its own. `label_order` is a draw of all the rows without replacement,
    weighted by its uncertainty. `wrong_labels` is each row's wrong class with the most evidence.
    """
    rng = np.random.default_rng([seed, LABELS_STREAM])
    labels = encode_classes(data.y)[1]
    is_seen = draw_folds(data, gtmc.N_FOLDS, rng) != 0
    model = spec.build(data, seed).fit(spec.shown(data.take(is_seen)), labels[is_seen])
    opinions = model.assess(spec.shown(data))

    # The order of exponential waiting times is that of a weighted draw without replacement.
    waiting = rng.exponential(size=len(data)) / opinions.uncertainty.clip(min=LEAST_UNCERTAINTY)
    is_wrong = opinions.classes != labels[:, None]
    wrong = opinions.classes[np.where(is_wrong, opinions.probability, -1).argmax(axis=1)]
    arrays = {"label_order": waiting.argsort().tolist(), "wrong_labels": wrong.tolist()}
    return TrialResult(arrays=arrays)


def _open_split(data: MultiViewData, rng: np.random.Generator) -> dict[str, Array]:
    """Mark the rows of the last classes as unknown, and split each class by its subjects."""
    classes, labels = encode_classes(data.y)
    n_known = len(classes) - round(UNKNOWN_SHARE * len(classes))
    _, first_rows, subjects = np.unique(
        given_subjects(data), return_index=True, return_inverse=True
    )
    training, testing = [], []
    for label in range(len(classes)):
        members = rng.permutation(np.flatnonzero(labels[first_rows] == label))
        n_training = max(round(OPEN_TRAINING_SHARE * len(members)), FEWEST_TRAINING)
        if label >= n_known:
            n_training = 0
        others = members[n_training:]
        training.append(members[:n_training])
        testing.append(others[round(OPEN_VALIDATION_SHARE * len(others)) :])
    unknown = labels >= n_known
    return {
        "open_train": np.isin(subjects, np.concatenate(training)) & ~unknown,
        "open_test": np.isin(subjects, np.concatenate(testing)),
        "unknown": unknown,
    }
