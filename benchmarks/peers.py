"""What people use in place of tastebook, and the data that both are timed on."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats

KEYS = ["user_id", "item_id"]


def ratings(users, each, items, models=1, seed=0):
    """Whole-number ratings and personalised predictions, with text IDs, each table in an order of
    its own.
    """
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), each)
    item = (rng.integers(items, size=users)[:, None] + np.arange(each) * (items // each)).reshape(
        -1
    ) % items
    liking = rng.normal(size=items)[item] + rng.normal(size=len(user))
    user_ids, item_ids = (
        pd.Index([f"{name}_{i:06}" for i in range(n)])
        for name, n in (("user", users), ("image", items))
    )

    def shuffled(name, values):
        order = rng.permutation(len(user))
        return pd.DataFrame(
            {
                "user_id": user_ids[user[order]],
                "item_id": item_ids[item[order]],
                name: values[order],
            }
        )

    gold = shuffled(
        "rating", (3 + 0.8 * liking + 0.5 * rng.normal(size=len(user))).round().clip(1, 5)
    )
    return gold, {
        f"m{i}": shuffled("score", liking + rng.normal(size=len(user))) for i in range(models)
    }


def pairs(n, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    felt, prompt, side = (
        a - b + rng.normal(size=n),
        rng.integers(n // 20, size=n),
        rng.integers(4, size=(2, n)),
    )

    def text(prefix, numbers):
        return prefix + pd.Series(numbers).astype("str")

    gold = pd.DataFrame(
        {
            "pair_id": text("pair_", rng.permutation(n)),
            "user_id": text("user_", rng.integers(5000, size=n)),
        }
    )
    gold = gold.assign(
        item_a=text("image_", 8 * prompt + side[0]), item_b=text("image_", 8 * prompt + 4 + side[1])
    )
    gold = gold.assign(
        prompt_id=text("prompt_", prompt),
        label=np.select([abs(felt) < 0.3, felt > 0], ["tie", "a"], "b"),
    )
    return gold, {
        "m": gold[["pair_id"]].assign(score_a=a, score_b=b).sample(frac=1, random_state=0)
    }


def _three(rows):
    x, y = rows["score"].to_numpy(), rows["rating"].to_numpy()
    return [test(x, y).statistic for test in (stats.spearmanr, stats.pearsonr, stats.kendalltau)]


def with_pandas(gold, model):
    rows = gold.merge(model, on=KEYS)
    levels = {
        "user": np.mean([_three(part) for _, part in rows.groupby("user_id")], axis=0),
        "population": _three(rows.groupby("item_id")[["score", "rating"]].mean()),
        "pooled": _three(rows),
    }
    return {
        (level, metric): found[i]
        for level, found in levels.items()
        for i, metric in enumerate(("srocc", "plcc", "krcc"))
    }


def with_polars(gold, model):
    """Takes Polars frames, so that it does not pay for converting them."""
    rows = gold.join(model, on=KEYS)
    both = [
        pl.corr("score", "rating", method="spearman").alias("srocc"),
        pl.corr("score", "rating").alias("plcc"),
    ]
    levels = {
        "user": rows.group_by("user_id").agg(both).drop("user_id").mean(),
        "population": rows.group_by("item_id")
        .agg(pl.mean("score"), pl.mean("rating"))
        .select(both),
        "pooled": rows.select(both),
    }
    return {
        (level, metric): found[metric][0]
        for level, found in levels.items()
        for metric in ("srocc", "plcc")
    }


def double_loop(p, g):
    correct = total = 0
    for i in range(len(p)):
        for j in range(i + 1, len(p)):
            if g[i] != g[j]:
                total += 1
                correct += (p[i] > p[j]) == (g[i] > g[j])
    return correct / total


def resample(x, y, rng):
    """One two-way bootstrap value of user SROCC, PLCC and tau-b, from complete users × items
    matrices.
    """
    users, items = (rng.integers(size, size=size) for size in x.shape)
    tests = (stats.spearmanr, stats.pearsonr, stats.kendalltau)
    return np.mean(
        [[test(x[u, items], y[u, items]).statistic for test in tests] for u in users], axis=0
    )


def all_pairs_sorted(x, y):
    """Tie-calibrated accuracy, by sweeping epsilon over every pair's gap."""
    i, j = np.triu_indices(len(x), 1)
    gap, relation = x[i] - x[j], np.sign(y[i] - y[j]).astype(np.int8)
    right = (np.sign(gap) == relation) & (relation != 0)
    change = ((relation == 0).astype(np.int8) - right)[np.argsort(np.abs(gap))]
    return (right.sum() + max(np.cumsum(change).max(), 0)) / len(gap)
