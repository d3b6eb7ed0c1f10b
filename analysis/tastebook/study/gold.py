"""Turn a table of human judgements (the "gold" data) into sorted rows of integer codes.

`code_ratings` and `code_pairs` replace each ID by its position among the sorted IDs, and assign
each row to a cluster, such as its prompt, that intervals treat as one unit. They sort the rows, so
that the order of the file cannot affect any result. `datasets` makes a `Dataset` of what they give.

A `Coded` column is like a pandas Categorical: its `codes` index its distinct `values`, with -1 for
a blank.
"""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import (
    Floats,
    Ints,
    run_starts,
    sort_keys,
    tie_within_rounding,
    working_unit,
)
from tastebook.core.columns import TEXT, A, B, is_ascii
from tastebook.core.data import NOT_ATTRIBUTES, TRAIN, Rows
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.running import together
from tastebook.io import labels, values
from tastebook.io.names import GENERATOR_COLUMNS
from tastebook.io.table import Judgements, Log, Table
from tastebook.io.values import Coded
from tastebook.study.entities import (
    code_items,
    describe_units,
    linked_items,
    per_unit,
    prompt_clusters,
)
from tastebook.study.repeats import refuse_unlike

# The columns that have a fixed meaning. Any other column is an attribute.
_RATING_COLUMNS = {"user_id", "item_id", "rating", "split"}
_PAIR_COLUMNS = {
    "user_id",
    "item_a",
    "item_b",
    "label",
    "pair_id",
    "ranking_id",
    "prompt_id",
    "prompt",
    "split",
}
# The columns that can describe an item, but never a user.
_ITEM_COLUMNS = {*NOT_ATTRIBUTES, "generator"}

_FEWEST_TO_SHOW_A_SCALE = 10
_MOST_STRAYS_AT_AN_END = 3
_FEWEST_TO_LOOK_COPIED = 10


@dataclass(eq=False)
class Gold:
    """A data set's coded judgements, by split, with its users and items.

    Each split's "source" column is a row's position in the table, and indexes `row_attributes`.
    `clusters` counts the clusters, and `cluster_noun` says what they are, such as "prompts".
    """

    splits: dict[str, Rows]
    users: pd.DataFrame
    items: pd.DataFrame
    clusters: int
    cluster_noun: str
    row_attributes: dict[str, Coded]
    pair_ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype=TEXT))
    pair_prompts: pd.Index | None = None


class _Units(NamedTuple):
    """The users, or the items: each table row's code, and a frame with a row for each code."""

    codes: Ints
    frame: pd.DataFrame


# Ratings


def code_ratings(judgements: Judgements, log: Log) -> Gold:
    """Return the ratings sorted by split, user, cluster and item, with repeats averaged."""
    table = judgements.table
    has_users = "user_id" in table
    user, item = together(
        lambda: _user_ids(table), lambda: values.ids(table, "item_id"), rows=len(table)
    )
    rating = values.numbers(table, "rating")
    split = _split_names(table)
    _refuse_empty_ratings(table, rating)
    _warn_of_off_scale_ratings(rating, log)
    _warn_of_alike_ids(item.values, "item_id", log)
    if judgements.lower_is_better:
        message = "Lower ratings are better, so they are scored and shown with a minus sign."
        log.add("note", "ratings_negated", message)
        rating = 0.0 - rating  # plain negation would turn 0 into -0

    users = _describe_users(user, judgements, log)
    items = describe_units(item.values, "item_id", judgements.items, log)
    units = [_Units(item.codes, items)]
    if has_users:
        units.insert(0, _Units(user.codes, users))
    attribute_names = [name for name in table.columns if name not in _RATING_COLUMNS]
    row_attributes = _distribute_attributes(table, attribute_names, units)

    # Number the items prompt by prompt, so that sorting by item also sorts by cluster.
    prompts = prompt_clusters(items)
    if prompts is None:
        cluster_of_item = np.arange(len(items))
        item_codes = item.codes
    else:
        cluster_of_item, item_order = sort_keys(prompts)
        items = items.iloc[item_order]
        item_codes = np.argsort(item_order)[item.codes]

    # Packing split, user and item into one integer lets a single sort order all three.
    keys, source = sort_keys((split.codes * len(users) + user.codes) * len(items) + item_codes)
    sorted_rating = rating[source]
    repeat_columns = {}
    if (keys[1:] == keys[:-1]).any():
        if not judgements.repeats:
            id_codes = [split.codes, user.codes, item.codes]
            refuse_unlike(table, id_codes, rating, _RATING_COLUMNS, log)
        starts = run_starts(keys)
        means = _average_repeats(sorted_rating, keys, starts, has_users, log)
        if has_users:
            repeat_columns = _spread_of_repeats(sorted_rating, means, keys, starts)
        for name, column in row_attributes.items():
            row_attributes[name] = _blank_where_repeats_differ(column, source, starts)
        sorted_rating = means
        keys = keys[starts]
        source = source[starts]

    split_and_user, item_codes = np.divmod(keys, len(items))
    columns = {
        "user": split_and_user % len(users) if len(split.values) > 1 else split_and_user,
        "cluster": item_codes if prompts is None else cluster_of_item[item_codes],
        "item": item_codes,
        "rating": sorted_rating,
        "source": source,
        **repeat_columns,
    }
    return Gold(
        splits=_cut_by_split(split, Rows(columns)),
        users=users,
        items=items,
        clusters=int(cluster_of_item[-1]) + 1,
        cluster_noun="images" if prompts is None else "prompts",
        row_attributes=row_attributes,
    )


