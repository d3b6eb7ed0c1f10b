"""Designs for the paired differences between generators.

Generators w, x and y are equally good, and z is better by `LEAD`.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from tastebook import evaluate
from truths import covered

NAMES = np.array(list("wxyz"))
LEAD = 0.4
TRUE_VALUES = np.array([0, 0, 0, LEAD])


def _outcomes(table):
    """Return whether w − z is covered, and whether any two equal generators are told apart."""
    with_z = table[table["generator_b"] == "z"]
    among_equals = table[table["generator_b"] != "z"]
    outcomes = covered("a difference", with_z[:1], -LEAD)
    outcomes["false difference, after Holm", "value"] = (among_equals["p_adjusted"] < 0.05).any()
    outcomes["share that find the lead", "value"] = with_z["p_adjusted"].iloc[0] < 0.05
    return outcomes


def from_ratings(rng, raters, prompts):
    """Yield outcomes where all raters rate all images, and each has a taste for generators."""
    rater, image = np.divmod(np.arange(raters * 4 * prompts), 4 * prompts)
    prompt, generator = np.divmod(image, 4)
    rows = pd.DataFrame({"user_id": rater, "item_id": image, "prompt_id": prompt})
    rows["generator"] = NAMES[generator]
    while True:
        quality = rng.normal(0, 0.6, prompts)[prompt] + rng.normal(0, 0.4, 4 * prompts)[image]
        taste = rng.normal(0, 0.25, (raters, 4))[rater, generator]
        rating = TRUE_VALUES[generator] + quality + taste + rng.normal(0, 0.7, len(image))
        yield _outcomes(evaluate(rows.assign(rating=rating)).table("generator_comparisons"))


def from_votes(rng, prompts, votes_per_pair):
    """Yield outcomes for one pair of images a prompt, on which people's votes tend to agree."""
    prompt = np.arange(prompts).repeat(votes_per_pair)
    votes = pd.DataFrame({"prompt_id": prompt, "item_a": 2 * prompt, "item_b": 2 * prompt + 1})
    while True:
        a = rng.integers(4, size=prompts)
        b = (a + rng.integers(1, 4, size=prompts)) % 4
        # Each pair's own chance has the Bradley–Terry probability as its mean.
        chance = expit(TRUE_VALUES[a] - TRUE_VALUES[b])
        chance = rng.beta(2 * chance, 2 * (1 - chance))
        label = np.where(rng.random(len(prompt)) < chance[prompt], "a", "b")
        gold = votes.assign(label=label, generator_a=NAMES[a][prompt], generator_b=NAMES[b][prompt])
        yield _outcomes(evaluate(gold).table("generator_comparisons"))


def with_unjudged_images(rng, prompts, rated_prompts):
    """Yield outcomes for a model that scores two images of each prompt and generator."""
    image = np.arange(8 * prompts)
    prompt = image // 8
    generator = image % 4
    items = pd.DataFrame({"item_id": image, "prompt_id": prompt, "generator": NAMES[generator]})
    rated = items.loc[prompt < rated_prompts, ["item_id"]]
    while True:
        suits_prompt = rng.normal(0, 0.6, (prompts, 4))[prompt, generator]
        noise = rng.normal(0, 1, prompts)[prompt] + rng.normal(0, 0.4, len(image))
        scores = items[["item_id"]].assign(score=TRUE_VALUES[generator] + suits_prompt + noise)
        gold = rated.assign(rating=rng.normal(size=len(rated)))
        results = evaluate(gold, {"model": scores}, items=items)
        yield _outcomes(results.table("generator_comparisons", images="with_unjudged"))


CASES = {
    "Generator differences: 10 raters with tastes rate all of 30 prompts": (from_ratings, 10, 30),
    "Generator differences: 150 pairs with 3 votes each": (from_votes, 150, 3),
    "Generator differences: a model scores 40 prompts, 6 of them rated": (
        with_unjudged_images,
        40,
        6,
    ),
}
