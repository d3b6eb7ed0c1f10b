"""Coverage of the intervals on gains, drops and preferences, through tastebook's public calls."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml
from scipy import stats

from tastebook import evaluate, load
from worlds import TASTES, PairWorld, pair_table

_K, _DRAWS = 10, 5
_TASTE, _NOISE = 0.4, 0.7


@dataclass(frozen=True)
class TasteWorld:
    """Ratings as users × `each` matrices, with the parts that a model can know kept apart."""

    users: int
    images: int
    each: int

    def draw(self, rng, *, shared_images=True):
        """Return the items, the ratings, a model's unpersonalised scores, the images' traits and the users' tastes."""
        item = rng.random((self.users, self.images)).argsort(axis=1)[:, : self.each]
        item += 0 if shared_images else self.images * np.arange(self.users)[:, None]
        quality, error, *traits = rng.normal(size=(2 + TASTES, item.max() + 1))[:, item]
        traits, taste = np.stack(traits, axis=-1), rng.normal(0, _TASTE, (self.users, TASTES))
        rating = 3 + 0.7 * quality + _liking(traits, taste) + rng.normal(0, _NOISE, item.shape)
        return item, rating + rng.normal(0, 0.4, (self.users, 1)), 0.7 * quality + 0.6 * error, traits, taste


def _liking(traits, taste):
    return (traits * taste[:, None]).sum(axis=-1)


def _long(item, **columns):
    ids = {"user_id": np.arange(len(item)).repeat(item.shape[1]), "item_id": item.ravel()}
    return pd.DataFrame(ids | {name: values.ravel() for name, values in columns.items()})


def _srocc(x, y):
    """The mean over the rows of two matrices."""
    return stats.pearsonr(stats.rankdata(x, axis=1), stats.rankdata(y, axis=1), axis=1).statistic.mean()


def _outcome(row, truth, columns="value ci_low ci_high"):
    return truth, *(row[column].item() for column in columns.split())


def _personalised(world, rng, **how):
    item, rating, shared, traits, taste = world.draw(rng, **how)
    return item, rating, shared, shared + 0.5 * _liking(traits, taste + rng.normal(0, _TASTE, taste.shape))


def personalisation(world, rng, studies):
    """The truth is the gain over the part of the model that is known to be the same for everyone."""
    apart = (_personalised(world, rng, shared_images=False) for _ in range(max(studies, 1000)))
    truth = np.mean([_srocc(score, rating) - _srocc(shared, rating) for _, rating, shared, score in apart])
    for _ in range(studies):
        item, rating, _, score = _personalised(world, rng)
        results = evaluate(_long(item, rating=rating), {"m": _long(item, score=score)})
        yield _outcome(results.personalisation.query("metric == 'srocc'"), truth, "gain ci_low ci_high")


def _episode(rng, item, rating, shared, traits, _):
    """One draw's query items and their ratings, and their scores with no examples and after learning from some."""
    users, order = np.arange(len(item))[:, None], rng.random(item.shape).argsort(axis=1)
    context, queries = (users, order[:, :_K]), (users, order[:, _K:])
    seen, left = traits[context], rating[context] - 3 - shared[context]
    taste = np.linalg.solve(seen.mT @ seen + 6 * np.eye(TASTES), seen.mT @ left[:, :, None])[:, :, 0]
    return item[queries], rating[queries], shared[queries], shared[queries] + _liking(traits[queries], taste)


def kshot(world, rng, studies):
    apart = (_episode(rng, *world.draw(rng, shared_images=False)) for _ in range(max(studies, 1000)))
    truth = np.mean([_srocc(after, rating) - _srocc(before, rating) for _, rating, before, after in apart])
    for _ in range(studies):
        drawn, tables = world.draw(rng), []
        for draw in range(_DRAWS):
            item, _, before, after = _episode(rng, *drawn)
            tables += [_long(item, score=score).assign(k=k, draw=draw) for k, score in ((0, before), (_K, after))]
        results = evaluate(_long(drawn[0], rating=drawn[1]), {"m": pd.concat(tables)})
        yield _outcome(results.kshot.query(f"metric == 'srocc' and k == {_K}"), truth, "gain gain_low gain_high")


