"""Give a figure its final size, and save it."""

import io
import logging
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tastebook.render.presets import TALLEST, Preset, families

DRAWN: WeakKeyDictionary[Axes, pd.DataFrame] = WeakKeyDictionary()
"""The rows that a plot function drew, which become the figure's CSV file."""
_OURS: WeakSet[Axes] = WeakSet()
_PAD = 3.0
_UNDATED: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


def use(preset: Preset) -> None:
    """Set matplotlib's defaults to the preset's, so that a notebook's own figures match the others."""
    logging.getLogger("matplotlib.font_manager").setLevel(
        logging.ERROR
    )  # a fallback font may have no bold
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(
        {
            "figure.figsize": (preset.width, 0.6 * preset.width),
            "font.family": families(),
            "font.size": preset.font_size,
            "axes.linewidth": 0.6,
            "axes.formatter.useoffset": False,
            "pdf.fonttype": 42,  # TrueType: publishers reject Type 3
            "svg.hashsalt": "tastebook",
            "text.hinting": "no_hinting",  # so that text measures the same at every resolution
        }
    )


def new_axes() -> Axes:
    from matplotlib import pyplot

    _OURS.add(ax := pyplot.subplots(layout="constrained")[1])
    return ax


def _height(ax: Axes, preset: Preset) -> float:
    """The height of the axes in points: what its rows need, or else a landscape shape."""
    if not ax.yaxis_inverted():
        return min(0.5 * preset.width * 72, 190)
    labels = ax.get_yticklabels()
    lines = max(label.get_text().count("\n") + 1 for label in labels)
    series = len(ax.collections) // 2
    return len(labels) * max(1.25 * preset.font_size * lines + 5, 6 * series + 3)


def _fit(figure: Figure, ax: Axes, preset: Preset) -> None:
    """Keep the preset's width exactly, and grow the height until everything has room."""
    width, height = preset.width * 72, _height(ax, preset)
    for _ in range(2):
        frame, beside, beneath = (
            ax.bbox.frozen(),
            ax.yaxis.get_tightbbox(),
            ax.xaxis.get_tightbbox(),
        )
        assert beside is not None and beneath is not None  # noqa: PT018
        key = ax.get_legend()
        left, bottom = frame.x0 - beside.x0 + _PAD, frame.y0 - beneath.y0 + _PAD
        top = (key.get_window_extent().y1 - frame.y1 if key else preset.font_size / 2) + _PAD
        if ax.get_title():
            ax.set_title(ax.get_title(), y=1, pad=top)
            top += ax.title.get_window_extent().height + _PAD
        right = 1.7 * preset.font_size
        height = min(height, 72 * TALLEST - bottom - top)
        total = bottom + height + top
        figure.set_size_inches(preset.width, total / 72)
        ax.set_position((left / width, bottom / total, 1 - (left + right) / width, height / total))


def size(figure: Figure, preset: Preset) -> None:
    """Give a figure the preset's width. A plot function's takes the height it needs; others keep their shape."""
    FigureCanvasAgg(figure)
    figure.set_dpi(72)
    figure.set_size_inches(
        preset.width, min(TALLEST, preset.width * figure.get_figheight() / figure.get_figwidth())
    )
    if len(figure.axes) == 1 and figure.axes[0] in _OURS:
        figure.set_layout_engine(None)
        _fit(figure, figure.axes[0], preset)
    elif figure.get_layout_engine() is None and all(ax.get_subplotspec() for ax in figure.axes):
        figure.tight_layout(pad=0.4)


def save(figure: Figure, kind: str, preset: Preset) -> bytes:
    figure.savefig(content := io.BytesIO(), format=kind, dpi=preset.dpi, metadata=_UNDATED[kind])
    return content.getvalue()
