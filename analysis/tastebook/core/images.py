"""Open images. Thumbnails, contact sheets and the CLIP scorer all get their pixels here."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

# A file of floats or of 32-bit integers does not say which value is white. It is usually one
# of these.
_USUAL_WHITES = (1, 255, 65535)
# Resampling and image decoders overshoot black and white a little: by this share of the range.
_OVERSHOOT = 0.25


def _white_level(image: Image.Image) -> int:
    """Return the pixel value that stands for white in a grey image of more than 8 bits."""
    # Pillow opens a 16-bit PGM file as 32-bit integers, and calls its format PPM.
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return 65535
    pixels = np.asarray(image)
    darkest = pixels.min()
    brightest = pixels.max()
    for white in _USUAL_WHITES:
        if darkest >= -_OVERSHOOT and brightest <= (1 + _OVERSHOOT) * white:
            return white
    pixel_range = f"{darkest:g} to {brightest:g}"
    raise ValueError(f"its pixels run from {pixel_range}. Save it with 8 or 16 bits a channel.")


def _to_8_bits(image: Image.Image, white: int) -> Image.Image:
    """Return a grey image rescaled to 0-255. Pillow's own conversion clips at 255 instead."""
    brightness = np.clip(np.asarray(image, dtype=np.float32) / white, 0, 1)
    return Image.fromarray(np.rint(255 * brightness).astype(np.uint8))


def open_image(file: str | BinaryIO, *, smallest_side: int | None = None) -> Image.Image:
    """Return an image decoded, upright and as 8-bit RGBA. Raise `OSError` if it cannot be read.

    With `smallest_side`, a large JPEG may be decoded at a reduced size, which is much faster.
    """
    try:
        with Image.open(file) as image:
            if smallest_side is not None:
                image.draft("RGB", (smallest_side, smallest_side))
            upright = ImageOps.exif_transpose(image)
            if image.mode.startswith(("I", "F")):  # 16-bit, 32-bit or float
                upright = _to_8_bits(upright, _white_level(image))
            return upright.convert("RGBA")
    except Exception as error:
        # Each of Pillow's decoders fails in its own way: SyntaxError, ValueError, struct.error...
        raise OSError(f"{file} cannot be read as an image: {error}") from error
