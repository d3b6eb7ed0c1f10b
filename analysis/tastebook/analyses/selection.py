"""Measure how well a model picks among one prompt's images, and how it ranks the generators.

The tables `selection` and `selection_comparisons` are about best of N: people's rating of the image
that a model picks from N candidates. A ranking counts as ratings from 0 for its worst image to 1
for its best. `generators` and `generator_agreement` rank the generators (the systems that made the
images), by people and by each model.

Means over a few images can give away a rater's judgements, so the last part of the file decides
which of them the published report (the site) may show. `chapters/selection.py` words the results.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.columns import TIE, UNREADABLE, A, Value
from tastebook.core.data import NOT_GIVEN, Attribute, Rows
from tastebook.core.errors import pluralise, quoted
from tastebook.core.findings import UNPUBLISHED, Finding, finding
from tastebook.core.study import StudyInfo
from tastebook.engine.item_means import ItemMeans
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.engine.table_spec import check, table
from tastebook.stats import means
from tastebook.stats.best_set import best_set
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.estimate import Estimate
from tastebook.stats.inference import Contrast
from tastebook.stats.layout import Layout
from tastebook.stats.metrics import correlations
from tastebook.stats.selection import bounded_interval, picked
from tastebook.stats.standings import Standings, mean_standings, strength_standings

# Best of N

_MOST_CANDIDATES = 32


def _images_per_prompt(scorer: Scorer, model: str, draw: int) -> Ints:
    """Return the number of images in each prompt, or each complete ranking, that a draw scores."""
    if isinstance(scorer, PairScorer) and scorer.info.ranked:
        rankings = scorer.rankings[draw]
        return rankings.sizes[rankings.is_complete]
    if isinstance(scorer, RatingScorer) and scorer.aligned_split.split in scorer.info.by_prompt:
        _, _, prompt_of_image = scorer.item_means(model, 0, draw)
        _, counts = np.unique(prompt_of_image, return_counts=True)
        return counts
    return np.zeros(0, np.int64)


def _candidates(scorer: Scorer, model: str) -> range:
    """Return the values of N, from 1 to the median prompt's number of images.

    The range is empty where there is nothing to choose between.
    """
    largest_n = _MOST_CANDIDATES
    for draw in range(len(scorer.draws)):
        images_per_prompt = _images_per_prompt(scorer, model, draw)
        if len(images_per_prompt) == 0:
            return range(0)
        largest_n = min(largest_n, int(np.median(images_per_prompt)))
    if largest_n < 2:
        return range(0)
    return range(1, largest_n + 1)


class _Pools(NamedTuple):
    """The pools that a model picks from. A pool is the images of a prompt, or of a ranking."""

    scores: Floats
    ratings: Floats
    pool: Ints
    """The pool of each image."""
    layout: Layout
    """Has a row for each pool."""


def _prompt_pools(scorer: RatingScorer, model: str, run: int, draw: int) -> _Pools:
    """Return each prompt's images, with their mean scores and mean ratings."""
    scores, ratings, prompt = scorer.item_means(model, run, draw)
    # Each prompt is one row, under a single user: the interval is for new prompts only.
    n_prompts = scorer.aligned_split.dataset.clusters
    layout = Layout(np.zeros(n_prompts, np.int64), np.arange(n_prompts), 1, n_prompts)
    return _Pools(scores, ratings, prompt, layout)


def _ranking_pools(scorer: PairScorer, model: str, run: int, draw: int) -> _Pools:
    """Return each complete ranking's images, with ratings from 0 to 1."""
    rankings = scorer.rankings[draw]
    rows = scorer.draws[draw].rows
    ratings = rankings.ratings(_wins_of_a(rows["label"]))

    # Counting a model's wins puts the images in the order of its scores. It also serves for a model
    # that gives verdicts, or probabilities for each pair. An unreadable verdict favours no side.
    answers = scorer.answers(model, run, draw)
    scores = rankings.wins(answers.mean(np.nan_to_num(_wins_of_a(answers.choices), nan=0.5)))

    # Each ranking is one row, under its own rater and prompt, which other rankings may share.
    _, first_pair = np.unique(rankings.of_pair, return_index=True)
    dataset = scorer.aligned_split.dataset
    layout = Layout(
        rows["user"][first_pair], rows["cluster"][first_pair], len(dataset.users), dataset.clusters
    )
    complete = rankings.is_complete[rankings.of_entry]
    return _Pools(scores[complete], ratings[complete], rankings.of_entry[complete], layout)


