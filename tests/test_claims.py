"""With nothing planted, each kind of claim in the report appears about as rarely as its level says."""

import re
from collections import Counter

import numpy as np
import pandas as pd

import tastebook
from helpers import gold_of, ratings
from tastebook.render.verbs import describes

STUDIES = 30
CLAIMS = {
    "metrics": r"lead is significant|is equivalent to",
    "comparisons": r"(?<!\d)[1-9] of \d pairs",
    "subgroups": r"Significant gaps",
    "subgroup_gains": r"ahead of \w+ in [1-9]|behind in [1-9]",
    "regression": r"differs by",
    "personalisation": r"Knowing the user",
    "kshot": r"\(significant|on, it is significantly ahead",
    "selection": r"than those of [1-9]",
    "generator_agreement": r"Significantly against",
    "suites": r"adjusted p (<|= 0\.0[0-4])",
    "drops": r"It is significant",
    "findings": r"looks reversed|ranking flips|repeat the human",
}


def null_study(seed):
    """Three equally good methods, one with runs, that know nothing of a user, whatever they are shown."""
    rng, datasets, models = np.random.default_rng(seed), {}, {name: {"predictions": {}} for name in "abc"}
    for name, split in {"home": "test_seen", "away": "test_unseen"}.items():
        world = ratings(users=44, items=60, seed=rng.integers(1 << 30), keep=0.6)
        user, item = (world[key].str[1:].astype(int) for key in ("user_id", "item_id"))
        kinds = {"prompt_id": item // 2, "generator": item % 2} if name == "home" else {"style": item % 2}
        datasets[name] = {"ratings": gold_of(world).assign(split=split, team=user % 2, **kinds)}

        def trained(world=world, user=user, item=item):
            score = world["quality"] + rng.normal(size=60)[item] + rng.normal(size=44)[user]
            return world[["user_id", "item_id"]].assign(score=score)

        tables = {"a": trained(), "b": pd.concat([trained().assign(run=run) for run in range(3)]), "c": trained()}
        if split == "test_unseen":
            tables["a"] = pd.concat([trained().assign(k=k) for k in (0, 5)])
        for model, table in tables.items():
            models[model]["predictions"][name] = table
    models["c"]["trained_on"] = "home"
    return tastebook.load({"datasets": datasets, "models": models, "margin": 0.005, "suites": {"both": list(datasets)}})


def test_claims_are_rare_where_nothing_is_planted():
    made, spoken = Counter(), Counter()
    for seed in range(STUDIES):
        view = null_study(seed).view()
        for name, form in describes.known:
            for scope in [view] if name in ("drops", "findings", "suites", "changes") else view.places():
                if (name, form) != ("agreement", "") or not seed:  # which is slow, and claims nothing
                    said = scope.describe(scope.table(name), form)
                    spoken[name] += bool(said) and not form
                    made[name] += bool(re.search(CLAIMS.get(name, "$^"), said)) and bool(said) and not form
    assert {name for name, _ in describes.known} - {name for name in spoken if spoken[name]} == {
        "optimised",
        "gallery",
        "changes",
    }
    for name in CLAIMS:  # at 5%, so many more would be a one in a thousand event; k-shot makes two claims
        assert made[name] <= (8 if spoken[name] > STUDIES or name == "kshot" else 6), (name, made)
    assert sum(made.values()) <= 0.075 * sum(spoken[name] for name in CLAIMS)
