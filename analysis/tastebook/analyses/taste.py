"""Is it demographics, or individual taste?

The `taste` table asks this of the ratings, and `gain_parts` of a model's personalisation gain.
`stats/taste.py` has the arithmetic, and `chapters/taste.py` words the result.

Neither gives a value for any one group, and small groups are pooled before anything is computed.
So every number rests on many raters, and both may be published whole.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tastebook.core.arrays import Bools, Floats, Ints, count_distinct, working_unit
from tastebook.core.columns import CROSS, Value
from tastebook.core.data import Attribute, Rows
from tastebook.core.errors import InputError
from tastebook.core.study import MIN_UNITS
from tastebook.engine.grouping import Chosen, Cuts, Grouping
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import layout_of
from tastebook.engine.table_spec import table
from tastebook.stats.agreement import fold_jackknife
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.inference import t_quantile
from tastebook.stats.taste import PredictedRows, RatedRows, scores_of_others, variance_shares
from tastebook.stats.users import UserScores, average_users

# How many of a group's members must have rated each image, on average. A covariance needs just a
# few. A mean of predictions needs more, since its noise lowers the group's score, and with it the
# demographic part of the gain.
RATERS_FOR_TASTE = 3
RATERS_FOR_GAIN = 20

# By default, an attribute is used if it leaves this share of the ratings in large enough groups.
_IN_LARGE_GROUPS = 0.8


# Forming the groups


class UserGroups(NamedTuple):
    """Each user's group, and the attributes that form them. With no `name` there is one group."""

    name: str | None
    codes: Ints


def _user_attributes(scorer: RatingScorer, by: Chosen, bands: Cuts) -> list[Attribute]:
    """Return the single attributes of users that are named anywhere in `by`, or all of them."""
    if by is None:
        attributes = Grouping(scorer, None, bands).attributes
        return [each for each in attributes if each.unit == "user" and not each.parts]
    names: list[str] = []
    for parts in by:
        names += [name for name in parts if name not in names]
    attributes = Grouping(scorer, [[name] for name in names], bands).attributes
    for attribute in attributes:
        if attribute.unit != "user":
            raise InputError(
                f'by: "{attribute.name}" is not an attribute of users, so it forms no groups of '
                "people. Leave it out of `by`."
            )
    return attributes


def _large_groups(codes: Ints, rows: Rows, min_users: int, min_raters: int) -> Bools:
    """Mark the groups that have enough users, and enough raters of an average image."""
    groups = int(codes.max()) + 1
    users = np.bincount(codes[np.flatnonzero(np.bincount(rows["user"]))], minlength=groups)
    ratings = np.bincount(codes[rows["user"]], minlength=groups)
    return (users >= min_users) & (ratings >= min_raters * count_distinct(rows["item"]))


def user_groups(
    scorer: RatingScorer, rows: Rows, by: Chosen, bands: Cuts, min_raters: int
) -> UserGroups:
    """Cross the attributes of users, and pool the groups that are too small.

    Crossing every attribute could leave each user alone. So without `by`, they are taken in the
    study's order, and one that makes too many small groups is passed over. No rating is looked at.
    """
    min_users = max(scorer.settings.min_group_size, FEWEST)
    codes = np.zeros(len(scorer.aligned_split.dataset.users), np.int64)
    names = []
    for attribute in _user_attributes(scorer, by, bands):
        _, crossed = np.unique(codes * len(attribute.groups) + attribute.codes, return_inverse=True)
        is_large = _large_groups(crossed, rows, min_users, min_raters)
        if by is not None or is_large[crossed[rows["user"]]].mean() >= _IN_LARGE_GROUPS:
            codes = crossed
            names.append(attribute.name)

    # The small groups become one. If that is still too small, it joins the largest.
    is_large = _large_groups(codes, rows, min_users, min_raters)
    codes = np.where(is_large[codes], codes, len(is_large))
    is_large = _large_groups(codes, rows, min_users, min_raters)
    largest = np.bincount(codes[rows["user"]]).argmax()
    _, codes = np.unique(np.where(is_large[codes], codes, largest), return_inverse=True)
    return UserGroups(CROSS.join(names) if codes.any() else None, codes)


# The variance of the ratings


class TastePart(NamedTuple):
    """A row of the `taste` table."""

    part: str
    value: Value
    attribute: str | None


def _rests_on_enough_raters(scorer: RatingScorer, rows: Rows, keep: Bools) -> bool:
    """Say whether the rows in `keep` come from at least `min_group_size` raters.

    In a study with fewer raters than that, they must come from all of them. `FEWEST` and
    `MIN_UNITS` are lower limits in either case.
    """
    needed = min(scorer.settings.min_group_size, count_distinct(rows["user"]))
    return count_distinct(rows["user"][keep]) >= max(needed, FEWEST, MIN_UNITS)


def _rated_rows(scorer: RatingScorer, rows: Rows, groups: UserGroups) -> RatedRows:
    """Return the rows in units that cannot overflow, with repeats if enough users made any."""
    unit = working_unit(rows["rating"])
    repeats = np.ones(len(rows), np.int64)
    spread = np.zeros(len(rows))
    if "repeats" in rows.columns and _rests_on_enough_raters(scorer, rows, rows["repeats"] > 1):
        repeats = rows["repeats"]
        spread = rows["spread"] * (rows.columns.get("spread_unit", 1.0) / unit) ** 2
    _, item = np.unique(rows["item"], return_inverse=True)
    user = rows["user"]
    return RatedRows(rows["rating"] / unit, user, item, groups.codes[user], repeats, spread)


