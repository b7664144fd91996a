"""What values a parameter may take."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from manyview.messages import InputError


@dataclass(frozen=True)
class Rule:
    """A test of a parameter's value, with its words for a message. `|` allows either of two."""

    description: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.holds(value) or other.holds(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise InputError(f"`{name}` must be {self.description}, not {value!r}.")


def one_of(*choices: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, choices)),
        lambda value: isinstance(value, str | None) and value in choices,
    )


def some_of(*choices: str) -> Rule:
    """Allow one of the choices, or a list of them."""
    one = one_of(*choices).holds
    return Rule(
        f"names out of {', '.join(map(repr, choices))}",
        lambda value: one(value) or (isinstance(value, list | tuple) and _all(one, value)),
    )


def dict_of(rule: Rule) -> Rule:
    return Rule(
        f"a dict in which each value is {rule.description}",
        lambda value: isinstance(value, Mapping) and all(map(rule.holds, value.values())),
    )


def _all(holds: Callable[[Any], bool], values: Any) -> bool:
    return len(values) > 0 and all(map(holds, values))


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, int | float | np.integer | np.floating)
    return is_real and not isinstance(value, bool) and math.isfinite(value)


FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
WEIGHT = Rule("a number, 0 or more", lambda value: _is_number(value) and value >= 0)
SHARE = Rule("a number from 0 to below 1", lambda value: WEIGHT.holds(value) and value < 1)
FRACTION = Rule("a number between 0 and 1", lambda value: POSITIVE.holds(value) and value < 1)
COUNT = Rule(
    "a whole number above 0", lambda value: isinstance(value, Integral) and POSITIVE.holds(value)
)
SIZES = Rule(
    "a list of whole numbers above 0",
    lambda value: isinstance(value, list | tuple | np.ndarray) and _all(COUNT.holds, value),
)
JOBS = Rule(
    "a number of threads, -1 for all the cores, or None",
    lambda value: (
        value is None or (isinstance(value, Integral) and _is_number(value) and value != 0)
    ),
)
WORD = Rule("a word", lambda value: isinstance(value, str) and not value.isdecimal())
NAMES = Rule(
    "names of columns",
    lambda value: (
        isinstance(value, str)
        or (
            isinstance(value, list | tuple | np.ndarray | pd.Index)
            and all(isinstance(name, str) for name in value)
        )
    ),
)
DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
SEED = Rule(
    "a whole number from 0 to 2**32 - 1, a RandomState or None",
    lambda value: (
        isinstance(value, np.random.RandomState | None)
        or (isinstance(value, Integral) and 0 <= int(value) < 2**32)
    ),
)
ENCODER = Rule(
    "a pretrained model's name or folder, or None",
    lambda value: isinstance(value, str | os.PathLike | None) and value != "",
)
DEVICE = Rule(
    "'auto', 'cpu', 'cuda' or 'cuda:N'",
    lambda value: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(value))),
)

# A name means the same in every estimator, so it has one rule.
PARAMETERS = {
    "batch_size": COUNT,
    "beta": WEIGHT,
    "cause": COUNT | WORD | one_of(None),
    "coverage": FRACTION,
    "device": DEVICE,
    "epochs": COUNT | one_of("auto"),
    "gamma": WEIGHT,
    "hidden": SIZES,
    "latent_dim": COUNT,
    "learning_rate": POSITIVE,
    "n_clusters": COUNT | one_of("auto"),
    "n_jobs": JOBS,
    "picture_encoder": ENCODER,
    "pretraining": SHARE,
    "random_state": SEED,
    "reconstruction": WEIGHT,
    "text_encoder": ENCODER,
    "verbose": FLAG,
    "views": SIZES | DICT | one_of(None),
    "weight_decay": WEIGHT,
}
