"""Compiled loops. They share a file because numba's disk cache misses edits to a callee in another one.

Importing numba is slow, so a function that needs this module imports it when it is called.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Floats, Ints

F = TypeVar("F", bound=Callable[..., Any])
Room = tuple[Floats, NDArray[np.int32]]
"""Working memory for `_score`."""

# A cell that holds this share of its group or more is deleted exactly, which bounds the rescoring at 32 passes.
# A smaller cell gets the sum of its rows' single deletions.
_EXACT_SHARE = 1 / 32


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(nogil=True, error_model="numpy")(function))


@compiled
def group_means(values: Floats, group: Ints, size: int) -> tuple[Floats, Floats]:
    """Return each group's mean, or NaN, and its largest magnitude. A constant group keeps its value, and gets 0."""
    total, lost, counts, largest = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    constant = np.full(size, np.nan)
    for i in range(len(values)):
        g, value = group[i], values[i]
        if counts[g] == 0:
            constant[g] = value
        elif constant[g] != value:
            constant[g] = np.nan
        summed = total[g] + value
        part = summed - total[g]
        lost[g] += (total[g] - (summed - part)) + (value - part)
        total[g] = summed
        counts[g] += 1
        largest[g] = max(largest[g], abs(value))
    for g in range(size):
        if np.isnan(constant[g]):
            constant[g] = (total[g] + lost[g]) / counts[g]
        else:
            largest[g] = 0
    return constant, largest


@compiled
def _block_end(values: Floats, start: int) -> int:
    end = start + 1
    while end < len(values) and values[end] == values[start]:
        end += 1
    return end


@compiled
def _insert(tree: Ints, counts: Ints, level: int) -> None:
    counts[level] += 1
    node = level + 1
    while node < len(tree):
        tree[node] += 1
        node += node & -node


@compiled
def _balance(tree: Ints, counts: Ints, level: int, held: int) -> int:
    """Count the rows in a Fenwick tree below `level`, minus those above it."""
    below, node = 0, level
    while node > 0:
        below += tree[node]
        node &= node - 1
    return 2 * below + counts[level] - held


@compiled
def _standardise(values: Floats) -> None:
    """Centre and scale in place. Shifting by a member first keeps small differences between large values."""
    first, mean, largest = values[0], 0.0, 0.0
    for i in range(len(values)):
        values[i] -= first
        mean += values[i]
        largest = max(largest, abs(values[i]))
    mean /= len(values)
    scale = 1 / largest if largest > 0 else 0.0
    for i in range(len(values)):
        values[i] = (values[i] - mean) * scale


