"""How well does a model pick among one prompt's images, and rank the generators?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Floats, Ints, count_distinct
from tastebook.core.columns import TIE, UNREADABLE, A, Value
from tastebook.core.data import NOT_GIVEN, Rows
from tastebook.core.errors import quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.engine.item_means import ItemMeans
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.engine.table_spec import check, table
from tastebook.stats import means
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import correlations
from tastebook.stats.selection import bounded_interval, picked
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
            one
            for one in scorer.aligned_split.dataset.attributes
            if (one.name, one.unit) == ("generator", "item")
        ):
            sides, scored = (
                np.array(attribute.sides(scorer.aligned_split.rows)),
                np.zeros(len(scorer.aligned_split.rows), dtype=bool),
            )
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
        rows, sides, size = (
            scorer.aligned_split.rows.take(keep),
            [side[keep] for side in self._sides],
            len(self.names),
        )
        layout = layout_of(scorer.aligned_split.dataset, rows)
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
        rows: Rows = self.scorer.aligned_split.rows
        return (
            self._fit(
                rows["rating"] if "rating" in rows.columns else _won(rows["label"]), intervals
            )
            if self.names
            else None
        )

    def _outputs(self, model: str, passes: list[tuple[int, int]]) -> Floats:
        scorer, found = (
            self.scorer,
            np.full((len(passes), len(self.scorer.aligned_split.rows)), np.nan),
        )
        for values, (run, draw) in zip(found, passes, strict=True):
            if isinstance(scorer, PairScorer):
                choices, shares = scorer.answers(model, run, draw)
                values[scorer.draws[draw][0]] = _mean_of_given(
                    np.where(shares > 0, _won(choices), np.nan)
                )
            else:
                values[scorer.draws[draw][0]] = scorer.outputs(model, run, draw)
        return _mean_of_given(found)

    def by_model(self, model: str, *, intervals: bool = True) -> Standings | None:
        if not self.names:
            return None
        runs = self.scorer.run_draw_pairs(model)
        standings = self._fit(self._outputs(model, list(chain(*runs))), intervals, of_model=True)
        runs_are_sampled = len(runs) > 1 and self.scorer.source(model) is not None
        if standings is None or not intervals or not runs_are_sampled:
            return standings
        each = (self._fit(self._outputs(model, passes), False) for passes in runs)
        return replace(standings, runs=np.array([one.values for one in each if one]))

    def inversions(self, people: Standings, model: Standings) -> Iterator[tuple[int, int]]:
        """Each generator that the model puts significantly ahead of one that people put significantly ahead of it."""
        alpha = 1 - self.scorer.settings.confidence_level
        return (
            (int(i), int(j)) for i, j in np.argwhere(model.beats(alpha) & people.beats(alpha).T)
        )


def _scored_rows(scorer: Scorer) -> Rows:
    """Return the rows that any draw scores."""
    scored = np.zeros(len(scorer.aligned_split.rows), dtype=bool)
    for keep, _ in scorer.draws:
        scored[keep] = True
    return scorer.aligned_split.rows.take(scored)


def _share_of_image(rows: Rows) -> Floats:
    """Return each rating's weight in its image's mean."""
    return 1 / np.bincount(rows["item"])[rows["item"]]


def _admit_generators(scorer: Scorer, site: ItemMeans) -> set[str]:
    """Add the generators' means or strengths to what the site shows, and name those that fit."""
    dataset = scorer.aligned_split.dataset
    attributes = {each.name: each for each in dataset.attributes if each.unit == "item"}
    if "generator" not in attributes:
        return set()
    generator = attributes["generator"]
    names = np.array(generator.groups, dtype=object)
    rows = _scored_rows(scorer)
    named = (names != NOT_GIVEN)[np.array(generator.sides(rows))].all(axis=0)
    rows = rows.take(named)
    sides = generator.sides(rows)

    if scorer.info.kind == "ratings":
        weights = _share_of_image(rows)
        sizes = np.bincount(generator.codes[np.unique(rows["item"])], minlength=len(names))
    else:
        # Each generator's wins are the sufficient statistic of the Bradley–Terry model.
        weights = np.ones(len(rows))
        unlike = sides[0] != sides[1]
        sizes = np.bincount(np.append(sides[0][unlike], sides[1][unlike]), minlength=len(names))
    min_size = scorer.settings.min_group_size
    return set(names[site.admit(rows, sides, weights, sizes >= min_size, min_size)])


