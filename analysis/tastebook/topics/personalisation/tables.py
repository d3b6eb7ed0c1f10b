"""A model's user-level score with and without its personal part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tastebook.engine.declare import table
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats.shared_taste import shared_part
from tastebook.stats.users import average_users

MIN_RATERS = 3


def separable(scorer: Scorer) -> bool:
    """With fewer raters an item, the item scores would absorb each user's own taste."""
    if scorer.headline.level != "user":
        return False
    raters = [np.bincount(rows["item"]) for _, rows in scorer.draws]
    return all(len(counts) and np.median(counts[counts > 0]) >= MIN_RATERS for counts in raters)


class Gain(NamedTuple):
    metric: str
    gain: float
    ci_low: float
    ci_high: float
    p_value: float
    value: float
    shared_value: float
    n: int


@table("personalisation", rows=Gain, sees="model", publish="whole", kind="ratings")
def personalisation(scorer: RatingScorer, model: str) -> Iterator[Gain]:
    """How much of a user-level score comes from knowing the user.

    The shared part has a scale of its own, so further metrics do not apply.
    """
    prediction, own = scorer.panel.predictions[model], scorer.scores(model).users
    if own is None or not separable(scorer):
        return
    shared = own
    if prediction.personalised:
        shared = average_users(
            [
                ratings.by_user(shared_part(x, rows["user"], rows["item"]))
                for run in range(prediction.runs)
                for (ratings, x), (_, rows) in zip(scorer.passes(prediction, run), scorer.draws, strict=True)
            ]
        )
    without = shared.mean()
    for metric, estimate in own.mean().items():
        gain = scorer.compare(estimate, without[metric])
        yield Gain(metric, *gain, estimate.value, without[metric].value, estimate.n)
