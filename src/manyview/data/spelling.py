"""Names that differ only in how a program or a registry spells them."""

import re
from collections.abc import Collection, Iterator

SEPARATORS = "-_. "
LOOKED_AT = 5000  # names of each list, in looking for a pattern


def header_words(header: object) -> str:
    """Return a header's words in lower case: `OS.time` and `osTime` both give `os time`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header))
    return " ".join(re.findall(r"[^\W_]+", parted.casefold()))


def r_name(name: str) -> str:
    """What R's `make.names` makes of a column's name: `1-a` becomes `X1.a`."""
    is_valid_start = re.match(r"[^\W\d_]|\.(?!\d)", name)
    return "X" * (not is_valid_start) + re.sub(r"[^\w.]", ".", name)


def unpadded(name: str) -> str:
    """What becomes of a name that is taken for a number: `007` becomes `7`."""
    return name.lstrip("0") or "0" if name.isdigit() else name


def part_of(name: object, pattern: str) -> object:
    """What `--id-pattern` picks: its groups joined by `-`, or its match, or else the whole name."""
    match = re.search(pattern, str(name))
    return name if match is None else "-".join(filter(None, match.groups())) or match[0]


def common_pattern(ours: Collection[object], theirs: Collection[object]) -> str | None:
    """A pattern that pairs most of the shorter list, if one's names are parts of the other's."""
    lists = [sorted(set(map(str, names)))[:LOOKED_AT] for names in (ours, theirs)]
    if not all(lists):
        return None
    for pattern in _patterns(min(lists, key=lambda names: len(names[0]))):
        a, b = ({part_of(name, pattern) for name in names} for names in lists)
        if len(a & b) > max(1, min(map(len, lists)) / 2):
            return pattern
    return None


def _patterns(short: list[str]) -> Iterator[str]:
    """For names like these at the start of longer ones, or at their end."""
    if len(lengths := set(map(len, short))) == 1:
        yield from (f"^.{{{min(lengths)}}}", f".{{{min(lengths)}}}$")
    for mark in SEPARATORS:
        field = f"[^{mark}]+"
        fields = field + f"[{mark}]{field}" * short[0].count(mark)
        yield from (f"^{fields}", f"{fields}$")


def naming_advice(ours: Collection[object], theirs: Collection[object]) -> str:
    if pattern := common_pattern(ours, theirs):
        return f"Their common part joins them: pass --id-pattern '{pattern}'"
    return (
        "Name the samples alike, name their column with --id-column, or pick the common part of "
        "the names with --id-pattern."
    )
