"""The marks that every plot is drawn with: dots with intervals, lines with bands, and text that fits."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from tastebook.render.presets import MARKERS, TALLEST, Colours, marker_of, palette

GREY = "#444444"
_ROOM = 72 * TALLEST - 90
"""The points that a figure has for its rows."""


def _characters(ax: Axes, share: float) -> int:
    """About how many characters fit in a share of the width that these axes have to themselves."""
    spec = ax.get_subplotspec()
    width = ax.figure.bbox.width / ax.figure.dpi * 72 / (spec.get_gridspec().ncols if spec else 1)
    return max(8, int(share * width / (0.6 * rcParams["font.size"])))


def wrap(ax: Axes, text: str, share: float) -> str:
    """Break text to fit a share of the width, at spaces or else after the punctuation of an identifier."""
    width, lines, rest = _characters(ax, share), [], " ".join(text.split())
    while len(rest) > width:
        space = rest.rfind(" ", width // 3, width + 1)
        cut = (
            space
            if space > 0
            else max(rest.rfind(mark, width // 3, width) for mark in "_-/.") + 1 or width
        )
        lines.append(rest[:cut])
        rest = rest[cut:].lstrip()
    return "\n".join([*lines, rest])


def finish(ax: Axes, table: pd.DataFrame, xlabel: str, ylabel: str = "") -> Axes:
    """Label the axes. A table from simulated data says so in its attrs."""
    xlabel += " (simulated data)" if table.attrs.get("simulated") else ""
    ax.set_xlabel(wrap(ax, xlabel, 0.78 if ylabel else 0.56), parse_math=False)
    ax.set_ylabel("\n".join(textwrap.wrap(ylabel, 28)), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    """Set a legend above the axes, in as many columns as fit."""
    if not entries:
        return
    labels = [wrap(ax, label, 0.8) for label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), _characters(ax, 0.95) // (longest + 6)))
    box = ax.legend(
        list(entries.values()), labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False,
        borderaxespad=0.2, borderpad=0.1, handlelength=1.5, handletextpad=0.4, columnspacing=1, labelspacing=0.25,
    )  # fmt: skip
    for text in box.get_texts():
        text.set_parse_math(False)


def _row_names(ax: Axes, names: Sequence[str], places: Sequence[float]) -> None:
    """Where a page is too short for every line of every name, a name loses its middle, and then the type shrinks."""
    pitch, size = _ROOM / len(names), rcParams["font.size"]
    most, width = max(1, int(pitch / (1.25 * size))), _characters(ax, 0.37)

    def fitted(name: str) -> str:
        lines = wrap(ax, name, 0.37).split("\n")
        if len(lines) <= most:
            return "\n".join(lines)
        head = "\n".join([*lines[: most - 1], ""]) if most > 1 else name[: width // 2]
        return f"{head}…{name[-(width if most > 1 else width // 2) + 1 :]}"

    ax.set_yticks(
        places, list(map(fitted, names)), parse_math=False, fontsize=min(size, pitch / 1.25)
    )
    ax.tick_params(axis="y", length=0)


def _lay_rows(ax: Axes, table: pd.DataFrame, rows: str, panels: str | None) -> pd.Series:
    """Name the rows, under a title for each panel, and return each table row's place."""
    keys, titles = list(zip(table[panels or rows], table[rows], strict=True)), []
    names: list[str] = []
    places: dict[tuple[str, str], int] = {}
    for panel, row in dict.fromkeys(keys):
        if panels and not any(panel == other for other, _ in places):
            titles.append(len(names))
            names.append(panel)
        places[panel, row] = len(names)
        names.append(row)
    _row_names(ax, names, range(len(names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    for place in titles:
        ax.get_yticklabels()[place].set_fontweight("bold")
        ax.axhline(place + 0.5, color=GREY, linewidth=0.6)
        ax.axhspan(place - 0.5, place + 0.5, color="white", linewidth=0, zorder=1.9)
    for place in list(places.values())[::2]:
        ax.axhspan(place - 0.5, place + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    ax.xaxis.set_major_locator(
        MaxNLocator(nbins=min(8, max(3, _characters(ax, 0.55) // 6)), steps=[1, 2, 5, 10])
    )
    ax.grid(axis="x", color="#DDDDDD", linewidth=0.5)
    return pd.Series([places[key] for key in keys], table.index, dtype=float)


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
    """Draw a dot and an interval for each table row. `rows`, `panels`, `series` and `coloured` name its columns.

    `lines` are reference values by name, and are in the legend unless the name is empty.
    """
    table = table.reset_index(drop=True)
    places, parts = (
        _lay_rows(ax, table, rows, panels),
        dict(list(table.groupby(series, sort=False))) if series else {"": table},
    )
    shades = palette(list(table[coloured].unique()), colours) if coloured else {}
    step, entries = 0.8 / len(parts), {}
    for i, ((label, part), marker) in enumerate(zip(parts.items(), cycle(MARKERS), strict=False)):
        y = places[part.index] + (i - (len(parts) - 1) / 2) * step
        shade = [shades[name] for name in part[coloured]] if coloured else [GREY]
        hollow = i % 2 == 1 and series != coloured
        ax.hlines(y, scale * part["ci_low"], scale * part["ci_high"], colors=shade, linewidth=1.2)
        points = ax.scatter(
            scale * part[value],
            y,
            s=18,
            marker=marker,
            edgecolors=shade,
            c="white" if hollow else shade,
            zorder=3,
        )
        if coloured and (series == coloured or len(parts) < 3):  # the fill tells two series apart
            styles = [MarkerStyle(marker_of(one)) for one in shade]
            points.set_paths(
                [style.get_path().transformed(style.get_transform()) for style in styles]
            )
            marker = marker_of(shade[0]) if series == coloured else "o"
        if series and (len(parts) > 1 or series == coloured):
            key = shades[label] if series == coloured else GREY
            entries[label] = Line2D(
                [], [], marker=marker, color=key, mfc="white" if hollow else key, ls="", ms=4.5
            )
    for (label, x), style in zip(
        (lines or {}).items(), cycle(["--", ":", "-.", (0, (6, 1))]), strict=False
    ):
        line = ax.axvline(scale * x, color="#777777", linewidth=0.9, linestyle=style)
        if label:
            entries[label] = line
    legend(ax, entries)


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
    """Draw a line for each series. Past five series, bands would hide the lines, so intervals become whiskers."""
    parts = dict(list(table.groupby(series, sort=False)))
    shades, entries = palette(list(parts), colours), {}
    for label, part in parts.items():
        part, marker = part.sort_values(x), marker_of(shades[label])
        at = part[x].to_numpy(float)
        (entries[label],) = ax.plot(
            at, scale * part[value], marker=marker, ms=3.5, lw=1.2, color=shades[label]
        )
        if label in dashed:
            entries[label].set(linestyle="--", marker="", linewidth=1)
        elif "ci_low" in part and np.isfinite(part["ci_low"]).any():
            low, high = scale * part["ci_low"], scale * part["ci_high"]
            if len(parts) <= 5:
                ax.fill_between(at, low, high, color=shades[label], alpha=0.13, linewidth=0)
            else:
                ax.vlines(at, low, high, color=shades[label], alpha=0.35, linewidth=0.7)
    ax.grid(axis="y", color="#DDDDDD", linewidth=0.5)
    legend(ax, entries)


def heat(
    ax: Axes, table: pd.DataFrame, *, rows: str, columns: str, chance: float | None, lower: bool
) -> None:
    """Draw cells that are darker for a better `value`, counted from chance where that is known.

    A cell holds its `text` and its `mark`. Where there is no room for text, a legend gives the scale.
    """
    if table[columns].nunique() > max(table[rows].nunique(), 4):  # a page has more room downward
        rows, columns = columns, rows
    down, across = list(table[rows].unique()), list(table[columns].unique())
    values = table.pivot(index=rows, columns=columns, values="value").loc[down, across]
    top = None if chance is None else max(table["value"].max(), chance + 0.1)
    cells = ax.pcolormesh(
        values, cmap="Blues_r" if lower else "Blues", vmin=chance, vmax=top, ec="white", lw=0.5
    )
    ax.set_ylim(len(down), 0)
    room = 0.55 * _characters(ax, 1) / len(across)
    for row in table.to_dict("records"):
        x, y, dark = (
            across.index(row[columns]),
            down.index(row[rows]),
            sum(cells.to_rgba(row["value"])[:3]) < 1.6,
        )
        if text := (row["text"] if room >= 6 else "") + row["mark"]:
            ax.text(
                x + 0.5, y + 0.5, text, ha="center", va="center", color="white" if dark else "black"
            )
    if room < 6:
        steps = table.sort_values("value").iloc[[0, len(table) // 2, -1]]
        legend(
            ax,
            {
                row["text"]: Patch(color=tuple(cells.to_rgba(row["value"])))
                for row in steps.to_dict("records")
            },
        )
    _row_names(ax, down, (np.arange(len(down)) + 0.5).tolist())
    names = [wrap(ax, name, 0.55 / len(across)) for name in across]
    if room < 10:
        names = [name if len(name) <= 22 else f"{name[:10]}…{name[-11:]}" for name in across]
    size = rcParams["font.size"] * min(1, room / 1.9)
    ax.set_xticks(
        np.arange(len(across)) + 0.5,
        names,
        parse_math=False,
        rotation=90 if room < 10 else 0,
        fontsize=size,
    )
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
