"""Hard designs for the calibration error, best of N and generators' means."""

from itertools import combinations

import numpy as np
import pandas as pd

from tastebook import evaluate
from truths import covered


def calibration_error(rng, pairs, votes_per_pair, true_error):
    """Yield outcomes for a model whose confidence is too high by `true_error` in every bin.

    People agree on a pair, so that repeated votes on it miss together.
    """
    pair = np.arange(pairs).repeat(votes_per_pair)
    votes = pd.DataFrame({"pair_id": np.arange(len(pair)), "prompt_id": pair})
    votes = votes.assign(item_a=2 * pair, item_b=2 * pair + 1)
    while True:
        confidence = rng.uniform(0.5, 1, pairs)
        accuracy = confidence - true_error
        share_who_agree = rng.beta(accuracy, 1 - accuracy)  # whose mean is `accuracy`
        correct = rng.random(len(pair)) < share_who_agree[pair]
        favours_a = (rng.random(pairs) < 0.5)[pair]
        logit = np.log(confidence / (1 - confidence))[pair]
        gold = votes.assign(label=np.where(correct == favours_a, "a", "b"))
        scores = votes[["pair_id"]].assign(score_a=np.where(favours_a, logit, -logit), score_b=0)
        results = evaluate(gold, {"model": scores}, models={"model": {"logits": True}})
        row = results.table("calibration", statistic="ece")
        outcomes = covered("calibration error", row, true_error)
        if true_error:
            outcomes["share that find the error", "value"] = row["ci_low"].iloc[0] > 0
        yield outcomes


def _rare_failures(rng, prompts):
    """Return ratings of 1 or 5 for four images a prompt, and scores that mostly tell them apart."""
    good = rng.random((prompts, 4)) < 0.75
    return np.where(good, 5, 1), good + rng.normal(0, 0.7, good.shape)


def _mean_rating_of_pick(ratings, scores, candidates):
    """Return the mean rating of the top-scored image, over every subset of so many images."""
    picks = []
    for subset in combinations(range(ratings.shape[1]), candidates):
        choice = scores[:, subset].argmax(axis=1)
        picks.append(ratings[:, subset][np.arange(len(ratings)), choice].mean())
    return np.mean(picks)


def best_of_n_near_the_top(rng, prompts):
    """Yield outcomes for a model whose pick is rated 5 on nearly every prompt."""
    population = _rare_failures(rng, 400_000)
    truths = {n: _mean_rating_of_pick(*population, n) for n in (1, 2, 3, 4)}
    images = pd.DataFrame({"item_id": np.arange(4 * prompts)})
    while True:
        ratings, scores = _rare_failures(rng, prompts)
        gold = images.assign(prompt_id=images["item_id"] // 4, rating=ratings.ravel())
        table = evaluate(gold, {"model": images.assign(score=scores.ravel())}).table("selection")
        outcomes = {}
        for n, truth in truths.items():
            outcomes |= covered(f"best of {n}", table[table["candidates"] == n], truth)
        yield outcomes


def equal_generators(rng, raters, prompts, raters_per_image):
    """Yield outcomes for four equally good generators, for which each rater has a taste."""
    image = np.arange(4 * prompts).repeat(raters_per_image)
    prompt, generator = np.divmod(image, 4)
    rows = pd.DataFrame({"item_id": image, "prompt_id": prompt})
    rows["generator"] = np.array(list("wxyz"))[generator]
    while True:
        shuffled_raters = rng.random((4 * prompts, raters)).argsort(axis=1)
        rater = shuffled_raters[:, :raters_per_image].ravel()
        quality = rng.normal(0, 0.3, prompts)[prompt] + rng.normal(0, 0.4, 4 * prompts)[image]
        leniency = rng.normal(0, 0.3, raters)[rater]
        taste = rng.normal(0, 0.25, (raters, 4))[rater, generator]
        rating = 3 + quality + leniency + taste + rng.normal(0, 0.7, len(image))
        table = evaluate(rows.assign(user_id=rater, rating=rating)).table("generators")
        outcomes = covered("a generator's mean", table[:1], 3)
        outcomes["false split of the ranks", "value"] = (table["rank_low"] > 1).any()
        yield outcomes


CASES = {
    "Calibration error: a calibrated model, 500 pairs": (calibration_error, 500, 1, 0),
    "Calibration error: a calibrated model, 100 pairs with 10 votes each": (
        calibration_error,
        100,
        10,
        0,
    ),
    "Calibration error: a true error of 0.10, 500 pairs": (calibration_error, 500, 1, 0.1),
    "Best of N: ratings of 1 or 5 with rare failures, 20 prompts": (best_of_n_near_the_top, 20),
    "Equal generators: 10 raters with tastes rate all of 40 prompts": (
        equal_generators,
        10,
        40,
        10,
    ),
    "Equal generators: 5 raters with tastes rate all of 40 prompts": (equal_generators, 5, 40, 5),
    "Equal generators: 3 of 20 raters with tastes rate each image": (equal_generators, 20, 60, 3),
}
