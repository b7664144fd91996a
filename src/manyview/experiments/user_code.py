"""Which code a user's method ran on, so that a stored result is served only for that same code.

A method may import more while it runs, so the code is listed after each trial, in its process.
"""

import hashlib
import logging
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, all_suffixes
from importlib.util import find_spec
from pathlib import Path

from manyview.analysis.result import LIBRARIES
from manyview.messages import InputError, listing

IMPORTED_AS = {"scikit-learn": "sklearn"}
VERSIONED = {IMPORTED_AS.get(name, name) for name in LIBRARIES}  # a trial's key has their versions
GENERATED = "_remote_module_"  # PyTorch writes such a module anew in each process
INSTALLED = {"site-packages", "dist-packages"}
EDITED = "edited"  # in place of a digest: what is in memory may not be what is on disk


def _session_start() -> float:
    """Return when `logging` was loaded, which is early in any script or notebook."""
    return time.time() - logging.makeLogRecord({}).relativeCreated / 1000


@dataclass
class LoadedCode:
    """The top-level modules and packages that this process has loaded.

    Attributes:
        last_look: a package that is new since then was loaded after this time.
        as_loaded: each package's digest when it was first seen, or `EDITED`.
    """

    last_look: float = field(default_factory=_session_start)
    as_loaded: dict[str, str] = field(default_factory=dict)

    def look(self) -> dict[str, str]:
        """Return the digest of each loaded package; `EDITED` if it changed after it was loaded."""
        now = time.time()
        digests = {}
        for name in _loaded_packages():
            on_disk = digest(name)
            if name not in self.as_loaded:
                is_fresh = _was_written(name, self.last_look, now)
                self.as_loaded[name] = EDITED if is_fresh else on_disk
            digests[name] = on_disk if on_disk == self.as_loaded[name] else EDITED
        self.as_loaded = {name: self.as_loaded[name] for name in digests}
        self.last_look = now
        return digests

    def check_current(self) -> None:
        """Refuse to go on with code that an earlier call saw, and that has since been edited."""
        digests = self.look()
        outdated = [name for name, seen in self.as_loaded.items() if seen != digests[name]]
        if outdated:
            raise InputError(
                f"{listing(outdated)} changed after Python had loaded it, so the old code would "
                "run. Start Python again; or reload it, and pass the class in place of its name."
            )


LOADED = LoadedCode()


def is_unchanged(digests: Mapping[str, str]) -> bool:
    """Return whether each package, as this process would import it, still has its digest."""
    return all(digest(name) == stored for name, stored in digests.items())


def digest(name: str) -> str:
    """Hash all the code of a top-level module or package, whether or not all of it is loaded."""
    places = _places(name)
    return _installed_digest(places) if _is_installed(places) else _digest(places)


def _loaded_packages() -> list[str]:
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    names = {spec.name.partition(".")[0] for spec in specs if isinstance(spec, ModuleSpec)}
    return sorted(name for name in names if not _is_in_key(name))


def _is_in_key(name: str) -> bool:
    """Return whether a trial's key covers a package, as it does not a user's own of that name."""
    if name in sys.stdlib_module_names:
        return all(place.is_relative_to(sys.base_prefix) for place in _places(name))
    if name == "manyview" or name.startswith(GENERATED):
        return True
    return name in VERSIONED and _is_installed(_places(name))


def _places(name: str) -> tuple[Path, ...]:
    """Return a package's folders, or a module's file. There are none if it cannot be found."""
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):  # as for a module that was made in memory
        return ()
    if spec is None:
        return ()
    if spec.submodule_search_locations:  # a folder repeats if two entries of the path lead to it
        return tuple(dict.fromkeys(map(Path, spec.submodule_search_locations)))
    return (Path(spec.origin),) if spec.origin and spec.has_location else ()


def _is_installed(places: tuple[Path, ...]) -> bool:
    return all(place.parent.name in INSTALLED for place in places)


def _files(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place] if place.is_file() else []
    endings = tuple(ending for ending in all_suffixes() if ending != ".pyc")
    return sorted(
        file for file in place.rglob("*") if file.name.endswith(endings) and file.is_file()
    )


def _digest(places: tuple[Path, ...]) -> str:
    whole = hashlib.sha256()
    for place in places:
        for file in _files(place):
            whole.update(file.relative_to(place).as_posix().encode())
            whole.update(hashlib.sha256(file.read_bytes()).digest())
    return whole.hexdigest()


_installed_digest = cache(_digest)  # libraries are large, so each process reads them once


def _was_written(name: str, start: float, end: float) -> bool:
    """Return whether a file of a package that is not installed changed between these times."""
    places = _places(name)
    if _is_installed(places):
        return False
    return any(start < file.stat().st_mtime <= end for place in places for file in _files(place))
