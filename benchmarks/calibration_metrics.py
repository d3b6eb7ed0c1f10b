"""Calibration of the metrics' intervals and paired tests, at each level and under each tie rule."""

from collections import defaultdict

import numpy as np
from scipy import stats

from tastebook.stats import inference, means, pairs
from tastebook.stats.metrics import CORE_METRICS
from tastebook.stats.ratings import Ratings
from worlds import PairWorld, RatingWorld

METRICS = [metric.name for metric in CORE_METRICS]
RATINGS = {
    "Dense: 40 users, 60 images, about 50 each": RatingWorld(40, 60, 1, 45, 55),
    "Sparse: 30 users, 250 images, about 85 each": RatingWorld(30, 250, 1, 60, 110),
    "Very sparse: 150 users, 750 images on 250 prompts, about 60 each, continuous scale": (
        RatingWorld(150, 250, 3, 20, 100, continuous=True)
    ),
    "5 to 10 ratings a user: 200 users, 150 images": RatingWorld(200, 150, 1, 5, 10),
    "Few prompts: 30 users, 12 prompts of 6 images, about 60 each": RatingWorld(30, 12, 6, 50, 70),
    "Few users: 10 users, 27 prompts of 5 images, about 120 each": RatingWorld(10, 27, 5, 110, 130),
}
PAIRS = {
    "500 pairs, nearly a prompt each, users unknown": PairWorld(500, 5000, 0),
    "1,500 pairs on 100 prompts, users unknown": PairWorld(1500, 100, 0, per_prompt=6),
    "Few prompts: 400 pairs on 12 prompts, users unknown": PairWorld(400, 12, 0, per_prompt=8),
    "2,000 pairs share 100 prompts and 40 users": PairWorld(2000, 100, 40),
    "2,000 pairs share 400 prompts and 100 users of very unequal activity": PairWorld(
        2000, 400, 100, skewed=True
    ),
    "Accuracy near 1: 300 pairs share 100 prompts and 30 users": PairWorld(
        300, 100, 30, noise=0.04
    ),
}
RULES = ("decisive", "half", "strict", "pickapic", "exact", "hpd")


def reference(x, y):
    """The four metrics of a long table, from SciPy.

    Somers' D is tau-b with the ties of x put back.
    """
    tau = stats.kendalltau(x, y).statistic
    untied_x, untied_y = (
        len(v) ** 2 - (np.unique(v, return_counts=True)[1] ** 2.0).sum() for v in (x, y)
    )
    accuracy = 0.5 + 0.5 * tau * np.sqrt(untied_x / untied_y)
    return stats.spearmanr(x, y).statistic, stats.pearsonr(x, y).statistic, tau, accuracy


def brute_force(x, y):
    """The four metrics of one user, from all pairs of ratings."""
    sx, sy = np.sign(x[:, None] - x), np.sign(y[:, None] - y)
    if not sy.any():
        return (np.nan,) * 4
    balance, untied = (sx * sy).sum(), np.abs(sy).sum()
    srocc, plcc = np.corrcoef([sx.sum(axis=1), sy.sum(axis=1), x, y])[[0, 2], [1, 3]]
    return srocc, plcc, balance / np.sqrt(np.abs(sx).sum() * untied), 0.5 + 0.5 * balance / untied


