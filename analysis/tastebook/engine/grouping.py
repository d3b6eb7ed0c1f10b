"""The attributes that a table is broken down by, as the study has them or as a caller chooses."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from tastebook.core.arrays import Bools, Floats, count_distinct
from tastebook.core.data import Attribute
from tastebook.core.study import MIN_RATINGS
from tastebook.engine.scoring import Scorer
from tastebook.study.attributes import CROSS, intersect, rebanded

By = str | Sequence[str | Sequence[str]] | None
"""An attribute, or a list of them. A list within the list is crossed."""
Bands = Mapping[str, Sequence[float]] | Sequence[float] | None
"""The cuts of numeric attributes, by name. For a lone attribute in `by`, just the cuts."""
Chosen = Sequence[Sequence[str]] | None
Cuts = Mapping[str, Sequence[float]] | None
"""`By` and `Bands` as a table's function is given them: each attribute as its parts, and the cuts by name."""

# SROCC's small-sample bias is about 0.3 / ratings, so this difference in the mean of 1 / ratings is a gap near 0.005.
_UNEVEN = 0.015


class Grouping:
    def __init__(self, scorer: Scorer, by: Chosen = None, bands: Cuts = None, min_size: int | None = None) -> None:
        self.scorer, self.min_size = scorer, min_size or scorer.settings.min_group_size
        dataset, bands = scorer.panel.dataset, bands or {}
        known = {one.name: rebanded(one, bands[one.name]) if one.name in bands else one for one in dataset.attributes}
        self.chosen: list[Attribute] = []
        for parts in [one.parts or (one.name,) for one in dataset.attributes] if by is None else by:
            if (name := CROSS.join(parts)) in known and (len(parts) == 1 or bands.keys().isdisjoint(parts)):
                self.chosen.append(known[name])
            elif known.keys() >= set(parts):
                self.chosen.append(intersect([known[part] for part in parts], dataset.splits))

    @cached_property
    def attributes(self) -> list[Attribute]:
        """Those of the chosen that vary among the scored rows."""
        return [one for one in self.chosen if count_distinct(one.of_rows(self.scorer.panel.rows)[1]) > 1]

    def members(self, attribute: Attribute) -> Iterator[tuple[int, str, Bools]]:
        """Each group's code, name and rows."""
        names, codes = attribute.of_rows(self.scorer.panel.rows)
        for code in np.flatnonzero(np.bincount(codes)):
            yield int(code), names[code], codes == code

    def uneven_counts(self, attribute: Attribute) -> bool:
        """Whether the groups' users have such different numbers of ratings that SROCC would show a false gap."""
        if self.scorer.headline.level != "user":
            return False
        scarcity, user, scored = [], self.scorer.panel.rows["user"], self.scorer.draws[0][0]
        for _, _, keep in self.members(attribute):
            counts: Floats = np.bincount(user[scored][keep[scored]]).astype(float)
            if len(counts := counts[counts >= MIN_RATINGS]) >= self.min_size:
                scarcity.append(float(np.mean(1 / counts)))
        return len(scarcity) > 1 and max(scarcity) - min(scarcity) > _UNEVEN
