"""Options that several commands share, and the estimator that they describe."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyview.messages import InputError, Option, listing
from manyview.methods import CLASSIFIERS, PREDICTORS, find_method

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from manyview.estimators.base import MultiViewEstimator

Folder = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
]
MaxError = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="The highest error rate among accepted samples. Other samples are referred. A new "
        "model has 0.05.",
    ),
]
Coverage = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="How often a prediction set or interval must hold the truth. A new model has 0.9.",
    ),
]
CoveragePerClass = Annotated[
    bool | None,
    typer.Option(help="Hold that coverage in each class, however small; or only on average."),
]
MaxFeatures = Annotated[
    list[str] | None,
    typer.Option(
        metavar="N|VIEW=N",
        help="The most features to use: in all with --method panel, and else in each view, or in "
        "the VIEW that is named.",
    ),
]
Always = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column that --method panel must use. Repeatable."),
]
TextEncoder = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="A pretrained model for text: its hub name, or a folder."),
]
PictureEncoder = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL", help="A pretrained model for pictures, as facebook/dinov2-small."
    ),
]
Horizon = Annotated[
    float | None,
    typer.Option(
        metavar="TIME",
        help="The time at which predicted survival is judged. By default it is the median time "
        "of the events.",
    ),
]
TrainingRecords = Annotated[
    bool,
    typer.Option(
        "--training-records", help="Also keep the audit and the samples' names in the model file."
    ),
]
Jobs = Annotated[int, typer.Option(metavar="N", help="How many fits run at once, on a core each.")]
Threads = Annotated[
    int | None,
    typer.Option(
        "--jobs", metavar="N", help="How many threads the default method or a panel uses."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask cluster.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method. Repeatable."),
]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """Return the names and values in a repeated `--option NAME=VALUE`."""
    values = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        values[name] = value
    return values


def make_estimator(
    methods: Mapping[str, str],
    method: str,
    settings: list[str] | None,
    *,
    importable: bool = False,
    **given: Any,
) -> Any:
    """Make the estimator for `--method`, with `--set` laid over the parameters that are `given`."""
    estimator_class = find_method(method, methods, importable)
    try:
        model = estimator_class()
        model.get_params()
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"--method {method} must be a scikit-learn estimator that can be made without "
            f"arguments ({error})."
        ) from error
    if method in methods and "verbose" in model.get_params():
        model.set_params(verbose=True)
    _set_given(model, given)
    chosen = {name: literal(text) for name, text in pairs("--set", settings).items()}
    _set_parameters(model, chosen)
    return model


def make_predictor(task: str, method: str, settings: list[str] | None, **given: Any) -> Any:
    """Make the estimator for `--method` that predicts the outcome of this task."""
    if method in CLASSIFIERS and method not in PREDICTORS[task]:
        raise InputError(
            f"Method {method!r} predicts only classes, and these labels are not. Use --method "
            "trusted; or, if they are classes, --task classify."
        )
    return make_estimator(PREDICTORS[task], method, settings, **given)


def load_model(path: Path, **given: Any) -> "MultiViewEstimator":
    """Open a saved model, with the options that the user gave in place of its own."""
    from manyview.estimators import loading

    model = loading.load_model(path)
    _set_given(model, given)
    return model


def _set_given(model: "BaseEstimator", given: Mapping[str, Any]) -> None:
    """Set those parameters for which the user gave an option."""
    parameters = {name: value for name, value in given.items() if value is not None}
    if unknown := sorted(parameters.keys() - model.get_params().keys()):
        raise InputError(
            Option(unknown[0]), f" does not apply to a {type(model).__name__}. Leave it out."
        )
    _set_parameters(model, parameters)


def _set_parameters(model: "BaseEstimator", parameters: Mapping[str, Any]) -> None:
    from manyview.estimators.base import MultiViewEstimator

    if unknown := parameters.keys() - model.get_params().keys():
        raise InputError(
            f"{type(model).__name__} has no parameter {listing(sorted(unknown))}. It has "
            f"{', '.join(model.get_params())}."
        )
    model.set_params(**parameters)
    if isinstance(model, MultiViewEstimator):
        model.check_parameters()


def numbers(option: str, texts: list[str] | None) -> Any:
    """Return a lone `--option NUMBER`, the values of a repeated `NAME=NUMBER`, or None."""
    if texts and len(texts) == 1 and "=" not in texts[0]:
        return literal(texts[0])
    return {name: literal(text) for name, text in pairs(option, texts).items()} or None


def literal(text: str) -> Any:
    """Read `3e-3`, `[64, 64]`, `None` or `false` as a value; anything else as a word."""
    try:
        return ast.literal_eval(text.title() if text.lower() in {"true", "false", "none"} else text)
    except (ValueError, SyntaxError):
        return text
