"""What did people prefer?

This analysis gives the mean rating or win rate of each group of images, among everyone and within
each group of users. No model is involved. Its values are plain means of people's judgements, so for
the published site it withholds any from which one or two people's judgements could be worked out.
`chapters/preferences.py` words and draws the table.
"""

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
from tastebook.stats.disclosure import FEWEST, DisclosureCheck
from tastebook.stats.estimate import Scale

# For each kind of data set, the statistic's name and the scale that its interval is made on.
_STATISTICS: dict[str, tuple[str, Scale]] = {
    "ratings": ("mean_rating", "plain"),
    "pairs": ("win_rate", "proportion"),
}


class Preference(NamedTuple):
    """A row of the `preferences` table."""

    attribute: str
    group: str
    by: str | None
    by_group: str | None
    statistic: str
    value: Value


class _Cell(NamedTuple):
    """One group of images, as one group of users saw it. For everyone, `by` is None."""

    image_group: int
    by: str | None
    by_group: str | None
    users: Bools

    @property
    def key(self) -> tuple[int, str | None, str | None]:
        return self.image_group, self.by, self.by_group


@table("preferences", rows=Preference, sees="split", publish="whole")
def preferences(
    scorer: Scorer,
    *,
    by: Chosen = None,
    bands: Cuts = None,
    min_group_size: int | None = None,
    for_site: bool = False,
) -> Iterator[Preference]:
    """Mean rating or win rate by an attribute of the images.

    `by` and `by_group` are null for all users together.
    """
    dataset = scorer.aligned_split.dataset
    split_rows = dataset.splits[scorer.aligned_split.split]
    statistic, scale = _STATISTICS[scorer.info.kind]
    grouping = Grouping(scorer, by, bands, min_group_size, for_site)
    item_means = ItemMeans(scorer) if for_site else None

    attributes = _of_images(grouping)
    if not attributes:
        # `by` names no attribute of the images, so take those that are chosen by default.
        attributes = _of_images(Grouping(scorer, None, bands))

    for attribute in attributes:
        if count_distinct(np.concatenate(attribute.sides(split_rows))) < 2:
            continue
        outcomes = [_outcomes(attribute, code, split_rows) for code in range(len(attribute.groups))]
        rows_by_group = [rows for rows, _ in outcomes]
        cells = list(_cells(grouping, rows_by_group))
        if item_means is not None:
            # A withheld group has no cells by group of users either, since they add up to it.
            is_shown = item_means.shown_groups(attribute, grouping.min_size)
            cells = [cell for cell in cells if is_shown[cell.image_group]]
            cells = _safe_to_publish(grouping, rows_by_group, cells)

        for cell in cells:
            rows, values = outcomes[cell.image_group]
            in_cell = cell.users[rows["user"]]
            cell_rows = rows.take(in_cell)
            weights = np.ones(len(cell_rows))
            layout = layout_of(dataset, cell_rows)
            estimate = means.mean(values[in_cell], weights, layout, scorer.over, scale)
            yield Preference(
                attribute=attribute.name,
                group=attribute.groups[cell.image_group],
                by=cell.by,
                by_group=cell.by_group,
                statistic=statistic,
                value=scorer.value(estimate),
            )


def _of_images(grouping: Grouping) -> list[Attribute]:
    return [attribute for attribute in grouping.chosen if attribute.unit == "item"]


def _outcomes(attribute: Attribute, code: int, rows: Rows) -> tuple[Rows, Floats]:
    """Return the judgements of one group of images, and the rating or the win that each gives."""
    # A rating is of one image, and a pair has two.
    in_group = [side == code for side in attribute.sides(rows)]
    if len(in_group) == 1:
        return rows.take(in_group[0]), rows["rating"][in_group[0]]

    a_in_group, b_in_group = in_group
    # A pair within the group says nothing about it. A tie is half a win.
    against_others = a_in_group != b_in_group
    a_won = rows["label"] == A
    wins = np.where(rows["label"] >= TIE, 0.5, a_won == a_in_group)
    return rows.take(against_others), wins[against_others]


def _cells(grouping: Grouping, rows_by_group: list[Rows]) -> Iterator[_Cell]:
    """Yield each group of images for everyone, and for each group with enough users who saw it."""
    everyone = np.ones(len(grouping.scorer.aligned_split.dataset.users), dtype=bool)
    user_attributes = [attribute for attribute in grouping.chosen if attribute.unit == "user"]
    for image_group, rows in enumerate(rows_by_group):
        if len(rows):
            yield _Cell(image_group, None, None, everyone)
        for attribute in user_attributes:
            sizes = np.bincount(attribute.codes[np.unique(rows["user"])])
            for code in np.flatnonzero(sizes >= grouping.min_size):
                users = attribute.codes == code
                yield _Cell(image_group, attribute.name, attribute.groups[code], users)


def _safe_to_publish(
    grouping: Grouping, rows_by_group: list[Rows], cells: list[_Cell]
) -> list[_Cell]:
    """Return the cells that isolate nobody, alone or by a differencing attack.

    A cell must rest on enough people. A reader must also be unable to subtract published cells
    from a total, across groups of users or across groups of images, and be left with the judgements
    of one or two people.
    """
    has_users = grouping.scorer.info.has_users
    n_users = len(grouping.scorer.aligned_split.dataset.users)
    # How many judgements each user (column) gave to each group of images (row).
    counts = np.array([np.bincount(rows["user"], minlength=n_users) for rows in rows_by_group])

    def count_people(image_groups: list[int], users: Bools) -> int:
        """Count those of `users` who judged any of these groups."""
        judgements = counts[image_groups].sum(axis=0)[users]
        # Where raters are unknown, each judgement may be another person's.
        return int(np.count_nonzero(judgements) if has_users else judgements.sum())

    def size(cell: _Cell) -> int:
        return count_people([cell.image_group], cell.users)

    min_people = grouping.min_size
    if has_users:
        # A study with a handful of raters may still show what all of them thought together.
        n_raters = int(np.count_nonzero(counts.sum(axis=0)))
        min_people = min(grouping.min_size, max(FEWEST, n_raters))

    # Across groups of users. Each group of images has a check, which remembers the cells that it
    # has admitted, and refuses one that would isolate someone when combined with them. The largest
    # cells go first, so that it is small ones that are refused.
    checks = [DisclosureCheck(judgements > 0) for judgements in counts]
    by_user_group: dict[tuple[str | None, str | None], list[_Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: -size(cell)):
        if size(cell) < min_people:
            continue
        if cell.by is None or checks[cell.image_group].admit(cell.users):
            by_user_group[cell.by, cell.by_group].append(cell)

    # Across groups of images. Another attribute of the images may give these users' total, and so
    # the sum of their withheld cells. Withhold the smallest until that sum has enough people in it.
    safe_keys = set()
    for shown in by_user_group.values():
        while shown:
            shown_groups = {cell.image_group for cell in shown}
            withheld = [code for code in range(len(rows_by_group)) if code not in shown_groups]
            if not 0 < count_people(withheld, shown[0].users) < FEWEST:
                break
            shown.pop()
        safe_keys |= {cell.key for cell in shown}
    return [cell for cell in cells if cell.key in safe_keys]
