"""A panel's formula in words and digits, with all that a reader needs to work out a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from manyview.data.kinds import DATES
from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.encoding.encoders.dates import DateEncoder
from manyview.encoding.preparer import Preparer
from manyview.encoding.schema import Schema
from manyview.encoding.view_encoding import Encoding
from manyview.engine.engine import FormulaPredictor
from manyview.engine.formula import Formula
from manyview.engine.opinion import OpinionHead
from manyview.engine.survival import SurvivalHead
from manyview.messages import InputError, Option
from manyview.outcomes.proportional import ProportionalHazards

N_TIMES = 8  # at which the baseline is printed, at most, unless times are given
DIGITS = 6  # of a baseline's logarithm, and of a share: an answer is then right to five decimals
SUM = "intercept + the sum of coefficient × term"

Times: TypeAlias = float | Sequence[float]


@dataclass(frozen=True, eq=False)
class Term:
    """One line of a formula, at `place` among its columns.

    Attributes:
        position: that of the user's column, in its view's `encoding`.
        level: for a category's indicator.
    """

    place: int
    encoding: Encoding
    position: int
    level: str | None

    @property
    def feature(self) -> str:
        return f"{self.encoding.name}:{self.encoding.feature_names[self.position]}"

    @property
    def name(self) -> str:
        return self.feature if self.level is None else f"{self.feature}={self.level}"

    @property
    def is_date(self) -> bool:
        return self.encoding.kinds.get(self.position) in DATES

    @property
    def printed(self) -> str:
        """The name, within that of any function which the value goes through."""
        function = "days" if self.is_date else self.encoding.transform
        return f"{function}({self.name})" if function else self.name


def terms_of(formula: Formula, schema: Schema) -> list[Term]:
    """Return the formula's terms, with the views in the order given at fitting."""
    terms = []
    for v, encoding in zip(schema.given_order, schema.encodings, strict=True):
        sources = encoding.sources
        for place in np.flatnonzero(formula.views == v).tolist():
            column = formula.columns[place]
            position = int(sources[column])
            levels = encoding.categories.get(position)
            level = levels[column - sources.searchsorted(position)] if levels else None
            terms.append(Term(place, encoding, position, level))
    return terms


@dataclass(frozen=True, eq=False, repr=False)
class PrintedFormula:
    """A panel's formula, as text. Printing it shows it all.

    Attributes:
        equations: from the terms to the answer.
        terms: the intercept and each term, with its coefficients and its value if it is missing.
        baseline: for survival, what the equations need at each of some times; else empty.
        rules: how to get each term's value.
        variants: by view, the table of terms for a sample that lacks it.
    """

    equations: list[str]
    terms: pd.DataFrame
    baseline: pd.DataFrame
    rules: list[str]
    variants: dict[str, pd.DataFrame]

    @classmethod
    def of(
        cls,
        predictor: FormulaPredictor[Any],
        preparer: Preparer,
        times: Times = (),
        positive: int = 1,
    ) -> Self:
        """Write out a panel, with the baseline survival at some `times` if it has one.

        Of two classes, it gives the probability of that at the position `positive`.
        """
        formula = predictor.formula
        head = predictor.head
        terms = terms_of(formula, preparer.schema)
        equations = [f"prediction = {SUM}"]
        headings = {"coefficient": 0}
        baseline = pd.DataFrame()
        rules = list(_rules_for_gaps(terms))
        if isinstance(head, OpinionHead):
            formula = formula.for_class(positive)
            equations, headings = _class_equations(head.classes, positive)
            rules.append(_rule_for_no_values(head))
        elif isinstance(head, SurvivalHead):
            assert isinstance(predictor.outcome, ProportionalHazards)
            equations = _survival_equations(predictor.outcome, head.cause_name)
            baseline = _baseline(predictor.outcome, _checked_times(times, head.follow_up))
        rules += _rules_for_functions(terms)
        rules += _rules_for_gap_codes(terms)
        rules += _rules_for_batches(preparer)

        variants = {}
        for variant, v in enumerate(formula.lacking, 1):
            remaining = [term for term in terms if formula.views[term.place] != v]
            variants[preparer.schema.inner_order[v].name] = _table(
                formula, variant, remaining, headings
            )
        return cls(equations, _table(formula, 0, terms, headings), baseline, rules, variants)

    def __repr__(self) -> str:
        tables = [_aligned(table) for table in (self.terms, self.baseline) if len(table)]
        blocks = [self.equations, *tables, self.rules]
        blocks += [[f"Without view {view!r}:", *_aligned(x)] for view, x in self.variants.items()]
        return "\n\n".join("\n".join(map(_visible, lines)) for lines in blocks)


