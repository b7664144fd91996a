"""What the user has said about how to read their files."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import pandas as pd

from manyview.data.decision import GIVEN, Decision
from manyview.data.kinds import KINDS
from manyview.data.numerals import Numerals
from manyview.data.scverse import Slot
from manyview.encoding.transforms import TRANSFORMS
from manyview.messages import InputError, Option, listing

if TYPE_CHECKING:
    from manyview.encoding.schema import Schema  # slow to import

T = TypeVar("T")
PerView: TypeAlias = T | Mapping[str, T] | None

EVERY_VIEW = "*"
COLUMN_GAP = re.compile(r"([^:=]+):(.+)=([-+]?\d*\.?\d+)")
LABEL_TABLES = ("label", "labels")
SIDE_TABLES = ("labels", "groups", "batches", "metadata", "folds")  # as options name them
PER_VIEW = (
    "samples_in",
    "id_column",
    "header",
    "separator",
    "decimal",
    "transform",
    "format",
    "layer",
    "obsm",
)
ALLOWED = {
    "samples_in": ("rows", "columns"),
    "separator": (",", ";", "|", "tab", "space"),
    "decimal": (".", ","),
    "transform": tuple(TRANSFORMS),
}


@dataclass(frozen=True)
class Settings:
    """The options of `read_views`, which describes them, and what a model expects.

    Attributes:
        outcomes: the columns that were named as labels or groups.
        learnt: the kind of each feature that the model knows as words, by its name.
        words: for those of them that hold categories, the categories, which are read as typed.
        views: those that patterns split off a wide table.
        slots: the matrix of an AnnData that the model learnt from, by view.
        layers: the format and the `layer` of any other file that it learnt from, by view.
        numerals: how the numbers of its views were written, by view.
        model_views: the names of its views.
        model_features: the names of all the features that the model was fitted on. Here, as in
            `learnt` and `words`, each is also listed as `view:feature`.
        needed_features: those of them that it reads, and its column of batches.
        model_classes: its classes, as words.
        is_side: whether a table of labels or the like is being read. An option for every view
            does not reach it.
    """

    samples_in: PerView[str] = None
    id_column: PerView[str] = None
    header: PerView[int | str] = None
    separator: PerView[str] = None
    decimal: PerView[str] = None
    transform: PerView[str] = None
    id_pattern: str | None = None
    missing: Collection[str] = ()
    use: Collection[str] = ()
    drop: Collection[str] = ()
    keep: Collection[str] = ()
    categorical: Collection[str] = ()
    format: PerView[str] = None
    layer: PerView[str] = None
    obsm: PerView[str] = None
    highly_variable: bool = False
    kinds: Mapping[str, str] = field(default_factory=dict)
    outcomes: Collection[str] = ()
    learnt: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, Collection[str]] = field(default_factory=dict)
    views: Collection[str] = ()
    slots: Mapping[str, Slot] = field(default_factory=dict)
    layers: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    numerals: Mapping[str, Numerals | None] = field(default_factory=dict)
    model_views: Collection[str] = ()
    model_features: frozenset[str] = frozenset()
    needed_features: frozenset[str] = frozenset()
    model_classes: Collection[str] = ()
    is_side: bool = False

    def __post_init__(self) -> None:
        for option in ("missing", "use", "drop", "keep", "categorical"):
            value = getattr(self, option)
            if isinstance(value, str):
                object.__setattr__(self, option, [value])
        object.__setattr__(self, "missing", [str(word) for word in self.missing])
        for option, allowed in ALLOWED.items():
            for value in self._by_view(option).values():
                if value not in allowed:
                    raise InputError(
                        Option(option), f" must be one of {listing(allowed)}, not {value!r}."
                    )
        if unknown := set(self.kinds.values()).difference(KINDS):
            raise InputError(
                Option("kinds"), f" must be one of {listing(KINDS, 10)}, not {listing(unknown)}."
            )
        for value in self._by_view("header").values():
            if not re.fullmatch(r"none|[1-9]\d*(?:-[1-9]\d*)?", str(value)):
                raise InputError(
                    Option("header"),
                    f" must be a line number, lines such as 1-2, or 'none', not {value!r}.",
                )
        try:
            re.compile(self.id_pattern or "")
        except re.error as error:
            raise InputError(
                Option("id_pattern"), f" is not a regular expression: {error}."
            ) from error

    def for_model(self, schema: "Schema", classes: Collection[str]) -> Self:
        """Return these settings with what a fitted model expects of its input."""
        learnt = {}
        words: dict[str, Collection[str]] = {}
        features: set[str] = set()
        for encoding in schema.encodings:
            if not encoding.features:
                continue
            for prefix in ("", f"{encoding.name}:"):  # a wide table has `view:feature`
                names = [prefix + name for name in encoding.features]
                features.update(names)
                for j in (*encoding.categories, *encoding.kinds):
                    learnt[names[j]] = encoding.kinds.get(j, "category")
                words |= {names[j]: categories for j, categories in encoding.categories.items()}
        return replace(
            self,
            learnt=learnt,
            words=words,
            slots=schema.slots,
            layers={view.name: view.layer for view in schema.encodings if view.layer},
            numerals={view.name: view.numerals for view in schema.encodings if not view.kind},
            model_views=schema.view_names,
            model_features=frozenset(features),
            needed_features=schema.needed_columns,
            model_classes=classes,
        )

    def for_side_table(self) -> Self:
        """Return these settings for a table of labels, groups or the like."""
        return replace(self, is_side=True)

    def for_sheet(self, title: str, n_sheets: int) -> Self:
        """Return these settings for a sheet. Beside others, one named `labels` is no view."""
        return self.for_side_table() if n_sheets > 1 and title.lower() in LABEL_TABLES else self

    @property
    def kept_classes(self) -> set[str]:
        """The labels that are classes as they stand, since the user or the model says so."""
        return {*self.features("keep", "labels"), *self.model_classes}.difference(self.missing)

    @property
    def expected_columns(self) -> frozenset[str]:
        """The names that the user or the model gives for columns of samples."""
        return self.model_features.union(self.outcomes)

    def column_gaps(self, view: str) -> list[tuple[str, float]]:
        """Return the features of one view for which `missing` has a code, each with that code."""
        matches = filter(None, map(COLUMN_GAP.fullmatch, self.missing))
        return [(match[2], float(match[3])) for match in matches if match[1] == view]

    @property
    def gap_codes(self) -> list[float]:
        """Those of `missing` that are numbers, which match however a file writes them."""
        return pd.to_numeric(pd.Series(list(self.missing)), errors="coerce").dropna().tolist()

    def of(self, option: str, view: str) -> Any:
        """Return an option's value for one view, or None to let the reader choose."""
        values = self._by_view(option)
        return values.get(view, None if self.is_side else values.get(EVERY_VIEW))

    def decision(self, option: str, view: str) -> Decision[Any] | None:
        """Return an option's value for one view as the user's decision, if it is given."""
        value = self.of(option, view)
        return None if value is None else Decision(value, GIVEN)

    def is_given_for_views(self, option: str) -> bool:
        """Return whether an option is given, and not just for the labels or the like."""
        return any(
            value for name, value in self._by_view(option).items() if name not in SIDE_TABLES
        )

    def learnt_layer(self, view: str, format: str) -> str | None:
        """Return the `layer` with which the model's view was read from a file of this format.

        A file may be named otherwise than in training. It then takes that of any such view.
        """
        layers = {
            name: layer for name, (its_format, layer) in self.layers.items() if its_format == format
        }
        if view in self.model_views or self.is_side:
            return layers.get(view)
        return next(iter(layers.values()), None)

    def learnt_numerals(self, view: str) -> Numerals | None:
        """Return how the model's view had its numbers written.

        A file may be named otherwise than in training. It then takes what all the views agree on.
        """
        if view in self.numerals or self.is_side:
            return self.numerals.get(view)
        forms = set(self.numerals.values())
        return forms.pop() if len(forms) == 1 else None

    def features(self, option: str, view: str) -> list[str]:
        """Return the features of one view in a list of `VIEW:FEATURE`."""
        pairs = (entry.partition(":") for entry in getattr(self, option))
        return [feature for name, colon, feature in pairs if name == view and colon]

    def given_kinds(self, view: str) -> dict[str, str]:
        """Return the kinds that `categorical` and `kinds` give for one view's features."""
        named = {name: self.kinds[f"{view}:{name}"] for name in self.features("kinds", view)}
        return dict.fromkeys(self.features("categorical", view), "category") | named

    def check_views(self, views: Collection[str]) -> None:
        """Refuse an option for a view that is not there, which would else do nothing."""
        named = {option: set(self._by_view(option)) for option in PER_VIEW}
        named["missing"] = {match[1] for match in map(COLUMN_GAP.fullmatch, self.missing) if match}
        for option, names in named.items():
            if unknown := names - {*views, *SIDE_TABLES, EVERY_VIEW}:
                raise InputError(
                    Option(option),
                    f" names the view {listing(sorted(unknown))}, but the views are "
                    f"{listing(views, 12)}.",
                )

    def qualified(self, features: Mapping[str, Collection[str]]) -> Self:
        """Return these settings with a bare `FEATURE` as `VIEW:FEATURE`, for each view with it."""

        def qualify(option: str, entry: str) -> list[str]:
            if entry.partition(":")[0] in (*features, *SIDE_TABLES):
                return [entry]
            views = [view for view, names in features.items() if entry in names]
            if views:
                return [f"{view}:{entry}" for view in views]
            raise InputError(
                Option(option),
                f" names {entry!r}, which is no view and no feature. The views are "
                f"{listing(features, 12)}.",
            )

        lists: dict[str, Any] = {
            option: [
                feature for entry in getattr(self, option) for feature in qualify(option, entry)
            ]
            for option in ("drop", "keep", "categorical")
        }
        kinds = {
            feature: kind
            for entry, kind in self.kinds.items()
            for feature in qualify("kinds", entry)
        }
        return replace(self, **lists, kinds=kinds)

    def _by_view(self, option: str) -> Mapping[str, Any]:
        value = getattr(self, option)
        if value is None:
            return {}
        return value if isinstance(value, Mapping) else {EVERY_VIEW: value}