def _refuse_empty_ratings(table: Table, rating: Floats) -> None:
    empty = np.flatnonzero(~np.isfinite(rating))
    if not len(empty):
        return
    message = (
        f"{table.where(empty[0])}: the rating is empty or not finite "
        f"({pluralise(len(empty), 'row')}). If the image was not rated, list the cell under "
        '`missing_values`, as "" for a blank one.'
    )
    # "None" can mean no answer, but it also begins scales such as None, Mild, Severe.
    cell = table.frame["rating"].iloc[empty[0]]
    if isinstance(cell, str) and values.fold(cell) == "none":
        message += ' If "None" is a point of the scale, give it a number with `labels:`.'
    raise InputError(message)


def _warn_of_off_scale_ratings(rating: Floats, log: Log) -> None:
    """Warn of ratings such as 99 on a scale of 1 to 5, which often stand for no answer."""
    if len(rating) < _FEWEST_TO_SHOW_A_SCALE:
        return
    points = np.sort(pd.unique(rating))
    scale = _likely_scale(points, rating)
    if len(scale) == len(points):
        return
    strays = np.setdiff1d(points, scale)
    n_stray = int(np.isin(rating, strays).sum())
    codes = ", ".join(f"{code:g}" for code in strays)
    message = (
        f"Most ratings lie between {scale[0]:g} and {scale[-1]:g}, but the value is {codes} in "
        f"{pluralise(n_stray, 'rating')}. These are scored as they are.{UNPUBLISHED}If that "
        f"stands for no answer, give `missing_values: [{codes}]`."
    )
    log.add("warning", "rating_off_scale", message)


def _likely_scale(points: Floats, rating: Floats) -> Floats:
    """Return the sorted distinct ratings, less a few at either end that lie far from the rest."""
    stray_counts = range(_MOST_STRAYS_AT_AN_END, -1, -1)
    for n_below, n_above in product(stray_counts, repeat=2):
        scale = points[n_below : len(points) - n_above]
        if len(scale) <= 1 or n_below + n_above == 0:
            continue
        gaps = []
        if n_below:
            gaps.append(scale[0] - points[n_below - 1])
        if n_above:
            gaps.append(points[-n_above] - scale[-1])
        # A stray is about the scale's whole length away from it, and at least three of its steps.
        is_far = min(gaps) >= 0.9 * np.ptp(scale) and min(gaps) >= 3 * np.diff(scale).max()
        if not is_far:
            continue
        share_on_scale = np.mean((rating >= scale[0]) & (rating <= scale[-1]))
        if share_on_scale > 0.5:
            return scale
    return points


def _average_repeats(rating: Floats, keys: Ints, starts: Ints, has_users: bool, log: Log) -> Floats:
    """Return the mean rating of each run of equal keys. The runs begin at `starts`."""
    sizes = np.diff(starts, append=len(keys))
    cases = pluralise(int((sizes > 1).sum()), "case")
    by_whom = " by the same user" if has_users else ""
    message = (
        f"In {cases}, an image was rated more than once{by_whom} within a split. The mean of those "
        "ratings counts as one rating."
    )
    log.add("note", "repeated_ratings", message)

    # Adding in ascending order keeps the file's order out of the rounding.
    rating = rating[np.lexsort((rating, keys))]
    lowest = rating[starts]
    highest = rating[starts + sizes - 1]
    all_equal = lowest == highest
    means = np.where(all_equal, lowest, np.add.reduceat(rating, starts) / sizes)
    # Means that differ only by rounding must tie, or rank correlations would tell them apart.
    magnitudes = np.where(all_equal, 0, np.maximum(-lowest, highest) * np.sqrt(sizes))
    return tie_within_rounding(means, magnitudes)