def rating_truth(world, aligned_split, rng, studies):
    """Each level's true values.

    Here every user rates images of their own, so all users are independent.
    """
    users, items = 10 * studies, world.prompts * world.per_prompt
    per_user, sample = [], []
    for _ in range(users // 100):
        user, item = world.choose_items(rng, 100, items)
        y, (x, *_) = world.rate(rng, world.raters(rng, 100), user, user * items + item, 100 * items)
        cuts = np.flatnonzero(np.diff(user)) + 1
        per_user += [
            brute_force(*rows) for rows in zip(np.split(x, cuts), np.split(y, cuts), strict=True)
        ]
        sample.append((x, y))
    item_means = []
    for _ in range(max(10, 100 * studies // items)):
        _, item, y, (x, *_) = world.draw(rng, aligned_split)
        raters = np.bincount(item)
        item_means.append([np.bincount(item, v)[raters > 0] / raters[raters > 0] for v in (x, y)])
    return {
        "user": np.nanmean(per_user, axis=0),
        "pooled": reference(*np.concatenate(sample, axis=1)),
        "population": reference(*np.concatenate(item_means, axis=1)),
    }


def outcome(truth, good, twin, worse):
    low, high = inference.interval(good, 0.95)
    false, true = (inference.compare(good, other, 0.95).p_value < 0.05 for other in (twin, worse))
    return low <= truth <= high, false, true


def rating_case(world, studies, seed=0):
    """Map (level, metric) to coverage, false-positive rate and power."""
    rng = np.random.default_rng(seed)
    aligned_split = world.raters(rng, world.users)
    truth = rating_truth(world, aligned_split, rng, max(studies, 1000))
    seen = defaultdict(list)
    for _ in range(studies):
        # The population level claims "these raters, new images", so its studies keep one panel.
        for raters, levels in ((None, ("user", "pooled")), (aligned_split, ("population",))):
            layout, item, y, predictions = world.draw(rng, raters)
            ratings = Ratings(y, item, layout, "two-way")
            scored = [
                {"user": users.mean(), "population": population, "pooled": pooled}
                for users, pooled, population in map(ratings.all_levels, predictions)
            ]
            for level in levels:
                for m, metric in enumerate(METRICS):
                    seen[level, metric].append(
                        outcome(truth[level][m], *(model[level][metric] for model in scored))
                    )
    return {key: np.mean(outcomes, axis=0) for key, outcomes in seen.items()}


def pair_truth(world, rng, studies):
    """Accuracy under each rule, from the rules' definitions.

    The `exact` judge calls close pairs a tie.
    """
    parts = [world.draw(rng, 20) for _ in range(max(studies // 10, 100))]
    label = np.concatenate([labels for _, labels, _ in parts])
    gap = np.concatenate([scores[0][:, 0] - scores[0][:, 1] for _, _, scores in parts])
    right, tie = np.where(gap > 0, 0, 1) == label, label == 2
    verdict = np.where(np.abs(np.tanh(gap / 2)) <= 0.1 * world.noise, 2, np.where(gap > 0, 0, 1))
    # A mean over users gives each the same weight, however many of their pairs are decisive.
    user = np.concatenate(
        [layout.user + i * layout.users for i, (layout, _, _) in enumerate(parts)]
    )[~tie]
    counts = np.bincount(user)
    return {
        ("pair", "decisive"): right[~tie].mean(),
        ("pair", "half"): right[~tie].mean(),
        ("pair", "strict"): right.mean(),
        ("pair", "pickapic"): (right + 0.5 * tie).mean(),
        ("pair", "exact"): (verdict == label).mean(),
        ("pair", "hpd"): (right | tie).mean(),
        ("user", "decisive"): (
            np.bincount(user, right[~tie])[counts > 0] / counts[counts > 0]
        ).mean(),
    }


def pair_case(world, studies, seed=0):
    rng = np.random.default_rng(seed)
    truth = pair_truth(world, rng, studies)
    keys = [("pair", rule) for rule in RULES] + [("user", "decisive")] * bool(world.users)
    seen = defaultdict(list)
    for _ in range(studies):
        layout, label, scores = world.draw(rng)
        for level, rule in keys:
            within = layout.user if level == "user" else layout.cluster if rule == "hpd" else None
            weights = pairs.weights(label, rule, within)
            choices = [
                pairs.choices(model, 0.1 * world.noise * (rule == "exact")) for model in scores
            ]
            estimates = [
                means.mean(
                    pairs.credit(choice, label, rule), weights, layout, "two-way", "proportion"
                )
                for choice in choices
            ]
            seen[level, rule].append(outcome(truth[level, rule], *estimates))
    return {key: np.mean(outcomes, axis=0) for key, outcomes in seen.items()}
