"""How often the test of the best model errs, and how often it names the true best."""

import numpy as np
import pandas as pd

from tastebook import evaluate


def best_model(rng, noises, images=100):
    """Yield outcomes for models that see an image's quality through noise. The least is best."""
    noises = np.array(noises)
    names = [f"m{position}" for position in range(len(noises))]
    truly_best = noises == noises.min()
    items = pd.DataFrame({"item_id": np.arange(images)})
    while True:
        quality = rng.normal(size=images)
        gold = items.assign(rating=quality + rng.normal(0, 0.5, images))
        models = {}
        for name, noise in zip(names, noises, strict=True):
            models[name] = items.assign(score=quality + rng.normal(0, noise, images))
        table = evaluate(gold, models).table("metrics", level="population", metric="srocc")
        table = table.set_index("model").loc[names]
        in_best_set = table["in_best_set"].to_numpy(bool)
        is_best = table["is_best"].to_numpy(bool)

        outcomes = {("false loss of a best model", "value"): not in_best_set[truly_best].all()}
        if truly_best.sum() > 1:
            outcomes["false naming of a best model", "value"] = is_best.any()
        else:
            outcomes["false naming of a best model", "value"] = is_best[~truly_best].any()
            outcomes["share that name the true best", "value"] = is_best[truly_best].all()
            settled = table["rank_high"][truly_best] == 1
            outcomes["share that name it by Holm's correction", "value"] = settled.all()
        yield outcomes


CASES = {
    "Best model: 4 equal models, 100 images": (best_model, [0.8] * 4),
    "Best model: 2 equal models and 2 poor ones, 100 images": (best_model, [0.8, 0.8, 3, 3]),
    "Best model: one ahead of 4 others, 100 images": (best_model, [0.5, 0.9, 0.9, 0.9, 0.9]),
}
