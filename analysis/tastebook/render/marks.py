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
from matplotlib.ticker import MaxNLocator

from tastebook.render.presets import Colours, palette

MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#444444"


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
        cut = space if space > 0 else max(rest.rfind(mark, width // 3, width) for mark in "_-/.") + 1 or width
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


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), [wrap(ax, name, 0.37) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    for row in range(0, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(nbins=min(8, max(3, _characters(ax, 0.55) // 6)), steps=[1, 2, 5, 10]))
    ax.grid(axis="x", color="#DDDDDD", linewidth=0.5)


def dots(
    ax: Axes,
    table: pd.DataFrame,
    *,
    rows: str,
    value: str,
    series: str | None = None,
    coloured: str | None = None,
    colours: Colours = None,
    scale: float = 1,
    lines: Mapping[str, float] | None = None,
) -> None:
    """Draw a dot and an interval for each table row. `rows`, `series` and `coloured` name its columns.

    `lines` are reference values by name, and are in the legend unless the name is empty.
    """
    names = list(table[rows].unique())
    parts = dict(list(table.groupby(series, sort=False))) if series else {"": table}
    shades = palette(list(table[coloured].unique()), colours) if coloured else {}
    step, entries = 0.8 / len(parts), {}
    for i, ((label, part), marker) in enumerate(zip(parts.items(), cycle(MARKERS), strict=False)):
        y = part[rows].map(names.index).to_numpy(float) + (i - (len(parts) - 1) / 2) * step
        shade = [shades[name] for name in part[coloured]] if coloured else GREY
        hollow = i % 2 == 1 and series != coloured
        ax.hlines(y, scale * part["ci_low"], scale * part["ci_high"], colors=shade, linewidth=1.2)
        ax.scatter(
            scale * part[value], y, s=18, marker=marker, edgecolors=shade, c="white" if hollow else shade, zorder=3
        )
        if series and (len(parts) > 1 or series == coloured):
            key = shades[label] if series == coloured else GREY
            entries[label] = Line2D([], [], marker=marker, color=key, mfc="white" if hollow else key, ls="", ms=4.5)
    for (label, x), style in zip((lines or {}).items(), cycle(["--", ":", "-.", (0, (6, 1))]), strict=False):
        line = ax.axvline(scale * x, color="#777777", linewidth=0.9, linestyle=style)
        if label:
            entries[label] = line
    name_rows(ax, names)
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
    for (label, part), marker in zip(parts.items(), cycle(MARKERS), strict=False):
        part = part.sort_values(x)
        at = part[x].to_numpy(float)
        (entries[label],) = ax.plot(at, scale * part[value], marker=marker, ms=3.5, lw=1.2, color=shades[label])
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


def heat(ax: Axes, table: pd.DataFrame, *, rows: str, columns: str, chance: float | None, lower: bool) -> None:
    """Draw the `text` column in cells that are darker for a better `value`, counted from chance where that is known."""
    import seaborn

    down, across = list(table[rows].unique()), list(table[columns].unique())
    values, text = (
        table.pivot(index=rows, columns=columns, values=name).loc[down, across] for name in ("value", "text")
    )
    seaborn.heatmap(
        values,
        annot=text.fillna(""),
        fmt="",
        cmap="Blues_r" if lower else "Blues",
        vmin=chance,
        vmax=None if chance is None else max(table["value"].max(), chance + 0.1),
        cbar=False,
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
        ax=ax,
    )
    ax.set_yticks(np.arange(len(down)) + 0.5, [wrap(ax, name, 0.37) for name in down], parse_math=False)
    crowded = _characters(ax, 0.55 / len(across)) < 10
    names = [wrap(ax, name, 0.4 if crowded else 0.55 / len(across)) for name in across]
    ax.set_xticks(np.arange(len(across)) + 0.5, names, parse_math=False, rotation=90 * crowded)
    ax.tick_params(length=0)
