"""Figure sizes. A figure placed at its natural size has the preset's font size."""

from typing import NamedTuple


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