def drop(world, rng, studies):
    """The model is one of the two good ones at home, and the worse one away."""
    large = (world.draw(rng, 20) for _ in range(100))
    good, _, worse = np.mean(
        [[((s[:, 0] < s[:, 1]) == label)[label < 2].mean() for s in scores] for _, label, scores in large], axis=0
    )
    truth = (good - (good + worse) / 2) - (worse - good)
    orders = {"home": ["ours", "b", "c"], "away": ["b", "c", "ours"]}
    datasets = {name: {"pairs": f"{name}.parquet", "predictions": [f"{name}_scores.parquet"]} for name in orders}
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.yml")
        document = {"version": 1, "title": "t", "datasets": datasets, "models": {"ours": {"trained_on": ["home"]}}}
        study.write_text(yaml.safe_dump(document))
        for _ in range(studies):
            for name, models in orders.items():
                layout, label, scores = world.draw(rng)
                (gold := pair_table(layout, label)).to_parquet(study.with_name(f"{name}.parquet"))
                tables = (
                    gold[["pair_id"]].assign(model=model, score_a=s[:, 0], score_b=s[:, 1])
                    for model, s in zip(models, scores, strict=True)
                )
                pd.concat(tables, ignore_index=True).to_parquet(study.with_name(f"{name}_scores.parquet"))
            yield _outcome(load(study).drops, truth, "drop ci_low ci_high")


def mean_rating(world, rng, studies):
    for _ in range(studies):
        item, rating, *_ = world.draw(rng)
        yield _outcome(evaluate(_long(item, rating=rating, generator=item % 3)).preferences.query("group == '0'"), 3)


def win_rate(world, rng, studies):
    """On each prompt, one generator has the images that a good model prefers, or else the others, by a coin's toss."""
    for _ in range(studies):
        layout, label, (scores, *_) = world.draw(rng)
        gold = pair_table(layout, label)
        first = (scores[:, 0] > scores[:, 1]) ^ (rng.random(layout.clusters) < 0.5)[layout.cluster]
        made = np.where(np.stack([first, ~first], axis=1), "x", "y").ravel()
        items = pd.DataFrame({"item_id": range(len(made)), "generator": made})
        yield _outcome(evaluate(gold, items=items).preferences.query("group == 'x'"), 0.5)


_DENSE, _PAIRS = TasteWorld(40, 60, 50), PairWorld(1000, 100, 40)
GAINS = {
    "Personalisation gain: 40 users, 60 images, 33 raters an image": (personalisation, _DENSE),
    "Personalisation gain: 70 users, 200 images, 14 raters an image": (personalisation, TasteWorld(70, 200, 40)),
    "Personalisation gain: 40 users, 400 images, 4 raters an image": (personalisation, TasteWorld(40, 400, 40)),
    "k-shot gain at k = 10, over 5 draws: 40 users, 60 images": (kshot, _DENSE),
    "Drop: two sets of 1,000 pairs, each on 100 prompts from 40 users": (drop, _PAIRS),
    "A generator's mean rating: 40 users, 20 of 60 images": (mean_rating, _DENSE),
    "A generator's win rate: 1,000 pairs share 100 prompts and 40 users": (win_rate, _PAIRS),
}


class Coverage(NamedTuple):
    """`of_mean` is how often the interval holds the estimate's mean over all studies, which shows its width alone."""

    truth: float
    mean: float
    of_truth: float
    of_mean: float


def gain_case(case, studies, seed=0):
    outcomes, world = case
    truth, value, low, high = np.array(list(outcomes(world, np.random.default_rng(seed), studies))).T
    targets = truth[0], value.mean()
    return Coverage(*targets, *(np.mean((low <= target) & (target <= high)) for target in targets))