@compiled
def _score(
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, out: Floats, deletions: Floats, room: Room
) -> None:
    """Write SROCC, PLCC, tau-b and pairwise accuracy of predictions x against ratings y into `out`.

    They are NaN for constant y. If `deletions` has rows, each gets the change in the four when that row alone is
    left out, or NaN where the update would be degenerate or lose precision.
    """
    n = len(x)
    out[:] = np.nan
    deletions[:] = np.nan
    if n < 2 or y[by_y[0]] == y[by_y[n - 1]]:
        return
    if x[by_x[0]] == x[by_x[n - 1]]:
        out[:3], out[3] = 0.0, 0.5
        deletions[:] = 0.0
        return

    # The distinct ratings ("levels"), with their sizes and their centred average ranks.
    xs, ys = room[0][0, :n], room[0][1, :n]
    level, level_of, edges = room[1][0, :n], room[1][1, :n], room[1][2, : n + 1]
    sorted_y = xs  # borrowed, until the predictions are put there
    for i in range(n):
        sorted_y[i] = y[by_y[i]]
    levels, start, untied_y, rank_yy = 0, 0, 0, 0.0
    while start < n:
        end = _block_end(sorted_y, start)
        for i in range(start, end):
            level_of[by_y[i]] = levels
        edges[levels] = start
        untied_y += (end - start) * start
        rank_yy += (end - start) * (0.5 * (start + end - n)) ** 2
        levels, start = levels + 1, end
    edges[levels] = n

    # From here on, rows are in the order of their predictions. A loop with one look-up overlaps its cache misses.
    for i in range(n):
        level[i] = level_of[by_x[i]]
    for i in range(n):
        ys[i] = sorted_y[edges[level[i]]]
    for i in range(n):
        xs[i] = x[by_x[i]]

    wanted = len(deletions) > 0
    m = n if wanted else 0
    concordance, rank_part, tied_x = np.empty(m), np.empty(m), np.empty(m, np.int32)
    x_ranks_at = np.zeros(levels)
    tree, counts = np.zeros(levels + 1, np.int64), np.zeros(levels, np.int64)
    start, untied_x, balance, rank_xx, rank_xy, y_ranks_below = 0, 0, 0, 0.0, 0.0, 0.0
    while start < n:
        end = _block_end(xs, start)
        a, y_ranks = 0.5 * (start + end - n), 0.0
        for i in range(start, end):
            lower = _balance(tree, counts, level[i], start)
            balance += lower
            y_ranks += 0.5 * (edges[level[i]] + edges[level[i] + 1] - n)
            if wanted:
                concordance[i] = lower
        for i in range(start, end):
            _insert(tree, counts, level[i])
        if wanted:
            for i in range(start, end):
                b = 0.5 * (edges[level[i]] + edges[level[i] + 1] - n)
                up_to = (
                    concordance[i] if end - start == 1 else _balance(tree, counts, level[i], end)
                )
                concordance[i] += up_to - 2 * b
                rank_part[i] = y_ranks_below + 0.5 * y_ranks + 0.25 * concordance[i] - a * b
                tied_x[i] = end - start
                x_ranks_at[level[i]] += a
        untied_x += (end - start) * start
        rank_xx += (end - start) * a * a
        rank_xy += a * y_ranks
        y_ranks_below, start = y_ranks_below + y_ranks, end

    _standardise(xs)
    _standardise(ys)
    xx, yy, xy = 0.0, 0.0, 0.0
    for i in range(n):
        xx, yy, xy = xx + xs[i] * xs[i], yy + ys[i] * ys[i], xy + xs[i] * ys[i]
    out[0] = min(1.0, max(-1.0, rank_xy / np.sqrt(rank_xx * rank_yy)))
    out[1] = min(1.0, max(-1.0, xy / np.sqrt(xx * yy)))
    out[2] = balance / np.sqrt(float(untied_x) * float(untied_y))
    out[3] = 0.5 + 0.5 * balance / untied_y
    if not wanted:
        return

    # Leaving a row out moves every other centred rank half a step toward it; the running sums price that in.
    below = 0.0
    for k in range(levels):
        here = x_ranks_at[k]
        x_ranks_at[k] = below + 0.5 * here
        below += here
    shrink = n / (n - 1)
    for i in range(n):
        tx, ty = float(tied_x[i]), float(edges[level[i] + 1] - edges[level[i]])
        pairs_x, pairs_y = untied_x - (n - tx), untied_y - (n - ty)
        left_xx, left_yy = xx - shrink * xs[i] * xs[i], yy - shrink * ys[i] * ys[i]
        if pairs_x == 0 or pairs_y == 0 or left_xx < 1e-6 * xx or left_yy < 1e-6 * yy:
            continue
        ranks_x = rank_xx - 0.25 * (n * (n - 1.0) - tx * (tx - 1))
        ranks_y = rank_yy - 0.25 * (n * (n - 1.0) - ty * (ty - 1))
        row, left = by_x[i], balance - concordance[i]
        deletions[row, 0] = (rank_xy + rank_part[i] + x_ranks_at[level[i]]) / np.sqrt(
            ranks_x * ranks_y
        ) - out[0]
        deletions[row, 1] = (xy - shrink * xs[i] * ys[i]) / np.sqrt(left_xx * left_yy) - out[1]
        deletions[row, 2] = left / np.sqrt(pairs_x * pairs_y) - out[2]
        deletions[row, 3] = 0.5 + 0.5 * left / pairs_y - out[3]


@compiled
def _without(values: Floats, order: Ints, first: int, last: int) -> tuple[Floats, Ints]:
    """Drop rows first to last (exclusive) from values and from their sorting."""
    gap = last - first
    kept, kept_order, k = np.empty(len(values) - gap), np.empty(len(values) - gap, np.int64), 0
    for row in order:
        if row < first or row >= last:
            kept_order[k] = row if row < first else row - gap
            kept[kept_order[k]] = values[row]
            k += 1
    return kept, kept_order


