"""Calibration of the tests between groups, and of the intervals on agreement, through tastebook's
public calls.
"""

import numpy as np
import pandas as pd

from tastebook import evaluate
from worlds import TASTES, PairWorld, RatingWorld, pair_table

# Each case: the world, the groups' shares, how far each group leans its own way, and what the
# groups are groups of.
GROUPS = {
    "2 groups of 30 users share 60 images": (RatingWorld(60, 60, 1, 45, 55), (1, 1), 0.0, "user"),
    "3 groups of 20 users share 60 images and differ in taste": (
        RatingWorld(60, 60, 1, 45, 55),
        (1, 1, 1),
        0.7,
        "user",
    ),
    "Groups of 100 and 12 users differ in taste; 15 prompts": (
        RatingWorld(112, 15, 5, 40, 60),
        (100, 12),
        0.7,
        "user",
    ),
    "3 groups of 60 users with 5 to 10 ratings differ in taste": (
        RatingWorld(180, 150, 1, 5, 10),
        (1, 1, 1),
        0.7,
        "user",
    ),
    "3 generators on the same 30 prompts, 30 users": (
        RatingWorld(30, 30, 3, 70, 90),
        (1, 1, 1),
        0.0,
        "item",
    ),
    "Pairs: 3 groups of 20 users share 100 prompts": (
        PairWorld(2000, 100, 60),
        (1, 1, 1),
        0.0,
        "user",
    ),
}
AGREEMENT = {
    "Dense: 40 users, 60 images": RatingWorld(40, 60, 1, 45, 55, continuous=True),
    "Sparse: 100 users, 300 images, about 10 raters each": RatingWorld(
        100, 100, 3, 20, 40, continuous=True
    ),
}


def _rated(world, rng, group=None, leaning=0.0):
    raters = world.raters(rng, world.users)
    if group is not None:
        raters["taste"] += leaning * np.eye(TASTES)[group]
    layout, item, rating, (score, *_) = world.draw(rng, raters)
    keys = pd.DataFrame({"user_id": layout.user, "item_id": item})
    return keys.assign(rating=rating, prompt_id=layout.cluster), keys.assign(score=score)


def _grouped_study(case, rng):
    """A study with one model that serves all groups equally, and one that is noisier for the last
    group.
    """
    world, shares, leaning, unit = case
    group = np.repeat(range(len(shares)), np.multiply(shares, world.users // sum(shares)))
    if isinstance(world, PairWorld):
        layout, label, (scores, *_) = world.draw(rng)
        gold = pair_table(layout, label)
        fair, noisy = (
            gold[["pair_id"]].assign(score_a=scores[:, 0], score_b=scores[:, 1]),
            "score_a",
        )
    else:
        (gold, fair), noisy = _rated(world, rng, group, leaning), "score"
    gold["group"] = group[gold["user_id"]] if unit == "user" else gold["item_id"] % len(shares)
    error = (gold["group"] == len(shares) - 1) * rng.normal(
        0, 1.0 if noisy == "score" else 2.0, len(gold)
    )
    return evaluate(gold, {"fair": fair, "unfair": fair.assign(**{noisy: fair[noisy] + error})})


def group_case(case, studies, seed=0):
    """Map (test, metric) to the rates at which it rejects the truth for the fair model, and zero
    for the other.

    The fair model's true gap is 0. Its true coefficient need not be: a minority that is served as
    well as the majority is less typical, so it does better than its typicality predicts. That truth
    is the mean over all studies.
    """
    rng, gaps, terms = np.random.default_rng(seed), [], []
    for _ in range(studies):
        results = _grouped_study(case, rng)
        gaps.append(
            results.subgroup_tests.query("attribute == 'group'").drop_duplicates(
                ["model", "metric"]
            )
        )
        terms.append(
            results.regression.query("attribute == 'group'").drop_duplicates(
                ["model", "metric"], keep="last"
            )
        )
    found = {}
    for test, tables in (("gap", gaps), ("regression", terms)):
        for metric, rows in pd.concat(tables).groupby("metric", sort=False):
            fair, unfair = (rows[rows["model"] == model] for model in ("fair", "unfair"))
            if test == "gap":
                wrong = fair["p_value"] < 0.05
            else:
                wrong = (fair["ci_low"] > (truth := fair["coefficient"].mean())) | (
                    fair["ci_high"] < truth
                )
            found[test, metric] = wrong.mean(), (unfair["p_value"] < 0.05).mean()
    return found


def agreement_case(world, studies, seed=0):
    """Coverage of ICC and alpha, whose true value follows from the simulated variances, and of the
    crowd reference.
    """
    rng = np.random.default_rng(seed)
    shared, personal, offset, noise = 0.7**2, TASTES * 0.4**2, 0.4**2, (1.0**3 - 0.4**3) / (3 * 0.6)
    icc, crowd, found = shared / (shared + personal + offset + noise), [], []
    for _ in range(studies):
        found.append(evaluate(_rated(world, rng)[0]).agreement.set_index("statistic"))
        other = _rated(world, rng)[0]
        ratings = other.groupby("item_id")["rating"]
        other["crowd"] = (ratings.transform("sum") - other["rating"]) / (
            ratings.transform("size") - 1
        )
        crowd.append(
            other.groupby("user_id")[["rating", "crowd"]].corr("spearman").iloc[::2, 1].mean()
        )
    truths = {"icc_2_1": icc, "krippendorff_alpha": icc, "crowd_srocc": np.mean(crowd)}
    return {
        ("interval", name): [
            np.mean([table["ci_low"][name] <= truth <= table["ci_high"][name] for table in found])
        ]
        for name, truth in truths.items()
    }
