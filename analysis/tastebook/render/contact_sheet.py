"""Draw a sheet of pictures as a figure for a paper.

Each strip of the sheet is a titled row of pictures, with a note and a prompt under each. Lengths
are in points, from the top left.
"""

import io
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tastebook.core.images import open_image
from tastebook.render.blocks import Sheet
from tastebook.render.presets import POINTS_PER_INCH, TALLEST, Preset

_GAP = 3.0
_CHARACTER_WIDTH = 0.62
"""An average character's width, as a multiple of the font size."""
_MAX_NOTE_LINES = 5
_MIN_IMAGE_WIDTH = 10
"""As a multiple of the font size. A narrower image would leave no room for its note."""
_MAX_FONT_SIZE = 9.5
"""The book's type is large for the sake of phones, which never show this figure."""


def _place_image(ax: Axes, content: bytes, left: float, bottom: float, side: float) -> None:
    """Draw an image, undistorted, in the bottom left corner of a square."""
    image = open_image(io.BytesIO(content)).convert("RGB")
    longest = max(image.size)
    width = (side - 1) * image.width / longest  # a point is left between the images of a pair
    height = (side - 1) * image.height / longest
    ax.imshow(image, extent=(left, left + width, bottom, bottom - height), interpolation="none")


def _wrap(text: str, room: float, preset: Preset, max_lines: int) -> list[str]:
    """Return a text as lines that fit a width."""
    n_characters = max(6, int(room / (_CHARACTER_WIDTH * preset.font_size)))
    return textwrap.wrap(text, n_characters, max_lines=max_lines, placeholder="…")


def draw(sheet: Sheet, preset: Preset) -> Figure:
    """Return the sheet as a figure. A narrow one shows only the first pictures of each strip."""
    preset = preset._replace(font_size=min(preset.font_size, _MAX_FONT_SIZE))
    strips = list(sheet.strips.values())
    width = POINTS_PER_INCH * preset.width
    line_height = 1.25 * preset.font_size

    images_per_picture = max(len(strip[0].images) for strip in strips)
    n_that_fit = int(width / (_MIN_IMAGE_WIDTH * preset.font_size) / images_per_picture)
    longest_strip = max(len(strip) for strip in strips)
    n_columns = min(max(1, n_that_fit), longest_strip)
    column_width = width / n_columns

    room = column_width - _GAP
    n_note_lines = 1
    n_prompt_lines = 0
    for strip in strips:
        for picture in strip[:n_columns]:
            note_lines = _wrap(picture.note, room, preset, _MAX_NOTE_LINES)
            n_note_lines = max(n_note_lines, len(note_lines))
            if picture.prompt:
                n_prompt_lines = 2
    n_text_lines = 1 + n_note_lines + n_prompt_lines  # the first is the title
    text_height = n_text_lines * line_height + 3 * _GAP

    # Each image gets a square, as large as both its column and the height of a page allow.
    widest = (column_width - 2 * _GAP) / images_per_picture
    tallest = POINTS_PER_INCH * TALLEST / len(strips) - text_height
    side = min(widest, tallest)
    strip_height = side + text_height
    height = len(strips) * strip_height

    figure = Figure((preset.width, height / POINTS_PER_INCH))
    ax = figure.add_axes((0, 0, 1, 1))

    def write(
        x: float,
        y: float,
        text: str,
        room: float,
        max_lines: int = 1,
        colour: str = "black",
        weight: str = "normal",
    ) -> None:
        wrapped = "\n".join(_wrap(text, room, preset, max_lines))
        ax.text(
            x,
            y,
            wrapped,
            va="top",
            parse_math=False,
            color=colour,
            weight=weight,
            fontsize=preset.font_size,
        )

    for row, (title, strip) in enumerate(sheet.strips.items()):
        top = row * strip_height + line_height + _GAP
        bottom = top + side
        write(0, top - line_height, title, 0.95 * width, weight="bold")
        for column, picture in enumerate(strip[:n_columns]):
            left = column * column_width
            for position, content in enumerate(picture.images):
                if content:
                    _place_image(ax, content, left + position * side, bottom, side)
                else:
                    place = (left + position * side, bottom - 2 * line_height)
                    write(*place, "no image", side, max_lines=2, colour="#555555")
            note_top = bottom + 2
            write(left, note_top, picture.note, room, max_lines=n_note_lines)
            prompt_top = note_top + n_note_lines * line_height
            write(left, prompt_top, picture.prompt, room, max_lines=2, colour="#555555")
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="auto")
    ax.set_axis_off()
    return figure