def publishable_generators(scorer: Scorer) -> set[str]:
    """Name the generators whose means or strengths a site may show."""
    return _admit_generators(scorer, ItemMeans(scorer))


def picks_expose_raters(scorer: Scorer, most_candidates: int) -> bool:
    """Return whether the mean of a random pick, beside the other means, isolates a rater or two.

    That mean leaves out the prompts with too few images, so the total less it gives their ratings.
    """
    rows = _scored_rows(scorer)
    raters_per_image = np.bincount(
        scorer.aligned_split.dataset.splits[scorer.aligned_split.split]["item"]
    )
    all_scored = len(rows) == raters_per_image.sum()
    well_rated = raters_per_image[rows["item"]].min() >= FEWEST
    if not scorer.info.has_users or (all_scored and well_rated):
        return False

    first_of_image = np.unique(rows["item"], return_index=True)[1]
    prompt_size = np.bincount(rows["cluster"][first_of_image])[rows["cluster"]]
    weights = _share_of_image(rows) / prompt_size * (prompt_size >= most_candidates)
    site = ItemMeans(scorer)
    _admit_generators(scorer, site)
    one_group = np.zeros(len(rows), dtype=np.int64)
    return not site.admit(rows, [one_group], weights, np.array([True]), FEWEST)[0]


_MOST_CANDIDATES = 32


def _candidates(scorer: RatingScorer, model: str) -> range:
    """Up to the median prompt's number of images."""
    if scorer.aligned_split.split not in scorer.info.by_prompt:
        return range(0)
    sizes = (
        np.unique(scorer.item_means(model, 0, draw)[2], return_counts=True)[1]
        for draw in range(len(scorer.draws))
    )
    most = min(_MOST_CANDIDATES, *(int(np.median(each)) for each in sizes))
    return range(1, most + 1 if most > 1 else 0)


def _best_of(
    scorer: RatingScorer, model: str, n: int, most: int, *, by_ratings: bool = False
) -> Estimate:
    def estimate(run: int, draw: int) -> Estimate:
        x, y, prompt = scorer.item_means(model, run, draw)
        size = scorer.aligned_split.dataset.clusters
        large = np.bincount(prompt, minlength=size) >= most
        x, y, prompt = x[large[prompt]], y[large[prompt]], prompt[large[prompt]]
        values = np.bincount(prompt, y * picked(y if by_ratings else x, prompt, n), size).astype(
            float
        )
        return means.mean(
            values,
            large.astype(float),
            Layout(np.zeros(size, np.int64), np.arange(size), 1, size),
            scorer.over,
            "plain",
        )

    return scorer.across(model, estimate)


class Pick(NamedTuple):
    candidates: int
    value: Value
    random: float
    best: float
    gain: float
    gain_low: float
    gain_high: float


@table("selection", rows=Pick, sees="model", publish="whole", kind="ratings")
def selection(scorer: RatingScorer, model: str, *, for_site: bool = False) -> Iterator[Pick]:
    """The mean rating of the image that a model picks from so many of a prompt's, and its gain over a random pick.

    `best` picks by the ratings themselves, whose noise flatters it. The same `n` prompts count throughout.
    """
    if candidates := _candidates(scorer, model):
        if for_site and picks_expose_raters(scorer, candidates[-1]):
            return
        best_of = partial(_best_of, scorer, model, most=candidates[-1])
        random = best_of(1)
        # No scale is declared, so its ends are the lowest and highest ratings in the split.
        ratings = scorer.aligned_split.rows["rating"]
        lowest = float(ratings.min())
        highest = float(ratings.max())
        for n in candidates:
            pick = best_of(n)
            best = best_of(n, by_ratings=True)
            low, high = bounded_interval(pick, lowest, highest, scorer.settings.confidence_level)
            value = Value(pick.value, low, high, pick.n)
            yield Pick(n, value, random.value, best.value, *scorer.compare(pick, random)[:3])


class PickDifference(NamedTuple):
    candidates: int
    contrast: Contrast


@table(
    "selection_comparisons",
    rows=PickDifference,
    sees="pair",
    publish="whole",
    kind="ratings",
    holm=["dataset", "split", "candidates"],
)
def selection_comparisons(
    scorer: RatingScorer, model_a: str, model_b: str
) -> Iterator[PickDifference]:
    """Paired tests of best of N, at 2 and at the most candidates. `difference` is a − b."""
    candidates = scorer.remembered(_candidates, model_a)
    if not candidates:
        return
    most = candidates[-1]
    for n in dict.fromkeys([2, most]):
        picks_a = scorer.remembered(_best_of, model_a, n, most)
        picks_b = scorer.remembered(_best_of, model_b, n, most)
        yield PickDifference(n, scorer.compare(picks_a, picks_b))