def _margins(scorer: RatingScorer, rows: Rows, rated: RatedRows, groups: int) -> Floats:
    """Return half the width of each share's interval, or NaNs if there are no intervals."""

    def shares_of(keep: Bools) -> Floats:
        return np.array(variance_shares(rated.take(keep), groups))

    layout = layout_of(scorer.aligned_split.dataset, rows)
    jackknife = fold_jackknife(shares_of, layout, scorer.over) if scorer.over else None
    if jackknife is None:
        return np.full(4, np.nan)
    variances, df = jackknife
    return t_quantile(df, scorer.settings.confidence_level) * np.sqrt(variances)


@table("taste", rows=TastePart, sees="split", publish="whole", kind="ratings")
def taste(scorer: RatingScorer, *, by: Chosen = None, bands: Cuts = None) -> Iterator[TastePart]:
    """How the variation in ratings divides into shared, group and individual taste, and noise.

    The attributes in `by` are crossed, and `attribute` names them. Where there are no two large
    groups, it is null and there is no `group` row: that share is then in the individual one.
    Without repeated ratings, the last two parts are one, `individual_and_noise`. `n` counts users.
    """
    rows = scorer.aligned_split.dataset.splits[scorer.aligned_split.split]
    if not scorer.info.has_users:
        return
    # A user's only rating is their mean, and so says nothing about variance within users.
    rows = rows.take(np.bincount(rows["user"])[rows["user"]] > 1)
    others_rated_it = np.bincount(rows["item"])[rows["item"]] > 1
    if not _rests_on_enough_raters(scorer, rows, others_rated_it):
        return

    groups = user_groups(scorer, rows, by, bands, RATERS_FOR_TASTE)
    rated = _rated_rows(scorer, rows, groups)
    shares = variance_shares(rated, count_distinct(groups.codes))
    if np.isnan(shares.shared):  # as when two of the groups rated no image in common
        groups = UserGroups(None, np.zeros_like(groups.codes))
        rated = _rated_rows(scorer, rows, groups)
        shares = variance_shares(rated, 1)
    margins = _margins(scorer, rows, rated, count_distinct(groups.codes))

    users = count_distinct(rows["user"])
    individual = "individual_and_noise" if np.isnan(shares.noise) else "individual"
    parts = ["shared", "group", individual, "noise"]
    for part, share, margin in zip(parts, shares, margins, strict=True):
        if np.isnan(share) or (part == "group" and groups.name is None):
            continue
        yield TastePart(part, Value(share, share - margin, share + margin, users), groups.name)


# The parts of a model's gain


class GainParts(NamedTuple):
    """The columns of the `personalisation` table that split a gain in two."""

    demographic: float = np.nan
    demographic_low: float = np.nan
    demographic_high: float = np.nan
    individual: float = np.nan
    individual_low: float = np.nan
    individual_high: float = np.nan
    attribute: str | None = None


def _score_others(scorer: RatingScorer, model: str, codes: Ints) -> UserScores:
    """Score a model's predictions for the rest of each user's group, over draws and then runs."""
    runs = []
    for pairs_of_run in scorer.run_draw_pairs(model):
        draws = []
        for run, draw in pairs_of_run:
            _, rows = scorer.draws[draw]
            predictions = scorer.outputs(model, run, draw)
            predicted = PredictedRows(predictions, rows["rating"], rows["user"], rows["item"])
            score = partial(scorer.user_scores, draw)
            draws.append(scores_of_others(predicted, codes[rows["user"]], score))
        runs.append(average_users(draws))
    return average_users(runs, scorer.source(model))


def gain_parts(
    scorer: RatingScorer, model: str, scores: UserScores, by: Chosen, bands: Cuts
) -> dict[str, GainParts]:
    """Return the parts of a model's gain by metric. They are NaN without two large groups.

    The demographic part is what the predictions for a user's group score, over those for everyone.
    The individual part is what the user's own predictions score, over those for their group.
    """
    groups = user_groups(scorer, scorer.draws[0].rows, by, bands, RATERS_FOR_GAIN)
    for_user = scores.mean()
    if groups.name is None:
        return dict.fromkeys(for_user, GainParts())
    for_group = for_user
    for_everyone = for_user
    if scorer.aligned_split.predictions[model].personalised:
        for_group = _score_others(scorer, model, groups.codes).mean()
        for_everyone = _score_others(scorer, model, np.zeros_like(groups.codes)).mean()

    parts = {}
    for metric in for_user:
        demographic = scorer.compare(for_group[metric], for_everyone[metric])
        individual = scorer.compare(for_user[metric], for_group[metric])
        parts[metric] = GainParts(
            demographic=demographic.difference,
            demographic_low=demographic.ci_low,
            demographic_high=demographic.ci_high,
            individual=individual.difference,
            individual_low=individual.ci_low,
            individual_high=individual.ci_high,
            attribute=groups.name,
        )
    return parts
