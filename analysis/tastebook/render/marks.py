"""The marks that every plot is drawn with: dots with intervals, curves, bars and heat maps.

Each function takes axes and a tidy table, and is told which columns to draw. None computes a
statistic. Labels come from users' files, so they are wrapped to fit, and are set with
`parse_math=False`: otherwise matplotlib would read a name with dollar signs as a formula.

seaborn draws all but the dots. It takes almost a second to import, and `tastebook eval` draws
nothing, so each function imports it when it is called.
"""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from tastebook.render.presets import MARKERS, POINTS_PER_INCH, TALLEST, Colours, marker_of, palette

GREY = "#444444"
_GRID_COLOUR = "#DDDDDD"
_REFERENCE_LINE_STYLES = ("--", ":", "-.", (0, (6, 1)))
_HEIGHT_FOR_ROWS = POINTS_PER_INCH * TALLEST - 90
"""The points that the tallest figure has for its rows, after its legend and its x axis."""
_ROW_NAME_SHARE = 0.42
"""The share of a figure's width that the names of its rows may take."""
_CELLS_SHARE = 0.52
"""The share that is then left for dots or cells."""
# As multiples of the font size.
_CHARACTER_WIDTH = 0.6
_LINE_HEIGHT = 1.25
# A heat map's column needs this many characters' width for a number, and for an unrotated name.
_ROOM_FOR_NUMBER = 6
_ROOM_FOR_NAME = 10
_LONGEST_UPRIGHT_LINE = 22
_MAX_BANDS = 5


def _characters(ax: Axes, share: float) -> int:
    """Return about how many characters fit in a share of the width that these axes have."""
    subplot = ax.get_subplotspec()
    n_columns = subplot.get_gridspec().ncols if subplot else 1
    width = ax.figure.bbox.width / ax.figure.dpi * POINTS_PER_INCH / n_columns
    return max(8, int(share * width / (_CHARACTER_WIDTH * rcParams["font.size"])))


def _line_break(text: str, width: int) -> int:
    """Return where to end a line: at a space, or else after an identifier's punctuation."""
    earliest = width // 3
    space = text.rfind(" ", earliest, width + 1)
    if space > 0:
        return space
    punctuation = max(text.rfind(mark, earliest, width) for mark in "_-/.")
    if punctuation >= 0:
        return punctuation + 1
    return width


def wrap(ax: Axes, text: str, share: float) -> str:
    """Break text into lines that fit a share of the figure's width."""
    width = _characters(ax, share)
    lines = []
    rest = " ".join(text.split())
    while len(rest) > width:
        end = _line_break(rest, width)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return "\n".join([*lines, rest])


