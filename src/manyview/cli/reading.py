"""The arguments that say what to read and how, which every command with data shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyview.cli.options import pairs
from manyview.messages import InputError

if TYPE_CHECKING:
    import pandas as pd

    from manyview.data.views import MultiViewData

Texts = list[str] | None


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


# Typer would list an argument with its Python type, so the text of the help describes them.
Data = Annotated[list[str], typer.Argument(metavar="[NAME=]FILE", hidden=True)]
DATA_HELP = (
    "Give a FILE for each view, or one that holds them all. NAME= names a view, and "
    "files of one name, such as 'lab=site*.csv', are stacked. The options from --format on "
    "override how the files are read. Those with VIEW can be repeated, and without VIEW= they "
    "hold for every view."
)
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of sample names and their labels.")
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The column of labels, in the --labels table or a view."),
]
Task = Annotated[
    str,
    typer.Option(
        metavar="auto|classify|regress",
        help="Whether the labels are classes or numbers. auto decides by their values.",
    ),
]
Survival = Annotated[
    str | None,
    typer.Option(
        metavar="TIME,EVENT",
        help="Predict survival from these two columns. EVENT=VALUE says which value is the event.",
    ),
]
Cause = Annotated[
    str | None,
    typer.Option(metavar="VALUE", help="With competing risks, the event of interest."),
]
Metadata = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Other columns about the samples, such as batch, to report."),
]
Batches = Annotated[
    str | None,
    typer.Option(metavar="COLUMN|FILE", help="Each sample's batch, to correct batch effects."),
]
Groups = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN|FILE|none",
        help="Each row's subject, whose rows are held out together. By default a column such as "
        "`patient` or near copies are looked for; none says that the rows are independent.",
    ),
]


@dataclass(frozen=True)
class Reading:
    """The options of `read_views` as they were typed. Calling it reads the data."""

    batches: Batches = None
    format: Annotated[
        Texts, _option("VIEW=NAME", "A file's format, such as table, long, gct, maf or 10x.")
    ] = None
    view: Annotated[
        Texts, _option("NAME=GLOB", "Make a view of the columns that match, as in 'rna=ENSG*'.")
    ] = None
    kind: Annotated[
        Texts,
        _option(
            "FEATURE=KIND",
            "What a column holds: number, category, string, text, picture, identifier, date, "
            "day-first or month-first.",
        ),
    ] = None
    samples_in: Annotated[
        Texts, _option("VIEW=rows|columns", "Whether the samples are a table's rows or columns.")
    ] = None
    id_column: Annotated[Texts, _option("VIEW=NAME|none", "The column of sample names.")] = None
    id_pattern: Annotated[
        str | None,
        _option("REGEX", "The part of the sample names that the files share, as in '^.{12}'."),
    ] = None
    header: Annotated[Texts, _option("VIEW=LINE|none", "The line number of the header.")] = None
    separator: Annotated[Texts, _option("VIEW=,|;|tab|space", "The column separator.")] = None
    decimal: Annotated[Texts, _option("VIEW=.|,", "The decimal mark.")] = None
    missing: Annotated[
        Texts,
        _option(
            "WORD",
            "A further word or number that marks a missing value. VIEW:FEATURE=99 holds for one "
            "column.",
        ),
    ] = None
    use: Annotated[Texts, _option("VIEW:GLOB", "Use only these columns of their view.")] = None
    drop: Annotated[Texts, _option("VIEW:FEATURE", "Leave out a feature, or a whole VIEW.")] = None
    keep: Annotated[
        Texts,
        _option(
            "VIEW:FEATURE",
            "Keep a feature that looks like an identifier or a leak of the label. labels:VALUE "
            "keeps a class that looks like a missing value.",
        ),
    ] = None
    categorical: Annotated[
        Texts, _option("VIEW:FEATURE", "Take a column's values as categories, just as typed.")
    ] = None
    transform: Annotated[Texts, _option("VIEW=log1p|logcpm|clr", "Normalise raw counts.")] = None
    layer: Annotated[
        Texts, _option("VIEW=NAME", "Which values to read from a file with several, as counts.")
    ] = None
    obsm: Annotated[Texts, _option("VIEW=KEY", "Read this entry of an AnnData's obsm.")] = None
    highly_variable: Annotated[
        bool,
        typer.Option("--highly-variable", help="Use only an AnnData's highly variable features."),
    ] = False

    def __call__(self, data: list[str], **arguments: Any) -> "MultiViewData":
        from manyview.io.read import read_views

        views: dict[str, list[str]] = {}
        for text in self.view or ():
            [(name, globs)] = pairs("--view", [text]).items()
            views.setdefault(name, []).extend(globs.split(","))
        kinds = pairs("--kind", self.kind)
        if str(arguments.get("groups") or "").lower() == "none":
            arguments["groups"] = False
        return read_views(
            *data, **arguments, **self._given(), batches=self.batches, views=views, kinds=kinds
        )

    def labelled(
        self,
        data: list[str],
        task: str,
        survival: str | None,
        cause: str | None = None,
        **arguments: Any,
    ) -> tuple["MultiViewData", str]:
        """Return the data, and which of the tasks in `PREDICTORS` its labels set."""
        from manyview.outcomes.labels import choose_task

        columns = survival_columns(survival) if survival else None
        views = self(data, task=task, survival=columns, cause=cause_value(cause), **arguments)
        return views, "classify" if views.y is None else choose_task(views.y, task)

    def column(
        self, path: Path, column: str | None, views: "MultiViewData", name: str, option: str
    ) -> "pd.Series":
        """Read one more value for each sample. `option` is how the user can name its column."""
        from manyview.io.read import read_column

        return read_column(path, column, views, name, option, **self._given())

    def _given(self) -> dict[str, Any]:
        """Return the options that were given, with each `VIEW=VALUE` as an entry of a dict."""
        from manyview.io.settings import EVERY_VIEW, PER_VIEW

        given = {
            name: value
            for name, value in vars(self).items()
            if value and name not in ("batches", "view", "kind")
        }
        if self.use:
            given["use"] = [entry for text in self.use for entry in _with_view_prefix(text)]
        for name in given.keys() & PER_VIEW:
            given[name] = dict(
                text.split("=", 1) if "=" in text else (EVERY_VIEW, text) for text in given[name]
            )
        return given


def _with_view_prefix(text: str) -> list[str]:
    """Split `clinic:age,sex` into `clinic:age` and `clinic:sex`."""
    first, *others = text.split(",")
    view, colon, _ = first.partition(":")
    return [first, *(f"{view}:{x}" if colon and ":" not in x else x for x in others)]


def cause_value(text: str | None) -> int | str | None:
    """Return `--cause` as a code if it is digits, and else as it was typed."""
    return int(text) if text and text.isdecimal() else text


def survival_columns(text: str) -> tuple[str, str]:
    """Return the two names in `TIME,EVENT`."""
    time, comma, event = (part.strip() for part in text.partition(","))
    if not comma:
        raise InputError(f"--survival takes two columns, as TIME,EVENT, not {text!r}.")
    return time, event


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Reading` in place of a command's parameter `read`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        read = Reading(**{field.name: arguments.pop(field.name) for field in fields(Reading)})
        command(read=read, **arguments)

    command_parameters = [
        p for p in inspect.signature(command).parameters.values() if p.name != "read"
    ]
    parameters = [*command_parameters, *inspect.signature(Reading).parameters.values()]
    wrapper.__doc__ = f"{inspect.getdoc(command)}\n\n{DATA_HELP}"
    wrapper.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
