"""Opening a picture as it is meant to be seen.

A deep picture is one of more than 8 bits a channel. Networks read 8, and a file does not say which
part of its range the camera used, so that is learnt from the training pictures.
"""

import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.messages import InputError, warn

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PIXELS = 10**8  # 300 MB once decoded
DECODERS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP")
DAMAGED = (OSError, SyntaxError, ValueError)  # as Pillow reports a damaged file
STRAY_PIXELS = 1e-4  # the share at either end that may be dead or hot pixels
MAX_MEASURED = 1000  # pictures, which show a range to the nearest power of two

# Pillow keeps only the high byte of 16-bit colours. In the opposite order, it keeps the low one.
OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
PLANES = "R;16"  # a TIFF with one colour after the other
DEEP_COLOURS = ("RGB;16", "RGBA;16", "RGBX;16", PLANES)
BITS_PER_SAMPLE = 258  # a TIFF tag

ORIENTATION = 274  # an EXIF tag
TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


@dataclass(frozen=True)
class PixelRange:
    """The values of deep pictures that become black and white, the same for every picture.

    Attributes:
        is_learnt: False if no training picture was deep. The range is then that of 16 bits.
    """

    black: float = 0.0
    white: float = 2.0**16
    is_learnt: bool = False

    @classmethod
    def fit(cls, paths: Iterable[str]) -> Self:
        """Return the narrowest range that holds the deep pictures and is a power of two wide.

        So a camera of 12 bits gets 0 to 4096, from whichever of its pictures. Black is 0, unless
        values are negative, as in CT, or all far above it, as in thermal pictures.
        """
        deep = sorted(filter(_is_deep_file, paths))
        ends: list[float] = []
        for i in subsample(len(deep), MAX_MEASURED):
            with suppress(*DAMAGED):
                _, pixels = _decode(deep[i], None)
                ends += [] if pixels is None else _ends(pixels)
        if not np.any(ends):
            return cls()
        low, high = float(np.min(ends)), float(np.max(ends))
        black = 0.0
        if low < 0 or high / 2 < low < high:
            step = _power_of_two(high - low or -low) / 8
            black = step * math.floor(low / step)
        return cls(black, black + _power_of_two(high - black or -low), is_learnt=True)

    def holds(self, pixels: Array) -> bool:
        """Return whether a picture seems to be on this scale. It may pass it by one whole range."""
        low, high = _ends(pixels)
        width = self.white - self.black
        if low < self.black - width or high > self.white + width:
            return False
        if pixels.dtype.kind == "f" and width >= 2**8 and 0 < high <= 1:
            return False
        return self.is_learnt or not 0 < high < 2**12  # a dim picture, or a bright one of 12 bits

    def to_bytes(self, pixels: Array) -> Array:
        levels = 2**8 * (np.nan_to_num(pixels).astype(float) - self.black)
        return (levels / (self.white - self.black)).clip(0, 255).astype(np.uint8)


def open_picture(path: str | Path, size: int, pixel_range: PixelRange | None) -> "Picture | None":
    """Open a picture upright, in RGB, on white, with its shorter side at most `size`.

    The result is None if it is unreadable, or on another scale than the `pixel_range`. Without a
    range, a deep grey picture has its own stretched to 8 bits. Of a file with several pages or
    frames, the first is read.
    """
    from PIL import Image, ImageOps

    try:
        picture, pixels = _decode(path, size)
    except InputError:  # which is a ValueError too
        raise
    except DAMAGED:
        return None
    if pixels is not None and pixel_range is not None:
        if not pixel_range.holds(pixels):
            _warn_of_other_scale(path, pixel_range)
            return None
        alpha = picture.getchannel("A") if picture.mode == "RGBA" else None
        picture = Image.fromarray(pixel_range.to_bytes(pixels))
        if alpha is not None:
            picture.putalpha(alpha)
    elif pixels is not None and _is_deep_grey(picture):
        grey = np.nan_to_num(pixels.astype(float))
        picture = Image.fromarray(np.uint8(255 * (grey - grey.min()) / (np.ptp(grey) or 1) + 0.5))
    white = Image.new("RGBA", picture.size, "white")
    picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    return ImageOps.cover(picture, (size, size)) if min(picture.size) > size else picture


def blank_picture() -> "Picture":
    """Return a small black picture, by which to try a network."""
    from PIL import Image

    return Image.new("RGB", (32, 32))


