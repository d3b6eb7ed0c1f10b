"""Planned against real interval widths, and the coverage of what repeated ratings show."""

import numpy as np
import pandas as pd

from calibration_designs import london_ratings
from tastebook import evaluate
from truths import covered, long
from worlds import PairWorld, pair_table

_PILOTS = 100


def _london(rng, users, images, each):
    ratings, scores = london_ratings()
    which, item = (
        rng.integers(ratings.shape[1], size=images),
        rng.random((users, images)).argsort(axis=1)[:, :each],
    )
    models = {
        name: pd.DataFrame({"item_id": range(images), "score": x[which]})
        for name, x in zip("ab", scores, strict=True)
    }
    return evaluate(
        long(item, rating=ratings[rng.integers(len(ratings), size=(users, 1)), which[item]]), models
    )


def _pairs(rng, users, prompts, each):
    """Each user judges about one pair on each of their prompts."""
    layout, label, scores = PairWorld(users * each, prompts, users).draw(rng)
    gold = pair_table(layout, label)
    return evaluate(
        gold,
        {
            name: gold[["pair_id"]].assign(score_a=s[:, 0], score_b=s[:, 1])
            for name, s in zip("ab", scores, strict=False)
        },
    )


def _widths(results):
    view = results.view()
    return [
        np.ptp(rows[["ci_low", "ci_high"]].to_numpy()) / 2
        for rows in (view.table("metrics", model="a"), view.table("comparisons"))
    ]


def plan_case(case, studies, seed=0):
    """The median pilot's planned width, as a share of the median real width."""
    (study, pilot, targets), rng, found = case, np.random.default_rng(seed), {}
    pilots = [study(rng, *pilot) for _ in range(min(studies, _PILOTS))]
    for size in targets:
        choices = dict(zip(("users", "clusters", "per_user"), size, strict=True))
        planned = np.median(
            [one.table("plan", model_a="a", **choices)["half_width"] for one in pilots], axis=0
        )
        real = np.median([_widths(study(rng, *size)) for _ in pilots], axis=0)
        for column, ratio in zip(("one model", "difference"), planned / real, strict=True):
            found["{} raters, {} clusters, {} each".format(*size), column] = [ratio]
    return found


def ceiling(rng, users, images):
    """Half of the stable variance is individual, and the noise is half as large as all of it."""
    item = np.tile(range(images), (users, 2))
    while True:
        stable = (
            rng.normal(size=images) + rng.normal(size=(users, images)) + rng.normal(size=(users, 1))
        )
        found = evaluate(
            long(item, rating=np.tile(stable, 2) + rng.normal(size=item.shape))
        ).agreement
        truths = {
            "ceiling_plcc": (2 / 3) ** 0.5,
            "ceiling_plcc_as_scored": 0.8**0.5,
            "individual_share": 0.5,
        }
        yield {
            key: held
            for name, truth in truths.items()
            for key, held in covered(name, found[found["statistic"] == name], truth).items()
        }


PLANS = {
    "A plan from London: 30 raters, 100 portraits, 40 each": (
        _london,
        (30, 100, 40),
        [(120, 100, 40), (30, 400, 40), (30, 100, 80), (100, 300, 20)],
    ),
    "A plan from pairs: 30 raters, 200 prompts, 25 each": (
        _pairs,
        (30, 200, 25),
        [(120, 200, 25), (30, 800, 25), (30, 200, 50)],
    ),
}
REPEATS = {"Repeats: 25 users rate 40 images twice": (ceiling, 25, 40)}
