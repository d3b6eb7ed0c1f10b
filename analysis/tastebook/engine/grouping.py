"""Decide which groups of users, images or judgements a table is broken down by.

The groups come from the study's attributes, which a caller may cross or cut into other bands. For a
published site they are also protected against differencing: a reader who subtracts the published
groups from the total must not be left with the value of one or two people.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Ints, count_distinct
from tastebook.core.columns import CROSS, TIE_CALIBRATED
from tastebook.core.data import Attribute, Dataset, Rows
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_RATINGS
from tastebook.engine.scoring import Scorer
from tastebook.io import limits
from tastebook.stats.disclosure import FEWEST, DisclosureCheck
from tastebook.study.attributes import intersect, rebanded

By = str | Sequence[str | Sequence[str]] | None
"""An attribute, or a list of them. A list within the list is crossed."""
Bands = Mapping[str, Sequence[float]] | Sequence[float] | None
"""The cuts of numeric attributes, by name. For a lone attribute in `by`, just the cuts."""
Chosen = Sequence[Sequence[str]] | None
"""`By` in the one form that tables receive, such as `[["age"], ["age", "gender"]]`."""
Cuts = Mapping[str, Sequence[float]] | None
"""`Bands` in the one form that tables receive, such as `{"age": [30, 55]}`."""

# SROCC's small-sample bias is about 0.3 / ratings. If two groups differ by this much in their mean
# of 1 / ratings, the bias alone makes a gap near 0.005.
_UNEVEN = 0.015


class LeftOut(NamedTuple):
    """How many of an attribute's groups are not scored, and which rows they hold."""

    groups: int
    rows: Bools


class Breakdown(NamedTuple):
    """An attribute, and whether its groups are scored within prompts or at the usual level."""

    attribute: Attribute
    within_prompts: bool = False


def _chosen_attributes(dataset: Dataset, by: Chosen, bands: Cuts) -> list[Attribute]:
    """Return the attributes in `by` that the data set has. None stands for all of the study's."""
    if bands is None:
        bands = {}
    if by is None:
        by = [
            attribute.parts if attribute.parts else (attribute.name,)
            for attribute in dataset.attributes
        ]

    available = {}
    for attribute in dataset.attributes:
        if attribute.name in bands:
            available[attribute.name] = rebanded(attribute, bands[attribute.name])
        else:
            available[attribute.name] = attribute

    chosen = []
    for parts in by:
        name = CROSS.join(parts)
        # The study's own intersection is out of date if one of its parts has new bands.
        is_outdated = len(parts) != 1 and any(part in bands for part in parts)
        if name in available and not is_outdated:
            chosen.append(available[name])
        elif all(part in available for part in parts):
            chosen.append(intersect([available[part] for part in parts], dataset.splits))
    return chosen


def _from_too_few_people(rows: Rows, keep: Bools, has_users: bool) -> bool:
    """Say whether some rows come from just one or two people.

    Where raters are unknown, each row counts as a different person.
    """
    people = count_distinct(rows["user"][keep]) if has_users else int(keep.sum())
    return 0 < people < FEWEST


def _are_uneven(counts_by_group: Iterable[Ints], min_size: int) -> bool:
    """Say whether groups rank such different numbers of images that SROCC would show a gap.

    Each group has a count for each of its users, or for each of its prompts.
    """
    mean_reciprocals = [
        float(np.mean(1 / counts)) for counts in counts_by_group if len(counts) >= min_size
    ]
    if len(mean_reciprocals) < 2:
        return False
    return max(mean_reciprocals) - min(mean_reciprocals) > _UNEVEN


def _protect_user_groups(
    attribute: Attribute, people: Bools, min_size: int, published: DisclosureCheck
) -> Attribute:
    """Return an attribute of users with groups that are safe to publish, and record them.

    Groups below `min_size` get no value, but the total less the large groups reveals their joint
    mean. If the small groups hold only one or two people in all, they join the largest group.
    """
    codes = attribute.codes
    groups = list(attribute.groups)
    sizes = np.bincount(codes[people], minlength=len(groups))
    small = sizes < min_size
    left_over = int(sizes[small].sum())
    if not small.all() and 0 < left_over < FEWEST:
        largest = sizes.argmax()
        codes = np.where(small[codes], largest, codes)
        groups[largest] += f" and {pluralise(left_over, 'other')}"

    # A group may also differ by one or two people from a combination of other attributes' groups.
    # Such a group is hidden. The largest are checked first, so that a clash hides a smaller one.
    hidden = []
    for code in np.argsort(-sizes, kind="stable").tolist():
        if not small[code] and not published.admit(codes == code):
            hidden.append(code)
    return replace(attribute, groups=tuple(groups), codes=codes, hidden=tuple(hidden))


