"""The arguments that say what to read and how, which every command with data shares."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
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


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar or None, help=text)


# Typer would list an argument with its Python type, so the text of the help describes them.
Data = Annotated[list[str], typer.Argument(metavar="[NAME=]FILE", hidden=True)]
DATA_HELP = (
    "Give a FILE for each view, or one that holds them all. NAME= names a view, and "
    "files of one name, such as 'lab=site*.csv', are stacked."
)
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of sample names and their labels.")
]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column that holds the labels.")
]
Task = Annotated[
    str,
    typer.Option(
        metavar="auto|classify|regress",
        help="What the labels are. auto goes by their values.",
    ),
]
Survival = Annotated[
    str | None,
    typer.Option(
        metavar="TIME,EVENT",
        help="The two columns of a time to an event. EVENT=VALUE says which value is the event.",
    ),
]
Cause = Annotated[
    str | None,
    typer.Option(metavar="VALUE", help="The event of interest, with which the others compete."),
]
Metadata = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Other columns about the samples, such as batch, to report."),
]
Key = Annotated[
    str, typer.Option(metavar="NAME", help="Begins the results' names in an .h5ad or .h5mu file.")
]
Groups = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN|FILE|none",
        help="Each row's subject; by default a column such as `patient`, or near copies.",
    ),
]


@dataclass(frozen=True)
class Reading:
    """The options of `read_views` as they were typed. Calling it reads the data."""

    batches: Annotated[str | None, _option("COLUMN|FILE", "Each sample's batch, to correct.")] = (
        None
    )
    format: Annotated[Texts, _option("VIEW=NAME", "Such as table, long, gct, maf or 10x.")] = None
    view: Annotated[Texts, _option("NAME=GLOB", "Take a view's columns from a wide table.")] = None
    kind: Annotated[
        Texts,
        _option(
            "FEATURE=KIND",
            "What a column holds: number, category, string, text, picture, identifier, date, "
            "day-first or month-first.",
        ),
    ] = None
    samples_in: Annotated[Texts, _option("VIEW=rows|columns", "Which way a table lies.")] = None
    id_column: Annotated[Texts, _option("VIEW=NAME|none", "The column of sample names.")] = None
    id_pattern: Annotated[str | None, _option("REGEX", "The common part of the names.")] = None
    header: Annotated[Texts, _option("VIEW=LINE|none", "The line of the header.")] = None
    separator: Annotated[Texts, _option("VIEW=,|;|tab|space", "What parts the cells.")] = None
    decimal: Annotated[Texts, _option("VIEW=.|,", "The decimal mark.")] = None
    missing: Annotated[Texts, _option("WORD", "A further word or number for a gap.")] = None
    use: Annotated[Texts, _option("VIEW:GLOB", "Use only these columns of their view.")] = None
    drop: Annotated[Texts, _option("VIEW:FEATURE", "Leave out a feature, or a whole VIEW.")] = None
    keep: Annotated[Texts, _option("VIEW:FEATURE", "Keep what the reader leaves out.")] = None
    categorical: Annotated[Texts, _option("VIEW:FEATURE", "Numbers that are categories.")] = None
    transform: Annotated[Texts, _option("VIEW=log1p|logcpm|clr", "Normalise raw counts.")] = None
    layer: Annotated[Texts, _option("VIEW=NAME", "Which values to read, such as counts.")] = None
    obsm: Annotated[Texts, _option("VIEW=KEY", "Read this entry of an AnnData's obsm.")] = None
    highly_variable: Annotated[
        bool, _option("", "Keep the features that an AnnData marks so.", "--highly-variable")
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
    ) -> Any:
        """Read one more value for each sample. `option` is how the user can name its column."""
        from manyview.io.read import read_column

        return read_column(path, column, views, name, option, **self._given())

    def write_results(
        self,
        tables: Iterable["pd.DataFrame"],
        embedding: Callable[[], Any],
        given: "MultiViewData",
        data: list[str],
        path: Path,
        key: str,
    ) -> None:
        """Write the parts of a model's table for the data, in the format that the ending names."""
        import pandas as pd

        from manyview.engine.clusters.map import with_map
        from manyview.io.annotated import write_annotated
        from manyview.io.tables import write_parts

        if not is_annotated(path):
            return write_parts(tables, path)
        inputs = _input_paths(data)
        table = pd.concat(tables, ignore_index=True)
        embeddings = with_map(embedding())
        return write_annotated(table, embeddings, given, inputs, path, self.id_pattern, key)

    def _given(self) -> dict[str, Any]:
        """Return the options that were given, with each `VIEW=VALUE` as an entry of a dict."""
        from manyview.io.settings import EVERY_VIEW, PER_VIEW

        given = {
            name: value
            for name, value in vars(self).items()
            if value and name not in ("batches", "view", "kind")
        }
        if self.use:
            given["use"] = [entry for text in self.use for entry in _each_with_its_view(text)]
        for name in given.keys() & PER_VIEW:
            given[name] = dict(
                text.split("=", 1) if "=" in text else (EVERY_VIEW, text) for text in given[name]
            )
        return given


def _each_with_its_view(text: str) -> list[str]:
    """Split `clinic:age,sex` into `clinic:age` and `clinic:sex`."""
    first, *others = text.split(",")
    view, colon, _ = first.partition(":")
    return [first, *(f"{view}:{x}" if colon and ":" not in x else x for x in others)]


def cause_value(text: str | None) -> int | str | None:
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
    wrapper.__doc__ = f"{command.__doc__}\n\n{DATA_HELP}"
    wrapper.__dict__["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def is_annotated(path: Path) -> bool:
    return path.suffix.lower() in (".h5ad", ".h5mu")


def check_tables(*paths: Path | None, may_be_annotated: bool = False) -> None:
    """Fail before any long work if an ending names a format that cannot be written."""
    from manyview.io.formats.scverse import library
    from manyview.io.tables import table_writer

    for path in filter(None, paths):
        if may_be_annotated and is_annotated(path):
            library("mudata")
        else:
            table_writer(path)


def _input_paths(sources: Sequence[str | Path]) -> list[Path]:
    from manyview.io.files import matching_paths, split_source

    return [path for source in sources for path in matching_paths(split_source(source)[1])]


def check_outputs(
    outputs: Sequence[Path | None], data: list[str], *others: Path | str | None
) -> None:
    """Fail before any long work if an output cannot be written, or would replace an input."""
    from manyview.io.output import check_output

    inputs = _input_paths([*data, *(Path(path) for path in others if path)])
    wanted = [path for path in outputs if path]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError("Two outputs have the same path. Give each its own.")
    for path in wanted:
        check_output(path, inputs)
