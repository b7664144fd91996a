"""Wording the parameters that messages name as the command line's flags."""

import shlex
from collections.abc import Mapping

from manyview.messages import Option

# The flags that are not simply their keyword with hyphens.
FLAGS = {
    "calibrate": "--calibrated MODEL",  # in Python, a method
    "kinds": "--kind",
    "n_clusters": "--clusters",
    "n_jobs": "--jobs",
    "probabilities": "--recalibrate",
    "random_state": "--seed",
    "read_views": "the command",  # which takes the reader's options itself
    "views": "--view",
    "y": "--labels",
}
# The parameters that have no flag of their own.
GIVEN_BY_SET = ("device",)


def as_flag(option: Option) -> str:
    """Return an option as it would be typed: `id_column={"rna": "x"}` is `--id-column rna=x`."""
    if option.name in GIVEN_BY_SET:
        value = "VALUE" if option.value is None else option.value
        return as_flag(Option("set", {option.name: value}))
    flag = FLAGS.get(option.name, "--" + option.name.replace("_", "-"))
    match option.value:
        case None | True:
            return flag
        case False:
            values = ["none"]
        case Mapping() as by_name:
            values = [f"{name}={value}" for name, value in by_name.items()]
        case tuple() as columns:
            values = [",".join(map(str, columns))]
        case list() as items:
            values = [str(item) for item in items]
        case value:
            values = [str(value)]
    return " ".join(f"{flag} {shlex.quote(value)}" for value in values)
