"""Tests of whether groups gain equally, and groups of prompts, through tastebook's public calls."""

import numpy as np
import pandas as pd
from scipy import stats

from tastebook import evaluate
from truths import TasteWorld, liking, long
from worlds import PairWorld, pair_table


def _srocc(scores, ratings):
    """Return the SROCC of each row of two matrices."""
    score_ranks = stats.rankdata(scores, axis=1)
    rating_ranks = stats.rankdata(ratings, axis=1)
    return stats.pearsonr(score_ranks, rating_ranks, axis=1).statistic


def gain_gaps(rng, world):
    """The model knows the taste of team "a" alone. Shifts cut across teams, and gain equally."""
    user = np.arange(world.users)
    in_a = user < world.users // 2
    users = pd.DataFrame({"user_id": user, "team": np.where(in_a, "a", "b")})
    users["shift"] = np.where(user % 2, "day", "night")

    def draw(world, knows_taste, **how):
        item, rating, shared, traits, taste = world.draw(rng, **how)
        # This error is the same for all who see an image, so it moves their gains together.
        error = 0.3 * rng.normal(size=item.max() + 1)[item]
        return item, rating, shared, shared + error + 0.3 * knows_taste * liking(traits, taste)

    def true_gain(knows_taste):
        crowd = TasteWorld(20_000, world.images, world.each)
        _, rating, shared, score = draw(crowd, knows_taste, shared_images=False)
        return np.mean(_srocc(score, rating) - _srocc(shared, rating))

    true_gap = true_gain(True) - true_gain(False)
    while True:
        item, rating, shared, score = draw(world, in_a[:, None])
        models = {"m": long(item, score=score), "base": long(item, score=shared)}
        results = evaluate(long(item, rating=rating), models, users=users)
        tests = results.table("subgroup_gain_tests", baseline="base", metric="srocc")
        team, shift = tests.set_index("attribute").loc[["team", "shift"]].itertuples()
        truth = true_gap if team.high_group == "a" else -true_gap
        yield {
            ("gap between gains", "srocc"): team.ci_low <= truth <= team.ci_high,
            ("false gap between gains", "srocc"): shift.p_value < 0.05,
            ("share of true gaps found", "srocc"): team.p_value < 0.05,
        }


def gain_gaps_on_pairs(rng, world):
    """A good model gains as much over a worse one in either team of users."""
    while True:
        layout, label, (good, _, worse) = world.draw(rng)
        gold = pair_table(layout, label).assign(team=layout.user % 2)
        models = {
            name: gold[["pair_id"]].assign(score_a=scores[:, 0], score_b=scores[:, 1])
            for name, scores in {"m": good, "base": worse}.items()
        }
        tests = evaluate(gold, models).table(
            "subgroup_gain_tests", by="team", baseline="base", ties="decisive"
        )
        yield {("false gap between gains", "value"): tests["p_value"].item() < 0.05}


def prompt_groups(rng, prompts, images):
    """Three categories of prompts are equally hard. The baseline is noisier than the model."""

    def draw(prompts):
        rating = rng.normal(size=(prompts, images))
        score = rating + rng.normal(size=rating.shape)
        return rating, score, score + rng.normal(size=rating.shape)

    rating, score, _ = draw(100_000)
    truth = _srocc(score, rating).mean()
    item = np.arange(prompts * images)
    items = pd.DataFrame({"item_id": item})
    gold = items.assign(prompt_id=item // images, category=item // images % 3)
    while True:
        rating, score, baseline = draw(prompts)
        models = {
            "m": items.assign(score=score.ravel()),
            "base": items.assign(score=baseline.ravel()),
        }
        results = evaluate(gold.assign(rating=rating.ravel()), models)
        rows = {"model": "m", "level": "prompt", "metric": "srocc"}
        group = results.table("subgroups", **rows).iloc[0]
        gap = results.table("subgroup_tests", **rows).iloc[0]
        gain_gap = results.table("subgroup_gain_tests", baseline="base", **rows).iloc[0]
        yield {
            ("a group's value", "srocc"): group.ci_low <= truth <= group.ci_high,
            ("false gap", "srocc"): gap.p_value < 0.05,
            ("false gap between gains", "srocc"): gain_gap.p_value < 0.05,
        }


CASES = {
    "Gaps between gains: two groups of 20 users share 60 images": (
        gain_gaps,
        TasteWorld(40, 60, 40),
    ),
    "Gaps between gains: 1,000 pairs share 100 prompts and 40 users": (
        gain_gaps_on_pairs,
        PairWorld(1000, 100, 40),
    ),
    "Groups of prompts: three groups of 40 prompts, with 5 images each": (prompt_groups, 120, 5),
}
