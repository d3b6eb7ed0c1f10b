"""Coverage of what is said of reward models: within prompts, generators, probabilities and
suites.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit
from statsmodels.api import Logit

from tastebook import evaluate, load
from truths import covered, per_user

_MEANS = np.array([0.0, 0.2, 0.4, 0.6, 0.8])


def _prompts(rng, prompts):
    """An image from each generator for each prompt: its ratings on two dimensions, and two equally
    good scores.
    """
    quality = _MEANS + 0.6 * rng.normal(size=(prompts, 1)) + rng.normal(size=(prompts, len(_MEANS)))
    first, second, a, b = quality + 0.7 * rng.normal(size=(4, *quality.shape))
    return first.round(), second.round(), a, b


def _table(**columns):
    return (
        pd.DataFrame({name: np.ravel(cells) for name, cells in columns.items()})
        .rename_axis("item_id")
        .reset_index()
    )


def within_prompts(rng, prompts):
    y, _, x, _ = _prompts(rng, 200_000)
    varied = np.ptp(y, axis=1) > 0
    within, best = (
        per_user(x[varied], y[varied]).mean(axis=1),
        y[range(len(y)), x.argmax(axis=1)].mean(),
    )
    gaps, signs = np.diff(rng.permutation(np.stack([x, y], axis=-1).reshape(-1, 2)), axis=0).T
    tied = max(
        np.mean(np.sign(gaps) * (np.abs(gaps) > epsilon) == np.sign(signs))
        for epsilon in np.linspace(0, 1, 21)
    )
    mean, prompt = y.mean(axis=0), np.arange(prompts).repeat(len(_MEANS))
    while True:
        y, _, a, b = _prompts(rng, prompts)
        results = evaluate(
            _table(rating=y, prompt_id=prompt, generator=np.tile(list("vwxyz"), prompts)),
            {"a": _table(score=a), "b": _table(score=b)},
        )
        top, people = (
            results.table("selection", model="a", candidates=5),
            results.generators[: len(_MEANS)],
        )
        yield (
            covered("prompt level", results.table("metrics", model="a", level="prompt"), within)
            | covered("its difference", results.table("comparisons", level="prompt"), 0)
            | covered("best of 5", top, best)
            | covered("its gain", top, best - mean.mean(), ("gain_low", "gain_high"))
            | covered(
                "its difference between models",
                results.table("selection_comparisons", candidates=5),
                0,
            )
            | covered(
                "tie-calibrated accuracy",
                results.table("metrics", model="a", metric="tie_calibrated_accuracy"),
                tied,
            )
            | covered("a generator's mean", people[:1], mean[0])
            | {("false inversion", "value"): results.generator_agreement["inversions"][0] > 0}
        )


def suite(rng, prompts):
    """Two dimensions of one data set, and a separate data set."""
    y, _, x, _ = _prompts(rng, 200_000)
    truth, prompt = stats.spearmanr(x.ravel(), y.ravel())[0], np.arange(prompts).repeat(len(_MEANS))
    while True:
        (first, second, *one), (third, _, *other) = _prompts(rng, prompts), _prompts(rng, prompts)
        both = pd.concat(
            _table(rating=y, prompt_id=prompt).assign(dimension=name)
            for name, y in (("p", first), ("q", second))
        )
        datasets = {
            "one": {"ratings": both},
            "other": {"ratings": _table(rating=third, prompt_id=prompt)},
        }
        models = {
            name: {"predictions": {"one": _table(score=a), "other": _table(score=b)}}
            for name, a, b in zip("ab", one, other, strict=True)
        }
        results = load({"datasets": datasets, "models": models, "suites": {"all": list(datasets)}})
        yield covered("mean", results.table("suites", suite="all", model="a"), truth) | covered(
            "difference", results.table("suite_comparisons", suite="all"), 0
        )


def _votes(rng, pairs, users, prompts):
    """Generators do better on some prompts, and for some users. The models' logits are too sure."""
    user, prompt, a = rng.integers([[users], [prompts], [len(_MEANS)]], size=(3, pairs))
    b = (a + rng.integers(1, len(_MEANS), pairs)) % len(_MEANS)
    quality, liking = (
        _MEANS + 0.7 * rng.normal(size=(prompts, len(_MEANS))),
        0.3 * rng.normal(size=(users, len(_MEANS))),
    )
    won = rng.random(pairs) < expit(
        quality[prompt, a] - quality[prompt, b] + liking[user, a] - liking[user, b]
    )
    scores = 1.5 * (quality + 0.5 * rng.normal(size=(2, *quality.shape)))
    return user, prompt, a, b, won, scores[:, prompt, a] - scores[:, prompt, b]


def on_votes(rng, *size):
    _, _, a, b, won, (logit, _) = _votes(rng, 1_000_000, 50_000, 200_000)
    coding, p = np.vstack([np.eye(len(_MEANS) - 1), -np.ones(len(_MEANS) - 1)]), expit(logit)
    strength, sure, right = (
        Logit(won, coding[a] - coding[b]).fit(disp=0).params[0],
        np.maximum(p, 1 - p),
        (p > 0.5) == won,
    )
    losses = {"brier": ((p - won) ** 2).mean(), "log_loss": -np.log(np.where(won, p, 1 - p)).mean()}
    losses["ece"] = np.abs(np.bincount((10 * sure).astype(int), sure - right)).sum() / len(p)
    surest = right[sure >= 0.9].mean()
    while True:
        user, prompt, a, b, won, logits = _votes(rng, *size)
        gold = pd.DataFrame(
            {
                "user_id": user,
                "prompt_id": prompt,
                "item_a": 5 * prompt + a,
                "item_b": 5 * prompt + b,
                "label": np.where(won, "a", "b"),
            }
        )
        gold = gold.assign(pair_id=gold.index, generator_a=a, generator_b=b)
        models = {
            name: gold[["pair_id"]].assign(score_a=x, score_b=0)
            for name, x in zip("ab", logits, strict=True)
        }
        results = evaluate(gold, models, models={name: {"logits": True} for name in models})
        found = covered("a strength", results.generators[:1], strength)
        for name, truth in losses.items():
            # The calibration error's lower end is lowered on purpose, so it covers more than 95%.
            row = "ece (cautious)" if name == "ece" else name
            found |= covered(row, results.table("calibration", model="a", statistic=name), truth)
        found |= covered(
            "difference in brier", results.table("calibration_comparisons", statistic="brier"), 0
        )
        yield found | covered(
            "accuracy where surest", results.table("reliability", model="a")[-1:], surest
        )


REWARDS = {
    "Reward models: 60 prompts of 5 images": (within_prompts, 60),
    "Reward models: 1,500 votes from 40 users on 150 prompts": (on_votes, 1500, 40, 150),
    "Reward models: a suite of two dimensions and one more data set, of 40 prompts each": (
        suite,
        40,
    ),
}