@compiled
def _score_groups(
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, starts: Ints, cells: Ints, room: Room
) -> tuple[Floats, Floats]:
    values = np.empty((len(starts) - 1, 4))
    changes = np.zeros((4, max(len(cells) - 1, 0)))
    nothing, rest, cell = np.empty((0, 4)), np.empty(4), 0
    for g in range(len(starts) - 1):
        lo, hi = starts[g], starts[g + 1]
        gx, gy, gbx, gby = x[lo:hi], y[lo:hi], by_x[lo:hi], by_y[lo:hi]
        if lo:
            gbx, gby = gbx - lo, gby - lo
        single = np.empty((hi - lo if len(cells) else 0, 4))
        _score(gx, gy, gbx, gby, values[g], single, room)
        while cell < len(cells) - 1 and cells[cell] < hi:
            first, last = cells[cell] - lo, cells[cell + 1] - lo
            for row in range(first, last):
                for k in range(4):
                    changes[k, cell] += single[row, k]
            large = last - first > 1 and last - first >= _EXACT_SHARE * (hi - lo)
            if (large or np.isnan(changes[0, cell])) and not np.isnan(values[g, 0]):
                rest_x, rest_by_x = _without(gx, gbx, first, last)
                rest_y, rest_by_y = _without(gy, gby, first, last)
                _score(rest_x, rest_y, rest_by_x, rest_by_y, rest, nothing, room)
                for k in range(4):
                    changes[k, cell] = rest[k] - values[g, k]
            cell += 1
    return values, changes


def score_groups(
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, starts: Ints, cells: Ints
) -> tuple[Floats, Floats]:
    """Score each group of rows, and each group without each of its cells.

    `by_x` and `by_y` sort the rows within groups.
    `starts` and `cells` are row offsets that end with the number of rows; an empty `cells` skips the deletions.
    Returns values (groups × 4) and changes (4 × cells); a change is NaN where the ratings left are constant.
    """
    longest = int(np.diff(starts).max(initial=0))
    room = np.empty((2, longest)), np.empty((3, longest + 1), np.int32)
    return _score_groups(x, y, by_x, by_y, starts, cells, room)


@compiled
def concordance_beyond(rank: Ints, y: Floats, starts: Ints, margin: float) -> tuple[Ints, Ints]:
    """Count each group's pairs whose ratings differ by more than `margin`, and its concordant minus discordant ones.

    Within a group, rows ascend in y, and `rank` is the prediction's dense rank from 0.
    """
    pairs, balance = np.zeros(len(starts) - 1, np.int64), np.zeros(len(starts) - 1, np.int64)
    for g in range(len(starts) - 1):
        lo, hi = starts[g], starts[g + 1]
        tree, counts, held = np.zeros(hi - lo + 1, np.int64), np.zeros(hi - lo, np.int64), 0
        for i in range(lo, hi):
            while y[i] - y[lo + held] > margin:
                _insert(tree, counts, rank[lo + held])
                held += 1
            pairs[g] += held
            balance[g] += _balance(tree, counts, rank[i], held)
    return pairs, balance


@compiled
def gaps_in_bins(
    x: Floats, y: Floats, weight: Floats, scale: float, wanted: NDArray[np.bool_], room: int
) -> tuple[Floats, Floats]:
    """Bin the pairs by their gap in x, which ascends, and sum the weights of those tied in y and of those concordant.

    Also list the gap and the signed weight of each such pair in a `wanted` bin: up to `room` of them.
    """
    sums, listed, n = np.zeros((len(wanted), 3)), np.empty((room, 2)), 0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            gap = x[j] - x[i]
            tied, concordant, both = y[j] == y[i], (y[j] > y[i]) & (gap > 0), weight[i] * weight[j]
            at = int(gap * scale)
            sums[at, 0] += tied * both
            sums[at, 1] += concordant * both
            sums[at, 2] += 1
            if wanted[at] and (tied or concordant):
                listed[n, 0], listed[n, 1] = gap, both if tied else -both
                n += 1
    return sums, listed[:n]


@compiled
def agreeing_pairs(x: Floats, y: Floats, epsilon: float) -> Floats:
    """Count, for each row, the others with which its relation in x, up to epsilon, is its relation in y."""
    counts = np.zeros(len(x))
    for i in range(len(x)):
        agreeing = -1
        for j in range(len(x)):
            gap = x[j] - x[i]
            agreeing += ((gap > epsilon) == (y[j] > y[i])) & ((-gap > epsilon) == (y[j] < y[i]))
        counts[i] = agreeing
    return counts
