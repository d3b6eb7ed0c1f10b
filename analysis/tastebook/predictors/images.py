"""Give a model its images as files, also where a benchmark keeps them in a zip or in Parquet.

Models take paths, so the images that they need are unpacked into a temporary folder.
"""

import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pyarrow import parquet

from tastebook.core.arrays import Ints
from tastebook.core.data import Dataset

# Pick-a-Pic's Parquet files hold two images in a row: the column of each name, and of its bytes.
_IMAGE_COLUMNS = {"image_0_uid": "jpg_0", "image_1_uid": "jpg_1"}
_ROWS_IN_MEMORY = 16
_BUFFER_BYTES = 1 << 20


def _from_zip(path: str, wanted: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    """Yield the item code and bytes of each wanted image. `wanted` has the codes by name."""
    codes = {PurePosixPath(name).parts: code for name, code in wanted.items()}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            # A name is relative to the release's root, which may be any folder in the zip.
            parts = PurePosixPath(member).parts
            endings = [parts[start:] for start in range(len(parts))]
            matches = [codes.pop(ending) for ending in endings if ending in codes]
            if not matches:
                continue
            try:
                content = archive.read(member)
            except (zipfile.BadZipFile, zlib.error):
                continue  # a damaged member is left packed, and so reported as an unreadable image
            for code in matches:
                yield code, content


def _from_parquet(path: str, wanted: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    """Yield the item code and bytes of each wanted image, and take it off `wanted`."""
    with parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            for name_column, image_column in _IMAGE_COLUMNS.items():
                # The names are cheap to read, and may spare us reading the images.
                names = file.read_row_group(group, [name_column])[name_column].to_pylist()
                if wanted.keys().isdisjoint(names):
                    continue
                columns = [name_column, image_column]
                batches = file.iter_batches(_ROWS_IN_MEMORY, [group], columns, use_threads=False)
                for batch in batches:
                    names = batch[name_column].to_pylist()
                    for name, content in zip(names, batch[image_column], strict=True):
                        if name in wanted and content.is_valid:
                            yield wanted.pop(name), content.as_py()


def _file_name(code: int, name: str) -> str:
    """Return a name to unpack an image under.

    The name in the archive is never used as a path, since it could lead out of the folder.
    """
    suffix = PurePosixPath(name).suffix
    if not suffix.removeprefix(".").isalnum():
        suffix = ".jpg"
    return f"{code}{suffix}"


class ImageFiles:
    """Has each item's file in `paths`.

    Those of `items` that are in an archive are unpacked, and deleted when this object is.
    """

    def __init__(self, dataset: Dataset, items: Ints) -> None:
        self.paths = dataset.image_paths()
        if not dataset.images.archives:
            return
        folder = Path(tempfile.mkdtemp(prefix="tastebook-images-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

        names = dataset.image_names()
        wanted = {names[code]: int(code) for code in items}
        unpacked = {}
        for archive in dataset.images.archives:
            read = _from_parquet if archive.endswith((".parquet", ".pq")) else _from_zip
            for code, content in read(archive, wanted):
                file = folder / _file_name(code, names[code])
                file.write_bytes(content)
                unpacked[names[code]] = str(file)
        self.paths = [
            unpacked.get(name, path) for name, path in zip(names, self.paths, strict=True)
        ]
