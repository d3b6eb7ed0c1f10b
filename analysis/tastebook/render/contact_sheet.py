"""A sheet of pictures as a figure for a paper."""

import io
import textwrap

from matplotlib.figure import Figure

from tastebook.core.images import open_image
from tastebook.render.blocks import Sheet
from tastebook.render.presets import TALLEST, Preset

_GAP = 3.0


def draw(sheet: Sheet, preset: Preset) -> Figure:
    """Lengths are in points, from the top left. A narrow sheet shows the first pictures of each row."""
    width, line = 72 * preset.width, 1.25 * preset.font_size
    sides = max(len(strip[0].images) for strip in sheet.strips.values())
    across = max(1, int(width / (8 * preset.font_size) / sides))
    across = min(across, max(map(len, sheet.strips.values())))
    prompted = any(picture.prompt for strip in sheet.strips.values() for picture in strip)
    cell, text = width / across, (4 if prompted else 2) * line + 3 * _GAP
    side = min((cell - 2 * _GAP) / sides, 72 * TALLEST / len(sheet.strips) - text)
    figure = Figure((preset.width, len(sheet.strips) * (side + text) / 72))
    ax = figure.add_axes((0, 0, 1, 1))

    def write(
        x: float, y: float, words: str, room: float, lines: int, colour: str, weight: str = "normal"
    ) -> None:
        fit = textwrap.fill(
            words, max(6, int(room / (0.62 * preset.font_size))), max_lines=lines, placeholder="…"
        )
        ax.text(x, y, fit, va="top", parse_math=False, color=colour, weight=weight)

    for i, (title, strip) in enumerate(sheet.strips.items()):
        top = i * (side + text) + line + _GAP
        write(0, top - line, title, 0.95 * width, 1, "black", "bold")
        for j, picture in enumerate(strip[:across]):
            for k, content in enumerate(picture.images):
                if content:
                    image = open_image(io.BytesIO(content)).convert("RGB")
                    left = j * cell + k * side
                    w, h = ((side - 1) * length / max(image.size) for length in image.size)
                    ax.imshow(
                        image,
                        extent=(left, left + w, top + side, top + side - h),
                        interpolation="none",
                    )
            write(j * cell, top + side + 2, picture.note, cell - _GAP, 1, "black")
            write(j * cell, top + side + 2 + line, picture.prompt, cell - _GAP, 2, "#555555")
    ax.set(xlim=(0, width), ylim=(len(sheet.strips) * (side + text), 0), aspect="auto")
    ax.set_axis_off()
    return figure
