"""From bytes to text, for every format."""

from pathlib import Path

from bs4 import UnicodeDammit

from manyview.io.failures import parsing
from manyview.io.limits import read_bytes
from manyview.messages import InputError

# Any bytes are valid in these, so a file that names one is not believed over valid UTF-8.
WESTERN = {"latin1", "iso-8859-1", "cp1252", "windows-1252"}
LOOKED_AT = 2**18  # characters, among which a binary file shows a zero


def decode(stored: bytes, declared: str | None = None) -> str:
    """Read bytes as their byte order mark says, else as UTF-8 if valid, else as Windows-1252.

    An encoding that a file has `declared` comes first, unless it is a Western one.
    """
    if not stored:
        return ""  # of which the library would log that it cannot be decoded
    definite = [declared] if declared and declared.lower() not in WESTERN else []
    return UnicodeDammit(stored, definite, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_text(path: Path) -> str:
    """Return a file's text, unpacked if its name ends in .gz."""
    with parsing(path, "text"):
        text = decode(read_bytes(path))
    if "\0" in text[:LOOKED_AT]:
        raise InputError(f"{path} is not a table of text. Give it the ending of its format.")
    return text
