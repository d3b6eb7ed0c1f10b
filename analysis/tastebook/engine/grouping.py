"""The attributes that a table is broken down by, as the study has them or as a caller chooses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Ints, count_distinct
from tastebook.core.columns import CROSS
from tastebook.core.data import Attribute, Rows
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_RATINGS
from tastebook.engine.scoring import Scorer
from tastebook.io import limits
from tastebook.stats.disclosure import FEWEST, Ledger
from tastebook.study.attributes import intersect, rebanded

By = str | Sequence[str | Sequence[str]] | None
"""An attribute, or a list of them. A list within the list is crossed."""
Bands = Mapping[str, Sequence[float]] | Sequence[float] | None
"""The cuts of numeric attributes, by name. For a lone attribute in `by`, just the cuts."""
Chosen = Sequence[Sequence[str]] | None
Cuts = Mapping[str, Sequence[float]] | None
"""`By` and `Bands` as a table's function is given them: each attribute as its parts, and the cuts by name."""

# SROCC's small-sample bias is about 0.3 / ratings, so this difference in the mean of 1 / ratings is a gap near 0.005.
_UNEVEN = 0.015


class LeftOut(NamedTuple):
    """How many of an attribute's groups are not scored, and which rows they hold."""

    groups: int
    rows: Bools


def too_few(rows: Rows, keep: Bools, has_users: bool) -> bool:
    """Whether some rows come from one or two people. Where raters are unknown, each row may be another's."""
    return 0 < (count_distinct(rows["user"][keep]) if has_users else int(keep.sum())) < FEWEST


def _folded(attribute: Attribute, people: Bools, min_size: int, ledger: Ledger) -> Attribute:
    """Fold one or two people who are in no large group into the largest, and hide what would still give one away."""
    sizes = np.bincount(attribute.codes[people], minlength=len(attribute.groups))
    small, codes, groups = sizes < min_size, attribute.codes, list(attribute.groups)
    if not small.all() and 0 < (others := int(sizes[small].sum())) < FEWEST:
        codes = np.where(small[codes], largest := sizes.argmax(), codes)
        groups[largest] += f" and {pluralise(others, 'other')}"
    large = (int(code) for code in np.argsort(-sizes, kind="stable") if not small[code])
    hidden = tuple(code for code in large if not ledger.admit(codes == code))
    return replace(attribute, groups=tuple(groups), codes=codes, hidden=hidden)


class Grouping:
    """`for_site` changes the groups so that no total less its groups is the value of one or two people."""

    def __init__(
        self,
        scorer: Scorer,
        by: Chosen = None,
        bands: Cuts = None,
        min_size: int | None = None,
        for_site: bool = False,
    ) -> None:
        self.scorer, self.min_size = scorer, min_size or scorer.settings.min_group_size
        dataset, bands = scorer.aligned_split.dataset, bands or {}
        known = {
            one.name: rebanded(one, bands[one.name]) if one.name in bands else one
            for one in dataset.attributes
        }
        self.chosen: list[Attribute] = []
        for parts in [one.parts or (one.name,) for one in dataset.attributes] if by is None else by:
            if (name := CROSS.join(parts)) in known and (
                len(parts) == 1 or bands.keys().isdisjoint(parts)
            ):
                self.chosen.append(known[name])
            elif known.keys() >= set(parts):
                self.chosen.append(intersect([known[part] for part in parts], dataset.splits))
        if for_site:
            self.chosen = self._guarded()

    def _guarded(self) -> list[Attribute]:
        """The study's own groups come first, since the site's downloads have them whatever a page chooses."""
        counted, usual = self.scorer.counted, self.scorer.settings.min_group_size
        ledger, dataset = Ledger(*counted), self.scorer.aligned_split.dataset
        own = {
            one: _folded(one, counted[0], usual, ledger)
            for one in dataset.attributes
            if one.unit == "user"
        }
        return [
            self._with_second_group(one)
            if one.unit != "user"
            else (self.min_size == usual and own.get(one))
            or _folded(one, counted[0], self.min_size, ledger)
            for one in self.chosen
        ]

    def _with_second_group(self, attribute: Attribute) -> Attribute:
        """Accuracy is a plain mean over pairs, so the pairs in no large group must not all be one or two people's."""
        if self.scorer.info.kind != "pairs":
            return attribute
        rows, hidden = self.scorer.aligned_split.rows, list[int]()
        large = {
            code: keep
            for code, _, keep in self.members(attribute)
            if self.is_large(attribute, keep)
        }
        while large and too_few(
            rows, ~np.logical_or.reduce(list(large.values())), self.scorer.info.has_users
        ):
            hidden.append(min(large, key=lambda code: large[code].sum()))
            del large[hidden[-1]]
        return replace(attribute, hidden=tuple(hidden))

    def size(self, attribute: Attribute, keep: Bools) -> int:
        counted = (
            "user"
            if attribute.unit == "user"
            else "item"
            if self.scorer.info.kind == "ratings"
            else "pair"
        )
        return count_distinct(self.scorer.aligned_split.rows[counted][keep])

    def is_large(self, attribute: Attribute, keep: Bools) -> bool:
        """Images that few people rated, or one rater's session, make a group as small as those people are few."""
        user = self.scorer.aligned_split.rows["user"]
        enough = min(self.min_size, count_distinct(user))
        return self.size(attribute, keep) >= self.min_size and count_distinct(user[keep]) >= enough

    @cached_property
    def attributes(self) -> list[Attribute]:
        """Those of the chosen that vary among the scored rows."""
        rows = self.scorer.aligned_split.rows
        present = np.flatnonzero(np.bincount(rows["user"]))
        return [
            one
            for one in self.chosen
            if count_distinct(one.codes[present] if one.unit == "user" else one.of_rows(rows)[1])
            > 1
        ]

    def members(self, attribute: Attribute) -> Iterator[tuple[int, str, Bools]]:
        """Yield each group's code, name and rows, but for the groups that are `left_out`."""
        names, codes = attribute.of_rows(self.scorer.aligned_split.rows)
        for code in self._listed(attribute, codes):
            yield int(code), names[code], codes == code

    def left_out(self, attribute: Attribute) -> LeftOut | None:
        """Return the groups that are too many to be scored one by one, or None if there are none."""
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
        """Whether the groups' users have such different numbers of ratings that SROCC would show a false gap."""
        if self.scorer.headline.level != "user":
            return False
        scarcity, user, scored = [], self.scorer.aligned_split.rows["user"], self.scorer.draws[0][0]
        each: Iterable[Ints] = (
            np.bincount(user[scored][keep[scored]]) for _, _, keep in self.members(attribute)
        )
        if attribute.unit == "user":
            each = (
                self.scorer.layouts[0].user_sizes[attribute.codes == code]
                for code in range(len(attribute.groups))
            )
        for counts in each:
            if len(counts := counts[counts >= MIN_RATINGS]) >= self.min_size:
                scarcity.append(float(np.mean(1 / counts)))
        return len(scarcity) > 1 and max(scarcity) - min(scarcity) > _UNEVEN
