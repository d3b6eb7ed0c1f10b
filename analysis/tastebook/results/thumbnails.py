"""Small copies of a data set's images, which keep nothing but the pixels."""

import io
from collections.abc import Sequence
from contextlib import suppress

from PIL import Image

from tastebook.core.data import Dataset
from tastebook.core.images import open_image
from tastebook.examples import pictures
from tastebook.predictors.images import ImageFiles

_SIDE = 224


def _small(image: Image.Image) -> bytes:
    small = image.convert("RGBA")
    small.thumbnail((_SIDE, _SIDE))
    bare, content = Image.new("RGB", small.size, "white"), io.BytesIO()
    bare.paste(small, mask=small)
    bare.save(content, "JPEG", quality=80)
    return content.getvalue()


def thumbnails(dataset: Dataset, items: Sequence[str]) -> dict[str, bytes]:
    """A JPEG for each of these items whose image can be read."""
    codes, names, found = dataset.items.index.get_indexer(items), dataset.image_names(), {}
    if all(names[code].startswith(pictures.PREFIX) for code in codes):
        return {
            item: _small(pictures.draw(names[code]))
            for item, code in zip(items, codes, strict=True)
        }
    files = ImageFiles(dataset, codes)
    for item, code in zip(items, codes, strict=True):
        with suppress(OSError):  # the page says "no image" for these
            found[item] = _small(open_image(files.paths[code], smallest_side=2 * _SIDE))
    return found
