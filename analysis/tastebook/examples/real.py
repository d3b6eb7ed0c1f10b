"""Fetch a real data set, convert it, and write its study: the work of `tastebook example`.

tastebook ships no real data. `data/pins.csv` pins each upstream file to a commit and a SHA-256
hash, so that everybody gets the same bytes. `converters.py` turns the files into tables.
"""

import csv
import hashlib
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from tastebook.core.errors import InputError, suggest
from tastebook.core.files import sha256, template_folder, write_new
from tastebook.core.running import Track
from tastebook.examples.converters import CONVERTERS

UPSTREAM = "https://raw.githubusercontent.com"
AVT_IMAGES_HASH = "fd68cdf3900c41c6a3ab61bbb8c70299e24b9142535fd3dace48ff0e2897b4bd"
"""The SHA-256 of the images' own hashes, joined in the order of their paths."""
Pin = dict[str, str]
"""A row of `pins.csv`: an upstream file's `example`, `repository`, `commit`, `path`, `sha256`."""

_AVT_GENERATORS = ("craiyon", "dall-e", "glide", "midjourney", "stable_diffusion")


def pins(name: str) -> list[Pin]:
    """Return the pins of an example's files."""
    with (template_folder() / "data" / "pins.csv").open(encoding="utf-8") as file:
        return [pin for pin in csv.DictReader(file) if pin["example"] == name]


def avt_images() -> list[Pin]:
    """Return the pins of the `avt` example's images.

    They have no hash of their own. `AVT_IMAGES_HASH` checks them all together.
    """
    images = [("own", prompt) for prompt in range(17, 28)]
    for generator in _AVT_GENERATORS:
        images += [(generator, prompt) for prompt in range(1, 28)]
    images.remove(("midjourney", 25))  # which cannot be had from upstream

    # They are in the same repository and commit as the ratings.
    origin = pins("avt")[0]
    del origin["sha256"]
    return [
        origin | {"path": f"images/{generator}/p{prompt:02}.png"}
        for generator, prompt in sorted(images)
    ]


def _check_images(pictures: list[Pin], source: Path) -> None:
    hashes = "".join(sha256(source / pin["path"]) for pin in pictures)
    if hashlib.sha256(hashes.encode()).hexdigest() != AVT_IMAGES_HASH:
        raise InputError(
            "The downloaded images do not match their pinned hash, and were discarded. Try again."
        )


def _url(pin: Pin) -> str:
    return f"{UPSTREAM}/{pin['repository']}/{pin['commit']}/{pin['path']}"


def _download(name: str, wanted: list[Pin], into: Path, folder: Path, track: Track) -> None:
    """Download files to their upstream paths under `into`. `folder` is for the error's advice."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    for pin in track(wanted, "Downloading", len(wanted)):
        target = into / pin["path"]
        try:
            pooch.retrieve(_url(pin), pin.get("sha256"), target.name, target.parent)
        except OSError as error:  # the errors of requests are OSErrors too
            files = "\n".join(f"  {_url(file)}\n    as FOLDER/{file['path']}" for file in wanted)
            raise InputError(
                f"The {name} example could not be downloaded ({type(error).__name__}). "
                f"Get these files another way:\n{files}\n"
                f"Then run: tastebook example {name} {folder} --from FOLDER"
            ) from None
        except ValueError:
            raise InputError(
                f"{_url(pin)}: the download does not match its pinned hash, and was discarded. "
                "Try again."
            ) from None


def _first_file(candidates: list[Path]) -> Path | None:
    """Return the first of these paths that is a file, or None."""
    for path in candidates:
        if path.is_file():
            return path
    return None


def _find_files(wanted: list[Pin], source: Path, say: Callable[[str], None]) -> dict[str, Path]:
    """Return each file's copy in `source`, under both its upstream path and its bare name.

    A copy may lie at its upstream path, under `upstream`, or by its bare name if that is unique.
    """
    bare_names = [Path(pin["path"]).name for pin in wanted]
    files = {}
    problems = []
    for pin, bare_name in zip(wanted, bare_names, strict=True):
        expected = source / pin["path"]
        candidates = [expected, source / "upstream" / pin["path"]]
        if bare_names.count(bare_name) == 1:
            candidates.append(source / bare_name)
        path = _first_file(candidates)
        if path is None:
            problems.append(f"{expected}: no such file. Get it from {_url(pin)}")
            continue
        files[pin["path"]] = path
        files[bare_name] = path
        if sha256(path) != pin["sha256"]:
            say(f"{path} differs from the pinned upstream file, and is used as it is.")
    if problems:
        raise InputError(*problems)
    return files


def _read_images(wanted: list[Pin], source: Path) -> dict[str, bytes]:
    """Return each image's bytes, from its upstream path or from a copy named GENERATOR_NAME.jpg."""
    contents = {}
    for pin in wanted:
        path = Path(pin["path"])
        expected = source / path
        copy = source / "images" / f"{path.parent.name}_{path.stem}.jpg"
        file = _first_file([expected, copy])
        if file is None:
            raise InputError(f"{expected}: no such file. Add the images, or leave out --images.")
        contents[path.with_suffix(file.suffix).as_posix()] = file.read_bytes()
    return contents


def _study_file(name: str, with_images: bool) -> bytes:
    """Return an example's study file, which with images also turns the gallery on."""
    study = (template_folder() / "data" / f"{name}.yml").read_bytes()
    if with_images:
        items_line = b"    items: items.csv\n"
        study = study.replace(b"\ndatasets:", b"gallery: true\n\ndatasets:", 1)
        study = study.replace(items_line, items_line + b"    images: images\n")
    return study


def write_example(
    name: str,
    folder: Path,
    source: Path | None,
    track: Track,
    say: Callable[[str], None],
    *,
    images: bool = False,
) -> Path:
    """Write an example into `folder`, and return the path of its study file.

    `source` is a folder that has the upstream files. Without one, they are downloaded.
    """
    if name not in CONVERTERS:
        raise InputError(f'There is no example "{name}". {suggest(name, CONVERTERS)}')
    if images and name != "avt":
        raise InputError(f"The {name} example has no images to fetch; avt has. Leave out --images.")
    pictures = avt_images() if images else []
    with tempfile.TemporaryDirectory() as downloads:
        if source is None:
            source = Path(downloads)
            _download(name, [*pins(name), *pictures], source, folder, track)
            if pictures:
                _check_images(pictures, source)
        files = _find_files(pins(name), source, say)
        contents = _read_images(pictures, source)
        try:
            tables = CONVERTERS[name](files)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{source}: a file is not as upstream has it ({error!r}). Get the files again."
            ) from None
    for file, table in tables.items():
        contents[file] = table.to_csv(index=False, lineterminator="\n").encode()
    contents["study.yml"] = _study_file(name, with_images=images)
    write_new({folder / file: content for file, content in contents.items()})
    return folder / "study.yml"
