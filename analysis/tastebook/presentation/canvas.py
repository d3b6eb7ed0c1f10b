"""Draw a chart at its final size, and save it."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tastebook.presentation import plots
from tastebook.presentation.blocks import Chart
from tastebook.presentation.presets import PRESETS, Preset

_PAD = 3.0
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@cache
def _style(preset: Preset) -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return defaults | {
        "font.family": ["DejaVu Sans", *(font for font in _FALLBACK_FONTS if font in installed)],
        "font.size": preset.font_size,
        "axes.linewidth": 0.6,
        "axes.formatter.useoffset": False,
        "pdf.fonttype": 42,  # TrueType: publishers reject Type 3
        "svg.hashsalt": "tastebook",
        "text.hinting": "no_hinting",  # so that text measures the same at every resolution
        "text.parse_math": False,
    }


def _height(ax: Axes, preset: Preset) -> float:
    """The height of the axes in points: what its rows need, or else a landscape shape."""
    if not ax.yaxis_inverted():
        return min(0.5 * preset.width * 72, 190)
    labels = ax.get_yticklabels()
    lines = max(label.get_text().count("\n") + 1 for label in labels)
    series = len(ax.collections) // 2
    return len(labels) * max(1.25 * preset.font_size * lines + 5, 7.5 * series + 4)


def _fit(figure: Figure, ax: Axes, preset: Preset) -> None:
    """Keep the preset's width exactly, and grow the height until everything has room."""
    width, height = preset.width * 72, _height(ax, preset)
    for _ in range(2):
        frame, beside, beneath = ax.bbox.frozen(), ax.yaxis.get_tightbbox(), ax.xaxis.get_tightbbox()
        assert beside is not None and beneath is not None  # noqa: PT018
        key = ax.get_legend()
        left, bottom = frame.x0 - beside.x0 + _PAD, frame.y0 - beneath.y0 + _PAD
        top = (key.get_window_extent().y1 - frame.y1 if key else preset.font_size / 2) + _PAD
        right = 1.7 * preset.font_size
        total = bottom + height + top
        figure.set_size_inches(preset.width, total / 72)
        ax.set_position((left / width, bottom / total, 1 - (left + right) / width, height / total))


def draw(chart: Chart, colours: Mapping[str, str], simulated: bool, preset: Preset = PRESETS["book"]) -> Figure:
    with matplotlib.rc_context(_style(preset)):
        figure = Figure(figsize=(preset.width, 3), dpi=72)
        FigureCanvasAgg(figure)
        ax, data = figure.add_subplot(), chart.data.copy()
        data.attrs = {"simulated": simulated, "colours": dict(colours)}
        getattr(plots, f"plot_{chart.plot}")(data, ax=ax)
        _fit(figure, ax, preset)
    return figure


def save(figure: Figure, formats: Sequence[str], preset: Preset = PRESETS["book"]) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context(_style(preset)):
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=preset.dpi, metadata=_UNDATED[kind])
            files[kind] = buffer.getvalue()
    return files