class Grouping:
    """The groups that one split's results are broken down by.

    With `for_site`, groups are merged or hidden so that no subtraction isolates one or two people.
    """

    def __init__(
        self,
        scorer: Scorer,
        by: Chosen = None,
        bands: Cuts = None,
        min_size: int | None = None,
        for_site: bool = False,
    ) -> None:
        self.scorer = scorer
        self.for_site = for_site
        self.min_size = min_size if min_size else scorer.settings.min_group_size
        self.chosen = _chosen_attributes(scorer.aligned_split.dataset, by, bands)
        if for_site:
            self.chosen = self._safe_to_publish()

    def _safe_to_publish(self) -> list[Attribute]:
        """Return the chosen attributes, protected against differencing."""
        counted = self.scorer.counted
        people = counted[0]
        study_min_size = self.scorer.settings.min_group_size
        published = DisclosureCheck(*counted)

        # The site's downloads have the study's own groups whatever a page chooses, so those are
        # recorded first.
        in_downloads = {
            attribute: _protect_user_groups(attribute, people, study_min_size, published)
            for attribute in self.scorer.aligned_split.dataset.attributes
            if attribute.unit == "user"
        }

        safe = []
        for attribute in self.chosen:
            if attribute.unit != "user":
                safe.append(self._protect_pair_groups(attribute))
            elif self.min_size == study_min_size and attribute in in_downloads:
                safe.append(in_downloads[attribute])
            else:
                safe.append(_protect_user_groups(attribute, people, self.min_size, published))
        return safe

    def _protect_pair_groups(self, attribute: Attribute) -> Attribute:
        """Return an attribute of images or votes with enough groups hidden to protect the rest.

        Accuracy is a plain mean over pairs, so the total less the shown groups is the accuracy on
        the other pairs.
        """
        if self.scorer.info.kind != "pairs":
            return attribute
        shown = {
            code: keep
            for code, _, keep in self.members(attribute)
            if self.is_large(attribute, keep)
        }
        every_row = np.ones(len(self.scorer.aligned_split.rows), dtype=bool)
        return replace(attribute, hidden=tuple(self._groups_to_hide(shown, every_row)))

    def _groups_to_hide(self, large_groups: dict[int, Bools], in_total: Bools) -> list[int]:
        """Return the codes of the groups to hide, so that the rest of a plain mean is protected.

        If only one or two people judged the rows that are in the total and in no shown group, the
        smallest shown group is hidden too, and the check is repeated (complementary suppression).
        """
        rows = self.scorer.aligned_split.rows
        shown = dict(large_groups)
        hidden = []
        while shown:
            other_rows = in_total & ~np.logical_or.reduce(list(shown.values()))
            if not _from_too_few_people(rows, other_rows, self.scorer.info.has_users):
                break
            smallest = min(shown, key=lambda code: shown[code].sum())
            hidden.append(smallest)
            del shown[smallest]
        return hidden

    def size(self, attribute: Attribute, keep: Bools) -> int:
        """Return the size of the group whose rows are `keep`, in users, images or pairs."""
        if attribute.unit == "user":
            column = "user"
        elif self.scorer.info.kind == "ratings":
            column = "item"
        else:
            column = "pair"
        return count_distinct(self.scorer.aligned_split.rows[column][keep])

    def is_large(self, attribute: Attribute, keep: Bools) -> bool:
        """Say whether a group is large enough to get a value.

        It needs enough raters too, since many images that one person rated reveal that person. In
        a small study, all of its raters are enough.
        """
        user = self.scorer.aligned_split.rows["user"]
        raters_needed = min(self.min_size, count_distinct(user))
        if self.size(attribute, keep) < self.min_size:
            return False
        return count_distinct(user[keep]) >= raters_needed

    @cached_property
    def attributes(self) -> list[Attribute]:
        """Return the chosen attributes that vary among the scored rows."""
        rows = self.scorer.aligned_split.rows
        present_users = np.flatnonzero(np.bincount(rows["user"]))
        varying = []
        for attribute in self.chosen:
            if attribute.unit == "user":
                codes = attribute.codes[present_users]
            else:
                _, codes = attribute.of_rows(rows)
            if count_distinct(codes) > 1:
                varying.append(attribute)
        return varying

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        """Return every attribute at the usual level, and then those that group whole prompts."""
        breakdowns = [Breakdown(attribute) for attribute in self.attributes]
        for attribute in self.attributes:
            if self._groups_whole_prompts(attribute):
                breakdowns.append(Breakdown(attribute, within_prompts=True))
        return breakdowns

    def _groups_whole_prompts(self, attribute: Attribute) -> bool:
        """Say whether the split has a prompt level, and each prompt lies in just one group."""
        scorer = self.scorer
        if attribute.unit == "user" or scorer.aligned_split.split not in scorer.info.by_prompt:
            return False
        if scorer.headline.metric == TIE_CALIBRATED:  # which has no prompt level
            return False
        rows = scorer.aligned_split.rows
        _, codes = attribute.of_rows(rows)
        # This keeps one of each prompt's codes. All of them match it only if they are equal.
        code_of_prompt = np.zeros(scorer.aligned_split.dataset.clusters, dtype=np.int64)
        code_of_prompt[rows["cluster"]] = codes
        return np.array_equal(code_of_prompt[rows["cluster"]], codes)

    @cached_property
    def in_ranked_prompt(self) -> Bools:
        """Mark the rows that the prompt level counts: their prompt's mean ratings differ."""
        rows = self.scorer.aligned_split.rows
        image_means = pd.Series(rows["rating"]).groupby(rows["item"]).transform("mean")
        distinct_means = image_means.groupby(rows["cluster"]).transform("nunique")
        return distinct_means.to_numpy() > 1

    def shown_within_prompts(self, attribute: Attribute) -> set[int]:
        """Return the codes of the groups that have enough prompts and raters to get a value.

        The prompt level is a plain mean over prompts, so a site needs complementary suppression.
        """
        cluster = self.scorer.aligned_split.rows["cluster"]
        large_groups = {}
        for code, _, keep in self.members(attribute):
            counted = keep & self.in_ranked_prompt
            has_enough_prompts = count_distinct(cluster[counted]) >= self.min_size
            if has_enough_prompts and self.is_large(attribute, counted):
                large_groups[code] = counted
        if not self.for_site:
            return set(large_groups)
        return set(large_groups) - set(self._groups_to_hide(large_groups, self.in_ranked_prompt))

    def members(self, attribute: Attribute) -> Iterator[tuple[int, str, Bools]]:
        """Yield each group's code, name and row mask, skipping the groups that are `left_out`."""
        names, codes = attribute.of_rows(self.scorer.aligned_split.rows)
        for code in self._listed(attribute, codes):
            yield int(code), names[code], codes == code

    def left_out(self, attribute: Attribute) -> LeftOut | None:
        """Return the groups that are too many to be scored one by one, or None if none are."""
        if not self._groups_by_two_sides(attribute):
            return None
        _, codes = attribute.of_rows(self.scorer.aligned_split.rows)
        rest = ~np.isin(codes, self._listed(attribute, codes))
        return LeftOut(count_distinct(codes[rest]), rest) if rest.any() else None

    def _groups_by_two_sides(self, attribute: Attribute) -> bool:
        return attribute.unit == "item" and self.scorer.info.kind == "pairs"

    def _listed(self, attribute: Attribute, codes: Ints) -> Ints:
        """Return the codes of the groups that get a row of their own, in order.

        Pairs fall into groups such as "x vs y", of which 200 generators make 19,900. As for any
        attribute, at most `limits.GROUPS` are scored: those with the most pairs. The choice does
        not look at any model's results, so it does not bias the tests.
        """
        present = np.flatnonzero(np.bincount(codes))
        if len(present) <= limits.GROUPS or not self._groups_by_two_sides(attribute):
            return present
        _, first_votes = np.unique(self.scorer.aligned_split.rows["pair"], return_index=True)
        pairs = np.bincount(codes[first_votes], minlength=present[-1] + 1)[present]
        largest = np.argsort(-pairs, kind="stable")[: limits.GROUPS]
        return np.sort(present[largest])

    def uneven_counts(self, attribute: Attribute) -> bool:
        """Say whether the groups' numbers of ratings per user differ enough to fake a gap.

        SROCC is biased toward zero for a user with few ratings, in proportion to 1 / ratings.
        """
        if self.scorer.headline.level != "user":
            return False
        scored = [counts[counts >= MIN_RATINGS] for counts in self._ratings_per_user(attribute)]
        return _are_uneven(scored, self.min_size)

    def uneven_prompt_sizes(self, attribute: Attribute) -> bool:
        """Say the same of the groups' numbers of images per prompt, for the prompt level."""
        rows = self.scorer.aligned_split.rows
        sizes = []
        for _, _, keep in self.members(attribute):
            counted = keep & self.in_ranked_prompt
            images = pd.Series(rows["item"][counted]).groupby(rows["cluster"][counted])
            sizes.append(images.nunique().to_numpy())
        return _are_uneven(sizes, self.min_size)

    def _ratings_per_user(self, attribute: Attribute) -> Iterator[Ints]:
        """Yield, for each group, the number of its ratings that each user has in the first draw."""
        if attribute.unit == "user":
            for code in range(len(attribute.groups)):
                yield self.scorer.layouts[0].user_sizes[attribute.codes == code]
        else:
            draw = self.scorer.draws[0]
            for _, _, in_group in self.members(attribute):
                yield np.bincount(draw.rows["user"][in_group[draw.keep]])
