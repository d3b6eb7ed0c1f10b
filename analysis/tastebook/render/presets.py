"""Figure sizes and colours. A figure placed at its natural size has the preset's font size."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

Colours = Mapping[str, str] | None

# Okabe and Ito's colours and Tol's muted ones, without the yellows, which vanish on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933", "#555555")


class Preset(NamedTuple):
    width: float
    """In inches."""
    font_size: float
    dpi: int = 300


PRESETS = {
    "book": Preset(7.0, 9, 150),
    "cvpr-1col": Preset(3.25, 7),
    "cvpr-2col": Preset(6.875, 8),
    "icml-1col": Preset(3.25, 7),
    "icml-2col": Preset(6.75, 8),
    "neurips-half": Preset(2.7, 7),
    "neurips": Preset(5.5, 8),
}


def palette(names: Sequence[str], colours: Colours) -> dict[str, str]:
    return {name: (colours or {}).get(name, default) for name, default in zip(names, cycle(PALETTE), strict=False)}
