"""Small copies of a data set's images, which keep nothing but the pixels."""

import io
from collections.abc import Sequence
from contextlib import suppress

from PIL import Image

from tastebook.core.data import Dataset
from tastebook.core.images import open_image
from tastebook.examples import pictures
from tastebook.predictors.images import ImageFiles

_SIDE_PIXELS = 224


def thumbnails(dataset: Dataset, items: Sequence[str]) -> dict[str, bytes]:
    """Return a JPEG for each of these items whose image can be read."""
    codes = dataset.items.index.get_indexer(items)
    names = dataset.image_names()
    jpegs = {}
    if all(names[code].startswith(pictures.PREFIX) for code in codes):
        # The demo's images are in no file. They are drawn from their names.
        for item, code in zip(items, codes, strict=True):
            jpegs[item] = _thumbnail(pictures.draw(names[code]))
        return jpegs

    files = ImageFiles(dataset, codes)
    for item, code in zip(items, codes, strict=True):
        with suppress(OSError):  # the page says "no image" for these
            jpegs[item] = _thumbnail(open_image(files.paths[code], smallest_side=2 * _SIDE_PIXELS))
    return jpegs


def _thumbnail(image: Image.Image) -> bytes:
    """Return a small JPEG of an image, on white."""
    small = image.convert("RGBA")
    small.thumbnail((_SIDE_PIXELS, _SIDE_PIXELS))
    # Pasting into a new image leaves behind the metadata, which may name a person or a place.
    bare = Image.new("RGB", small.size, "white")
    bare.paste(small, mask=small)
    content = io.BytesIO()
    bare.save(content, "JPEG", quality=80)
    return content.getvalue()
