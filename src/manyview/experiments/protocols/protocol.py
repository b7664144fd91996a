"""One fit under each of the field's protocols, and all the tests that this fit can serve."""

from collections.abc import Sequence

import numpy as np

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.gtmc.draws import Split
from manyview.experiments.protocols import draws
from manyview.experiments.protocols.fitted import Fitted
from manyview.experiments.protocols.pairing import paired_again
from manyview.experiments.scoring import are_right, cluster_scores
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.outcomes.labels import encode_classes

ADMITTED_SHARES = (0.001, 0.005, 0.01, 0.05, 0.1, 0.5)  # of the rows of unknown classes


def classify_clean(data: MultiViewData, spec: MethodSpec, seed: int) -> TrialResult:
    """Fit to the training rows as they are, which serves every test that corrupts only others."""
    split = Split.of(data, draws.draw_masks(data, seed), seed)
    fitted = Fitted.classifier(spec, split.train, split.y_train, seed)
    accuracies = {
        name: split.accuracy(spec, fitted.predict(rows))
        for name, rows in split.conflict_tests().items()
    }
    accuracies |= dict.fromkeys(["labels", "incomplete"], accuracies["normal"])  # at a rate of 0
    scores = [(name, 0.0, "accuracy", value) for name, value in accuracies.items()]

    unaligned = corruptions.swap(split.test, split.masks["unaligned_test_donors"])
    paired = paired_again(fitted, unaligned, np.random.default_rng([seed, draws.PAIRING_STREAM]))
    scores.append(("unaligned", 1.0, "accuracy", split.accuracy(spec, fitted.predict(paired))))
    return TrialResult(scores)


def classify_with_wrong_labels(
    data: MultiViewData,
    spec: MethodSpec,
    seed: int,
    share: float,
    label_order: Sequence[int],
    wrong_labels: Sequence[int],
) -> TrialResult:
    """Give a share of all the rows a wrong label, and then split. Score against the true ones."""
    split = Split.draw(data, seed)
    labels = encode_classes(data.y)[1]
    changed = np.array(label_order[: round(share * len(data))], int)
    labels[changed] = np.array(wrong_labels)[changed]
    y_train = split.classes[labels[~split.masks["test"]]]
    fitted = Fitted.classifier(spec, split.train, y_train, seed)
    accuracy = split.accuracy(spec, fitted.predict(split.test))
    return TrialResult([("labels", share, "accuracy", accuracy)])


def classify_incomplete(data: MultiViewData, spec: MethodSpec, seed: int) -> TrialResult:
    """Hide views of training and test rows alike."""
    masks = draws.draw_masks(data, seed)
    split = Split.of(data.hiding(masks["incomplete"]), masks, seed)
    fitted = Fitted.classifier(spec, split.train, split.y_train, seed)
    accuracy = split.accuracy(spec, fitted.predict(split.test))
    return TrialResult([("incomplete", draws.INCOMPLETE_SHARE, "accuracy", accuracy)])


def classify_open(data: MultiViewData, spec: MethodSpec, seed: int) -> TrialResult:
    """Fit to a few rows of the known classes. A method without probabilities gets no score."""
    masks = draws.draw_masks(data, seed)
    is_training = masks["open_train"]
    is_test = masks["open_test"]
    classes, labels = encode_classes(data.y)
    y = classes[labels]
    fitted = Fitted.classifier(spec, data.take(is_training), y[is_training], seed)
    if not fitted.has_probability:
        return TrialResult()
    test = data.take(is_test)
    confidence = fitted.probability(test).max(axis=1)
    is_right = are_right(spec, fitted.predict(test), y[is_test], classes)
    is_unknown = masks["unknown"][is_test]
    scores = [
        ("open", share, "CCR", admitted_and_right(confidence, is_right, is_unknown, share))
        for share in ADMITTED_SHARES
    ]
    return TrialResult(scores)


def admitted_and_right(
    confidence: Array, is_right: Array, is_unknown: Array, share: float
) -> float:
    """Return the share of known rows that are right, at a threshold that admits so many unknown.

    Rows that tie at the threshold are admitted in part, as if the tie were broken at random.
    """
    of_unknown = confidence[is_unknown]
    of_right = confidence[is_right & ~is_unknown]
    n_admitted = share * len(of_unknown)
    threshold = np.sort(of_unknown)[::-1][int(n_admitted)]
    of_ties = (n_admitted - np.sum(of_unknown > threshold)) / np.sum(of_unknown == threshold)
    n_right = np.sum(of_right > threshold) + of_ties * np.sum(of_right == threshold)
    return float(n_right / np.sum(~is_unknown))


def cluster_incomplete(
    data: MultiViewData, spec: MethodSpec, seed: int, share: float
) -> TrialResult:
    """Cluster all the rows: as they are, or with views hidden."""
    if share:
        data = data.hiding(draws.draw_masks(data, seed)["incomplete"])
    clusters = spec.build(data, seed).fit_predict(spec.shown(data))
    return TrialResult.of("incomplete", share, cluster_scores(spec, clusters, data))


def cluster_unaligned(data: MultiViewData, spec: MethodSpec, seed: int) -> TrialResult:
    """Fit to the paired rows, pair all the rows again, and place them in the clusters.

    A method that cannot place new rows clusters all of them as they are.
    """
    masks = draws.draw_masks(data, seed)
    unaligned = corruptions.swap(data, masks["unaligned_donors"])
    estimator = spec.build(data, seed)
    if hasattr(estimator, "predict"):
        training = data.take(masks["paired"])
        estimator.fit_predict(spec.shown(training))
        fitted = Fitted(spec, estimator, training)
        rng = np.random.default_rng([seed, draws.PAIRING_STREAM])
        clusters = fitted.predict(paired_again(fitted, unaligned, rng))
    else:
        clusters = estimator.fit_predict(spec.shown(unaligned))
    return TrialResult.of("unaligned", draws.UNALIGNED_SHARE, cluster_scores(spec, clusters, data))