def _pools(scorer: Scorer, model: str, run: int, draw: int) -> _Pools:
    if isinstance(scorer, PairScorer):
        return scorer.remembered(_ranking_pools, model, run, draw)
    assert isinstance(scorer, RatingScorer)
    return _prompt_pools(scorer, model, run, draw)


def _ends_of_scale(scorer: Scorer) -> tuple[float, float]:
    """Return the lowest and the highest rating that a pick could have."""
    if isinstance(scorer, PairScorer):
        return 0.0, 1.0
    # No scale is declared, so its ends are the lowest and highest ratings in the split.
    ratings = scorer.aligned_split.rows["rating"]
    return float(ratings.min()), float(ratings.max())


def _best_of(
    scorer: Scorer, model: str, n: int, largest_n: int, *, by_ratings: bool = False
) -> Estimate:
    """Estimate the mean rating of the image that a model picks from `n` of a prompt's.

    Only prompts with `largest_n` images or more count, so that every point of a curve is about the
    same prompts. With `by_ratings`, the pick is made by people's ratings and not by the model.
    """

    def estimate(run: int, draw: int) -> Estimate:
        scores, ratings, pool, layout = _pools(scorer, model, run, draw)
        n_pools = len(layout.cluster)
        has_enough_images = np.bincount(pool, minlength=n_pools) >= largest_n
        counted = has_enough_images[pool]
        scores = scores[counted]
        ratings = ratings[counted]
        pool = pool[counted]

        # Weighting each image by its chance of being picked averages over every set of n exactly.
        chance_of_pick = picked(ratings if by_ratings else scores, pool, n)
        rating_of_pick = np.bincount(pool, ratings * chance_of_pick, n_pools).astype(float)
        weights = has_enough_images.astype(float)
        return means.mean(rating_of_pick, weights, layout, scorer.over, "plain")

    return scorer.across(model, estimate)


class Pick(NamedTuple):
    """A row of `selection`."""

    candidates: int
    value: Value
    random: float
    best: float
    gain: float
    gain_low: float
    gain_high: float
    in_best_set: bool | None = None
    is_best: bool | None = None