def finish(ax: Axes, table: pd.DataFrame, xlabel: str, ylabel: str = "") -> Axes:
    """Label the axes and return them. A table from simulated data says so in its attrs."""
    if table.attrs.get("simulated"):
        xlabel += " (simulated data)"
    share = 0.78 if ylabel else 0.56  # a plot with no y label has the names of rows there
    ax.set_xlabel(wrap(ax, xlabel, share), parse_math=False)
    ax.set_ylabel("\n".join(textwrap.wrap(ylabel, 28)), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    """Set a legend above the axes, in as many columns as fit. `entries` maps labels to artists."""
    if not entries:
        return
    labels = [wrap(ax, label, 0.8) for label in entries]
    lines = "\n".join(labels).split("\n")
    column_width = max(len(line) for line in lines) + 6  # with the symbol and the spacing
    n_that_fit = _characters(ax, 0.95) // column_width
    box = ax.legend(
        list(entries.values()),
        labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=max(1, min(len(labels), n_that_fit)),
        frameon=False,
        borderaxespad=0.2,
        borderpad=0.1,
        handlelength=1.5,
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.25,
    )
    for text in box.get_texts():
        text.set_parse_math(False)


def _fitted_row_name(ax: Axes, name: str, max_lines: int) -> str:
    """Wrap a name. If it is too long, drop its middle, since names often differ at their ends."""
    lines = wrap(ax, name, _ROW_NAME_SHARE).split("\n")
    if len(lines) <= max_lines:
        return "\n".join(lines)
    width = _characters(ax, _ROW_NAME_SHARE)
    if max_lines > 1:
        head = "\n".join(lines[: max_lines - 1]) + "\n"
        tail_length = width - 1
    else:
        head = name[: width // 2]
        tail_length = width // 2 - 1
    return f"{head}…{name[-tail_length:]}"


def _name_rows(ax: Axes, names: Sequence[str], positions: Sequence[float]) -> None:
    """Write names down the y axis. If a page is too short, they are cut, and then set smaller."""
    row_height = _HEIGHT_FOR_ROWS / len(names)
    font_size = rcParams["font.size"]
    max_lines = max(1, int(row_height / (_LINE_HEIGHT * font_size)))
    labels = [_fitted_row_name(ax, name, max_lines) for name in names]
    font_size = min(font_size, row_height / _LINE_HEIGHT)
    ax.set_yticks(positions, labels, parse_math=False, fontsize=font_size)
    ax.tick_params(axis="y", length=0)


def _lay_out_rows(ax: Axes, table: pd.DataFrame, rows: str, panels: str | None) -> pd.Series:
    """Name and stripe the rows, under a title for each panel. Return each table row's y."""
    panel_column = panels if panels else rows
    keys = list(zip(table[panel_column], table[rows], strict=True))
    names: list[str] = []
    y_of_title: dict[str, int] = {}
    y_of_row: dict[tuple[str, str], int] = {}
    for panel, row in dict.fromkeys(keys):
        if panels and panel not in y_of_title:
            y_of_title[panel] = len(names)
            names.append(panel)
        y_of_row[panel, row] = len(names)
        names.append(row)
    _name_rows(ax, names, range(len(names)))
    ax.set_ylim(len(names) - 0.5, -0.5)

    for y in y_of_title.values():
        ax.get_yticklabels()[y].set_fontweight("bold")
        ax.axhline(y + 0.5, color=GREY, linewidth=0.6)
        ax.axhspan(y - 0.5, y + 0.5, color="white", linewidth=0, zorder=1.9)  # hides the grid
    every_other_row = list(y_of_row.values())[::2]
    for y in every_other_row:
        ax.axhspan(y - 0.5, y + 0.5, color="#F3F3F3", linewidth=0, zorder=0)

    n_ticks = min(8, max(3, _characters(ax, _CELLS_SHARE) // 6))
    ax.xaxis.set_major_locator(MaxNLocator(nbins=n_ticks, steps=[1, 2, 5, 10]))
    ax.grid(axis="x", color=_GRID_COLOUR, linewidth=0.5)
    return pd.Series([y_of_row[key] for key in keys], table.index, dtype=float)


def _split_by(table: pd.DataFrame, column: str | None) -> dict[str, pd.DataFrame]:
    """Return the rows for each value of a column, in order of appearance, or all under ""."""
    if not column:
        return {"": table}
    return dict(list(table.groupby(column, sort=False)))


def _match_markers_to_colours(points: PathCollection, colours: Sequence[str]) -> None:
    """Give each dot its colour's marker, so that models can be told apart in greyscale."""
    styles = [MarkerStyle(marker_of(colour)) for colour in colours]
    points.set_paths([style.get_path().transformed(style.get_transform()) for style in styles])


def _legend_dot(marker: str, colour: str, hollow: bool) -> Line2D:
    fill = "white" if hollow else colour
    return Line2D([], [], marker=marker, color=colour, mfc=fill, linestyle="", markersize=4.5)


def _reference_lines(ax: Axes, lines: Mapping[str, float], scale: float) -> dict[str, Line2D]:
    """Draw a vertical line at each value, and return the named ones for the legend."""
    entries = {}
    for label, style in zip(lines, cycle(_REFERENCE_LINE_STYLES), strict=False):
        line = ax.axvline(scale * lines[label], color="#777777", linewidth=0.9, linestyle=style)
        if label:
            entries[label] = line
    return entries


def dots(
    ax: Axes,
    table: pd.DataFrame,
    *,
    rows: str,
    value: str,
    panels: str | None = None,
    series: str | None = None,
    coloured: str | None = None,
    colours: Colours = None,
    scale: float = 1,
    lines: Mapping[str, float] | None = None,
) -> None:
    """Draw a dot for each table row, with a line from its `ci_low` to its `ci_high`.

    Parameters:
        ax: The axes to draw on.
        table: A row for each dot.
        rows: The column whose values are written down the y axis.
        value: The column that gives a dot's x.
        panels: A column that groups the rows under bold titles.
        series: A column that tells apart several dots in one row.
        coloured: The column that gives a dot's colour. Without it, dots are grey.
        colours: Colours by the values of `coloured`.
        scale: A factor for every x, such as 100 for percent.
        lines: Reference values by name. Each is in the legend unless its name is empty.
    """
    table = table.reset_index(drop=True)
    row_y = _lay_out_rows(ax, table, rows, panels)
    parts = _split_by(table, series)
    colour_of = palette(list(table[coloured].unique()), colours) if coloured else {}
    colour_shows_series = series == coloured
    # Filled and hollow dots can tell two series apart. More need the markers too.
    marker_follows_colour = bool(coloured) and (colour_shows_series or len(parts) <= 2)
    spacing = 0.8 / len(parts)

    entries = {}
    for i, (label, part) in enumerate(parts.items()):
        y = row_y[part.index] + (i - (len(parts) - 1) / 2) * spacing
        dot_colours = [colour_of[name] for name in part[coloured]] if coloured else [GREY]
        marker = MARKERS[i % len(MARKERS)]
        hollow = i % 2 == 1 and not colour_shows_series
        low = scale * part["ci_low"]
        high = scale * part["ci_high"]
        ax.hlines(y, low, high, colors=dot_colours, linewidth=1.2)
        fill = "white" if hollow else dot_colours
        points = ax.scatter(
            scale * part[value], y, s=18, marker=marker, edgecolors=dot_colours, c=fill, zorder=3
        )
        if marker_follows_colour:
            _match_markers_to_colours(points, dot_colours)

        if series and colour_shows_series:
            entries[label] = _legend_dot(marker_of(colour_of[label]), colour_of[label], hollow)
        elif len(parts) > 1:
            entries[label] = _legend_dot("o" if marker_follows_colour else marker, GREY, hollow)
    if lines:
        entries.update(_reference_lines(ax, lines, scale))
    legend(ax, entries)


def _line(ax: Axes, x: np.ndarray, y: pd.Series, style: Mapping[str, Any]) -> None:
    """Draw one line through the points, with a gap wherever y is missing."""
    import seaborn as sns

    values = y.to_numpy(float, na_value=np.nan)
    if np.isnan(values).all():  # seaborn fails on a line with no points
        return
    # seaborn drops missing points and joins their neighbours, which would show values that we do
    # not have. So each stretch between them is a "unit", which gets a line of its own.
    stretches = np.isnan(values).cumsum()
    sns.lineplot(
        x=x, y=values, units=stretches, estimator=None, sort=False, legend=False, ax=ax, **style
    )


def curves(
    ax: Axes,
    table: pd.DataFrame,
    *,
    x: str,
    value: str,
    series: str,
    colours: Colours,
    scale: float = 1,
    dashed: Collection[str] = (),
) -> None:
    """Draw `value` against `x` for each series, with a band from `ci_low` to `ci_high` if any.

    Many bands would hide the lines, so past five series the intervals become whiskers. The series
    in `dashed` are references, and get neither markers nor intervals.
    """
    parts = _split_by(table, series)
    colour_of = palette(list(parts), colours)
    entries = {}
    for label, part in parts.items():
        part = part.sort_values(x)
        colour = colour_of[label]
        positions = part[x].to_numpy(float)
        style: dict[str, Any] = {"color": colour, "markeredgecolor": colour, "markeredgewidth": 1}
        if label in dashed:
            style.update(linestyle="--", linewidth=1)
        else:
            style.update(marker=marker_of(colour), markersize=3.5, linewidth=1.2)
        _line(ax, positions, scale * part[value], style)
        entries[label] = Line2D([], [], **style)

        has_intervals = "ci_low" in part and np.isfinite(part["ci_low"]).any()
        if has_intervals and label not in dashed:
            low = scale * part["ci_low"]
            high = scale * part["ci_high"]
            if len(parts) <= _MAX_BANDS:
                ax.fill_between(positions, low, high, color=colour, alpha=0.13, linewidth=0)
            else:
                ax.vlines(positions, low, high, color=colour, alpha=0.35, linewidth=0.7)
    ax.grid(axis="y", color=_GRID_COLOUR, linewidth=0.5)
    legend(ax, entries)


def bars(
    ax: Axes, table: pd.DataFrame, *, x: str, value: str, series: str, scale: float = 1
) -> None:
    """Draw a distribution that is already counted: at each `x`, a bar for each series."""
    import seaborn as sns

    colour_of = palette(list(table[series].unique()), None)
    sns.barplot(
        x=table[x].to_numpy(float),
        y=scale * table[value].to_numpy(float, na_value=np.nan),
        hue=table[series].to_numpy(object),
        hue_order=list(colour_of),
        palette=colour_of,
        saturation=1,  # seaborn would otherwise dull the colours
        native_scale=True,  # x is a number, so a rating that nobody gave leaves a gap
        errorbar=None,
        legend=False,
        ax=ax,
    )
    ax.grid(axis="y", color=_GRID_COLOUR, linewidth=0.5)
    legend(ax, {label: Patch(color=colour) for label, colour in colour_of.items()})


def _upright_column_name(name: str, room: float) -> str:
    """Return a name to set on its side: in as many lines as its column has room for, or cut."""
    lines = textwrap.wrap(name, _LONGEST_UPRIGHT_LINE)
    max_lines = max(1, int(room * _CHARACTER_WIDTH / _LINE_HEIGHT))
    if len(lines) <= max_lines:
        return "\n".join(lines)
    half = _LONGEST_UPRIGHT_LINE // 2
    return f"{name[: half - 1]}…{name[-half:]}"


def _name_columns(ax: Axes, names: Sequence[str], room: float) -> None:
    """Write names under a heat map's columns, which are `room` characters wide."""
    if room >= _ROOM_FOR_NAME:
        labels = [wrap(ax, name, _CELLS_SHARE / len(names)) for name in names]
        rotation = 0
    else:
        labels = [_upright_column_name(name, room) for name in names]
        rotation = 90
    font_size = rcParams["font.size"] * min(1, room / 1.9)  # a line is 1.9 characters high
    centres = np.arange(len(names)) + 0.5
    ax.set_xticks(centres, labels, parse_math=False, rotation=rotation, fontsize=font_size)


def heat(
    ax: Axes, table: pd.DataFrame, *, rows: str, columns: str, chance: float | None, lower: bool
) -> None:
    """Draw a heat map whose cells are darker for a better `value`.

    The colours start from `chance`, if that is given. `lower` says that lower values are better.
    A cell holds its `text` and its `mark`. Where text has no room, a legend gives the scale.
    """
    import seaborn as sns

    if table[columns].nunique() > max(table[rows].nunique(), 4):
        # A page has more room downward, so the longer side goes there.
        heat(ax, table, rows=columns, columns=rows, chance=chance, lower=lower)
        return
    row_names = list(table[rows].unique())
    column_names = list(table[columns].unique())
    values = table.pivot(index=rows, columns=columns, values="value").loc[row_names, column_names]
    # The colour scale spans at least 0.1, so that models near chance do not look dark.
    top = None if chance is None else max(table["value"].max(), chance + 0.1)
    sns.heatmap(
        values.to_numpy(float, na_value=np.nan),
        cmap="Blues_r" if lower else "Blues",
        vmin=chance,
        vmax=top,
        linewidths=0.5,
        cbar=False,
        xticklabels=False,  # the names are fitted to the page below
        yticklabels=False,
        ax=ax,
    )
    cells = ax.collections[-1]

    room = _CELLS_SHARE * _characters(ax, 1) / len(column_names)
    numbers_fit = room >= _ROOM_FOR_NUMBER
    for row in table.to_dict("records"):
        text = row["text"] + row["mark"] if numbers_fit else row["mark"]
        if text:
            x = column_names.index(row[columns]) + 0.5
            y = row_names.index(row[rows]) + 0.5
            red, green, blue, _ = cells.to_rgba(row["value"])
            is_dark = red + green + blue < 1.6
            ax.text(x, y, text, ha="center", va="center", color="white" if is_dark else "black")
    if not numbers_fit:
        lowest_middle_highest = table.sort_values("value").iloc[[0, len(table) // 2, -1]]
        entries = {}
        for row in lowest_middle_highest.to_dict("records"):
            entries[row["text"]] = Patch(color=tuple(cells.to_rgba(row["value"])))
        legend(ax, entries)

    _name_rows(ax, row_names, (np.arange(len(row_names)) + 0.5).tolist())
    _name_columns(ax, column_names, room)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
