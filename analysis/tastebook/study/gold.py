"""Turn a table of human judgements into coded rows in their canonical order."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints, equal_on_paper, run_starts, sort_keys, working_unit
from tastebook.core.columns import TEXT, A, B, is_ascii
from tastebook.core.data import NOT_ATTRIBUTES, TRAIN, Rows
from tastebook.core.errors import InputError, pluralise, quoted
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.running import together
from tastebook.io import labels, values
from tastebook.io.names import GENERATOR_COLUMNS
from tastebook.io.table import Judgements, Log, Table
from tastebook.io.values import Coded
from tastebook.study.entities import describe_units, linked_items, per_unit, prompt_clusters
from tastebook.study.repeats import refuse_unlike

_FEWEST_RATINGS = 10


def _scale(points: Floats, rating: Floats) -> Floats:
    """The points that remain when up to three at each end, which lie far from the rest, are taken off."""
    for low, high in product(range(3, -1, -1), repeat=2):
        if len(scale := points[low : len(points) - high]) > 1 and low + high:
            gaps = [scale[0] - points[low - 1]] * bool(low) + [points[-high] - scale[-1]] * bool(
                high
            )
            far = min(gaps) >= 0.9 * np.ptp(scale) and min(gaps) >= 3 * np.diff(scale).max()
            if far and np.mean((rating >= scale[0]) & (rating <= scale[-1])) > 0.5:
                return scale
    return points


def off_scale(rating: Floats, log: Log) -> None:
    points = np.sort(pd.unique(rating))
    if len(rating) >= _FEWEST_RATINGS and len(scale := _scale(points, rating)) < len(points):
        strays = np.setdiff1d(points, scale)
        codes = ", ".join(f"{code:g}" for code in strays)
        log.add(
            "warning",
            "rating_off_scale",
            f"The ratings lie between {scale[0]:g} and {scale[-1]:g}, but for {int(np.isin(rating, strays).sum()):,} "
            f"at {codes}, scored as given. If that stands for no answer, give `missing_values: [{codes}]`.",
        )


def alike_ids(ids: pd.Index, key: str, log: Log) -> None:
    plain = ids.str.lower()
    if not is_ascii(plain):
        plain = plain.str.replace("[\u00a0\u202f\u2007]", " ", regex=True).str.replace(
            "[\u200b\ufeff]", "", regex=True
        )
    if not plain.equals(ids) and plain.has_duplicates:
        alike = pd.Series(ids, index=plain)[plain.duplicated(keep=False)].sort_index(kind="stable")
        log.add(
            "warning",
            "ids_alike",
            f"Only case or a no-break space tells {pluralise(len(alike), key)} from another, and each counts as "
            f"different. If they are the same, spell them alike.{UNPUBLISHED}{quoted(alike, 8)}.",
        )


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
_FEWEST_TO_LOOK_COPIED = 10
_ITEM_COLUMNS = {*NOT_ATTRIBUTES, "generator"}


@dataclass(eq=False)
class Gold:
    """Each split's "source" column is a row's position in the table, and indexes `row_attributes`."""

    splits: dict[str, Rows]
    users: pd.DataFrame
    items: pd.DataFrame
    clusters: int
    cluster_noun: str
    row_attributes: dict[str, Coded]
    pair_ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype=TEXT))
    pair_prompts: pd.Index | None = None


def _single(table: Table, value: str) -> Coded:
    return Coded(np.zeros(len(table), np.int64), pd.Index([value], dtype=TEXT))


def _user_ids(table: Table) -> Coded:
    return values.ids(table, "user_id") if "user_id" in table else _single(table, "")


def _split_names(table: Table) -> Coded:
    if "split" not in table:
        return _single(table, "all")
    codes, names = values.categories(values.ids(table, "split"))
    spelt = [TRAIN if values.fold(name) in (TRAIN, "training") else name for name in names]
    return Coded(codes, names).respelt(pd.Index(spelt, dtype=TEXT))


def _describe_users(user: Coded, judgements: Judgements, log: Log) -> pd.DataFrame:
    if judgements.users and "user_id" not in judgements.table:
        raise InputError(
            f"{judgements.table.name}: has no user_id, so a users table cannot apply. Add the column."
        )
    alike_ids(user.values, "user_id", log)
    return describe_units(user.values, "user_id", judgements.users, log)


def _lift(
    table: Table, names: list[str], units: list[tuple[Ints, pd.DataFrame]]
) -> dict[str, Coded]:
    """Move each column that is constant within users, or within items, to their frame. Return the others."""
    left = {}
    for name in names:
        column = values.code(table.frame[name], table.name)
        # A prompt may be given on just one of an item's rows. Elsewhere a blank is a group like any other.
        compared = column if name in _ITEM_COLUMNS else values.categories(column)
        for unit, frame in units[-1:] if name in _ITEM_COLUMNS else units:
            merged, clashes = per_unit(compared, unit, len(frame))
            if not len(clashes) and (
                name in _ITEM_COLUMNS or (merged.codes[unit] == compared.codes).all()
            ):
                if name not in frame:
                    frame[name] = merged.text().array
                    frame.attrs.setdefault("from_gold", []).extend({name} - _ITEM_COLUMNS)
                break
            if name == "prompt_id":
                raise InputError(
                    f"{table.where(clashes[0])}: this item has another prompt_id elsewhere. "
                    "Make the prompt part of its ID, with `columns: {item_id: [prompt_id, …]}`."
                )
        else:
            left[name] = column
    return left


def _by_split(split: Coded, rows: Rows) -> dict[str, Rows]:
    """Cut rows that are sorted by split."""
    ends = (
        np.cumsum(np.bincount(split.codes[rows["source"]]))
        if len(split.values) > 1
        else [len(rows)]
    )
    return {
        name: Rows({column: cells[start:end] for column, cells in rows.columns.items()})
        for name, start, end in zip(split.values, [0, *ends[:-1]], ends, strict=True)
    }


def code_ratings(judgements: Judgements, log: Log) -> Gold:
    table = judgements.table
    user, item = together(
        lambda: _user_ids(table), lambda: values.ids(table, "item_id"), rows=len(table)
    )
    rating, split = values.numbers(table, "rating"), _split_names(table)
    if len(bad := np.flatnonzero(~np.isfinite(rating))):
        message = (
            f"{table.where(bad[0])}: the rating is empty or not finite ({pluralise(len(bad), 'row')}). "
            'If the image was not rated, list the cell under `missing_values`, as "" for a blank one.'
        )
        # "None" can mean no answer, but it also begins scales such as None, Mild, Severe.
        cell = table.frame["rating"].iloc[bad[0]]
        if isinstance(cell, str) and values.fold(cell) == "none":
            message += ' If "None" is a point of the scale, give it a number with `labels:`.'
        raise InputError(message)
    off_scale(rating, log)
    alike_ids(item.values, "item_id", log)
    if judgements.lower_is_better:
        log.add(
            "note",
            "ratings_negated",
            "Lower ratings are better, so they are scored and shown with a minus sign.",
        )
        rating = 0.0 - rating
    users, items = (
        _describe_users(user, judgements, log),
        describe_units(item.values, "item_id", judgements.items, log),
    )
    units = [(user.codes, users)] * ("user_id" in table) + [(item.codes, items)]
    others = _lift(table, [name for name in table.columns if name not in _RATING_COLUMNS], units)

    prompts, cluster, item_codes = prompt_clusters(items), np.arange(len(items)), item.codes
    if prompts is not None:
        cluster, order = sort_keys(prompts)
        items, item_codes = items.iloc[order], np.argsort(order)[item_codes]
    keys, source = sort_keys((split.codes * len(users) + user.codes) * len(items) + item_codes)
    given, rating, repeats = rating, rating[source], {}
    if (keys[1:] == keys[:-1]).any():
        if not judgements.repeats:
            refuse_unlike(table, [split.codes, user.codes, item.codes], given, _RATING_COLUMNS, log)
        starts = run_starts(keys)
        each, rating = rating, _average_repeats(rating, keys, starts, "user_id" in table, log)
        sizes = np.diff(starts, append=len(keys))
        deviations = each[np.lexsort((each, keys))] - np.repeat(rating, sizes)
        unit = working_unit(each)
        spread = np.add.reduceat((deviations / unit) ** 2, starts) / np.maximum(sizes - 1, 1)
        if "user_id" in table and spread.any():  # rows that were only copied are no second look
            repeats = {"repeats": sizes, "spread": spread}
            if (
                unit != 1
            ):  # the variance of ratings near 1e300 is not a float, so it is kept in units
                repeats["spread_unit"] = np.full(len(sizes), unit)
        others = {name: _agreed(column, source, starts) for name, column in others.items()}
        keys, source = keys[starts], source[starts]
    owner, item_codes = np.divmod(keys, len(items))
    columns = {
        "user": owner % len(users) if len(split.values) > 1 else owner,
        "cluster": item_codes if prompts is None else cluster[item_codes],
        "item": item_codes,
        "rating": rating,
        "source": source,
        **repeats,
    }
    noun = "images" if prompts is None else "prompts"
    return Gold(_by_split(split, Rows(columns)), users, items, int(cluster[-1]) + 1, noun, others)


def _average_repeats(
    rating: np.ndarray, keys: Ints, starts: Ints, has_users: bool, log: Log
) -> np.ndarray:
    sizes = np.diff(starts, append=len(keys))
    rating = rating[np.lexsort((rating, keys))]
    first, last = rating[starts], rating[starts + sizes - 1]
    what = pluralise(int((sizes > 1).sum()), "(user, item) pair" if has_users else "item")
    log.add(
        "note",
        "repeated_ratings",
        f"{what} had more than one rating in a split. Each counts once, as its mean.",
    )
    means = np.where(first == last, first, np.add.reduceat(rating, starts) / sizes)
    return equal_on_paper(
        means, np.where(first == last, 0, np.maximum(-first, last) * np.sqrt(sizes))
    )


def _agreed(column: Coded, source: Ints, starts: Ints) -> Coded:
    """Blank an attribute where the rows that were merged into one differ in it."""
    ordered, codes = column.codes[source], np.full(len(source), -1)
    low, high = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
    codes[source[starts]] = np.where(low == high, low, -1)
    return Coded(codes, column.values)


def _pair_ids(table: Table, a: Ints, b: Ints, items: pd.Index) -> Coded:
    if "pair_id" not in table:
        return values.code(pd.Series(items[a] + "|" + items[b]), table.name)
    pair = values.ids(table, "pair_id")
    clashes = per_unit(Coded(a * len(items) + b, items), pair.codes, len(pair.values))[1]
    if len(clashes):
        raise InputError(
            f"{table.where(clashes[0])}: pair_id {quoted([pair.text()[clashes[0]]])} is used again for other images, "
            "or for the same two in the other order. Give each ordered pair its own ID."
        )
    return pair


def _pair_clusters(table: Table, a: Ints, b: Ints, items: pd.DataFrame) -> tuple[Ints, str]:
    for name in ("prompt_id", "prompt"):
        if (
            name in table
            and (prompt := values.code(table.frame[name], table.name)).codes.min() >= 0
        ):
            return prompt.codes, "prompts"
    if "prompt_id" in table and len(values.code(table.frame["prompt_id"], table.name).values):
        values.ids(table, "prompt_id")
    prompts = prompt_clusters(items)
    if prompts is not None and (prompts[a] == prompts[b]).all():
        return prompts[a], "prompts"
    return linked_items(a, b, len(items))[a], "sets of linked images"


def _side_names(table: Table, items: pd.DataFrame, a: Ints, b: Ints) -> list[labels.SideNames]:
    """Return what each row's two sides are called. The file's own generators come first."""
    sides = labels.side_names(items, a, b)
    for columns in GENERATOR_COLUMNS:
        if all(column in table for column in columns):
            generators = [values.code(table.frame[column], table.name) for column in columns]
            return [sides[0], labels.SideNames("generator", *generators)]
    return sides


def _run_numbers(keys: Ints) -> Ints:
    """Number the distinct columns of keys × rows, and return each row's number."""
    order = np.lexsort(keys)
    ordered = keys[:, order]
    is_new = np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers


