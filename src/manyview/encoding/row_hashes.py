"""Short hashes of some rows, which show that a cohort overlaps with them but prove no one row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.profile import fingerprints, tells_rows_apart

MAX_HASHES = 2048  # 8 kB, and enough to notice 1,000 rows of 200,000
CODES_PER_ROW = 20  # so that a stranger matches a twentieth as often as one of the rows does


@dataclass(frozen=True, eq=False)
class RowHashes:
    """Salted hashes of a sample of rows, so short that many other rows share each one.

    A row is hashed once, or its matches would add up to a proof. Its key is one of its views that
    tell rows apart, so that a cohort may lack the others; or else the whole row.

    Attributes:
        codes: for each view, and last for whole rows, the sorted hashes of the rows with that key.
        n_codes: the number of values that a hash can take.
        n_rows: the number of rows that the sample was drawn from.
        n_twinned: how many of them have the same key as another.
        sampled: the share of the distinct keys that is in the sample.
    """

    codes: tuple[Array, ...]
    salt: int
    n_codes: int
    n_rows: int
    n_twinned: int
    sampled: float

    @classmethod
    def fit(cls, data: MultiViewData) -> Self:
        keys = _keys(data)
        # The same rows give the same salt, so that a second model of them reveals no more.
        salt = int(keys[:, -1].sum() >> np.uint64(1))
        salted = _salted(keys, salt)
        key_of_row = _choose_keys(data, salted)
        _, distinct, copies = np.unique(
            salted[np.arange(len(data)), key_of_row], return_index=True, return_counts=True
        )
        rows = subsample(distinct, MAX_HASHES)
        n_codes = min(CODES_PER_ROW * len(distinct), 2**32)
        codes = (salted[rows, key_of_row[rows]] % n_codes).astype(np.uint32)
        return cls(
            codes=tuple(np.unique(codes[key_of_row[rows] == key]) for key in range(keys.shape[1])),
            salt=salt,
            n_codes=n_codes,
            n_rows=len(data),
            n_twinned=int(copies[copies > 1].sum()),
            sampled=len(rows) / len(distinct),
        )

    @property
    def sizes(self) -> Array:
        """(V + 1,) the number of hashes of each key."""
        return np.array([len(codes) for codes in self.codes])

    @property
    def chance(self) -> float:
        """The probability, at most, that a row with other values matches."""
        return float(self.sizes.sum() / self.n_codes)

    def matches(self, data: MultiViewData) -> tuple[Array, Array]:
        """Return (n, V + 1) which of each row's keys are among the hashes, and (n,) which are new.

        A row's match is no new evidence if an earlier row matches by the same key.
        """
        salted = _salted(_keys(data), self.salt)
        pairs = zip((salted % self.n_codes).T, self.codes, strict=True)
        is_match = np.column_stack([np.isin(hashes, codes) for hashes, codes in pairs])
        is_match[:, :-1] &= data.present
        evidence = np.where(is_match.any(axis=1), (salted * is_match).max(axis=1), salted[:, -1])
        return is_match, ~pd.Index(evidence).duplicated()


def _keys(data: MultiViewData) -> Array:
    """Return (n, V + 1) 64-bit hashes of each view, and of the whole row."""
    by_view = [np.where(view.present, fingerprints(view) + 0.0, 0) for view in data.views]
    whole = pd.util.hash_pandas_object(pd.DataFrame(np.column_stack(by_view)), index=False)
    return np.column_stack([*map(pd.util.hash_array, by_view), whole.to_numpy()])


def _salted(keys: Array, salt: int) -> Array:
    return pd.util.hash_array(keys.ravel() ^ np.uint64(salt)).reshape(keys.shape)


def _choose_keys(data: MultiViewData, salted: Array) -> Array:
    """Return (n,) one of each row's views that tell rows apart, by lot; or V if it has none."""
    is_telling = [
        tells_rows_apart(view, salted[view.present, v]) for v, view in enumerate(data.views)
    ]
    is_eligible = data.present & is_telling
    lots = np.where(is_eligible, salted[:, :-1], 0)
    return np.where(is_eligible.any(axis=1), lots.argmax(axis=1), len(data.views))
