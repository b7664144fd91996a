"""What a seed draws for the GTMC-HOA paper: the split, and the corruptions of the test rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.experiments.scoring import are_right
from manyview.experiments.sets import draw_folds
from manyview.experiments.specs import MethodSpec
from manyview.outcomes.labels import encode_classes

N_FOLDS = 5  # one of which is the test set
OVERLAP = 1 / (N_FOLDS - 1)  # test rows over training rows, by which a paired test is corrected
SWAPPED_SHARE = 0.4  # of the conflictive test rows, which get a view from another class
NOISY_SHARE = 0.1  # of the conflictive test rows, which get noise
CONFLICTIVE_SIGMA = 0.5  # of that noise. Every σ here is in ranges of the training rows.
DENSITY_SHARE = 0.5  # of the test rows, which get noise for the densities of uncertainty
MISSING_SHARES = (0.1, 0.3, 0.5, 0.7)
NOISE_STREAM = 1  # of a seed's random numbers, apart from those that draw the masks
CONFLICT_TESTS = (
    f"The conflictive test set is made as by ECML's code (Xu et al. 2024): in {SWAPPED_SHARE:.0%} "
    "of the rows one view is that of the first sample of the next class, and "
    f"{NOISY_SHARE:.0%} get noise of σ = {CONFLICTIVE_SIGMA} ranges in up to all but one of their "
    "views. The harder one is manyview's own: each donor is drawn from all the other classes, and "
    "the noise is in every view. Unlike in that code, splits are stratified, ranges and scaling "
    "come from the training rows alone, and a donor is never itself corrupted."
)


def draw_masks(data: MultiViewData, seed: int) -> dict[str, Array]:
    """Draw a trial's split and corruptions.

    `test` marks the test rows. The other arrays have a row for each of those, and a column for each
    view. `donors` give the position, among the test rows, from which each view is taken; but
    `conflictive_donors` has a row for every sample, and positions among them all.
    """
    rng = np.random.default_rng(seed)
    test = draw_folds(data, N_FOLDS, rng) == 0
    present = data.present[test]
    all_labels = encode_classes(data.y)[1]
    labels = all_labels[test]

    def some_rows(share: float) -> Array:
        return rng.permutation(len(labels)) < round(share * len(labels))

    swapped = corruptions.random_views(present, some_rows(SWAPPED_SHARE), rng)
    first_view = present & (np.arange(len(data.views)) == 0)
    masks = {
        "test": test,
        "harder_donors": corruptions.choose_donors(present, labels, swapped, rng),
        "harder_noise": present & some_rows(NOISY_SHARE)[:, None],
        "first_view_donors": corruptions.choose_donors(present, labels, first_view, rng),
        "sweep_noise": corruptions.random_views(present, max(len(data.views) // 2, 1), rng),
        "density_noise": present & some_rows(DENSITY_SHARE)[:, None],
    }
    for share in MISSING_SHARES:
        masks[f"missing_{share}"] = corruptions.random_gaps(present, share, rng)

    overwritten = np.zeros_like(data.present)
    overwritten[test] = corruptions.random_views(present, some_rows(SWAPPED_SHARE), rng)
    n_noisy_views = some_rows(NOISY_SHARE) * rng.integers(len(data.views), size=len(labels))
    noisy = corruptions.random_views(present, n_noisy_views, rng)
    masks["conflictive_donors"] = corruptions.fixed_donors(data.present, all_labels, overwritten)
    masks["conflictive_noise"] = noisy & ~overwritten[test]  # the donor's view replaces the noise
    return masks


@dataclass(frozen=True, eq=False)
class Split:
    """A seed's training and test rows, with their labels and the masks of `draw_masks`."""

    data: MultiViewData
    masks: dict[str, Array]
    seed: int
    train: MultiViewData
    test: MultiViewData
    classes: Array
    y_train: Array
    y_test: Array

    @classmethod
    def draw(cls, data: MultiViewData, seed: int) -> Self:
        return cls.of(data, draw_masks(data, seed), seed)

    @classmethod
    def of(cls, data: MultiViewData, masks: dict[str, Array], seed: int) -> Self:
        """Split the rows by masks that are already drawn."""
        is_test = masks["test"]
        classes, labels = encode_classes(data.y)
        y = classes[labels]
        train = data.take(~is_test)
        test = data.take(is_test)
        return cls(data, masks, seed, train, test, classes, y[~is_test], y[is_test])

    def conflict_tests(self) -> dict[str, MultiViewData]:
        """Return the test rows as they are, in the field's conflictive form, and in our harder one.

        The field's has one fixed donor for each class, and noise in up to V - 1 views. Ours draws
        each donor from all the other classes, and puts noise in every view.
        """
        masks = self.masks
        conflictive = corruptions.swap(self.data, masks["conflictive_donors"]).take(masks["test"])
        harder = corruptions.swap(self.test, masks["harder_donors"])
        return {
            "normal": self.test,
            "conflictive": self.with_noise(conflictive, "conflictive_noise", CONFLICTIVE_SIGMA),
            "harder": self.with_noise(harder, "harder_noise", CONFLICTIVE_SIGMA),
        }

    def with_noise(self, rows: MultiViewData, mask: str, sigma: float) -> MultiViewData:
        """Return some form of the test rows, with noise in the views that the named mask marks."""
        rng = np.random.default_rng([self.seed, NOISE_STREAM])
        return corruptions.add_noise(rows, self.masks[mask], sigma, self.train, rng)

    def accuracy(self, spec: MethodSpec, predicted: ArrayLike) -> float:
        """Return the share of a method's predictions for the test rows that are right."""
        return float(are_right(spec, predicted, self.y_test, self.classes).mean())
