"""Labels as people write them: words and codes for a gap, and one class in several spellings."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from manyview.data.cells import EXCEL_ERRORS
from manyview.data.views import TO_READER, as_word
from manyview.messages import Option, counted, listing, notify

PRINTED_GAPS = frozenset({"", "nan", "NaN", "<NA>"})  # what `astype(str)` makes of a gap
GAP_WORDS = PRINTED_GAPS | {"NA", "N/A", "n/a", "NAN", "null", "NULL", "'--", *EXCEL_ERRORS}
GAP_WORDS |= {"missing", "Missing", "MISSING", "not collected", "Not collected", "Not Collected"}
GAP_WORDS |= {"[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]"}

REGIONS = {"EU", "AS", "AF", "SA", "OC", "AN", "ME", "EMEA", "APAC", "APJ", "LATAM", "MEA", "ROW"}
MANY_COUNTRIES = 10  # among so many codes of two letters, NA is Namibia
CODE = re.compile(r"[A-Z][A-Z\d]{1,4}")
# Tumour responses, answers, stages and genotypes are short and in capitals, and NA is none of them.
ORDINARY_CODE = re.compile(r"CR|PR|SD|PD|NE|NR|YES|NO|POS|NEG|TRUE|FALSE|[IV]+[ABC]?|[ACGT]{2}")

GENOTYPE = re.compile(r"(?:([a-z])\1 ?)+")  # AA, Aa and aa differ by their capitals alone
LETTER_PAIRS = ({"m", "f"}, {"y", "n"}, {"t", "f"})

NEGATIVE_CODES = (-9, -99, -999, -9999)
POSITIVE_CODES = (99, 999, 9999)
FEW_CLASSES = 10
CODE_OVER_LARGEST = 5  # how many times the largest label a positive code must be


def is_na_a_word(cells: Collection[str], has_other_gaps: bool) -> bool:
    """Return whether `NA` is one code among others, such as North America among the continents.

    `has_other_gaps` says that this column writes its gaps in some other way.
    """
    others = set(cells) - GAP_WORDS
    if not others or not all(map(CODE.fullmatch, others)):
        return False
    are_countries = len(others) >= MANY_COUNTRIES and all(len(code) == 2 for code in others)
    if len(others & REGIONS) > len(others) / 2:
        return True
    are_ordinary = sum(bool(ORDINARY_CODE.fullmatch(code)) for code in others) > len(others) / 2
    return not are_ordinary and (are_countries or (has_other_gaps and len(others) > 1))


def without_printed_gaps(labels: pd.Series) -> pd.Series:
    """Return the labels with gaps in place of the text `nan`, which no class is called."""
    if labels.dtype.kind != "O":
        return labels
    is_gap = labels.astype(object).map(lambda x: isinstance(x, str) and x in PRINTED_GAPS)
    return _as_gaps(labels, is_gap.to_numpy(bool))


def clean_labels(labels: pd.Series, true_classes: Collection[str] = ()) -> pd.Series:
    """Make gaps of the words and codes that mark one, and give each class one spelling.

    The values in `true_classes` stay as they are.
    """
    kind = pd.api.types.infer_dtype(labels.astype(object))
    if kind in ("integer", "floating", "mixed-integer-float"):
        codes = [code for code in _gap_codes(labels.dropna()) if str(code) not in true_classes]
        return _as_gaps(labels, labels.isin(codes).to_numpy(bool))
    if kind != "string":
        return labels
    words = set(labels.dropna())
    gaps = words & GAP_WORDS - set(true_classes)
    if is_na_a_word(words, has_other_gaps=True):
        gaps -= {"NA"}
    return _in_one_spelling(_as_gaps(labels, labels.isin(gaps).to_numpy(bool)), true_classes)


def spelling_keys(words: Collection[str]) -> dict[str, str]:
    """Map each word to a key that it shares with those that differ from it in spelling alone.

    Spelling is capitals, spaces and Unicode forms. Capitals still count in genotypes such as `AA`
    and `Aa`, in single letters other than answers such as `m` and `f`, and where the words differ
    in nothing else.
    """
    spaced = {word: evenly_spaced(word) for word in words}
    folded = {text.casefold() for text in spaced.values()}
    are_answers = any(folded <= pair for pair in LETTER_PAIRS)

    def key(text: str) -> str:
        case_matters = GENOTYPE.fullmatch(text.casefold()) or (len(text) == 1 and not are_answers)
        return text if case_matters or len(folded) == 1 else text.casefold()

    return {word: key(text) for word, text in spaced.items()}


def evenly_spaced(word: str) -> str:
    """Part the words by single spaces. A hyphen at the end, as in `ER-`, is a sign, and stays."""
    text = " ".join(unicodedata.normalize("NFKC", word).split())
    return re.sub(r"(?<=[^\W\d_]{3})[_-](?=[^\W\d_]{3})", " ", text)


def usual_spellings(counts: Mapping[str, int], spared: Collection[str] = ()) -> dict[str, str]:
    """Map each word that is a rarer spelling of another to the commonest spelling."""
    commonest_first = sorted(counts, key=lambda word: (-counts[word], word))
    spellings = defaultdict(list)
    for word, key in spelling_keys(commonest_first).items():
        if word not in spared:
            spellings[key].append(word)
    return {word: usual for usual, *others in spellings.values() for word in others}


def _in_one_spelling(labels: pd.Series, true_classes: Collection[str]) -> pd.Series:
    """Write each class as most of its samples do."""
    renamed = usual_spellings(labels.astype(object).value_counts().to_dict(), true_classes)
    if not renamed:
        return labels
    pairs = [f"{word!r} as {usual!r}" for word, usual in renamed.items()]
    notify(
        f"Labels that differ in spelling alone are one class: {', '.join(pairs[:6])}. To keep one "
        "apart, pass ",
        Option("keep", [f"labels:{next(iter(renamed))}"]),
        TO_READER,
        ".",
    )
    return labels.astype(object).map(lambda word: renamed.get(word, word))


def _gap_codes(known: pd.Series) -> list[int]:
    """Return those of the usual codes for a gap that lie apart from all the other labels.

    A positive code must be far above them, and among measurements it must also repeat. A negative
    one needs labels that are never negative, and must lie a whole range below them or come thrice.
    """
    values = known.to_numpy(float)
    others = np.unique(values[~np.isin(values, NEGATIVE_CODES + POSITIVE_CODES)])
    if len(others) < 2:
        return []
    are_classes = len(others) <= FEW_CLASSES and not (others % 1).any()

    def is_apart(code: int) -> bool:
        count = np.sum(values == code)
        if code > 0:
            is_far = code > CODE_OVER_LARGEST * np.abs(others).max()
            return bool(is_far and (are_classes or count > 1))
        is_far = others[0] - code > np.ptp(others)
        return bool(others[0] >= 0 and (is_far or count > 2))

    return [code for code in NEGATIVE_CODES + POSITIVE_CODES if code in values and is_apart(code)]


def _as_gaps(labels: pd.Series, is_gap: np.ndarray) -> pd.Series:
    if not is_gap.any():
        return labels
    marks = labels[is_gap].astype(object).map(as_word).unique()
    notify(f"The label {listing(marks)} marks a gap in {counted(is_gap.sum(), 'sample')}.")
    # In a nullable type, whole numbers stay whole beside the gaps.
    nullable = labels.convert_dtypes() if labels.dtype.kind in "iu" else labels
    return (nullable.astype(object) if labels.dtype.kind == "O" else nullable).mask(is_gap)