def _spread_of_repeats(
    rating: Floats, means: Floats, keys: Ints, starts: Ints
) -> dict[str, np.ndarray]:
    """Return columns with the number and the sample variance of the ratings behind each mean."""
    sizes = np.diff(starts, append=len(keys))
    deviations = rating[np.lexsort((rating, keys))] - np.repeat(means, sizes)
    unit = working_unit(rating)
    variance = np.add.reduceat((deviations / unit) ** 2, starts) / np.maximum(sizes - 1, 1)
    if not variance.any():  # rows that were only copied say nothing of a rater's consistency
        return {}
    columns = {"repeats": sizes, "spread": variance}
    if unit != 1:  # the variance of ratings near 1e300 would overflow, so it is kept in units
        columns["spread_unit"] = np.full(len(sizes), unit)
    return columns


def _blank_where_repeats_differ(column: Coded, source: Ints, starts: Ints) -> Coded:
    """Return an attribute that is blank where the rows that were merged into one differ in it."""
    sorted_codes = column.codes[source]
    lowest = np.minimum.reduceat(sorted_codes, starts)
    highest = np.maximum.reduceat(sorted_codes, starts)
    codes = np.full(len(source), -1)
    codes[source[starts]] = np.where(lowest == highest, lowest, -1)
    return Coded(codes, column.values)


# Pairs


def code_pairs(judgements: Judgements, log: Log) -> Gold:
    """Return the votes sorted by split, user, cluster and pair. Repeated votes all stay."""
    table = judgements.table
    has_users = "user_id" in table
    user = _user_ids(table)
    split = _split_names(table)
    item_ids, (a, b) = code_items(table, ["item_a", "item_b"])
    _warn_of_alike_ids(item_ids, "item_id", log)
    pair = _pair_ids(table, a, b, item_ids)
    users = _describe_users(user, judgements, log)
    items = describe_units(item_ids, "item_id", judgements.items, log)
    label = labels.resolve(table, _side_names(table, items, a, b), log, verdicts=False)

    attribute_names = [name for name in table.columns if name not in _PAIR_COLUMNS]
    # A row has two items, so a column such as "generator" cannot be moved to either.
    row_attributes = {name: _code(table, name) for name in attribute_names if name in _ITEM_COLUMNS}
    other_names = [name for name in attribute_names if name not in _ITEM_COLUMNS]
    units = [_Units(user.codes, users)] if has_users else []
    row_attributes |= _distribute_attributes(table, other_names, units)

    pair_prompts = _pair_prompts(table, pair)
    cluster, cluster_noun = _pair_clusters(table, a, b, items)
    ranking = values.ids(table, "ranking_id").codes if "ranking_id" in table else cluster

    # A ballot is one user's votes on the same two images. Neither it nor the winner depends on the
    # order in which they were shown. A tie has no winning item, so its negated label stands in.
    two_images = np.sort([a, b], axis=0)
    ballot_keys = [split.codes, user.codes, cluster, *two_images]
    winner = np.select([label == A, label == B], [a, b], -label)
    if not judgements.repeats:
        about_sides = _columns_about_a_side(table, attribute_names, a, b, len(item_ids))
        used_columns = [*_PAIR_COLUMNS, labels.DECLARED, *about_sides]
        refuse_unlike(table, ballot_keys, winner, used_columns, log)

    columns = {
        "user": user.codes,
        "cluster": cluster,
        "item": a,
        "item_b": b,
        "label": label,
        "pair": pair.codes,
    }
    ballot = _number_distinct(np.stack(ballot_keys))
    n_ballots = ballot.max() + 1
    if n_ballots < len(table):
        _report_repeated_votes(ballot, winner, has_users, log)
        if has_users:
            columns["ballot"] = ballot
    columns["ranking"] = ranking
    columns["source"] = np.arange(len(table))

    # np.lexsort sorts by its last key first. The attributes only break ties.
    tie_breakers = [column.codes for column in row_attributes.values()]
    order = np.lexsort(
        (*tie_breakers, ranking, label, pair.codes, cluster, user.codes, split.codes)
    )
    return Gold(
        splits=_cut_by_split(split, Rows(columns).take(order)),
        users=users,
        items=items,
        clusters=int(cluster.max()) + 1,
        cluster_noun=cluster_noun,
        row_attributes=row_attributes,
        pair_ids=pair.values,
        pair_prompts=pair_prompts,
    )


