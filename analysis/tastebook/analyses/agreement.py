"""How far do people agree with each other, and are some raters noise?

The first half makes the `agreement` table: intraclass correlations, Krippendorff's alpha, how well
the crowd predicts one rater, and the noise ceiling that repeated ratings give. The second half
flags careless raters, and scores each model without them. The formulas are in `stats/agreement.py`
and `stats/carelessness.py`.

For each rater, the crowd is the other raters, whose mean rating is scored as if it were a model.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct
from tastebook.core.columns import TIE, A, B, Measure, Value
from tastebook.core.data import ALL, Dataset, Rows
from tastebook.core.study import MIN_RATINGS, MIN_UNITS, Over
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer, layout_of
from tastebook.engine.table_spec import table
from tastebook.stats import agreement as stats
from tastebook.stats import carelessness
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.inference import t_quantile

# The noise in a rating is estimated only from this many repeated ratings up.
_MIN_REPEATED_RATINGS = 30


class Agreement(NamedTuple):
    split: str
    statistic: str
    value: Value


class _Statistic(NamedTuple):
    value: float
    n: int


# Takes a mask of the rows to keep, and returns each statistic by name. The jackknife calls it again
# for each fold that it leaves out.
_StatisticsOfRows = Callable[[Bools], dict[str, _Statistic]]


@table("agreement", rows=Agreement, sees="split", publish="whole")
def agreement(scorer: Scorer) -> Iterator[Agreement]:
    """How well people agree with each other, and with their own repeated ratings.

    Where a data set has several splits, the split `all` is all of them together.
    """
    dataset = scorer.aligned_split.dataset
    split = scorer.aligned_split.split
    yield from _with_intervals(scorer, split, dataset.splits[split], scorer.over)

    # This runs for each split, and the last one adds the rows for the whole data set.
    is_last_split = split == dataset.info.scored[-1]
    if is_last_split and len(dataset.splits) > 1 and ALL not in dataset.splits:
        rows = dataset.all_rows()
        over = scorer.over
        # One split may have too few raters to be a sample, where all splits together have enough.
        if over == "clusters" and count_distinct(rows["user"]) >= MIN_UNITS:
            over = "two-way"
        yield from _with_intervals(scorer, ALL, rows, over)


def _with_intervals(
    scorer: Scorer, split: str, rows: Rows, over: Over | None
) -> Iterator[Agreement]:
    """Yield each statistic of some rows, with a t interval from a grouped jackknife."""
    dataset = scorer.aligned_split.dataset
    if not isinstance(scorer, RatingScorer):
        statistics_of = _pair_statistics(dataset, rows)
    elif split == scorer.aligned_split.split:
        statistics_of = _rating_statistics(scorer, rows)
    else:
        statistics_of = _rating_statistics(None, rows)
    if statistics_of is None:
        return
    statistics = statistics_of(np.ones(len(rows), dtype=bool))
    if not statistics:
        return

    def values_of(keep: Bools) -> Floats:
        return np.array([statistic.value for statistic in statistics_of(keep).values()])

    margins = np.full(len(statistics), np.nan)
    jackknife = stats.fold_jackknife(values_of, layout_of(dataset, rows), over) if over else None
    if jackknife is not None:
        variances, degrees_of_freedom = jackknife
        quantile = t_quantile(degrees_of_freedom, scorer.settings.confidence_level)
        margins = quantile * np.sqrt(variances)

    for name, margin in zip(statistics, margins, strict=True):
        value, n = statistics[name]
        lowest = _lowest_possible(name, value)
        value, ci_low, ci_high = np.clip([value, value - margin, value + margin], lowest, 1)
        yield Agreement(split, name, Value(value, ci_low, ci_high, n))


def _lowest_possible(statistic: str, value: float) -> float:
    """Return the bound at which a statistic and its interval are cut off."""
    if statistic.endswith(("accuracy", "share")) or statistic.startswith("ceiling"):
        return 0
    # An estimated ICC can fall below −1, and is then reported as it is.
    return min(-1, value)


def _rating_statistics(scorer: RatingScorer | None, rows: Rows) -> _StatisticsOfRows:
    """Return a function for the statistics that these ratings allow.

    Without a scorer there is no crowd reference, which belongs to one split.
    """
    # These are settled on all the rows, so that every fold gives the same statistics.
    has_shared_images = np.bincount(rows["item"]).max() > 1
    has_repeats = "repeats" in rows.columns and (rows["repeats"] > 1).sum() >= _MIN_REPEATED_RATINGS
    _, levels = np.unique(rows["rating"], return_inverse=True)

    def statistics_of(keep: Bools) -> dict[str, _Statistic]:
        kept = rows.take(keep)
        statistics: dict[str, _Statistic] = {}
        if has_shared_images:
            statistics |= _between_raters(scorer, kept, levels[keep])
        if has_repeats:
            statistics |= _from_repeats(kept)
        return statistics

    return statistics_of


def _between_raters(scorer: RatingScorer | None, rows: Rows, levels: Ints) -> dict[str, _Statistic]:
    """Return the two ICCs of Shrout and Fleiss, Krippendorff's alphas, and the crowd's scores.

    `levels` has each rating's position among the distinct ratings, from the lowest up.
    """
    ratings = rows["rating"]
    items = rows["item"]
    raters_per_image = np.bincount(items)
    shared_images = int((raters_per_image > 1).sum())

    icc_single = stats.icc(ratings, rows["user"], items)
    # The Spearman–Brown formula gives the reliability of a mean of k ratings. Images differ in
    # their number of raters, so k is the harmonic mean.
    k = 1 / float(np.mean(1 / raters_per_image[raters_per_image > 0]))
    denominator = 1 + (k - 1) * icc_single
    icc_of_mean = k * icc_single / denominator if denominator > 0 else np.nan

    statistics = {
        "icc_2_1": _Statistic(icc_single, shared_images),
        "icc_2_k": _Statistic(icc_of_mean, shared_images),
        "krippendorff_alpha": _Statistic(stats.alpha(ratings, items), shared_images),
        "alpha_ordinal": _Statistic(stats.ordinal_alpha(levels, items), shared_images),
    }
    if scorer is not None:
        for metric, estimate in scorer.crowd(rows, None).mean().items():
            statistics[f"crowd_{metric}"] = _Statistic(estimate.value, estimate.n)
    return statistics


def _from_repeats(rows: Rows) -> dict[str, _Statistic]:
    """Return the noise ceilings, and the individual share of taste, from ratings given twice."""
    stable_variance, noise_variance, shared_variance = stats.stable_parts(
        _in_units_of_spread(rows), rows["repeats"], rows["spread"], rows["user"], rows["item"]
    )
    stable_variance = max(stable_variance, 0.0)  # An estimated variance can fall below 0.
    repeated = int((rows["repeats"] > 1).sum())

    # Repeated ratings are averaged before they are scored, which leaves less noise in them.
    noise_as_scored = noise_variance * float(np.mean(1 / rows["repeats"]))
    individual_share = 1 - shared_variance / stable_variance if stable_variance > 0 else np.nan
    return {
        "ceiling_plcc": _Statistic(_ceiling(stable_variance, noise_variance), repeated),
        "ceiling_plcc_as_scored": _Statistic(_ceiling(stable_variance, noise_as_scored), repeated),
        "individual_share": _Statistic(individual_share, repeated),
    }


def _in_units_of_spread(rows: Rows) -> Floats:
    """Return the ratings in the unit used for `spread`, the variance of a rating's repeats."""
    return rows["rating"] / rows.columns.get("spread_unit", 1)


