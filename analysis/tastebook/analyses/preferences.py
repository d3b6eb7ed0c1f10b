"""Mean rating or win rate by an attribute of the images, overall and by group of users."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.columns import TIE, A, Value
from tastebook.core.data import Attribute, Rows
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.item_means import ItemMeans
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.engine.table_spec import table
from tastebook.stats import means
from tastebook.stats.disclosure import FEWEST, Ledger
from tastebook.stats.estimate import Scale

_STATISTICS: dict[str, tuple[str, Scale]] = {
    "ratings": ("mean_rating", "plain"),
    "pairs": ("win_rate", "proportion"),
}


class Preference(NamedTuple):
    attribute: str
    group: str
    by: str | None
    by_group: str | None
    statistic: str
    value: Value


def _outcomes(attribute: Attribute, code: int, rows: Rows) -> tuple[Rows, Floats]:
    """The rows that speak of one group of images, and what each says. A tie is half a win."""
    sides = [side == code for side in attribute.sides(rows)]
    if len(sides) == 1:
        return rows.take(sides[0]), rows["rating"][sides[0]]
    against_others = sides[0] != sides[1]
    wins = np.where(rows["label"] >= TIE, 0.5, (rows["label"] == A) == sides[0])
    return rows.take(against_others), wins[against_others]


class _Cell(NamedTuple):
    """One group of images, by its code, as one group of users saw it."""

    code: int
    by: str | None
    by_group: str | None
    members: Bools


def _cells(grouping: Grouping, judged: list[Rows]) -> Iterator[_Cell]:
    for code, rows in enumerate(judged):
        if len(rows):
            yield _Cell(
                code,
                None,
                None,
                np.ones(len(grouping.scorer.aligned_split.dataset.users), dtype=bool),
            )
        for other in (one for one in grouping.chosen if one.unit == "user"):
            sizes = np.bincount(other.codes[np.unique(rows["user"])])
            for member in np.flatnonzero(sizes >= grouping.min_size):
                yield _Cell(code, other.name, other.groups[member], other.codes == member)


def _guarded(grouping: Grouping, judged: list[Rows], cells: list[_Cell]) -> list[_Cell]:
    """Leave out any cell that is about one or two people, alone or once others are taken from their total."""
    info, users = grouping.scorer.info, len(grouping.scorer.aligned_split.dataset.users)
    counts = np.array([np.bincount(rows["user"], minlength=users) for rows in judged])

    def people(codes: list[int], members: Bools) -> int:
        theirs = counts[codes].sum(axis=0)[members]
        return int(np.count_nonzero(theirs) if info.has_users else theirs.sum())

    least = (
        min(grouping.min_size, max(FEWEST, int(np.count_nonzero(counts.sum(axis=0)))))
        if info.has_users
        else grouping.min_size
    )
    ledgers, kept = [Ledger(judges > 0) for judges in counts], defaultdict(list)
    for cell in sorted(cells, key=lambda cell: -people([cell.code], cell.members)):
        if people([cell.code], cell.members) >= least and (
            cell.by is None or ledgers[cell.code].admit(cell.members)
        ):
            kept[cell.by, cell.by_group].append(cell)
    for shown in kept.values():  # another attribute of the images may give these users' total
        while (
            shown
            and 0
            < people(
                sorted({*range(len(judged))} - {cell.code for cell in shown}), shown[0].members
            )
            < FEWEST
        ):
            shown.pop()
    safe = {cell[:3] for shown in kept.values() for cell in shown}
    return [cell for cell in cells if cell[:3] in safe]


@table("preferences", rows=Preference, sees="split", publish="whole")
def preferences(
    scorer: Scorer,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[Preference]:
    """Mean rating or win rate by an attribute of the images. `by` and `by_group` are null for all users together."""
    dataset, grouping = (
        scorer.aligned_split.dataset,
        Grouping(scorer, by, bands, min_group_size, for_site),
    )
    split, (statistic, scale) = (
        dataset.splits[scorer.aligned_split.split],
        _STATISTICS[scorer.info.kind],
    )

    def mean(rows: Rows, values: Floats) -> Value:
        return scorer.value(
            means.mean(values, np.ones(len(rows)), layout_of(dataset, rows), scorer.over, scale)
        )

    site = ItemMeans(scorer) if for_site else None
    of_items = [one for one in grouping.chosen if one.unit == "item"]
    for attribute in of_items or [
        one for one in Grouping(scorer, None, bands).chosen if one.unit == "item"
    ]:
        if count_distinct(np.concatenate(attribute.sides(split))) < 2:
            continue
        outcomes = [_outcomes(attribute, code, split) for code in range(len(attribute.groups))]
        judged = [rows for rows, _ in outcomes]
        cells = list(_cells(grouping, judged))
        if site is not None:
            # A withheld group has no cells by group of users either, since they add up to it.
            shown = site.shown_groups(attribute, grouping.min_size)
            cells = _guarded(grouping, judged, [cell for cell in cells if shown[cell.code]])
        for code, other, name, members in cells:
            rows, values = outcomes[code]
            keep = members[rows["user"]]
            yield Preference(
                attribute.name,
                attribute.groups[code],
                other,
                name,
                statistic,
                mean(rows.take(keep), values[keep]),
            )