def _with_best_set(table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Return the table with the models that pick best, or may, at each N that has paired tests."""
    alpha = 1 - info.settings.confidence_level
    table = table.copy()
    family_columns = ["dataset", "split", "candidates"]
    picks_by_family = table.groupby(family_columns)
    for family, tests in comparisons.groupby(family_columns):
        if family not in picks_by_family.groups:
            continue  # The site withholds this split's picks.
        picks = picks_by_family.get_group(family)
        values = dict(zip(picks["model"], picks["value"], strict=True))
        answers = best_set(values, tests, alpha)
        for column in ("in_best_set", "is_best"):
            table.loc[picks.index, column] = picks["model"].map(answers[column])
    return table


@table(
    "selection",
    rows=Pick,
    sees="model",
    publish="whole",
    finish=_with_best_set,
    needs=["selection_comparisons"],
)
def selection(scorer: Scorer, model: str, *, for_site: bool = False) -> Iterator[Pick]:
    """How highly people rate the image that a model picks for a prompt.

    The pick is from N of the prompt's images, and its gain is over a random pick.

    `best` picks by the ratings themselves, whose noise flatters it. The same `n` prompts count
    throughout. From rankings, the rating is 1 for a ranking's best image and 0 for its worst, and
    `n` counts rankings. `in_best_set` and `is_best` are given at 2 and at the most candidates.
    """
    candidates = _candidates(scorer, model)
    if not candidates:
        return
    largest_n = candidates[-1]
    if for_site and picks_expose_raters(scorer, largest_n):
        return

    # The best of one image is a random pick.
    random = _best_of(scorer, model, 1, largest_n)
    lowest, highest = _ends_of_scale(scorer)
    for n in candidates:
        pick = _best_of(scorer, model, n, largest_n)
        best = _best_of(scorer, model, n, largest_n, by_ratings=True)
        low, high = bounded_interval(pick, lowest, highest, scorer.settings.confidence_level)
        gain = scorer.compare(pick, random)
        yield Pick(
            candidates=n,
            value=Value(pick.value, low, high, pick.n),
            random=random.value,
            best=best.value,
            gain=gain.difference,
            gain_low=gain.ci_low,
            gain_high=gain.ci_high,
        )


class PickDifference(NamedTuple):
    """A row of `selection_comparisons`."""

    candidates: int
    contrast: Contrast


@table(
    "selection_comparisons",
    rows=PickDifference,
    sees="pair",
    publish="whole",
    holm=["dataset", "split", "candidates"],
)
def selection_comparisons(
    scorer: Scorer, model_a: str, model_b: str, *, for_site: bool = False
) -> Iterator[PickDifference]:
    """Tests of whether one model picks better images than another.

    Paired tests of best of N, at 2 and at the most candidates. `difference` is a − b.
    """
    candidates = scorer.remembered(_candidates, model_a)
    if not candidates:
        return
    largest_n = candidates[-1]
    if for_site and scorer.remembered(picks_expose_raters, largest_n):
        return
    for n in sorted({2, largest_n}):
        picks_a = scorer.remembered(_best_of, model_a, n, largest_n)
        picks_b = scorer.remembered(_best_of, model_b, n, largest_n)
        yield PickDifference(n, scorer.compare(picks_a, picks_b))


@check("panel", "pairs")
def incomplete_rankings(scorer: PairScorer) -> Iterator[Finding]:
    """Note the rankings that best of N leaves out, because their pairs do not give an order."""
    if not scorer.info.ranked:
        return
    n_incomplete = max(int((~rankings.is_complete).sum()) for rankings in scorer.rankings)
    if n_incomplete:
        message = (
            f"In split “{scorer.aligned_split.split}”, the test of picking the best image leaves "
            f"out {pluralise(n_incomplete, 'ranking')} in which some pairs are missing or "
            "repeated. That test needs a judgement and a prediction for every two images of a "
            "ranking."
        )
        yield finding("note", "incomplete_rankings", message)


# Ranking the generators


def _generator_attribute(scorer: Scorer) -> Attribute | None:
    """Return the attribute that says which generator made each image, if there is one."""
    for attribute in scorer.aligned_split.dataset.attributes:
        if attribute.name == "generator" and attribute.unit == "item":
            return attribute
    return None


def _is_scored(scorer: Scorer) -> Bools:
    """Mark the split's rows that any draw scores."""
    is_scored = np.zeros(len(scorer.aligned_split.rows), dtype=bool)
    for rows_of_draw, _ in scorer.draws:
        is_scored[rows_of_draw] = True
    return is_scored


def _wins_of_a(choices: Ints) -> Floats:
    """Return 1 where side a won, 0 where it lost, 0.5 for a tie, and NaN for no answer."""
    return np.select([choices == UNREADABLE, choices >= TIE], [np.nan, 0.5], choices == A)


def _column_means(values: Floats) -> Floats:
    """Return each column's mean without NaNs. Unlike `np.nanmean`, an empty one does not warn."""
    counts = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(counts, counts, np.nan)


def _same_for_all_raters(scores: Floats, rows: Rows) -> bool:
    """Say whether raters share images, and each image has one score whoever rates it."""
    _, first_row, image = np.unique(rows["item"], return_index=True, return_inverse=True)
    n_images = len(first_row)
    raters_share_images = count_distinct(rows["user"] * n_images + image) > n_images
    return raters_share_images and np.array_equal(scores, scores[first_row][image])


class GeneratorRanker:
    """Ranks the generators of a split's scored images, by people's judgements or by a model's.

    With ratings, a generator's value is the mean over its images. With pairs, it is its
    Bradley–Terry log-strength. `names` is empty unless there are two generators or more.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.names: list[str] = []
        # Each row's generator, as a position in `names`: one array for ratings, two for pairs.
        self._sides: list[Ints] = []

        attribute = _generator_attribute(scorer)
        if attribute is None:
            return
        sides = np.array(attribute.sides(scorer.aligned_split.rows))
        is_named = np.array(attribute.groups) != NOT_GIVEN
        self._usable = _is_scored(scorer) & is_named[sides].all(axis=0)
        if len(sides) == 2:
            # Two images from the same generator say nothing about its strength.
            self._usable &= sides[0] != sides[1]

        codes = np.unique(sides[:, self._usable])
        if len(codes) > 1:
            self.names = [attribute.groups[code] for code in codes]
            self._sides = list(np.searchsorted(codes, sides))

    def by_people(self, *, intervals: bool = True) -> Standings | None:
        """Return the generators' values from people's judgements, or None if there are none."""
        if not self.names:
            return None
        rows = self.scorer.aligned_split.rows
        judgements = rows["rating"] if "rating" in rows.columns else _wins_of_a(rows["label"])
        return self._fit(judgements, intervals=intervals)

    def by_model(self, model: str, *, intervals: bool = True) -> Standings | None:
        """Return the generators' values from a model's outputs, or None if there are none."""
        if not self.names:
            return None
        runs = self.scorer.run_draw_pairs(model)
        outputs = self._mean_outputs(model, list(chain(*runs)))
        standings = self._fit(outputs, intervals=intervals, of_model=True)
        runs_are_sampled = len(runs) > 1 and self.scorer.source(model) is not None
        if standings is None or not intervals or not runs_are_sampled:
            return standings

        # Fit each training run alone too, so that the intervals include the spread between runs.
        values_by_run = []
        for run_draw_pairs in runs:
            of_run = self._fit(self._mean_outputs(model, run_draw_pairs), intervals=False)
            if of_run is not None:
                values_by_run.append(of_run.values)
        return replace(standings, runs=np.array(values_by_run))

    def inversions(self, by_people: Standings, by_model: Standings) -> list[tuple[int, int]]:
        """Return each (i, j) where the model puts generator i above j, and people the reverse.

        Both differences must be significant.
        """
        alpha = 1 - self.scorer.settings.confidence_level
        is_inverted = by_model.beats(alpha) & by_people.beats(alpha).T
        return [(int(i), int(j)) for i, j in np.argwhere(is_inverted)]

    def _mean_outputs(self, model: str, run_draw_pairs: list[tuple[int, int]]) -> Floats:
        """Return each row's score, or for pairs side a's wins, averaged over runs and draws."""
        scorer = self.scorer
        outputs = np.full((len(run_draw_pairs), len(scorer.aligned_split.rows)), np.nan)
        for position, (run, draw) in enumerate(run_draw_pairs):
            rows_of_draw, _ = scorer.draws[draw]
            if isinstance(scorer, PairScorer):
                # A judge may have been asked in both orders. Average those that it was asked in.
                choices, shares = scorer.answers(model, run, draw)
                wins = np.where(shares > 0, _wins_of_a(choices), np.nan)
                outputs[position, rows_of_draw] = _column_means(wins)
            else:
                outputs[position, rows_of_draw] = scorer.outputs(model, run, draw)
        return _column_means(outputs)

    def _fit(self, values: Floats, *, intervals: bool, of_model: bool = False) -> Standings | None:
        """Turn a value for each row into one for each generator, or None if one has no data."""
        aligned_split = self.scorer.aligned_split
        keep = self._usable & np.isfinite(values)
        values = values[keep]
        rows = aligned_split.rows.take(keep)
        sides = [side[keep] for side in self._sides]
        layout = layout_of(aligned_split.dataset, rows)
        n_generators = len(self.names)
        over = self.scorer.over if intervals else None

        if len(sides) == 2:
            return strength_standings(sides[0], sides[1], values, layout, n_generators, over)

        generator = sides[0]
        if len(np.unique(generator)) < n_generators:
            return None
        if over and of_model and _same_for_all_raters(values, rows):
            # Other raters would not change such a model's means, so they add no uncertainty.
            over = "clusters"
        return mean_standings(values, generator, rows["item"], layout, n_generators, over)


class GeneratorValue(NamedTuple):
    """A row of `generators`."""

    model: str | None
    generator: str
    statistic: str
    value: Value
    rank_low: int | None
    rank_high: int | None


@table(
    "generators",
    rows=GeneratorValue,
    sees="panel",
    publish=lambda table, min_size: table[table["n"] >= min_size],
)
def generators(scorer: Scorer, *, for_site: bool = False) -> Iterator[GeneratorValue]:
    """The strength of each image generator, according to people and to each model.

    `model` is null for people.
    """
    ranker = GeneratorRanker(scorer)
    if not ranker.names:
        return
    shown = publishable_generators(scorer) if for_site else set(ranker.names)
    for model in (None, *scorer.aligned_split.predictions):
        standings = ranker.by_people() if model is None else ranker.by_model(model)
        if standings is None:
            continue
        for row in _generator_rows(scorer, model, ranker.names, standings):
            if row.generator in shown:
                yield row


def _generator_rows(
    scorer: Scorer, model: str | None, names: list[str], standings: Standings
) -> Iterator[GeneratorValue]:
    """Yield each generator's value, with its interval and its range of ranks."""
    confidence_level = scorer.settings.confidence_level
    statistic = "mean" if scorer.info.kind == "ratings" else "strength"
    beats = standings.beats(1 - confidence_level)
    # Row i of the identity matrix is the contrast that picks out generator i.
    contrasts = np.eye(len(names))

    for i, name in enumerate(names):
        estimate = Contrast(np.nan)
        if standings.bounded:
            estimate = standings.contrast(contrasts[i], confidence_level)
        value = Value(estimate.difference, estimate.ci_low, estimate.ci_high, standings.n[i])

        # A generator ranks below all that significantly beat it, and above all that it beats.
        rank_low = None
        rank_high = None
        if standings.covariances:
            rank_low = 1 + beats[:, i].sum()
            rank_high = len(names) - beats[i].sum()
        yield GeneratorValue(model, name, statistic, value, rank_low, rank_high)


class GeneratorAgreement(NamedTuple):
    """A row of `generator_agreement`."""

    krcc: float
    inversions: int | None
    inverted: str


@table("generator_agreement", rows=GeneratorAgreement, sees="model", publish="whole")
def generator_agreement(scorer: Scorer, model: str) -> Iterator[GeneratorAgreement]:
    """How well a model's ranking of the generators agrees with people's.

    The agreement is Kendall's tau-b.

    `inversions` counts the pairs of generators that they order oppositely, both significantly.
    """
    ranker = GeneratorRanker(scorer)
    by_people = ranker.by_people()
    if by_people is None:
        return
    by_model = ranker.by_model(model)
    if by_model is None:
        return

    # Rounding makes ties of values that differ only by floating-point error.
    model_values = (by_model.values / by_model.unit).round(10)
    people_values = (by_people.values / by_people.unit).round(10)
    tau = correlations(model_values, people_values)["krcc"]

    names = ranker.names
    inverted = [f"{names[i]} above {names[j]}" for i, j in ranker.inversions(by_people, by_model)]
    is_tested = by_people.covariances and by_model.covariances
    yield GeneratorAgreement(tau, len(inverted) if is_tested else None, "; ".join(inverted))


@check("model")
def optimised_inversion(scorer: Scorer, model: str) -> Iterator[Finding]:
    """Flag a model that, against people, favours a generator that was optimised for it."""
    optimised = {
        generator.casefold() for generator, target in scorer.info.optimised_for if target == model
    }
    if not optimised:
        return
    ranker = GeneratorRanker(scorer)
    by_people = ranker.by_people()
    if by_people is None:
        return
    by_model = ranker.by_model(model)
    if by_model is None:
        return

    for i, j in ranker.inversions(by_people, by_model):
        favoured = ranker.names[i]
        other = ranker.names[j]
        if favoured.casefold() not in optimised:
            continue
        lead = by_people.values[j] - by_people.values[i]
        if scorer.info.kind == "ratings":
            gap = f"On average, they rate it {lead:.2f} higher."
        else:
            # Under Bradley–Terry, a difference of log-strengths is the log-odds of winning.
            win_rate = 1 / (1 + np.exp(-lead))
            gap = f"We estimate that they would choose it {win_rate:.0%} of the time."
        # If the site withholds one generator's mean, a reader could work it out from this gap
        # and the other generator's mean.
        is_public = {favoured, other} <= publishable_generators(scorer)
        public_gap = f" {gap}" if is_public else ""
        message = (
            f"In split “{scorer.aligned_split.split}”, the model significantly prefers the "
            f"generator “{favoured}” to the generator “{other}”. People significantly prefer the "
            f"generator “{other}”.{public_gap} The generator “{favoured}” was optimised to please "
            "this model, so the model cannot judge it fairly."
        )
        if not is_public:
            message += f"{UNPUBLISHED}{gap}"
        yield finding("serious", "optimised_inversion", message, model)


@check("panel", "pairs")
def no_strengths(scorer: Scorer) -> Iterator[Finding]:
    """Say why the Bradley–Terry model gives the generators no strengths, where it does not."""
    ranker = GeneratorRanker(scorer)
    if not ranker.names:
        return
    opening = f"In split “{scorer.aligned_split.split}”,"
    by_people = ranker.by_people(intervals=False)
    if by_people is None:
        message = (
            f"{opening} the generators cannot be ranked, because the pairs that people judged do "
            "not connect them all."
            f"{UNPUBLISHED}Add pairs between them."
        )
        yield finding("note", "generators_not_connected", message)
        return

    fits: dict[str, Standings | None] = {"people": by_people}
    for model in scorer.aligned_split.predictions:
        fits[model] = ranker.by_model(model, intervals=False)
    # The maximum-likelihood strength of a generator that never loses is infinite.
    unbounded = [judge for judge, fit in fits.items() if fit is None or not fit.bounded]
    if unbounded:
        message = (
            f"{opening} we cannot estimate the generators' strengths as judged by "
            f"{quoted(unbounded)}, because one generator never loses, never wins or has no "
            "verdict. At most, the generators can be put in order."
        )
        yield finding("note", "generator_never_loses", message)


# What a site may show
#
# A reader can add and subtract published means. If some combination leaves the judgements of only
# one or two raters, it gives them away (a differencing attack). `ItemMeans` holds the means that a
# site already shows, and admits a further one only if no such combination appears.


def _scored_rows(scorer: Scorer) -> Rows:
    """Return the rows that any draw scores."""
    return scorer.aligned_split.rows.take(_is_scored(scorer))


def _share_of_image(rows: Rows) -> Floats:
    """Return each rating's weight in its image's mean."""
    return 1 / np.bincount(rows["item"])[rows["item"]]


def _admit_generators(scorer: Scorer, site: ItemMeans) -> set[str]:
    """Add the generators' means or strengths to what the site shows, and name those that fit."""
    generator = _generator_attribute(scorer)
    if generator is None:
        return set()
    names = np.array(generator.groups, dtype=object)
    rows = _scored_rows(scorer)
    is_named = (names != NOT_GIVEN)[np.array(generator.sides(rows))].all(axis=0)
    rows = rows.take(is_named)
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
    admitted = site.admit(rows, sides, weights, sizes >= min_size, min_size)
    return set(names[admitted])


def publishable_generators(scorer: Scorer) -> set[str]:
    """Name the generators whose means or strengths a site may show."""
    return _admit_generators(scorer, ItemMeans(scorer))


def _rankings_expose_raters(scorer: PairScorer, most_candidates: int) -> bool:
    """Return whether the rankings that count in best of N, or the rest, are a rater's or two."""
    if not scorer.info.has_users:
        return False
    all_rows = scorer.aligned_split.dataset.splits[scorer.aligned_split.split]
    for (_, rows), rankings in zip(scorer.draws, scorer.rankings, strict=True):
        is_counted = rankings.is_complete & (rankings.sizes >= most_candidates)
        weights = is_counted[rankings.of_pair].astype(float)
        if weights.sum() == len(all_rows):
            continue  # A mean over the whole split singles out nobody.
        site = ItemMeans(scorer)
        _admit_generators(scorer, site)
        single_group = np.zeros(len(rows), dtype=np.int64)
        admitted = site.admit(rows, [single_group], weights, np.array([True]), FEWEST)
        if not admitted[0]:
            return True
    return False


def picks_expose_raters(scorer: Scorer, most_candidates: int) -> bool:
    """Return whether the mean of a random pick, beside the other means, isolates a rater or two.

    That mean leaves out the prompts with too few images. A reader who subtracts it from the mean
    over all prompts is left with the ratings of those prompts alone.
    """
    if isinstance(scorer, PairScorer):
        return _rankings_expose_raters(scorer, most_candidates)
    rows = _scored_rows(scorer)
    all_rows = scorer.aligned_split.dataset.splits[scorer.aligned_split.split]
    raters_per_image = np.bincount(all_rows["item"])
    # If every image's mean is over enough raters, so is any combination of those means.
    all_scored = len(rows) == raters_per_image.sum()
    well_rated = raters_per_image[rows["item"]].min() >= FEWEST
    if not scorer.info.has_users or (all_scored and well_rated):
        return False

    # A random pick averages an image's ratings, then a prompt's images, then the prompts.
    _, first_row_of_image = np.unique(rows["item"], return_index=True)
    prompt_size = np.bincount(rows["cluster"][first_row_of_image])[rows["cluster"]]
    weights = _share_of_image(rows) / prompt_size * (prompt_size >= most_candidates)

    # The generators' means are on the same site, so they count among what a reader knows.
    site = ItemMeans(scorer)
    _admit_generators(scorer, site)
    single_group = np.zeros(len(rows), dtype=np.int64)
    admitted = site.admit(rows, [single_group], weights, np.array([True]), FEWEST)
    return not admitted[0]