def _ceiling(stable_variance: float, noise_variance: float) -> float:
    """Return the PLCC of a model that knows all but the noise: the root of the reliability."""
    total = stable_variance + noise_variance
    return np.sqrt(stable_variance / total) if total > 0 else np.nan


def _pair_statistics(dataset: Dataset, rows: Rows) -> _StatisticsOfRows | None:
    """Return a function for the agreement of votes, or None if no two images got a second vote."""
    # Votes are about the same pair if they have the same two images, on whichever sides.
    lower_item = np.minimum(rows["item"], rows["item_b"])
    higher_item = np.maximum(rows["item"], rows["item_b"])
    _, pairs = np.unique(lower_item * len(dataset.items) + higher_item, return_inverse=True)

    # Count every kind of tie alike, and turn the votes so that side A is the lower item.
    labels = np.minimum(rows["label"], TIE)
    turned = (rows["item"] > rows["item_b"]) & (labels < TIE)
    labels = np.where(turned, A + B - labels, labels)

    row_of_vote = np.arange(len(rows))
    if dataset.info.has_users:
        # Agreeing with oneself is no agreement. So a user gets one vote on a pair: the side that
        # they chose more often, or a tie if their votes cancel.
        pair_and_user = pairs * len(dataset.users) + rows["user"]
        _, row_of_vote, vote_of_row = np.unique(
            pair_and_user, return_index=True, return_inverse=True
        )
        signs = np.select([labels == A, labels == B], [1.0, -1.0], 0.0)
        net_for_a = np.bincount(vote_of_row, signs)
        pairs = pairs[row_of_vote]
        labels = np.select([net_for_a > 0, net_for_a < 0], [A, B], TIE)

    has_other_votes = np.bincount(pairs)[pairs] > 1
    if not has_other_votes.any():
        return None
    votes = stats.Votes(pairs[has_other_votes], labels[has_other_votes])
    row_of_vote = row_of_vote[has_other_votes]

    def statistics_of(keep: Bools) -> dict[str, _Statistic]:
        left_out = np.flatnonzero(~keep[row_of_vote])
        alpha, accuracy, decisive_votes = votes.without(left_out)
        return {
            "krippendorff_alpha": _Statistic(alpha, votes.shared),
            "crowd_pairwise_accuracy": _Statistic(accuracy, decisive_votes),
        }

    return statistics_of


