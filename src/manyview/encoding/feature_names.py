"""Finding a model's features under other names, such as Ensembl's for gene symbols."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import product

from manyview.data.raw import distinct
from manyview.data.spelling import day_of_date, day_of_gene, r_name, unversioned
from manyview.data.views import View, as_word
from manyview.encoding.view_encoding import Encoding
from manyview.messages import counted, notify

Form = Callable[[str], Hashable]
# A given name and a training name are the same feature's if a pair of these makes them equal.
FORMS: tuple[tuple[Form, Form], ...] = (
    (str, str),
    (unversioned, unversioned),
    (day_of_date, day_of_gene),
    (day_of_gene, day_of_date),
    (str, r_name),
    (r_name, str),
)


def with_training_names(view: View, encodings: Sequence[Encoding]) -> View:
    """Return the view with its features named as in training, where they go by other names.

    Those may be in one of its annotations, or differ as the `FORMS` allow. A name is changed
    only where that is one to one.
    """
    if not view.features:
        return view
    named = [encoding for encoding in encodings if encoding.features]
    candidates = [encoding for encoding in named if encoding.name == view.name] or named
    if any(view.features == encoding.features for encoding in candidates):
        return view
    given = set(view.features)
    parts = [encoding for encoding in named if view.name in (encoding.name, encoding.origin)]
    before_splitting = {name for encoding in parts for name in encoding.feature_names}
    if given == before_splitting or any(given == set(e.feature_names) for e in candidates):
        return view
    renaming: dict[str, str] = {}
    most_found = 0
    for encoding, names in product(candidates, _namings(view)):
        option = _renaming(view.features, names, encoding.feature_names)
        n_found = len(given.intersection(encoding.feature_names)) + len(option)
        if n_found > most_found:
            renaming, most_found = option, n_found
    if not renaming:
        return view
    name, training_name = next(iter(renaming.items()))
    notify(
        f"View {view.name!r} has {counted(len(renaming), 'feature')} of the model under another "
        f"name, such as {name!r} for {training_name!r}."
    )
    return view.renamed([renaming.get(name, name) for name in view.features])


def _namings(view: View) -> Iterator[Sequence[str]]:
    """Yield each list of names that the view's features have: their own first."""
    yield view.feature_names
    if view.annotations is not None:
        for _, column in view.annotations.select_dtypes(exclude=["bool", "floating"]).items():
            if column.nunique() > column.count() / 2:
                names = column.reindex(list(view.feature_names)).astype(object)
                yield distinct(names.where(names.notna(), "").map(as_word))


def _renaming(
    features: Sequence[str], names: Sequence[str], wanted: Sequence[str]
) -> dict[str, str]:
    """Map the features that go by no `wanted` name to the one that their other name matches."""
    unmatched = set(features).difference(wanted)
    pairs = zip(names, features, strict=True)
    spare = {name: feature for name, feature in pairs if feature in unmatched}
    lacking = set(wanted).difference(features)
    renaming = {}
    for given_form, training_form in FORMS:
        if not (lacking and spare):
            break
        by_key = _by_unique_key(lacking, training_form)
        for key, name in _by_unique_key(spare, given_form).items():
            if key in by_key:
                renaming[spare.pop(name)] = by_key[key]
                lacking.remove(by_key[key])
    return renaming


def _by_unique_key(names: Collection[str], form: Form) -> dict[Hashable, str]:
    keys = {name: form(name) for name in names}
    counts = Counter(keys.values())
    return {key: name for name, key in keys.items() if key is not None and counts[key] == 1}
