"""How much of a model's score comes from knowing the user?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.findings import Finding, finding
from tastebook.core.study import StudyInfo
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import check, table
from tastebook.stats.inference import holm
from tastebook.stats.shared_taste import LEAST_SHARED, overlap, shared_part, shared_share
from tastebook.stats.users import UserScores, average_users

MIN_RATERS = 3


def separable(scorer: Scorer) -> bool:
    """With fewer raters an item, the item scores would absorb each user's own taste."""
    if scorer.headline.level != "user":
        return False
    raters = [np.bincount(rows["item"]) for _, rows in scorer.draws]
    return all(len(counts) and np.median(counts[counts > 0]) >= MIN_RATERS for counts in raters)


def mostly_personal(scorer: RatingScorer, model: str) -> bool:
    """Whether too little of a model is shared for that part to be found."""
    outputs = (
        (scorer.outputs(model, *one), scorer.draws[one[1]][1])
        for run in scorer.run_draw_pairs(model)
        for one in run
    )
    shares = [shared_share(x, rows["user"], rows["item"]) for x, rows in outputs]
    return min(shares) <= 0 or bool(np.mean(shares) < LEAST_SHARED)


def _shared(scorer: RatingScorer, model: str) -> UserScores:
    """Each user's values for the model's shared part."""

    def one(run: int, draw: int) -> UserScores:
        x, rows = scorer.outputs(model, run, draw), scorer.draws[draw][1]
        fitted = shared_part(x, rows["user"], rows["item"])
        found = overlap(x, fitted, rows["user"], rows["item"])
        return found.corrected(scorer.user_scores(draw, fitted), scorer.user_scores(draw, x))

    runs = [
        average_users([one(run, draw) for run, draw in passes])
        for passes in scorer.run_draw_pairs(model)
    ]
    return average_users(runs, scorer.source(model))


class Gain(NamedTuple):
    metric: str
    gain: float
    ci_low: float
    ci_high: float
    p_value: float
    value: float
    shared_value: float
    n: int
    p_adjusted: float = np.nan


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
def personalisation(scorer: RatingScorer, model: str) -> Iterator[Gain]:
    """How much of a user-level score comes from knowing the user.

    The shared part has a scale of its own, so further metrics do not apply. `p_adjusted` is
    corrected over the study's models whose gain is not exactly 0, and is null for the others.
    """
    own = scorer.scores(model).users
    personalised = scorer.aligned_split.predictions[model].personalised
    if own is None or not separable(scorer) or (personalised and mostly_personal(scorer, model)):
        return
    without = (_shared(scorer, model) if personalised else own).mean()
    for metric, estimate in own.mean().items():
        gain = scorer.compare(estimate, without[metric])
        yield Gain(metric, *gain, estimate.value, without[metric].value, estimate.n)


_INSTEAD = "No personalisation gain is reported; compare with an unpersonalised model, such as its own backbone."


@check("model", "ratings")
def no_personalisation_gain(scorer: RatingScorer, model: str) -> Iterator[Finding]:
    if not scorer.aligned_split.predictions[model].personalised:
        return
    if not separable(scorer):
        message = (
            f"In split “{scorer.aligned_split.split}”, the median image has fewer than {MIN_RATERS} raters, too few to tell a "
            f"model's personal part from its shared part. {_INSTEAD}"
        )
        yield finding("note", "no_personalisation_gain", message)
    elif mostly_personal(scorer, model):
        message = (
            f"In split “{scorer.aligned_split.split}”, users' predictions have under {LEAST_SHARED:.0%} of their variance in "
            f"common, too little to find the model's shared part. {_INSTEAD}"
        )
        yield finding("note", "no_personalisation_gain", message, model)