# Careless raters

# Each flag, with what the report says of its raters. A rater gets the first that applies.
FLAGS = {
    "few_ratings": "gave very few judgements",
    "one_answer": "gave the same answer at least nine times in ten",
    "inconsistent": "agreed neither with themselves nor with others",
}
_ENOUGH_JUDGEMENTS = 10
_NEARLY_ALWAYS = 0.9

# With one or two raters flagged, a mean without them is published only from this many raters up.
_MIN_USERS_TO_ROUND = 100

# Every split and model needs the same flags, so they are kept for as long as their data set lives.
_SCREENINGS: WeakKeyDictionary[Dataset, pd.DataFrame] = WeakKeyDictionary()


def _screening(dataset: Dataset) -> pd.DataFrame:
    """Return a row for each user code: the flag, or "", and what it rests on, from all splits."""
    if dataset not in _SCREENINGS:
        _SCREENINGS[dataset] = _screen_raters(dataset)
    return _SCREENINGS[dataset]


def _screen_raters(dataset: Dataset) -> pd.DataFrame:
    rows = dataset.all_rows()
    users = rows["user"]
    user_count = len(dataset.users)
    has_ratings = dataset.info.kind == "ratings"
    answers = rows["rating"] if has_ratings else rows["label"]
    judgements = np.bincount(users, minlength=user_count)
    same_share = carelessness.commonest_share(answers, users, user_count)

    # Each user's correlation with the other raters, and with their own second ratings.
    crowd_r = np.full(user_count, np.nan)
    shared_images = np.zeros(user_count, np.int64)
    if has_ratings:
        crowd_r, shared_images = carelessness.with_crowd(answers, users, rows["item"], user_count)
    retest_r = np.full(user_count, np.nan)
    repeats = np.zeros(user_count, np.int64)
    if "repeats" in rows.columns:
        retest_r, repeats = carelessness.with_self(
            _in_units_of_spread(rows), rows["repeats"], rows["spread"], users, user_count
        )

    has_flag = {
        "few_ratings": _gave_very_few(judgements),
        "one_answer": _gave_one_answer(judgements, same_share),
        "inconsistent": carelessness.inconsistent(retest_r, repeats, crowd_r, shared_images),
    }
    return pd.DataFrame(
        {
            "flag": np.select(list(has_flag.values()), list(has_flag), ""),
            "n_all": judgements,
            "same_share": same_share,
            "crowd_r": crowd_r,
            "repeats": repeats,
            "retest_r": retest_r,
        }
    )


def _gave_very_few(judgements: Ints) -> Bools:
    """Mark the users with far fewer judgements than is usual in their data set."""
    median = np.median(judgements)
    if median < MIN_RATINGS:  # Most people gave very few, so that is no sign of carelessness.
        return np.zeros(len(judgements), dtype=bool)
    return judgements < max(MIN_RATINGS, min(_ENOUGH_JUDGEMENTS, median / 4))


