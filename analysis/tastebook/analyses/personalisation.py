"""How much of a model's user-level score comes from knowing the user."""

from collections.abc import Iterator

import numpy as np

from tastebook.analyses.scoring import Scorer
from tastebook.core.columns import Row
from tastebook.stats.shared_taste import shared_part
from tastebook.stats.users import average_users

MIN_RATERS = 3


def separable(scorer: Scorer) -> bool:
    """With fewer raters an item, the item scores would absorb each user's own taste."""
    if scorer.headline.level != "user":
        return False
    raters = [np.bincount(rows["item"]) for _, rows in scorer.draws]
    return all(len(counts) and np.median(counts[counts > 0]) >= MIN_RATERS for counts in raters)


def personalisation(scorer: Scorer, model: str) -> Iterator[Row]:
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
        values = {"value": estimate.value, "shared_value": without[metric].value, "n": estimate.n}
        yield {"metric": metric, "gain": gain.difference, **gain._asdict(), **values}
