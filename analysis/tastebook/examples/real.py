"""Fetch a real data set's pinned files, convert them, and write its study."""

import csv
import hashlib
import logging
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

from tastebook.core.errors import InputError, suggest
from tastebook.core.files import sha256, template_folder, write_new
from tastebook.core.running import Track
from tastebook.examples.converters import CONVERTERS

UPSTREAM = "https://raw.githubusercontent.com"
AVT_IMAGES_HASH = "fd68cdf3900c41c6a3ab61bbb8c70299e24b9142535fd3dace48ff0e2897b4bd"
"""The SHA-256 of the images' own, joined in the order of their paths."""
Pin = dict[str, str]


def pins(name: str) -> list[Pin]:
    with (template_folder() / "data" / "pins.csv").open(encoding="utf-8") as file:
        return [pin for pin in csv.DictReader(file) if pin["example"] == name]


def avt_images() -> list[Pin]:
    """These are at the commit of the ratings, and have one hash between them. One of Midjourney's cannot be had."""
    made = product(("craiyon", "dall-e", "glide", "midjourney", "stable_diffusion"), range(1, 28))
    images = {*made, *product(["own"], range(17, 28))} - {("midjourney", 25)}
    origin = {key: value for key, value in pins("avt")[0].items() if key != "sha256"}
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
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    for pin in track(wanted, "Downloading", len(wanted)):
        target = into / pin["path"]
        try:
            pooch.retrieve(_url(pin), pin.get("sha256"), target.name, target.parent)
        except OSError as error:  # the errors of requests are OSErrors too
            files = "\n".join(f"  {_url(one)}\n    as FOLDER/{one['path']}" for one in wanted)
            raise InputError(
                f"The {name} example could not be downloaded ({type(error).__name__}). Get these files another way:\n"
                f"{files}\nThen run: tastebook example {name} {folder} --from FOLDER"
            ) from None
        except ValueError:
            raise InputError(
                f"{_url(pin)}: the download does not match its pinned hash, and was discarded. Try again."
            ) from None


def _on_disk(wanted: list[Pin], source: Path, say: Callable[[str], None]) -> dict[str, Path]:
    """Find each file at its upstream path, under `upstream`, or by its bare name if no other has that."""
    found, lacking, names = {}, [], [Path(pin["path"]).name for pin in wanted]
    for pin in wanted:
        places, bare = (
            [source / pin["path"], source / "upstream" / pin["path"]],
            Path(pin["path"]).name,
        )
        places += [source / bare] if names.count(bare) == 1 else []
        if (path := next((place for place in places if place.is_file()), None)) is None:
            lacking.append(f"{places[0]}: no such file. Get it from {_url(pin)}")
            continue
        found[pin["path"]] = found[path.name] = path
        if sha256(path) != pin["sha256"]:
            say(f"{path} differs from the pinned upstream file, and is used as it is.")
    if lacking:
        raise InputError(*lacking)
    return found


def _pictures(wanted: list[Pin], source: Path) -> dict[str, bytes]:
    """Find each image at its upstream path, or as a copy named GENERATOR_NAME.jpg."""
    found = {}
    for path in (Path(pin["path"]) for pin in wanted):
        places = [source / path, source / "images" / f"{path.parent.name}_{path.stem}.jpg"]
        if (file := next(filter(Path.is_file, places), None)) is None:
            raise InputError(f"{places[0]}: no such file. Add the images, or leave out --images.")
        found[path.with_suffix(file.suffix).as_posix()] = file.read_bytes()
    return found


def write_example(
    name: str,
    folder: Path,
    source: Path | None,
    track: Track,
    say: Callable[[str], None],
    *,
    images: bool = False,
) -> Path:
    """Return the study file."""
    if name not in CONVERTERS:
        raise InputError(f'There is no example "{name}". {suggest(name, CONVERTERS)}')
    if images and name != "avt":
        raise InputError(f"The {name} example has no images to fetch; avt has. Leave out --images.")
    pictures = avt_images() if images else []
    with tempfile.TemporaryDirectory() as downloads:
        if source is None:
            _download(name, [*pins(name), *pictures], source := Path(downloads), folder, track)
            if pictures:
                _check_images(pictures, source)
        files, contents = _on_disk(pins(name), source, say), _pictures(pictures, source)
        try:
            tables = CONVERTERS[name](files)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{source}: a file is not as upstream has it ({error!r}). Get the files again."
            ) from None
    contents |= {
        file: table.to_csv(index=False, lineterminator="\n").encode()
        for file, table in tables.items()
    }
    contents["study.yml"] = (template_folder() / "data" / f"{name}.yml").read_bytes()
    if images:
        study = contents["study.yml"].replace(b"\ndatasets:", b"gallery: true\n\ndatasets:", 1)
        contents["study.yml"] = study.replace(
            b"    items: items.csv\n", b"    items: items.csv\n    images: images\n"
        )
    write_new({folder / file: content for file, content in contents.items()})
    return folder / "study.yml"
