"""Options that several commands share, and the estimator that they describe."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import manyview
from manyview.messages import InputError, listing

Data = Annotated[
    list[str],
    typer.Argument(
        metavar="[NAME=]FILE...",
        help="One file for each view, or one file that holds them all.",
        show_default=False,
    ),
]
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of sample names and their classes.")
]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column that holds the classes.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method. Repeatable."),
]


def input_paths(data: list[str], *others: Path | None) -> list[Path]:
    from manyview.io.read import split_source

    return [split_source(source)[1] for source in data] + [path for path in others if path]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The names and values in a repeated `--option NAME=VALUE`."""
    for text in texts or []:
        if "=" not in text:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {name: value for name, _, value in (text.partition("=") for text in texts or [])}


def make_estimator(
    methods: Mapping[str, str], method: str, settings: list[str] | None, **given: Any
) -> Any:
    """The estimator for `--method`, with `--set` laid over the parameters that are `given`."""
    if method not in methods:
        raise InputError(f"--method must be one of {listing(methods, 20)}, not {method!r}.")
    model = getattr(manyview, methods[method])()
    given |= {"verbose": True} if "verbose" in model.get_params() else {}
    parameters = given | {name: literal(text) for name, text in pairs("--set", settings).items()}
    if unknown := parameters.keys() - model.get_params().keys():
        raise InputError(
            f"Method {method!r} has no parameter {listing(unknown)}. It has "
            f"{', '.join(model.get_params())}."
        )
    model.set_params(**parameters)._check_parameters()
    return model


def literal(text: str) -> Any:
    """`3e-3`, `[64, 64]`, `None` or `false` as a value; anything else as a word."""
    try:
        return ast.literal_eval(text.title() if text.lower() in {"true", "false", "none"} else text)
    except (ValueError, SyntaxError):
        return text
