"""Read damaged copies of the text files in a folder, under a cap on time and memory.

Run as `python -m fuzzing FOLDER COUNT`. Any error but an `InputError` ends it, with the file.
"""

import logging
import random
import resource
import sys
import warnings
from pathlib import Path

import manyview as mv

MAX_SECONDS = 120
MAX_BYTES = 3 * 2**30
MARKS = [b'"', b",", b";", b"\t", b"\n", b"#", b" ", b"<", b"\xff", b"1e999", "²".encode()]


def damaged(content, rng):
    lines = content.splitlines(keepends=True) or [b""]
    line = rng.randrange(min(len(lines), rng.choice([2, 50])))
    place = rng.randrange(len(content) + 1)
    separator = b"\t" if b"\t" in content else b","
    rows = [text.rstrip(b"\r\n").split(separator) for text in lines]
    filler = rng.choice([b"", b"1", b"NA", b"id"])
    return rng.choice(
        [
            content[:place],
            content[:place] + rng.choice(MARKS) + content[place + rng.randrange(2) :],
            b"".join(lines[:line] + lines[line + 1 :]),
            b"".join(lines[: line + 1] + lines[line:]),
            b"\n".join(separator.join(row[: line + 1]) for row in rows),
            b"\n".join(separator.join([filler, *row[1:]]) for row in rows),
        ]
    )


def main(folder, count):
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    warnings.simplefilter("ignore")
    logging.disable()
    rng = random.Random(0)
    sound = sorted(folder.iterdir())
    copy = folder / "damaged.txt"
    n_refused = 0
    for _ in range(count):
        original = rng.choice(sound)
        copy.write_bytes(damaged(damaged(original.read_bytes(), rng), rng))
        sources = rng.choice([[copy], [copy, original], [f"v={copy}", f"v={original}"]])
        try:
            mv.read_views(*sources, labels=rng.choice([None, None, copy]))
        except mv.InputError:
            n_refused += 1
        except Exception as error:
            error.add_note(f"{sources}: {copy.read_bytes()!r}")
            raise
    print(n_refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