def _gave_one_answer(judgements: Ints, same_share: Floats) -> Bools:
    """Mark the users who nearly always gave the same answer, unless most people did."""
    is_unusual = np.median(same_share) < _NEARLY_ALWAYS
    return (judgements >= _ENOUGH_JUDGEMENTS) & (same_share >= _NEARLY_ALWAYS) & is_unusual


class Rater(NamedTuple):
    """`n` counts the rater's judgements in this split, and `n_all` those in every split."""

    user_id: str
    n: int
    flag: str | None
    n_all: int
    same_share: float
    crowd_r: float
    repeats: int
    retest_r: float


@table("raters", rows=Rater, sees="split", publish="never", download=False)
def raters(scorer: Scorer) -> Iterator[Rater]:
    """Each rater's number of judgements, and any flag, which rests on figures from all splits."""
    dataset = scorer.aligned_split.dataset
    if not dataset.info.has_users:
        return
    rows = dataset.splits[scorer.aligned_split.split]
    users, counts = np.unique(rows["user"], return_counts=True)
    screened = _screening(dataset).iloc[users].itertuples(index=False)
    for user, count, row in zip(users, counts, screened, strict=True):
        yield Rater(
            user_id=dataset.users.index[user],
            n=count,
            flag=row.flag if row.flag else None,
            n_all=row.n_all,
            same_share=row.same_share,
            crowd_r=row.crowd_r,
            repeats=row.repeats,
            retest_r=row.retest_r,
        )


class FlagCount(NamedTuple):
    """Of all the `users`, `checked` could have got the flag, and `n` did."""

    flag: str
    n: int
    users: int
    checked: int


@table("rater_flags", rows=FlagCount, sees="dataset", publish="whole")
def rater_flags(dataset: Dataset) -> Iterator[FlagCount]:
    """How many raters were flagged for unusual answers, and for which reason."""
    if not dataset.info.has_users:
        return
    screened = _screening(dataset)
    users = len(dataset.users)
    with_repeats = carelessness.checked_for_consistency(
        screened["retest_r"].to_numpy(), screened["repeats"].to_numpy()
    )
    for flag in FLAGS:
        checked = int(with_repeats.sum()) if flag == "inconsistent" else users
        yield FlagCount(flag, int((screened["flag"] == flag).sum()), users, checked)


class WithoutFlagged(NamedTuple):
    """`value` leaves out the raters who are `flagged`, of all the `users`."""

    measure: Measure
    value: Value
    value_with_them: float
    users: int
    flagged: int


def _hide_few_raters(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Round or blank the values from which a reader could work out one or two raters' scores.

    The mean of all raters is published. Given the exact mean without one or two of them, a
    subtraction would give their score. Rounding to two digits hides it only among many raters, as
    the rounding error is multiplied by their number. Nor may the mean be of just one or two.
    """
    few_flagged = table["flagged"] < FEWEST
    few_remain = table["users"] - table["flagged"] < FEWEST
    withheld = (few_flagged & (table["users"] < _MIN_USERS_TO_ROUND)) | few_remain

    published = {}
    for column in ("value", "ci_low", "ci_high"):
        rounded = table[column].round(3).mask(few_flagged, table[column].round(2))
        published[column] = rounded.mask(withheld)
    return table.assign(**published)


@table("flagged", rows=WithoutFlagged, sees="model", publish=_hide_few_raters)
def flagged(scorer: Scorer, model: str) -> Iterator[WithoutFlagged]:
    """Each model's main score without the flagged raters."""
    if not scorer.info.has_users:
        return
    is_flagged = _screening(scorer.aligned_split.dataset)["flag"].to_numpy() != ""
    in_headline = scorer.counted[0]  # marks the users whose judgements the headline counts
    flagged_count = int((is_flagged & in_headline).sum())
    if not flagged_count:
        return

    kept_rows = ~is_flagged[scorer.aligned_split.rows["user"]]
    without_them = scorer.within(kept_rows).headline_level(model)[scorer.headline]
    with_them = scorer.scores(model).estimates[scorer.headline]
    yield WithoutFlagged(
        measure=scorer.headline,
        value=scorer.value(without_them),
        value_with_them=with_them.value,
        users=int(in_headline.sum()),
        flagged=flagged_count,
    )
