"""Images of every depth keep their brightness, and a damaged one costs only itself."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tastebook
from tastebook.core.images import open_image
from tastebook.results.thumbnails import thumbnails

RAMP = np.tile(np.arange(256), (4, 1))
GOLD = pd.DataFrame({"item_id": ["a.png", "b.png", "c.png", "d.png"], "rating": [1, 2, 3, 4]})


def png(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


def damaged_pngs():
    """Return files on which Pillow raises SyntaxError, ValueError and OSError."""
    whole = png(np.random.default_rng(0).integers(256, size=(300, 300), dtype=np.uint8))
    second_chunk = whole.rindex(b"IDAT")
    broken_chunk = whole[:second_chunk] + bytes(4) + whole[second_chunk + 4 :]
    short_header = whole[:11] + b"\x05" + whole[12:]
    return [broken_chunk, short_header, whole[:500]]


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("8.png", RAMP.astype(np.uint8)),
        ("16.png", (257 * RAMP).astype(np.uint16)),
        ("16.pgm", (257 * RAMP).astype(np.int32)),
        ("big-endian.tif", (257 * RAMP).astype(">u2")),
        ("32.tif", (257 * RAMP).astype(np.int32)),
        ("unit.tif", (RAMP / 255).astype(np.float32)),
        ("float.tif", RAMP.astype(np.float32)),
    ],
)
def test_a_ramp_from_black_to_white_is_the_same_at_every_depth(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    red = open_image(str(tmp_path / name)).getchannel("R")
    np.testing.assert_array_equal(red, RAMP)


def test_a_dark_16_bit_image_stays_dark():
    image = open_image(io.BytesIO(png(np.full((2, 2), 255, np.uint16))))
    assert image.getpixel((0, 0)) == (1, 1, 1, 255)


@pytest.mark.parametrize("value", [np.nan, -1, 1e6])
def test_floats_on_no_known_scale_are_unreadable(tmp_path, value):
    Image.fromarray(np.array([[value, 1]], np.float32)).save(tmp_path / "odd.tif")
    with pytest.raises(OSError, match=r"odd\.tif .* Save it with 8 or 16 bits"):
        open_image(str(tmp_path / "odd.tif"))


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation: a quarter turn
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(str(tmp_path / "a.jpg")).size == (4, 8)


def thumbnails_from(folder, archives=()):
    dataset = tastebook.evaluate(GOLD, images=folder).engine.aligned_splits[0].dataset
    dataset = replace(dataset, images=dataset.images._replace(archives=archives))
    return thumbnails(dataset, list(GOLD["item_id"]))


def test_thumbnails_skip_damaged_files_and_keep_a_16_bit_grey(tmp_path):
    grey = png(np.full((8, 8), 128 * 257, np.uint16))
    for name, content in zip(GOLD["item_id"], [grey, *damaged_pngs()], strict=True):
        (tmp_path / name).write_bytes(content)
    small = thumbnails_from(tmp_path)
    assert list(small) == ["a.png"]
    assert Image.open(io.BytesIO(small["a.png"])).getpixel((0, 0)) == (128, 128, 128)


def test_thumbnails_skip_a_damaged_member_of_a_zip(tmp_path):
    path = tmp_path / "images.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name in GOLD["item_id"]:
            archive.writestr(name, png(RAMP.astype(np.uint8)))
    path.write_bytes(path.read_bytes().replace(b"IDAT", b"oops", 1))
    assert list(thumbnails_from(tmp_path, (str(path),))) == ["b.png", "c.png", "d.png"]