class Standing(NamedTuple):
    model: str | None
    generator: str
    statistic: str
    value: Value
    rank_low: int | None
    rank_high: int | None


@table(
    "generators",
    rows=Standing,
    sees="panel",
    publish=lambda table, min_size: table[table["n"] >= min_size],
)
def generators(scorer: Scorer, *, for_site: bool = False) -> Iterator[Standing]:
    """Each generator's mean over its images, or its Bradley–Terry log-strength. `model` is null for people."""
    field, level = Field(scorer), scorer.settings.confidence_level
    shown = publishable_generators(scorer) if for_site and field.names else set(field.names)
    for model in (None, *scorer.aligned_split.predictions):
        if found := field.people() if model is None else field.by_model(model):
            beats, statistic = (
                found.beats(1 - level),
                "mean" if scorer.info.kind == "ratings" else "strength",
            )
            for i, (name, weights) in enumerate(zip(field.names, np.eye(len(beats)), strict=True)):
                if name not in shown:
                    continue
                value, low, high, _ = (
                    found.contrast(weights, level) if found.bounded else Contrast(np.nan)
                )
                ranks = (
                    (1 + beats[:, i].sum(), len(beats) - beats[i].sum())
                    if found.covariances
                    else (None, None)
                )
                yield Standing(model, name, statistic, Value(value, low, high, found.n[i]), *ranks)


class Concord(NamedTuple):
    krcc: float
    inversions: int | None
    inverted: str


@table("generator_agreement", rows=Concord, sees="model", publish="whole")
def generator_agreement(scorer: Scorer, model: str) -> Iterator[Concord]:
    """Kendall's tau-b between people's ranking of the generators and a model's, and the significant inversions."""
    field = Field(scorer)
    if (people := field.people()) and (own := field.by_model(model)):
        found = [
            f"{field.names[i]} above {field.names[j]}" for i, j in field.inversions(people, own)
        ]
        by_model = (own.values / own.unit).round(10)
        by_people = (people.values / people.unit).round(10)
        tau = correlations(by_model, by_people)["krcc"]
        yield Concord(
            tau, len(found) if people.covariances and own.covariances else None, "; ".join(found)
        )


@check("model")
def optimised_inversion(scorer: Scorer, model: str) -> Iterator[Finding]:
    if not (
        tuned := {made.casefold() for made, target in scorer.info.optimised_for if target == model}
    ):
        return
    field = Field(scorer)
    if (people := field.people()) and (own := field.by_model(model)):
        for i, j in (
            pair
            for pair in field.inversions(people, own)
            if field.names[pair[0]].casefold() in tuned
        ):
            unit = "mean rating" if scorer.info.kind == "ratings" else "log-strength"
            gap = f"by {people.values[j] - people.values[i]:.2f} in {unit}"
            # Beside the other generator's mean, the gap would give one that the site withholds.
            is_public = {field.names[i], field.names[j]} <= publishable_generators(scorer)
            public_gap = f", {gap}" if is_public else ""
            message = (
                f'In split “{scorer.aligned_split.split}”, the model ranks "{field.names[i]}", which was optimised for it, '
                f'above "{field.names[j]}", and people rank them the other way{public_gap}. '
                "Both are significant. Do not judge that generator by this model."
            )
            if not is_public:
                message += f"{UNPUBLISHED}people's ranking differs {gap}."
            yield finding("serious", "optimised_inversion", message, model)


@check("panel", "pairs")
def no_strengths(scorer: Scorer) -> Iterator[Finding]:
    if not (field := Field(scorer)).names:
        return
    opening = f"In split “{scorer.aligned_split.split}”,"
    if (people := field.people(intervals=False)) is None:
        message = f"{opening} the pairs do not connect all generators, so they have no strengths. Add pairs between them."
        yield finding("note", "generators_not_connected", message)
        return
    fits = {"people": people} | {
        model: field.by_model(model, intervals=False) for model in scorer.aligned_split.predictions
    }
    if unbounded := [name for name, found in fits.items() if not (found and found.bounded)]:
        message = (
            f"{opening} a generator never loses, never wins or has no verdict by {quoted(unbounded)}, which leaves "
            f"at most ranks and no strengths."
        )
        yield finding("note", "generator_never_loses", message)
