"""`manyview inspect`."""

import json
import warnings
from typing import Annotated, Any

import typer

from manyview.cli import reading
from manyview.messages import ManyviewWarning, counted, listing

MAX_LISTED = 12
OUTCOMES = {"classify": "Classes", "regress": "Numbers to predict", "survive": "Survival"}


@reading.reads_data
def inspect(
    read: reading.Reading,
    data: reading.Data,
    labels: reading.Labels = None,
    label_column: reading.LabelColumn = None,
    task: reading.Task = "auto",
    survival: reading.Survival = None,
    groups: reading.Groups = None,
    metadata: reading.Metadata = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
) -> None:
    """Show what was read, and what looks wrong."""
    from manyview.analysis.overview import overview

    sides = {"labels": labels, "label_column": label_column, "groups": groups, "metadata": metadata}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ManyviewWarning)
        found = overview(*read.labelled(data, task, survival, **sides))
    found["problems"] = [str(each.message) for each in caught] + found["problems"]
    print(json.dumps(found, indent=2) if as_json else "\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> list[str]:
    import pandas as pd

    views = pd.DataFrame(found["views"]).drop(columns="kinds").set_index("name").rename_axis(None)
    views["share_gaps"] = views["share_gaps"].map("{:.1%}".format)
    views["sparse"] = views["sparse"].map({True: "yes", False: "no"})
    views.columns = ["format", "features", "samples", "gaps", "categorical", "constant", "sparse"]
    first = ", ".join(found["first_samples"])
    lines = [f"{counted(found['n_samples'], 'sample')} ({first}, ...)", "", views.to_string()]
    labels = [f"{value:>7,.6g}  {name}" for name, value in found["outcome"].items()]
    labels += [f"{count:>7,}  {name}" for name, count in found["classes"].items()]
    unlabelled = [f"{found['n_unlabelled']:>7,}  without a label"] * bool(found["n_unlabelled"])
    kinds = [
        (kind, f"{v['name']}:{name}") for v in found["views"] for name, kind in v["kinds"].items()
    ]
    by_kind = pd.DataFrame(kinds, columns=["kind", "column"]).groupby("kind")["column"]
    sections = {
        "Columns that are not numbers, by kind (--kind changes one)": [
            f"{len(names):>7,}  {kind}: {listing(names, MAX_LISTED)}" for kind, names in by_kind
        ],
        "Samples by the views that they have": [
            f"{each['n_samples']:>7,}  {' + '.join(each['views']) or 'none'}"
            for each in found["overlap"]
        ],
        OUTCOMES.get(found["task"], ""): labels + unlabelled * bool(labels),
        "Samples with metadata": [f"{n:>7,}  {name}" for name, n in found["metadata"].items()],
    }
    for title, entries in sections.items():
        rest = [f"    ... and {len(entries) - MAX_LISTED} more"] * (len(entries) > MAX_LISTED)
        lines += ["", f"{title}:", *entries[:MAX_LISTED], *rest] if entries else []
    problems = [f"  - {problem}" for problem in found["problems"]]
    return [
        *lines,
        "",
        *(["What looks wrong:", *problems] if problems else ["Nothing looks wrong."]),
    ]