def _table(
    formula: Formula, variant: int, terms: Sequence[Term], headings: dict[str, int]
) -> pd.DataFrame:
    """Tabulate one variant's intercept and terms, with the output that each heading names."""
    places = [term.place for term in terms]
    numbers = np.vstack([formula.intercept[variant], formula.coefficients[variant, places]])
    table = {"term": ["intercept", *(term.printed for term in terms)]}
    table |= {heading: list(map(_exact, numbers[:, k])) for heading, k in headings.items()}
    table["term if missing"] = ["", *map(_exact, formula.fills[places])]
    return pd.DataFrame(table)


def _class_equations(classes: Array, positive: int) -> tuple[list[str], dict[str, int]]:
    """Return the equations, and the heading of each column of coefficients that is printed."""
    names = [as_word(name) for name in classes.tolist()]
    if len(names) == 2:
        probability = f"probability of {names[positive]!r} = 1 / (1 + exp(-score))"
        return [f"score = {SUM}", probability], {"coefficient": 1}
    equations = [
        f"score of a class = {SUM}, in its column",
        "probability of a class = exp(its score) / the sum of exp(score) over the classes",
    ]
    return equations, {f"for {name}": k for k, name in enumerate(names)}


def _rule_for_no_values(head: OpinionHead) -> str:
    pairs = zip(head.classes.tolist(), head.base_rate, strict=True)
    shares = ", ".join(f"{share:.{DIGITS}f} for {as_word(name)!r}" for name, share in pairs)
    return f"If every term is missing, leave the formula aside: the probabilities are {shares}."


def _survival_equations(outcome: ProportionalHazards, cause: str) -> list[str]:
    risk = f"risk = {SUM}"
    if outcome.n_causes == 1:
        return [risk, "survival at a time = baseline ^ exp(risk)"]
    last = _baseline_survival(outcome.cumulative[-1])
    return [
        risk,
        f"incidence of {cause} by a time = 1 - baseline ^ exp(risk)",
        f"incidence of another cause by a time = its share × {last} ^ exp(risk)",
        "survival at a time = 1 - the sum of the incidences",
    ]


def _round_times(follow_up: float) -> Array:
    """Return a few round times that span the follow-up."""
    steps = 10 ** np.floor(np.log10((follow_up or 1) / N_TIMES)) * np.array([1, 2, 5, 10])
    step = steps[follow_up / steps < N_TIMES + 1][0]
    times = [float(f"{k * step:.3g}") for k in range(1, N_TIMES + 1)]
    return np.array([time for time in times if time <= follow_up] or [follow_up])


def _checked_times(times: Times, follow_up: float) -> Array:
    """Return the times, which must lie within the follow-up; or without any, round ones."""
    if not np.size(times):
        return _round_times(follow_up)
    numbers = pd.to_numeric(pd.Series(np.ravel(times)), errors="coerce").to_numpy(float)
    if not ((numbers >= 0) & (numbers <= follow_up)).all():
        raise InputError(
            Option("times"),
            f" must be numbers from 0 to {follow_up:g}, the longest follow-up in training, not "
            f"{times!r}. Check their unit.",
        )
    return numbers


def _baseline(outcome: ProportionalHazards, times: Array) -> pd.DataFrame:
    cumulative, shares = outcome.baseline(times)
    table = {
        "time": [_exact(time) for time in times],
        "baseline": [_baseline_survival(hazard) for hazard in cumulative],
    }
    for cause, of_cause in zip(outcome.causes, shares, strict=True):
        if cause != outcome.cause:
            table[f"share of cause {cause}"] = [f"{share:.{DIGITS}f}" for share in of_cause]
    return pd.DataFrame(table)


def _baseline_survival(cumulative: float) -> str:
    """Write exp(-H) with as many digits as a high power of it needs."""
    if not cumulative:
        return "1"
    with localcontext(prec=DIGITS + max(-int(np.floor(np.log10(cumulative))) - 1, 0)):
        return f"{Decimal(-cumulative).exp():g}"


