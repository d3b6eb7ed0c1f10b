"""The compiled loops, chief of which scores four metrics and all their deletions in one pass.

The jackknife needs each metric without each row. Recomputing it n times would take O(n² log n), so
`_score` updates its sums instead, in O(n log n) all told. Throughout, `x` is the predictions and
`y` the ratings, and `by_x` and `by_y` are the orders that sort them.

The loops share a file because numba's disk cache misses edits to a callee in another one.
Importing numba is slow, so a function that needs this module imports it when it is called.

The four metrics are SROCC, PLCC, Kendall's tau-b and pairwise accuracy. A *deletion* is the change
in a metric when some rows are left out. A *cell* is the rows of a group that are left out together,
such as one user's ratings of one prompt's images.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tastebook.core.arrays import Floats, Ints

F = TypeVar("F", bound=Callable[..., Any])
Scratch = tuple[Floats, NDArray[np.int32]]
"""Working memory for `_score`, which is allocated once for all groups."""

# A cell that holds this share of its group or more is deleted exactly, by scoring the rest again.
# That happens at most 32 times a group. A smaller cell gets the sum of its rows' single deletions.
_EXACT_SHARE = 1 / 32


def compiled(function: F) -> F:
    """Compile a function with numba. It releases the GIL, and dividing by 0 gives NaN or inf."""
    try:
        return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(nogil=True, error_model="numpy")(function))


@compiled
def group_means(values: Floats, group: Ints, size: int) -> tuple[Floats, Floats]:
    """Return each group's mean, or NaN, and the largest magnitude that went into it.

    A constant group keeps its value exactly. Its magnitude is given as 0, to show that.
    """
    total = np.zeros(size)
    lost = np.zeros(size)
    counts = np.zeros(size)
    largest = np.zeros(size)
    means = np.full(size, np.nan)  # until the end, it holds only constant groups' values
    for i in range(len(values)):
        g = group[i]
        value = values[i]
        if counts[g] == 0:
            means[g] = value
        elif means[g] != value:
            means[g] = np.nan
        # Compensated summation (Knuth's TwoSum): `lost` gathers what each addition rounds away.
        summed = total[g] + value
        part = summed - total[g]
        lost[g] += (total[g] - (summed - part)) + (value - part)
        total[g] = summed
        counts[g] += 1
        largest[g] = max(largest[g], abs(value))
    for g in range(size):
        if np.isnan(means[g]):
            means[g] = (total[g] + lost[g]) / counts[g]
        else:
            largest[g] = 0
    return means, largest


@compiled
def _block_end(values: Floats, start: int) -> int:
    """Return where the block of equal values that begins at `start` ends."""
    end = start + 1
    while end < len(values) and values[end] == values[start]:
        end += 1
    return end


@compiled
def _insert(tree: Ints, counts: Ints, level: int) -> None:
    """Add a row at `level` to a Fenwick tree, which counts rows below a level in O(log n)."""
    counts[level] += 1
    node = level + 1
    while node < len(tree):
        tree[node] += 1
        node += node & -node


@compiled
def _balance(tree: Ints, counts: Ints, level: int, held: int) -> int:
    """Return how many of the `held` rows in a Fenwick tree are below `level`, less those above."""
    below = 0
    node = level
    while node > 0:
        below += tree[node]
        node &= node - 1
    return 2 * below + counts[level] - held


@compiled
def _standardise(values: Floats) -> None:
    """Centre and scale values in place, so that their squares neither overflow nor vanish."""
    # Shifting by one of them first keeps small differences between large values.
    first = values[0]
    mean = 0.0
    largest = 0.0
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
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, out: Floats, deletions: Floats, scratch: Scratch
) -> None:
    """Write SROCC, PLCC, tau-b and pairwise accuracy of predictions x against ratings y into `out`.

    They are NaN for constant y. If `deletions` has rows, each gets the change in the four when that
    row alone is left out, or NaN where the update would be degenerate or lose precision.

    A *level* is a distinct rating, and a *block* is a run of equal predictions. A *balance* counts
    concordant pairs less discordant ones. Ranks are average ranks, centred on 0, so the sorted rows
    from `start` up to `end` share the rank (start + end − n) / 2.
    """
    n = len(x)
    out[:] = np.nan
    deletions[:] = np.nan
    if n < 2 or y[by_y[0]] == y[by_y[n - 1]]:
        return
    if x[by_x[0]] == x[by_x[n - 1]]:
        # Constant predictions earn chance, so that a model cannot shed its hard users.
        out[:3] = 0.0
        out[3] = 0.5
        deletions[:] = 0.0
        return

    floats, integers = scratch
    xs = floats[0, :n]
    ys = floats[1, :n]
    level = integers[0, :n]
    level_of_row = integers[1, :n]
    level_starts = integers[2, : n + 1]

    # Step 1: find the levels, the pairs whose ratings differ, and the squares of y's ranks.
    sorted_y = xs  # borrowed, until the predictions are put there
    for i in range(n):
        sorted_y[i] = y[by_y[i]]
    levels = 0
    untied_y = 0
    rank_yy = 0.0
    start = 0
    while start < n:
        end = _block_end(sorted_y, start)
        for i in range(start, end):
            level_of_row[by_y[i]] = levels
        level_starts[levels] = start
        untied_y += (end - start) * start
        rank_yy += (end - start) * (0.5 * (start + end - n)) ** 2
        levels += 1
        start = end
    level_starts[levels] = n

    # Step 2: put the rows in the order of their predictions. Three loops with one random look-up
    # each are faster than one with three, since the processor can overlap their cache misses.
    for i in range(n):
        level[i] = level_of_row[by_x[i]]
    for i in range(n):
        ys[i] = sorted_y[level_starts[level[i]]]
    for i in range(n):
        xs[i] = x[by_x[i]]

    # Step 3: sweep up through the blocks. The tree holds the levels of the rows that have been
    # passed, so it gives each row's balance with all rows of a lower prediction.
    with_deletions = len(deletions) > 0
    kept_rows = n if with_deletions else 0
    row_balance = np.empty(kept_rows)
    rank_xy_change = np.empty(kept_rows)
    block_size = np.empty(kept_rows, np.int32)
    x_ranks_by_level = np.zeros(levels)
    tree = np.zeros(levels + 1, np.int64)
    counts = np.zeros(levels, np.int64)
    untied_x = 0
    balance = 0
    rank_xx = 0.0
    rank_xy = 0.0
    y_ranks_below = 0.0
    start = 0
    while start < n:
        end = _block_end(xs, start)
        x_rank = 0.5 * (start + end - n)
        y_ranks = 0.0
        for i in range(start, end):
            with_lower = _balance(tree, counts, level[i], start)
            balance += with_lower
            y_ranks += 0.5 * (level_starts[level[i]] + level_starts[level[i] + 1] - n)
            if with_deletions:
                row_balance[i] = with_lower
        for i in range(start, end):
            _insert(tree, counts, level[i])
        if with_deletions:
            for i in range(start, end):
                y_rank = 0.5 * (level_starts[level[i]] + level_starts[level[i] + 1] - n)
                # Among all rows, those rated lower outnumber those rated higher by 2 × y_rank.
                # So the balance with the rows still to come follows from those passed so far.
                if end - start == 1:
                    so_far = row_balance[i]
                else:
                    so_far = _balance(tree, counts, level[i], end)
                row_balance[i] += so_far - 2 * y_rank
                # Leaving a row out moves every other rank half a step towards it. This is the
                # effect on `rank_xy`, but for the move of y's ranks, which step 5 adds.
                rank_xy_change[i] = (
                    y_ranks_below + 0.5 * y_ranks + 0.25 * row_balance[i] - x_rank * y_rank
                )
                block_size[i] = end - start
                x_ranks_by_level[level[i]] += x_rank
        untied_x += (end - start) * start
        rank_xx += (end - start) * x_rank * x_rank
        rank_xy += x_rank * y_ranks
        y_ranks_below += y_ranks
        start = end

    # Step 4: Pearson's sums, and the four metrics.
    _standardise(xs)
    _standardise(ys)
    xx = 0.0
    yy = 0.0
    xy = 0.0
    for i in range(n):
        xx += xs[i] * xs[i]
        yy += ys[i] * ys[i]
        xy += xs[i] * ys[i]
    out[0] = min(1.0, max(-1.0, rank_xy / np.sqrt(rank_xx * rank_yy)))
    out[1] = min(1.0, max(-1.0, xy / np.sqrt(xx * yy)))
    out[2] = balance / np.sqrt(float(untied_x) * float(untied_y))
    out[3] = 0.5 + 0.5 * balance / untied_y
    if not with_deletions:
        return

    # Step 5: take each row out of each sum. First accumulate x's ranks below each level, with the
    # level's own counted half.
    below = 0.0
    for k in range(levels):
        at_level = x_ranks_by_level[k]
        x_ranks_by_level[k] = below + 0.5 * at_level
        below += at_level
    recentring = n / (n - 1)  # since leaving a row out also moves the mean
    for i in range(n):
        tied_x = float(block_size[i])
        tied_y = float(level_starts[level[i] + 1] - level_starts[level[i]])
        left_untied_x = untied_x - (n - tied_x)
        left_untied_y = untied_y - (n - tied_y)
        left_xx = xx - recentring * xs[i] * xs[i]
        left_yy = yy - recentring * ys[i] * ys[i]
        if left_untied_x == 0 or left_untied_y == 0 or left_xx < 1e-6 * xx or left_yy < 1e-6 * yy:
            continue  # this row holds nearly all of the variation, so the caller scores again
        left_xy = xy - recentring * xs[i] * ys[i]
        left_rank_xx = rank_xx - 0.25 * (n * (n - 1.0) - tied_x * (tied_x - 1))
        left_rank_yy = rank_yy - 0.25 * (n * (n - 1.0) - tied_y * (tied_y - 1))
        left_rank_xy = rank_xy + rank_xy_change[i] + x_ranks_by_level[level[i]]
        left_balance = balance - row_balance[i]
        row = by_x[i]
        deletions[row, 0] = left_rank_xy / np.sqrt(left_rank_xx * left_rank_yy) - out[0]
        deletions[row, 1] = left_xy / np.sqrt(left_xx * left_yy) - out[1]
        deletions[row, 2] = left_balance / np.sqrt(left_untied_x * left_untied_y) - out[2]
        deletions[row, 3] = 0.5 + 0.5 * left_balance / left_untied_y - out[3]


@compiled
def _without(values: Floats, order: Ints, first: int, last: int) -> tuple[Floats, Ints]:
    """Return the values and their sorting order, without the rows from `first` up to `last`."""
    dropped = last - first
    kept = np.empty(len(values) - dropped)
    kept_order = np.empty(len(values) - dropped, np.int64)
    k = 0
    for row in order:
        if row < first or row >= last:
            kept_order[k] = row if row < first else row - dropped
            kept[kept_order[k]] = values[row]
            k += 1
    return kept, kept_order


@compiled
def _score_groups(
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, starts: Ints, cells: Ints, scratch: Scratch
) -> tuple[Floats, Floats]:
    values = np.empty((len(starts) - 1, 4))
    changes = np.zeros((4, max(len(cells) - 1, 0)))
    no_deletions = np.empty((0, 4))
    rest_values = np.empty(4)
    cell = 0
    for g in range(len(starts) - 1):
        start = starts[g]
        end = starts[g + 1]
        group_x = x[start:end]
        group_y = y[start:end]
        group_by_x = by_x[start:end]
        group_by_y = by_y[start:end]
        if start:  # count rows from the group's first
            group_by_x = group_by_x - start
            group_by_y = group_by_y - start
        row_changes = np.empty((end - start if len(cells) else 0, 4))
        _score(group_x, group_y, group_by_x, group_by_y, values[g], row_changes, scratch)

        while cell < len(cells) - 1 and cells[cell] < end:
            first = cells[cell] - start
            last = cells[cell + 1] - start
            for row in range(first, last):
                for k in range(4):
                    changes[k, cell] += row_changes[row, k]
            # Score the rest again where that sum is too rough, or where `_score` gave no update.
            large = last - first > 1 and last - first >= _EXACT_SHARE * (end - start)
            if (large or np.isnan(changes[0, cell])) and not np.isnan(values[g, 0]):
                rest_x, rest_by_x = _without(group_x, group_by_x, first, last)
                rest_y, rest_by_y = _without(group_y, group_by_y, first, last)
                _score(rest_x, rest_y, rest_by_x, rest_by_y, rest_values, no_deletions, scratch)
                for k in range(4):
                    changes[k, cell] = rest_values[k] - values[g, k]
            cell += 1
    return values, changes


def score_groups(
    x: Floats, y: Floats, by_x: Ints, by_y: Ints, starts: Ints, cells: Ints
) -> tuple[Floats, Floats]:
    """Score each group of rows, such as a user's, and each group without each of its cells.

    `by_x` and `by_y` sort the rows within groups. `starts` and `cells` hold the row at which each
    group and each cell begins, and then the number of rows. An empty `cells` skips the deletions.

    Return the values (groups × 4) and their changes (4 × cells). A change is NaN where the ratings
    that are left are constant.
    """
    longest = int(np.diff(starts).max(initial=0))
    scratch = (np.empty((2, longest)), np.empty((3, longest + 1), np.int32))
    return _score_groups(x, y, by_x, by_y, starts, cells, scratch)


@compiled
def concordance_beyond(rank: Ints, y: Floats, starts: Ints, margin: float) -> tuple[Ints, Ints]:
    """Return each group's number of pairs whose ratings differ by over `margin`, and their balance.

    The balance is the concordant pairs less the discordant ones. Within a group, the rows ascend
    in y, and `rank` is the prediction's dense rank from 0.
    """
    pairs = np.zeros(len(starts) - 1, np.int64)
    balance = np.zeros(len(starts) - 1, np.int64)
    for g in range(len(starts) - 1):
        start = starts[g]
        end = starts[g + 1]
        # The tree holds the rows that are rated more than the margin below row i.
        tree = np.zeros(end - start + 1, np.int64)
        counts = np.zeros(end - start, np.int64)
        held = 0
        for i in range(start, end):
            while y[i] - y[start + held] > margin:
                _insert(tree, counts, rank[start + held])
                held += 1
            pairs[g] += held
            balance[g] += _balance(tree, counts, rank[i], held)
    return pairs, balance


@compiled
def gaps_in_bins(
    x: Floats, y: Floats, weight: Floats, scale: float, wanted: NDArray[np.bool_], capacity: int
) -> tuple[Floats, Floats]:
    """Bin all pairs by their gap in x, which ascends, for `tie_calibration.calibrate`.

    Return two tables. The first has, for each bin, the weight of the pairs that are tied in y, that
    of the concordant pairs, and the number of pairs. The second lists each tied or concordant pair
    in a `wanted` bin: its gap, and its weight, negative if concordant. It has room for `capacity`.
    """
    sums = np.zeros((len(wanted), 3))
    listed = np.empty((capacity, 2))
    n = 0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            gap = x[j] - x[i]
            tied = y[j] == y[i]
            concordant = (y[j] > y[i]) & (gap > 0)
            pair_weight = weight[i] * weight[j]
            gap_bin = int(gap * scale)
            sums[gap_bin, 0] += tied * pair_weight
            sums[gap_bin, 1] += concordant * pair_weight
            sums[gap_bin, 2] += 1
            if wanted[gap_bin] and (tied or concordant):
                listed[n, 0] = gap
                listed[n, 1] = pair_weight if tied else -pair_weight
                n += 1
    return sums, listed[:n]


@compiled
def agreeing_pairs(x: Floats, y: Floats, epsilon: float) -> Floats:
    """Count, for each row, the others to which it is related in x as it is in y.

    The relation is less, equal or greater. Values of x within `epsilon` count as equal.
    """
    counts = np.zeros(len(x))
    for i in range(len(x)):
        agreeing = -1  # since the row agrees with itself
        for j in range(len(x)):
            gap = x[j] - x[i]
            agreeing += ((gap > epsilon) == (y[j] > y[i])) & ((-gap > epsilon) == (y[j] < y[i]))
        counts[i] = agreeing
    return counts
