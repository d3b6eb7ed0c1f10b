"""Figure sizes and colours. A figure placed at its natural size has the preset's font size."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

Colours = Mapping[str, str] | None

# Okabe and Ito's colours and Tol's muted ones, without the yellows, which vanish on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933", "#555555")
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
    return {name: (colours or {}).get(name, default) for name, default in zip(names, cycle(PALETTE), strict=False)}


def marker_of(colour: str) -> str:
    """A model keeps its colour everywhere, so this gives it one marker too."""
    return MARKERS[PALETTE.index(colour) if colour in PALETTE else sum(str(colour).encode()) % len(MARKERS)]