def _pair_ids(table: Table, a: Ints, b: Ints, item_ids: pd.Index) -> Coded:
    """Code the pair_id column, or make up IDs such as "cat|dog" where there is none."""
    if "pair_id" not in table:
        return values.code(pd.Series(item_ids[a] + "|" + item_ids[b]), table.name)
    pair = values.ids(table, "pair_id")
    ordered_images = Coded(a * len(item_ids) + b, item_ids)
    _, clashes = per_unit(ordered_images, pair.codes, len(pair.values))
    if len(clashes):
        pair_id = pair.text()[clashes[0]]
        raise InputError(
            f"{table.where(clashes[0])}: pair_id {quoted([pair_id])} is used again for other "
            "images, or for the same two in the other order. Give each ordered pair its own ID."
        )
    return pair


def _side_names(table: Table, items: pd.DataFrame, a: Ints, b: Ints) -> list[labels.SideNames]:
    """Return what each row's two sides are called. The file's own generators come first."""
    sides = labels.side_names(items, a, b)
    for columns in GENERATOR_COLUMNS:
        if all(column in table for column in columns):
            generators = [_code(table, column) for column in columns]
            return [sides[0], labels.SideNames("generator", *generators)]
    return sides


def _pair_prompts(table: Table, pair: Coded) -> pd.Index | None:
    """Return each pair's prompt, or None unless the table gives each at most one."""
    if "prompt" not in table:
        return None
    prompts, clashes = per_unit(_code(table, "prompt"), pair.codes, len(pair.values))
    return None if len(clashes) else prompts.text()


def _pair_clusters(table: Table, a: Ints, b: Ints, items: pd.DataFrame) -> tuple[Ints, str]:
    """Return each row's cluster, and a noun for the clusters.

    Pairs that share a prompt or an image are not independent. The cluster is the row's prompt, or
    else the prompt of both its images, or else the set of images that pairs link together.
    """
    for name in ("prompt_id", "prompt"):
        if name in table:
            prompt = _code(table, name)
            if prompt.codes.min() >= 0:
                return prompt.codes, "prompts"
    if "prompt_id" in table and len(_code(table, "prompt_id").values):
        values.ids(table, "prompt_id")  # the column is partly filled: this refuses its blanks
    prompt_of_item = prompt_clusters(items)
    if prompt_of_item is not None and (prompt_of_item[a] == prompt_of_item[b]).all():
        return prompt_of_item[a], "prompts"
    return linked_items(a, b, len(items))[a], "sets of linked images"


def _columns_about_a_side(
    table: Table, names: list[str], a: Ints, b: Ints, n_items: int
) -> list[str]:
    """Return the columns, such as "model_a", whose value follows from the image on that side.

    They differ between the two orders of a pair, yet do not make those different questions.
    """
    about_sides = []
    for suffix, item in (("_a", a), ("_b", b)):
        for name in names:
            if name.endswith(suffix):
                _, clashes = per_unit(_code(table, name), item, n_items)
                if not len(clashes):
                    about_sides.append(name)
    return about_sides


def _number_distinct(keys: Ints) -> Ints:
    """Give each table row a number, which two rows share only if all their keys are equal.

    `keys` has the shape keys × table rows.
    """
    order = np.lexsort(keys)
    ordered = keys[:, order]
    is_new = np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers


def _report_repeated_votes(ballot: Ints, winner: Ints, has_users: bool, log: Log) -> None:
    """Say how many votes are on a pair that was voted on before, and if the file looks doubled."""
    copies = np.bincount(_number_distinct(np.stack([ballot, winner])))
    if has_users:
        repeats = pluralise(len(ballot) - int(ballot.max()) - 1, "case")
        message = (
            f"In {repeats}, a user voted again on the same two images. Every vote counts in the "
            "scores, but the intervals do not treat a repeat as new evidence."
        )
        log.add("note", "repeated_pairs", message)
    elif copies.max() > 1:
        repeats = pluralise(len(ballot) - len(copies), "case")
        message = (
            f"In {repeats}, a vote repeats an earlier one, with the same two images and the same "
            "answer. The data does not say who voted, so these count as separate votes."
        )
        log.add("note", "repeated_pairs", message)
    times = int(np.gcd.reduce(copies))
    if times > 1 and len(copies) >= _FEWEST_TO_LOOK_COPIED:
        message = (
            f"Every vote occurs {times} times, or a multiple of that, as if the rows had been "
            "copied. Accuracy is the same either way, but the counts of votes are not."
        )
        log.add("warning", "copied_votes", message)


# Both kinds of judgement


def _code(table: Table, column: str) -> Coded:
    return values.code(table.frame[column], table.name)


