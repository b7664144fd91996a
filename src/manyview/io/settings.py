"""What the user has said about how to read their files."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from manyview.messages import InputError, listing
from manyview.preprocessing.transforms import TRANSFORMS

T = TypeVar("T")
PerView: TypeAlias = T | Mapping[str, T] | None

EVERY_VIEW = "*"
ALLOWED = {
    "samples_in": ("rows", "columns"),
    "separator": (",", ";", "tab"),
    "decimal": (".", ","),
    "transform": tuple(TRANSFORMS),
}


@dataclass(frozen=True)
class Settings:
    """The options of `read_views`, which describes them."""

    samples_in: PerView[str] = None
    id_column: PerView[str] = None
    header: PerView[int | str] = None
    separator: PerView[str] = None
    decimal: PerView[str] = None
    transform: PerView[str] = None
    id_pattern: str | None = None
    missing: Collection[str] = ()
    drop: Collection[str] = ()
    keep: Collection[str] = ()
    categorical: Collection[str] = ()

    def __post_init__(self) -> None:
        for option in ("missing", "drop", "keep", "categorical"):
            if isinstance(value := getattr(self, option), str):
                object.__setattr__(self, option, [value])
        object.__setattr__(self, "missing", [str(word) for word in self.missing])
        for option, allowed in ALLOWED.items():
            for value in self._by_view(option).values():
                if value not in allowed:
                    raise InputError(
                        f"{flag(option)} must be one of {listing(allowed)}, not {value!r}."
                    )
        for value in self._by_view("header").values():
            if not re.fullmatch(r"none|[1-9]\d*", str(value)):
                raise InputError(f"--header must be a line number or 'none', not {value!r}.")
        try:
            re.compile(self.id_pattern or "")
        except re.error as error:
            raise InputError(f"--id-pattern is not a regular expression: {error}.") from error

    @property
    def gap_codes(self) -> list[float]:
        """Those of `missing` that are numbers, which match however a file writes them."""
        return pd.to_numeric(pd.Series(list(self.missing)), errors="coerce").dropna().tolist()

    def of(self, option: str, view: str) -> Any:
        """An option's value for one view, or None to let the reader choose."""
        values = self._by_view(option)
        return values.get(view, None if view in SIDE_TABLES else values.get(EVERY_VIEW))

    def features(self, option: str, view: str) -> list[str]:
        """The features of one view in a list of `VIEW:FEATURE`."""
        pairs = (entry.partition(":") for entry in getattr(self, option))
        return [feature for name, colon, feature in pairs if name == view and colon]

    def check_views(self, views: Collection[str]) -> None:
        """Refuse an option for a view that is not there, which would else do nothing."""
        for option in (field.name for field in fields(self)):
            value = getattr(self, option)
            named = list(value) if isinstance(value, Mapping) else []
            if option in ("drop", "keep", "categorical"):
                named = [entry.partition(":")[0] for entry in value]
            if unknown := set(named) - {*views, *SIDE_TABLES, EVERY_VIEW}:
                raise InputError(
                    f"{flag(option)} names the view {listing(sorted(unknown))}, but the views are "
                    f"{listing(views, 12)}."
                )

    def _by_view(self, option: str) -> Mapping[str, Any]:
        value = getattr(self, option)
        return value if isinstance(value, Mapping) else {} if value is None else {EVERY_VIEW: value}


SIDE_TABLES = ("labels", "groups", "metadata", "folds")  # options reach them by these names


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
