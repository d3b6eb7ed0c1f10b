"""Give a figure its final size, and save it.

A figure has exactly the width of its preset, so that a paper need not scale it and its type stays
the size of the paper's own. The same figure is always saved as the same bytes.
"""

import io
import logging
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from tastebook.render.presets import POINTS_PER_INCH, TALLEST, Preset, families

DRAWN: WeakKeyDictionary[Axes, pd.DataFrame] = WeakKeyDictionary()
"""The rows that a plot function drew, which become the figure's CSV file."""
_OURS: WeakSet[Axes] = WeakSet()
"""The axes that `new_axes` made, which `size` is free to lay out."""
_PAD = 3.0
"""Points of white space around the labels."""
_MAX_LANDSCAPE_HEIGHT = 190
"""In points."""
# A date in the file would make every build differ from the last.
_UNDATED: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


def use(preset: Preset) -> None:
    """Set matplotlib's defaults to the preset's, so that a notebook's own figures match ours."""
    # matplotlib would log a warning for each fallback font that has no bold.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(
        {
            "figure.figsize": (preset.width, 0.6 * preset.width),
            "font.family": families(),
            "font.size": preset.font_size,
            "axes.linewidth": 0.6,
            "axes.formatter.useoffset": False,
            "pdf.fonttype": 42,  # TrueType: publishers reject Type 3
            "svg.hashsalt": "tastebook",  # otherwise the IDs in an SVG file are random
            "text.hinting": "no_hinting",  # so that text measures the same at every resolution
        }
    )


def new_axes() -> Axes:
    """Return the axes of a new figure, whose height `size` will fit to what is drawn."""
    from matplotlib import pyplot

    _, ax = pyplot.subplots(layout="constrained")
    _OURS.add(ax)
    return ax


def _axes_height(ax: Axes, preset: Preset) -> float:
    """Return the height of the axes in points: what its rows need, or else a landscape shape."""
    has_named_rows = ax.yaxis_inverted()  # dots and heat maps are read from the top down
    if not has_named_rows:
        return min(0.5 * preset.width * POINTS_PER_INCH, _MAX_LANDSCAPE_HEIGHT)
    labels = ax.get_yticklabels()
    n_lines = max(label.get_text().count("\n") + 1 for label in labels)
    n_series = len(ax.collections) // 2  # a series has a collection of intervals and one of dots
    height_of_name = 1.25 * preset.font_size * n_lines + 5
    height_of_dots = 6 * n_series + 3
    return len(labels) * max(height_of_name, height_of_dots)


def _fit(figure: Figure, ax: Axes, preset: Preset) -> None:
    """Keep the preset's width exactly, and grow the height until everything has room."""
    width = preset.width * POINTS_PER_INCH
    height = _axes_height(ax, preset)
    # Resizing the axes can change their ticks, and so the margins. Hence the second round.
    for _ in range(2):
        frame = ax.bbox.frozen()
        y_labels = ax.yaxis.get_tightbbox()
        x_labels = ax.xaxis.get_tightbbox()
        assert y_labels is not None
        assert x_labels is not None

        left = frame.x0 - y_labels.x0 + _PAD
        bottom = frame.y0 - x_labels.y0 + _PAD
        right = 1.7 * preset.font_size  # for the half of the last tick label that sticks out
        legend = ax.get_legend()
        if legend:
            top = legend.get_window_extent().y1 - frame.y1 + _PAD
        else:
            top = preset.font_size / 2 + _PAD
        if ax.get_title():
            ax.set_title(ax.get_title(), y=1, pad=top)  # above the legend
            top += ax.title.get_window_extent().height + _PAD

        height = min(height, POINTS_PER_INCH * TALLEST - bottom - top)
        total = bottom + height + top
        figure.set_size_inches(preset.width, total / POINTS_PER_INCH)
        ax.set_position((left / width, bottom / total, 1 - (left + right) / width, height / total))


def _share_left_of_legend(figure: Figure) -> float:
    """Return the share of the width that is free, given a legend at the right, as seaborn's is."""
    share = 1.0
    for legend in figure.legends:
        box = legend.get_window_extent().transformed(figure.transFigure.inverted())
        is_beside_axes = box.x0 > 0.5 and box.y0 < 0.6 and box.y1 > 0.4
        if is_beside_axes:
            share = min(share, box.x0)
    return share


def size(figure: Figure, preset: Preset) -> None:
    """Give a figure the preset's width.

    A figure from one of our plot functions takes the height that it needs. Others keep their shape.
    """
    FigureCanvasAgg(figure)  # text is then measured in the same way under every backend
    figure.set_dpi(POINTS_PER_INCH)  # so that a pixel is a point
    height = preset.width * figure.get_figheight() / figure.get_figwidth()
    figure.set_size_inches(preset.width, min(TALLEST, height))
    if len(figure.axes) == 1 and figure.axes[0] in _OURS:
        figure.set_layout_engine(None)
        _fit(figure, figure.axes[0], preset)
        return
    lays_itself_out = isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine)
    if not lays_itself_out and all(ax.get_subplotspec() for ax in figure.axes):
        # Any earlier layout, such as that of seaborn's grids, was made for another size.
        figure.set_layout_engine(None)
        figure.tight_layout(pad=0.4, rect=(0, 0, _share_left_of_legend(figure), 1))


def save(figure: Figure, kind: str, preset: Preset) -> bytes:
    """Return the figure as the content of a "pdf", "svg" or "png" file."""
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=preset.dpi, metadata=_UNDATED[kind])
    return content.getvalue()
