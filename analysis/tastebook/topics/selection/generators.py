"""The generators' standings by people, or by a model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from tastebook.core.arrays import Floats, Ints, count_distinct
from tastebook.core.columns import TIE, UNREADABLE, A
from tastebook.core.data import NOT_GIVEN, Rows
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.stats.standings import Standings, mean_standings, strength_standings


def _won(choices: Ints) -> Floats:
    """Side a's share. A tie is half a win each."""
    return np.select([choices == UNREADABLE, choices >= TIE], [np.nan, 0.5], choices == A)


def _mean_of_given(values: Floats) -> Floats:
    counts = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(counts, counts, np.nan)


def _same_for_all_raters(scores: Floats, rows: Rows) -> bool:
    """Say whether raters share images, and each image has one score whoever rates it."""
    _, first_row, image = np.unique(rows["item"], return_index=True, return_inverse=True)
    n_images = len(first_row)
    raters_share_images = count_distinct(rows["user"] * n_images + image) > n_images
    return raters_share_images and np.array_equal(scores, scores[first_row][image])


class Field:
    """The generators of a split's scored images."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.names, self._sides = scorer, list[str](), list[Ints]()
        for attribute in (
            one for one in scorer.panel.dataset.attributes if (one.name, one.unit) == ("generator", "item")
        ):
            sides, scored = np.array(attribute.sides(scorer.panel.rows)), np.zeros(len(scorer.panel.rows), dtype=bool)
            for keep, _ in scorer.draws:
                scored[keep] = True
            scored &= (np.array(attribute.groups) != NOT_GIVEN)[sides].all(axis=0) & (
                len(sides) == 1 or sides[0] != sides[1]
            )
            if len(used := np.unique(sides[:, scored])) > 1:
                self.names, self._scored = [attribute.groups[code] for code in used], scored
                self._sides = list(np.searchsorted(used, sides))

    def _fit(self, values: Floats, intervals: bool, *, of_model: bool = False) -> Standings | None:
        scorer, keep = self.scorer, self._scored & np.isfinite(values)
        rows, sides, size = scorer.panel.rows.take(keep), [side[keep] for side in self._sides], len(self.names)
        layout = layout_of(scorer.panel.dataset, rows)
        over = scorer.over if intervals else None
        if len(sides) == 2:
            return strength_standings(sides[0], sides[1], values[keep], layout, size, over)
        if len(np.unique(sides[0])) < size:
            return None
        if over and of_model and _same_for_all_raters(values[keep], rows):
            # Other raters would not change such a model's means, so they add no uncertainty.
            over = "clusters"
        return mean_standings(values[keep], sides[0], rows["item"], layout, size, over)

    def people(self, *, intervals: bool = True) -> Standings | None:
        rows: Rows = self.scorer.panel.rows
        return (
            self._fit(rows["rating"] if "rating" in rows.columns else _won(rows["label"]), intervals)
            if self.names
            else None
        )

    def _outputs(self, model: str, passes: list[tuple[int, int]]) -> Floats:
        scorer, found = self.scorer, np.full((len(passes), len(self.scorer.panel.rows)), np.nan)
        for values, (run, draw) in zip(found, passes, strict=True):
            if isinstance(scorer, PairScorer):
                choices, shares = scorer.answers(model, run, draw)
                values[scorer.draws[draw][0]] = _mean_of_given(np.where(shares > 0, _won(choices), np.nan))
            else:
                values[scorer.draws[draw][0]] = scorer.outputs(model, run, draw)
        return _mean_of_given(found)

    def by_model(self, model: str, *, intervals: bool = True) -> Standings | None:
        if not self.names:
            return None
        runs = self.scorer.passes(model)
        standings = self._fit(self._outputs(model, list(chain(*runs))), intervals, of_model=True)
        runs_are_sampled = len(runs) > 1 and self.scorer.source(model) is not None
        if standings is None or not intervals or not runs_are_sampled:
            return standings
        each = (self._fit(self._outputs(model, passes), False) for passes in runs)
        return replace(standings, runs=np.array([one.values for one in each if one]))

    def inversions(self, people: Standings, model: Standings) -> Iterator[tuple[int, int]]:
        """Each generator that the model puts significantly ahead of one that people put significantly ahead of it."""
        alpha = 1 - self.scorer.settings.confidence_level
        return ((int(i), int(j)) for i, j in np.argwhere(model.beats(alpha) & people.beats(alpha).T))