def _rules_for_gaps(terms: Sequence[Term]) -> Iterator[str]:
    yield (
        "For a missing value, use the term in the last column. Every other value counts as it is, "
        "also outside the training range."
    )
    if len({term.encoding for term in terms}) > 1:
        yield (
            "If all the terms of a view are missing, use the table without that view, which is "
            "given below. If several views are missing, use the first such table."
        )
    if any(term.level is not None for term in terms):
        yield (
            "A term such as feature=level is 1 for a sample of that level, and 0 for others. A "
            "level that is not listed counts as missing, so all of that feature's terms are 0."
        )


def _rules_for_functions(terms: Sequence[Term]) -> Iterator[str]:
    if any(term.is_date for term in terms):
        yield "days(date) is the number of days since 1970-01-01, with any hours as a fraction."
    for term in terms:
        encoder = term.encoding.encoders.get(term.position)
        if isinstance(encoder, DateEncoder) and encoder.zone is not None:
            zone = encoder.zone
            clock = zone if isinstance(zone, str) else f"UTC {zone:+} minutes"
            yield f"If {term.feature} names a time zone, first put it on the clock of {clock}."
    for encoding in dict.fromkeys(term.encoding for term in terms):
        if encoding.transform:
            yield f"In view {encoding.name!r}, {encoding.transform}(x) = {_transform(encoding)}."


def _transform(encoding: Encoding) -> str:
    """Return the definition of a view's transform, as an expression in x."""
    pseudo_count = encoding.pseudo_count
    features = f"those of the view's {encoding.width:,} features that the sample has"
    total = f"where total is the sum of {features}"
    if encoding.transform == "logcpm":
        return f"ln(1 + 1000000 × x / total), {total}"
    has_proportions = pseudo_count.scale == "proportions"
    if encoding.transform == "log1p":
        return f"ln(1 + x / {_exact(pseudo_count.size)})" if has_proportions else "ln(1 + x)"
    if has_proportions:
        factor = _exact(pseudo_count.total / pseudo_count.size)
        return f"ln(1 + {factor} × x / total) less the mean of that over {features}, {total}"
    return f"ln(1 + x) less the mean of that over {features}"


def _rules_for_gap_codes(terms: Sequence[Term]) -> Iterator[str]:
    """Say which numbers, such as -999, stand for a missing value in which features."""
    by_limits: dict[str, list[str]] = {}
    every_code: set[float] = set()
    for term in terms:
        if (gap_codes := term.encoding.gap_codes) is not None:
            codes = gap_codes.codes
            below = codes[codes < gap_codes.low[term.position]]
            above = codes[codes > gap_codes.high[term.position]]
            limits = [f"up to {below.max():.0f}"] if len(below) else []
            limits += [f"from {above.min():.0f}"] if len(above) else []
            if limits:
                by_limits.setdefault(" and ".join(limits), []).append(term.feature)
                every_code.update(codes.tolist())
    if by_limits:
        others = ", ".join(f"{code:.0f}" for code in sorted(every_code) if "9" not in f"{code:.0f}")
        where = "; ".join(f"{limits} in {', '.join(names)}" for limits, names in by_limits.items())
        yield (
            "Some numbers are codes for a missing value: a run of one to nine nines with either "
            f"sign, and {others}. Only these codes count as missing, and only those {where}."
        )


def _rules_for_batches(preparer: Preparer) -> Iterator[str]:
    if any(correction.known for correction in preparer.corrections or ()):
        yield (
            "The model was fitted on values that were corrected for their batches. Samples that "
            "are given with batches are corrected first, and the formula then takes those values."
        )


def _exact(number: float) -> str:
    """Write a number so that reading it gives the same back."""
    return repr(float(number)).removesuffix(".0")


def _aligned(table: pd.DataFrame) -> list[str]:
    """Return a table's lines, with its first column to the left and the others to the right."""
    columns = [[_visible(cell) for cell in (name, *cells)] for name, cells in table.items()]
    widths = [max(map(len, cells)) for cells in columns]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for first, *others in zip(*columns, strict=True)
    ]


def _visible(text: str) -> str:
    """Escape what a terminal would act on, in a user's names."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
