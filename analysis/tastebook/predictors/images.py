"""Give a model its images as files, also where a benchmark keeps them in a zip or in Parquet."""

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

_SIDES = {"image_0_uid": "jpg_0", "image_1_uid": "jpg_1"}


def _from_zip(path: str, wanted: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    """A name is relative to the release's root, which may be a folder in the zip."""
    codes = {PurePosixPath(name).parts: code for name, code in wanted.items()}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            parts = PurePosixPath(member).parts
            matches = [codes.pop(parts[i:]) for i in range(len(parts)) if parts[i:] in codes]
            if not matches:
                continue
            try:
                content = archive.read(member)
            except (zipfile.BadZipFile, zlib.error):
                continue  # a damaged member is left packed, and so reported as an unreadable image
            for code in matches:
                yield code, content


def _from_parquet(path: str, wanted: dict[str, int]) -> Iterator[tuple[int, bytes]]:
    """A few rows are in memory at a time. An image is taken off `wanted` once it is found."""
    with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            for uid, column in _SIDES.items():
                if wanted.keys().isdisjoint(file.read_row_group(group, [uid])[uid].to_pylist()):
                    continue
                for batch in file.iter_batches(16, [group], [uid, column], use_threads=False):
                    for name, content in zip(batch[uid].to_pylist(), batch[column], strict=True):
                        if name in wanted and content.is_valid:
                            yield wanted.pop(name), content.as_py()


class ImageFiles:
    """`paths` has each item's file. Those of `items` that are in an archive are unpacked for as long as this lives."""

    def __init__(self, dataset: Dataset, items: Ints) -> None:
        self.paths = dataset.image_paths()
        if not dataset.images.archives:
            return
        folder, names = Path(tempfile.mkdtemp(prefix="tastebook-images-")), dataset.image_names()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        wanted, unpacked = {names[code]: int(code) for code in items}, {}
        for archive in dataset.images.archives:
            read = _from_parquet if archive.endswith((".parquet", ".pq")) else _from_zip
            for code, content in read(
                archive, wanted
            ):  # a name in an archive is never used as a path
                suffix = PurePosixPath(names[code]).suffix
                unpacked[names[code]] = (
                    folder / f"{code}{suffix if suffix[1:].isalnum() else '.jpg'}"
                )
                unpacked[names[code]].write_bytes(content)
        self.paths = [
            str(unpacked.get(name, path)) for name, path in zip(names, self.paths, strict=True)
        ]
