"""The public surface, a line for each name. To pin additions: python tests/release/surface.py"""

import dataclasses
import inspect
from pathlib import Path

import typer

import manyview as mv
from manyview.cli.app import app
from manyview.methods import CLASSIFIERS, CLUSTERERS

PINNED = Path(__file__).with_name("surface.txt")


def surface():
    """For each name, its arguments (`1:X` if it may be given by position), flags or fields."""
    command = typer.main.get_command(app)
    found = {"methods": {*CLASSIFIERS, *CLUSTERERS}, "datasets": set(mv.datasets.NAMES)}
    for name, each in {"": command, **command.commands}.items():
        found[f"manyview {name}".strip()] = {
            flag for p in each.params for flag in (*p.opts, *p.secondary_opts)
        }
    for module in (mv, mv.baselines, mv.datasets, mv.report):
        for name in module.__all__:
            found |= _describe(f"{module.__name__}.{name}", getattr(module, name))
    return found


def pinned():
    pairs = (line.split(" =") for line in PINNED.read_text().splitlines())
    return {name: set(words.split()) for name, words in pairs}


def _describe(name, thing):
    if not inspect.isclass(thing) or issubclass(thing, Exception):
        return {name: _arguments(thing) if inspect.isfunction(thing) else set()}
    is_estimator = hasattr(thing, "fit")
    fields = [] if is_estimator else [field.name for field in dataclasses.fields(thing)]
    found = {name: _arguments(thing) if is_estimator else set()}
    found[name] |= {f".{field}" for field in fields if not field.startswith("_")}
    for member, value in inspect.getmembers(thing):
        source = getattr(getattr(value, "fget", value), "__module__", None) or ""
        if member.startswith("_") or not source.startswith("manyview"):
            continue
        if inspect.isfunction(value):
            found[f"{name}.{member}"] = _arguments(value)
        else:
            found[name].add(f".{member}")
    return found


def _arguments(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return {
        p.name if p.kind == p.KEYWORD_ONLY else f"{place}:{p.name}"
        for place, p in enumerate(parameters, 1)
    }


if __name__ == "__main__":
    old = pinned() if PINNED.exists() else {}
    both = old | {name: words | old.get(name, set()) for name, words in surface().items()}
    lines = (" ".join([name, "=", *sorted(both[name])]) for name in sorted(both))
    PINNED.write_text("\n".join(lines) + "\n")
