"""The sizes, colours and fonts of figures.

Commands that draw nothing also import this module, so matplotlib is imported only inside the
functions that look up fonts.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

Colours = Mapping[str, str] | None

# Okabe and Ito's colours and Tol's muted ones, without the yellows, which vanish on white.
PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#555555",
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p")
POINTS_PER_INCH = 72
TALLEST = 7.4
"""The greatest height of a figure in inches, which leaves room on a page for a caption."""


class Preset(NamedTuple):
    """The size of a figure and of its type, to suit the book or a venue's template."""

    width: float
    """In inches."""
    font_size: float
    dpi: int = 300
    page: float = 5.5
    """The width of the page's text."""


PRESETS = {
    # On a phone the figure is 390 pixels wide, and a point is about a pixel.
    "book": Preset(5.5, 11.5, 200),
    "cvpr-1col": Preset(3.25, 7, page=6.875),
    "cvpr-2col": Preset(6.875, 8, page=6.875),
    "icml-1col": Preset(3.25, 7, page=6.75),
    "icml-2col": Preset(6.75, 8, page=6.75),
    "neurips-half": Preset(2.7, 7),
    "neurips": Preset(5.5, 8),
}


def palette(names: Sequence[str], colours: Colours) -> dict[str, str]:
    """Return each name's colour: its entry in `colours`, or else the default for its position."""
    chosen = {} if colours is None else colours
    defaults = zip(names, cycle(PALETTE), strict=False)
    return {name: chosen.get(name, default) for name, default in defaults}


def marker_of(colour: str) -> str:
    """Return the marker that goes with a colour, so that a model keeps both in every figure."""
    if colour in PALETTE:
        return MARKERS[PALETTE.index(colour)]
    checksum = sum(str(colour).encode())  # unlike hash(), the same in every process
    return MARKERS[checksum % len(MARKERS)]


# Fonts for the scripts that matplotlib's own font, DejaVu Sans, does not cover.
_FALLBACKS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Droid Sans Fallback",
)
_LAST_LATIN = "\u024f"
"""DejaVu Sans has every character up to this one."""


def families() -> list[str]:
    """Return the installed fonts that figures use, in the order in which they are tried."""
    from matplotlib import font_manager

    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(font for font in _FALLBACKS if font in installed)]


def lacking(texts: Iterable[str]) -> list[str]:
    """Return the characters of these texts that no font has, and a figure would draw as boxes."""
    characters = sorted(set("".join(texts)))
    rare = [char for char in characters if char > _LAST_LATIN and char.isprintable()]
    if not rare:
        return []
    from matplotlib import font_manager

    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families()]
    missing = []
    for character in rare:
        if not any(font.get_char_index(ord(character)) for font in fonts):
            missing.append(character)
    return missing