def _constant_column(table: Table, value: str) -> Coded:
    return Coded(np.zeros(len(table), np.int64), pd.Index([value], dtype=TEXT))


def _user_ids(table: Table) -> Coded:
    """Code the users. A table without them counts as the work of one nameless user."""
    if "user_id" not in table:
        return _constant_column(table, "")
    return values.ids(table, "user_id")


def _split_names(table: Table) -> Coded:
    """Code the splits, with one spelling of "train". A table without them is the split "all"."""
    if "split" not in table:
        return _constant_column(table, "all")
    split = values.categories(values.ids(table, "split"))
    names = [TRAIN if values.fold(name) in (TRAIN, "training") else name for name in split.values]
    return split.respelt(pd.Index(names, dtype=TEXT))


def _describe_users(user: Coded, judgements: Judgements, log: Log) -> pd.DataFrame:
    table = judgements.table
    if judgements.users and "user_id" not in table:
        raise InputError(
            f"{table.name}: has no user_id, so a users table cannot apply. Add the column."
        )
    _warn_of_alike_ids(user.values, "user_id", log)
    return describe_units(user.values, "user_id", judgements.users, log)


def _warn_of_alike_ids(ids: pd.Index, key: str, log: Log) -> None:
    """Warn of IDs that differ only in case or in characters that cannot be seen."""
    plain = ids.str.lower()
    if not is_ascii(plain):
        plain = plain.str.replace("[\u00a0\u202f\u2007]", " ", regex=True)  # no-break spaces
        plain = plain.str.replace("[\u200b\ufeff]", "", regex=True)  # zero-width characters
    if plain.equals(ids) or not plain.has_duplicates:
        return
    alike = pd.Series(ids, index=plain)[plain.duplicated(keep=False)].sort_index(kind="stable")
    message = (
        "Some IDs differ only in upper and lower case, or in a no-break space. This affects "
        f"{pluralise(len(alike), key)}, and each counts as different.{UNPUBLISHED}If they are the "
        f"same, spell them alike. They include {quoted(alike, 8)}."
    )
    log.add("warning", "ids_alike", message)


def _distribute_attributes(table: Table, names: list[str], units: list[_Units]) -> dict[str, Coded]:
    """Move each column that is constant within users, or within items, to their frame.

    `units` has the users first and the items last. Return the columns that vary within both, which
    are attributes of single judgements.
    """
    row_attributes = {}
    for name in names:
        column = _code(table, name)
        if name in _ITEM_COLUMNS:
            moved = _move_to_items(table, name, column, items=units[-1])
        else:
            moved = _move_if_constant(name, values.categories(column), units)
        if not moved:
            row_attributes[name] = column
    return row_attributes


def _move_to_items(table: Table, name: str, column: Coded, items: _Units) -> bool:
    """Move a column such as "prompt" to the items, and return whether each had just one value.

    Blanks do not count, since a prompt may be given on just one of an item's rows.
    """
    per_item, clashes = per_unit(column, items.codes, len(items.frame))
    if not len(clashes):
        _add_column(items.frame, name, per_item)
        return True
    if name == "prompt_id":
        raise InputError(
            f"{table.where(clashes[0])}: this item has another prompt_id elsewhere. "
            "Make the prompt part of its ID, with `columns: {item_id: [prompt_id, …]}`."
        )
    return False


def _move_if_constant(name: str, column: Coded, units: list[_Units]) -> bool:
    """Move a column to the first of `units` within which it is constant. Return whether it moved.

    A blank counts as a value like any other.
    """
    for codes, frame in units:
        merged, clashes = per_unit(column, codes, len(frame))
        if not len(clashes) and (merged.codes[codes] == column.codes).all():
            _add_column(frame, name, merged)
            return True
    return False


def _add_column(frame: pd.DataFrame, name: str, column: Coded) -> None:
    """Add a column from the judgements, unless the table of users or items already gave it."""
    if name in frame:
        return
    frame[name] = column.text().array
    from_gold = frame.attrs.setdefault("from_gold", [])
    if name not in _ITEM_COLUMNS:
        from_gold.append(name)


def _cut_by_split(split: Coded, rows: Rows) -> dict[str, Rows]:
    """Cut rows that are sorted by split, and return each split's."""
    ends = [len(rows)]
    if len(split.values) > 1:
        ends = np.cumsum(np.bincount(split.codes[rows["source"]])).tolist()
    splits = {}
    start = 0
    for name, end in zip(split.values, ends, strict=True):
        splits[name] = Rows({column: cells[start:end] for column, cells in rows.columns.items()})
        start = end
    return splits