def _warn_of_other_scale(path: str | Path, pixel_range: PixelRange) -> None:
    known = "no training picture had more than 8 bits"
    if pixel_range.is_learnt:
        known = f"the training pictures lay from {pixel_range.black:g} to {pixel_range.white:g}"
    warn(
        f"The brightness of {path} seems to be on another scale, since {known}. It counts as "
        "missing. Save it as the training pictures were saved.",
        topic="pictures on another scale",
    )


@contextmanager
def _opened(path: str | Path) -> Iterator[Any]:
    """Yield a picture's file, of which only the header has been read."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # and not other threads' warnings
            with Image.open(path, formats=DECODERS) as file:
                if file.width * file.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield file
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} has more than {MAX_PIXELS:,} pixels. Shrink it, or cut it into tiles."
        ) from error


def _decode(path: str | Path, size: int | None) -> tuple["Picture", Array | None]:
    """Return the upright picture and, if it is deep, its (h, w) or (h, w, 3) values in full."""
    from PIL import Image

    with _opened(path) as file:
        raw_mode = _raw_mode(file)
        if size:
            file.draft(None, (size, size))
        picture = _upright(file)
    if _is_deep_grey(picture):
        return picture, np.asarray(picture)
    if raw_mode == "LA;16B":  # as RGBA, the four channels are the bytes of the grey and its alpha
        pairs = _decode_as(path, lambda _: "RGBA").astype(np.uint16)
        return picture, pairs[..., 0] << 8 | pairs[..., 1]
    if not raw_mode.startswith(DEEP_COLOURS):
        return picture, None
    high_bytes = np.asarray(picture)
    if raw_mode.startswith(PLANES):  # of which Pillow would take each byte for a pixel
        high_bytes = _decode_as(path, lambda plane: f"{plane};16{raw_mode[-1]}")
        picture = Image.fromarray(high_bytes)
    opposite = OPPOSITE_ORDER[raw_mode[-1]]
    low_bytes = _decode_as(path, lambda mode: f"{mode.partition(';')[0]};16{opposite}")
    return picture, (high_bytes.astype(np.uint16) << 8 | low_bytes)[..., :3]


def _decode_as(path: str | Path, change: Callable[[str], str]) -> Array:
    """Return a file's upright pixels, with a `change` to the raw mode of each of its parts."""
    with _opened(path) as file:
        tiles = []
        for tile in file.tile:
            old = tile[3]
            arguments = change(old) if isinstance(old, str) else (change(old[0]), *old[1:])
            fields = (*tile[:3], arguments)
            tiles.append(fields if type(tile) is tuple else type(tile)(*fields))
        file.tile = tiles
        return np.asarray(_upright(file))


def _upright(file: Any) -> "Picture":
    """Decode a picture, and turn it as its EXIF says.

    Pillow's `exif_transpose` also writes the EXIF again, and fails on a tag of an unusual type.
    """
    from PIL import Image

    file.load()  # which turns a TIFF, and removes its tag
    turn = TURNS.get(file.getexif().get(ORIENTATION))
    return file.transpose(Image.Transpose[turn]) if turn else file.copy()


def _raw_mode(file: Any) -> str:
    """Return Pillow's name for the layout of a PNG or TIFF file's bytes, such as `RGB;16B`."""
    if file.format not in ("PNG", "TIFF") or not file.tile:
        return ""
    arguments = file.tile[0][3]
    raw_mode = arguments if isinstance(arguments, str) else arguments[0]
    if raw_mode == "R" and 16 in file.tag_v2.get(BITS_PER_SAMPLE, ()):
        return PLANES + ("L" if file.tag_v2.prefix == b"II" else "B")
    return raw_mode


def _is_deep_grey(picture: "Picture") -> bool:
    return picture.mode.startswith(("I", "F"))


def _is_deep_file(path: str) -> bool:
    with suppress(*DAMAGED), _opened(path) as file:
        return _is_deep_grey(file) or _raw_mode(file).startswith((*DEEP_COLOURS, "LA;16B"))
    return False


def _ends(pixels: Array) -> tuple[float, float]:
    """Return a picture's lowest and highest values, but for a few stray pixels."""
    values = pixels[np.isfinite(pixels)]
    if not len(values):
        return 0.0, 0.0
    low, high = np.quantile(values, [STRAY_PIXELS, 1 - STRAY_PIXELS], method="nearest")
    return float(low), float(high)


def _power_of_two(at_least: float) -> float:
    return 2.0 ** math.ceil(math.log2(at_least))
