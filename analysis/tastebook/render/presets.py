"""Figure sizes, colours and fonts. matplotlib is imported only to look up fonts."""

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
TALLEST = 7.4
"""In inches, which leaves room on a page for a caption."""


class Preset(NamedTuple):
    width: float
    """In inches."""
    font_size: float
    dpi: int = 300
    page: float = 5.5
    """The width of the page's text."""


PRESETS = {
    "book": Preset(5.5, 9.5, 200),
    "cvpr-1col": Preset(3.25, 7, page=6.875),
    "cvpr-2col": Preset(6.875, 8, page=6.875),
    "icml-1col": Preset(3.25, 7, page=6.75),
    "icml-2col": Preset(6.75, 8, page=6.75),
    "neurips-half": Preset(2.7, 7),
    "neurips": Preset(5.5, 8),
}


def palette(names: Sequence[str], colours: Colours) -> dict[str, str]:
    return {
        name: (colours or {}).get(name, default)
        for name, default in zip(names, cycle(PALETTE), strict=False)
    }


def marker_of(colour: str) -> str:
    """A model keeps its colour everywhere, so this gives it one marker too."""
    return MARKERS[
        PALETTE.index(colour) if colour in PALETTE else sum(str(colour).encode()) % len(MARKERS)
    ]


_FALLBACKS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Droid Sans Fallback",
)
_ALWAYS_THERE = "\u024f"


def families() -> list[str]:
    from matplotlib import font_manager

    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(font for font in _FALLBACKS if font in installed)]


def lacking(texts: Iterable[str]) -> list[str]:
    """The characters that no font has."""
    if not (
        rare := sorted(
            one for one in set("".join(texts)) if one > _ALWAYS_THERE and one.isprintable()
        )
    ):
        return []
    from matplotlib import font_manager

    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families()]
    return [one for one in rare if not any(font.get_char_index(ord(one)) for font in fonts)]
