"""Hard designs for suites, the logistic PLCC and the flag for inconsistent raters."""

import numpy as np
import pandas as pd

from tastebook import evaluate, load
from tastebook.stats.curves import FEWEST_TO_AVERAGE
from truths import covered, long

_DATA_SETS = 3
_NOISE = 0.5


def _everyone_rates(users, images):
    """Return the users × images matrix of items, for a design in which everyone rates all."""
    return np.tile(np.arange(images), (users, 1))


def suite(rng, shared, users=8, images=40):
    """Yield outcomes for two equally good models on three data sets, each with new raters.

    `shared` of the images are in all three. A model errs alike on an image wherever it appears.
    """
    # The expected Spearman correlation of normal pairs (Moran, 1948).
    rho = 1 / np.sqrt(2 * (1 + _NOISE**2))
    truth = 6 / (np.pi * (images + 1)) * (np.arcsin(rho) + (images - 2) * np.arcsin(rho / 2))
    while True:
        quality, *errors = rng.normal(size=(3, _DATA_SETS * images))
        datasets = {}
        models = {"a": {"predictions": {}}, "b": {"predictions": {}}}
        for number in range(_DATA_SETS):
            name = f"set{number}"
            item = _everyone_rates(users, images)
            item[:, shared:] += number * images
            gold = long(item, rating=quality[item] + rng.normal(0, _NOISE, item.shape))
            gold["user_id"] += number * users
            datasets[name] = {"gold": gold}
            for model, error in zip(models.values(), errors, strict=True):
                scores = {"item_id": item[0], "score": (quality + error)[item[0]]}
                model["predictions"][name] = pd.DataFrame(scores)
        results = load({"datasets": datasets, "models": models, "suites": {"all": list(datasets)}})
        outcomes = covered("a suite's mean", results.table("suites", model="a"), truth)
        p_value = results.suite_comparisons["p_value"].item()
        yield outcomes | {("false differences", "value"): p_value < 0.05}


def logistic(rng, users, images=FEWEST_TO_AVERAGE):
    """Yield outcomes for users with the fewest ratings that count.

    Ratings are linear in the score, so no curve helps, and all that the fit adds is bias.
    """
    truth = 1 / np.sqrt(2 * (1 + _NOISE**2))
    item = _everyone_rates(users, images)
    while True:
        quality, error = rng.normal(size=(2, images))
        gold = long(item, rating=quality[item] + rng.normal(0, _NOISE, item.shape))
        model = pd.DataFrame({"item_id": item[0], "score": quality + error})
        table = evaluate(gold, {"m": model}).table("metrics", metric="plcc_logistic", level="user")
        shown = table.dropna(subset="ci_low")
        withheld = {("share withheld", "value"): shown.empty}
        yield covered("user PLCC after the fit", shown, truth) | withheld


def weak_logistic(rng, users=6, images=FEWEST_TO_AVERAGE, truth=0.2):
    """Yield outcomes for a weak model, whose bias no feasible minimum of ratings would remove."""
    item = np.arange(users * images).reshape(users, images)
    while True:
        score, noise = rng.normal(size=(2, users, images))
        gold = long(item, rating=truth * score + np.sqrt(1 - truth**2) * noise)
        results = evaluate(gold, {"m": long(item, score=score)}, metrics="plcc_logistic")
        row = results.table("metrics", metric="plcc_logistic", level="user").iloc[0]
        misses = truth < row["ci_low"] or truth > row["ci_high"]  # a withheld interval cannot miss
        warned = "logistic_fit_flatters" in set(results.findings["code"])
        yield {("false intervals", "value"): misses, ("share withheld", "value"): warned}


def inconsistent_raters(rng, reliability, guessers=0, users=30, images=20):
    """Yield the shares flagged. Each taste is a rater's own, so the crowd vouches for nobody."""
    item = np.tile(_everyone_rates(users, images), 2)
    while True:
        taste = rng.normal(0, np.sqrt(reliability / (1 - reliability)), (users, images))
        taste[:guessers] = 0
        raters = evaluate(long(item, rating=np.tile(taste, 2) + rng.normal(size=item.shape))).raters
        flagged = raters["flag"].eq("inconsistent").fillna(False)
        guessed = raters["user_id"].astype(int) < guessers
        outcomes = {("false flags", "value"): flagged[~guessed].mean()}
        if guessers:
            outcomes["share of guessers flagged", "value"] = flagged[guessed].mean()
        yield outcomes


CASES = {
    "Suite: 3 data sets on the same 40 images, with new raters each": (suite, 40),
    "Suite: 3 data sets that share 20 of their 40 images": (suite, 20),
    "Logistic PLCC: 6 users with 100 ratings each": (logistic, 6),
    "Logistic PLCC of a weak model: 6 users with 100 images of their own": (weak_logistic,),
    "Inconsistent raters: 20 repeats, retest reliability 0.3": (inconsistent_raters, 0.3),
    "Inconsistent raters: 3 of 30 guess, the others have reliability 0.6": (
        inconsistent_raters,
        0.6,
        3,
    ),
}
