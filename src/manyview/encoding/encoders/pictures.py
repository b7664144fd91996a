"""Opening a picture as it is meant to be seen."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from manyview.messages import InputError

MAX_PIXELS = 10**8  # 300 MB once decoded
DECODERS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP")


def open_picture(path: str | Path, size: int) -> Any:
    """Open a picture upright, in RGB, on white, with its shorter side at most `size`.

    The result is None if it is unreadable.

    A picture of more than 8 bits has its own range stretched to 8.
    """
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=DECODERS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            file.draft(None, (size, size))
            picture = ImageOps.exif_transpose(file)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} has more than {MAX_PIXELS:,} pixels. Shrink it, or cut it into tiles."
        ) from error
    except (OSError, SyntaxError, ValueError):  # as Pillow reports a damaged file
        return None
    if picture.mode.startswith(("I", "F")):
        grey = np.nan_to_num(np.asarray(picture, float))
        picture = Image.fromarray(np.uint8(255 * (grey - grey.min()) / (np.ptp(grey) or 1) + 0.5))
    white = Image.new("RGBA", picture.size, "white")
    picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    return ImageOps.cover(picture, (size, size)) if min(picture.size) > size else picture