def _report_repeats(ballot: Ints, winner: Ints, has_users: bool, log: Log) -> None:
    """Say how many votes are on a pair that was voted on before, and if the file looks doubled."""
    copies = np.bincount(_run_numbers(np.stack([ballot, winner])))
    if has_users:
        repeats = pluralise(len(ballot) - int(ballot.max()) - 1, "row")
        message = (
            f"A user votes again on the same two images in {repeats}. Every vote counts, but "
            "intervals do not take the repeats for new evidence."
        )
        log.add("note", "repeated_pairs", message)
    elif copies.max() > 1:
        repeats = pluralise(len(ballot) - len(copies), "row")
        message = f"Another row's pair and label is repeated in {repeats}. With no user_id, they count as separate votes."
        log.add("note", "repeated_pairs", message)
    times = int(np.gcd.reduce(copies))
    if times > 1 and len(copies) >= _FEWEST_TO_LOOK_COPIED:
        message = (
            f"Every vote occurs {times} times, or a multiple of that, as if the rows had been "
            "copied. Accuracy is the same either way, but the counts of votes are not."
        )
        log.add("warning", "copied_votes", message)


def code_pairs(judgements: Judgements, log: Log) -> Gold:
    table = judgements.table
    user, split = _user_ids(table), _split_names(table)
    sides = values.ids(table, "item_a"), values.ids(table, "item_b")
    item_ids = sides[0].values.union(sides[1].values, sort=True)
    a, b = (item_ids.get_indexer(side.values)[side.codes] for side in sides)
    alike_ids(item_ids, "item_id", log)
    pair = _pair_ids(table, a, b, item_ids)
    users, items = (
        _describe_users(user, judgements, log),
        describe_units(item_ids, "item_id", judgements.items, log),
    )
    label = labels.resolve(table, _side_names(table, items, a, b), log, verdicts=False)
    names = [name for name in table.columns if name not in _PAIR_COLUMNS]
    others = {
        name: values.code(table.frame[name], table.name) for name in names if name in _ITEM_COLUMNS
    }
    others |= _lift(
        table,
        [name for name in names if name not in others],
        [(user.codes, users)] * ("user_id" in table),
    )
    prompts = None
    if "prompt" in table:
        shown, clashes = per_unit(
            values.code(table.frame["prompt"], table.name), pair.codes, len(pair.values)
        )
        prompts = None if len(clashes) else shown.text()
    cluster, noun = _pair_clusters(table, a, b, items)
    ranking = values.ids(table, "ranking_id").codes if "ranking_id" in table else cluster

    # Neither the two images nor the winner depends on the order in which they were shown.
    images = np.sort([a, b], axis=0)
    winner = np.select([label == A, label == B], [a, b], -label)
    ballot_keys = [split.codes, user.codes, cluster, *images]
    if not judgements.repeats:
        of_a_side = [  # these differ between the two orders of a pair, and tell no more than its images do
            name
            for side, suffix in ((a, "_a"), (b, "_b"))
            for name in names
            if name.endswith(suffix)
            and not len(
                per_unit(values.code(table.frame[name], table.name), side, len(item_ids))[1]
            )
        ]
        spent = [*_PAIR_COLUMNS, labels.DECLARED, *of_a_side]
        refuse_unlike(table, ballot_keys, winner, spent, log)
    key = np.stack([label, pair.codes, cluster, user.codes, split.codes])
    source = np.lexsort((*(column.codes for column in others.values()), ranking, *key))
    columns = {
        "user": user.codes,
        "cluster": cluster,
        "item": a,
        "item_b": b,
        "label": label,
        "pair": pair.codes,
    }
    ballot = _run_numbers(np.stack(ballot_keys))
    if ballot.max() + 1 < len(table):
        _report_repeats(ballot, winner, "user_id" in table, log)
        if "user_id" in table:
            columns["ballot"] = ballot
    rows = Rows({**columns, "ranking": ranking, "source": np.arange(len(table))}).take(source)
    return Gold(
        _by_split(split, rows),
        users,
        items,
        int(cluster.max()) + 1,
        noun,
        others,
        pair.values,
        prompts,
    )
