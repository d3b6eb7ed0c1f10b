"""How much of a model's score comes from knowing the user?

A personalised model's predictions have a shared part, which is one score for each image, and a
personal part. This analysis scores the model with and without its personal part, and tests the
paired difference. `stats/shared_taste.py` finds the shared part, and `chapters/personalisation.py`
words the result.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.analyses.taste import GainParts, gain_parts
from tastebook.core.findings import Finding, finding
from tastebook.core.study import StudyInfo
from tastebook.engine.grouping import Chosen, Cuts
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats.inference import holm
from tastebook.stats.shared_taste import LEAST_SHARED, overlap, shared_part, shared_share
from tastebook.stats.users import UserScores, average_users

# With fewer raters per image, the shared part would absorb each user's own taste.
MIN_RATERS = 3


class Gain(NamedTuple):
    """A row of the `personalisation` table."""

    metric: str
    gain: float
    ci_low: float
    ci_high: float
    p_value: float
    value: float
    shared_value: float
    n: int
    p_adjusted: float
    parts: GainParts


def _correct_over_models(table: pd.DataFrame, info: StudyInfo) -> pd.DataFrame:
    """Return the table with Holm's correction over the models of each split and metric."""
    # An unpersonalised model gains exactly 0 by construction. That is no test, so it must not
    # make the correction harsher for the others.
    tested = table[table["gain"] != 0]
    families = tested.groupby(["dataset", "split", "metric"])["p_value"]
    return table.assign(p_adjusted=families.transform(holm))


@table(
    "personalisation",
    rows=Gain,
    sees="model",
    publish="whole",
    kind="ratings",
    finish=_correct_over_models,
)
def personalisation(
    scorer: RatingScorer, model: str, *, by: Chosen = None, bands: Cuts = None
) -> Iterator[Gain]:
    """How much each model gains by tailoring its predictions to each user.

    The shared part has a scale of its own, so further metrics do not apply. `p_adjusted` is
    corrected over the study's models whose gain is not exactly 0, and is null for the others.
    `demographic` and `individual` split the gain, for the groups of users by `attribute`. They are
    null unless two groups each have 20 raters an image.
    """
    scores = scorer.scores(model).users
    if scores is None or not _has_enough_raters(scorer):
        return
    if not scorer.aligned_split.predictions[model].personalised:
        shared_scores = scores
    elif _is_mostly_personal(scorer, model):
        return
    else:
        shared_scores = _score_shared_part(scorer, model)

    parts = gain_parts(scorer, model, scores, by, bands)
    shared_estimates = shared_scores.mean()
    for metric, estimate in scores.mean().items():
        shared = shared_estimates[metric]
        gain = scorer.compare(estimate, shared)
        yield Gain(
            metric=metric,
            gain=gain.difference,
            ci_low=gain.ci_low,
            ci_high=gain.ci_high,
            p_value=gain.p_value,
            value=estimate.value,
            shared_value=shared.value,
            n=estimate.n,
            p_adjusted=np.nan,  # until every model's test is known
            parts=parts[metric],
        )


def _has_enough_raters(scorer: Scorer) -> bool:
    """Return whether the median image has `MIN_RATERS` raters, in every draw of scored rows."""
    if scorer.headline.level != "user":
        return False
    for _, rows in scorer.draws:
        raters = np.bincount(rows["item"])
        if len(raters) == 0 or np.median(raters[raters > 0]) < MIN_RATERS:
            return False
    return True


def _is_mostly_personal(scorer: RatingScorer, model: str) -> bool:
    """Return whether too little of a model's predictions is shared for that part to be found."""
    shares = []
    for pairs_of_run in scorer.run_draw_pairs(model):
        for run, draw in pairs_of_run:
            _, rows = scorer.draws[draw]
            predictions = scorer.outputs(model, run, draw)
            shares.append(shared_share(predictions, rows["user"], rows["item"]))
    return min(shares) <= 0 or bool(np.mean(shares) < LEAST_SHARED)


def _score_shared_part(scorer: RatingScorer, model: str) -> UserScores:
    """Return each user's values for the model's shared part, averaged over draws and then runs."""
    runs = []
    for pairs_of_run in scorer.run_draw_pairs(model):
        draws = [_score_shared_part_once(scorer, model, run, draw) for run, draw in pairs_of_run]
        runs.append(average_users(draws))
    return average_users(runs, scorer.source(model))


def _score_shared_part_once(scorer: RatingScorer, model: str, run: int, draw: int) -> UserScores:
    _, rows = scorer.draws[draw]
    predictions = scorer.outputs(model, run, draw)
    shared = shared_part(predictions, rows["user"], rows["item"])
    # The shared part is fitted to every user's predictions, so it holds a little of each one's
    # personal part. Left in, that would flatter the shared part and understate the gain.
    leak = overlap(predictions, shared, rows["user"], rows["item"])
    return leak.corrected(scorer.user_scores(draw, shared), scorer.user_scores(draw, predictions))


@check("model", "ratings")
def no_personalisation_gain(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    """Yield a note that says why a personalised model has no gain, where it has none."""
    if not scorer.aligned_split.predictions[model].personalised:
        return
    split = scorer.aligned_split.split
    opening = f"We could not measure the gain from personalisation in split “{split}”."
    if not _has_enough_raters(scorer):
        message = (
            f"{opening} To measure it, we average a model’s predictions over each image’s raters. "
            f"At least half of the images have fewer than {MIN_RATERS} raters, which is too few."
        )
        yield finding("note", "no_personalisation_gain", message)
    elif _is_mostly_personal(scorer, model):
        message = (
            f"{opening} The model’s predictions for different users have less than "
            f"{LEAST_SHARED:.0%} of their variance in common, which is too little to work out "
            "what it would predict for the average user."
        )
        yield finding("note", "no_personalisation_gain", message, model)
