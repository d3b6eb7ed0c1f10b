"""Coverage of best of N from rankings and of the ordinal alpha, through the public calls."""

import numpy as np
import pandas as pd
from scipy import stats

from tastebook import evaluate
from truths import covered

_IMAGES = 4


def best_of_rankings(rng, prompts, raters):
    """Two equally good models pick from four images. Three raters rank each prompt."""
    first, second = np.triu_indices(_IMAGES, 1)

    def draw(prompts, raters):
        quality = rng.normal(size=(prompts, _IMAGES))
        prompt = np.arange(prompts).repeat(3)
        # Some raters are noisier than others, so that one person's rankings are not independent.
        user = np.arange(len(prompt)) % raters
        noise = rng.uniform(0.2, 2, raters)[user, np.newaxis]
        felt = quality[prompt] + noise * rng.normal(size=(len(prompt), _IMAGES))
        scores = quality + rng.normal(size=(2, prompts, _IMAGES))
        return prompt, user, felt, scores

    prompt, _, felt, scores = draw(200_000, 200_000)
    ratings = (stats.rankdata(felt, axis=1) - 1) / (_IMAGES - 1)
    truth = ratings[np.arange(len(prompt)), scores[0].argmax(axis=1)[prompt]].mean()

    while True:
        prompt, user, felt, scores = draw(prompts, raters)
        pairs = pd.DataFrame(
            {
                "user_id": user.repeat(len(first)),
                "prompt_id": prompt.repeat(len(first)),
                "ranking_id": prompt.repeat(len(first)),
                "item_a": (_IMAGES * prompt[:, np.newaxis] + first).ravel(),
                "item_b": (_IMAGES * prompt[:, np.newaxis] + second).ravel(),
                "label": np.where(felt[:, first] > felt[:, second], "a", "b").ravel(),
            }
        )
        models = {}
        for name, score in zip("ab", scores, strict=True):
            models[name] = pd.DataFrame({"item_id": range(score.size), "score": score.ravel()})

        picks = evaluate(pairs, models).selection
        picks = picks[picks["candidates"] == _IMAGES]
        pick = picks[picks["model"] == "a"]
        yield {
            **covered("best of 4", pick, truth),
            **covered("gain", pick, truth - 0.5, ("gain_low", "gain_high")),
            ("false best", "value"): picks["is_best"].any(),
        }


def ordinal_alpha(rng, users, images):
    """The true value is the Spearman correlation between two people's ratings of one image."""

    def rate(felt):
        return 1 + np.digitize(felt, [-0.2, 0.4, 1.0, 2.0])  # five steps, most of them low

    size = 500_000
    felt = rng.normal(0, 0.7, size) + rng.normal(0, np.hypot(0.4, 0.8), (2, size))
    truth = stats.spearmanr(*rate(felt)).statistic

    user, item = np.indices((users, images)).reshape(2, -1)
    while True:
        felt = rng.normal(0, 0.7, images)[item] + rng.normal(0, 0.4, users)[user]
        rating = rate(felt + rng.normal(0, 0.8, len(felt)))
        gold = pd.DataFrame({"user_id": user, "item_id": item, "rating": rating})
        agreement = evaluate(gold).table("agreement", statistic="alpha_ordinal")
        yield covered("ordinal alpha", agreement, truth)


CASES = {
    "Best of N from rankings: 60 prompts, each ranked by 3 of 31 raters": (
        best_of_rankings,
        60,
        31,
    ),
    "Ordinal alpha: 20 users rate 40 images in five steps": (ordinal_alpha, 20, 40),
}
