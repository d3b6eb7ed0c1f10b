"""The built-in baselines. They learn and tune on train alone."""

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, working_unit
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import count
from tastebook.core.findings import Finding
from tastebook.core.study import Settings
from tastebook.predictors.personal import Task, personal_work, tasks, training_rows
from tastebook.predictors.work import WHOLE, Shard, Work


def scope(name: str, dataset: Dataset, settings: Settings) -> tuple[list[str], list[str]]:
    """Return the splits that a baseline can predict, and why it cannot predict the others."""
    info = dataset.info
    if info.kind != "ratings" or not len(train := training_rows(dataset)):
        return [], ["The baseline learns from ratings in a split named train, and this data set has none."]
    if name != "consensus" and not info.has_users:
        return [], ["The baseline is personalised, and these ratings have no user_id."]
    if name == "ridge":
        if dataset.embeddings is None:
            return [], ["The baseline needs the data set's `embeddings`. `tastebook predict --embed` writes them."]
        known, lack = ~np.isnan(dataset.embeddings[:, 0]), "have no embedding. Embed them"
        if not known[train["item"]].all():
            return [], ["Some training images have no embedding. Embed them, or remove their ratings from train."]
    else:
        known = np.bincount(train["item"], minlength=len(dataset.items)) > 0
        lack = "are not in train, so this baseline could only give them a constant. Use ridge for new images"
    splits, reasons = [], []
    for split in info.scored:
        items = known[np.unique(dataset.splits[split]["item"])]
        if items.all() or (items.any() and settings.missing == "intersect"):
            splits.append(split)
        else:
            otherwise = ", or pass --missing intersect" * bool(items.any())
            reasons.append(
                f"Not run on {split}: {int((~items).sum()):,} of its {count(len(items), 'image')} {lack}{otherwise}."
            )
    return splits, reasons


def baseline_work(name: str, dataset: Dataset, splits: list[str], settings: Settings, shard: Shard = WHOLE) -> Work:
    from tastebook.predictors.gaussian import fit_gaussian
    from tastebook.predictors.ridge import fit_ridge
    from tastebook.stats.ratings import group_means

    train = training_rows(dataset)
    if name == "consensus":

        def finish(outputs: list[np.ndarray]) -> tuple[pd.DataFrame, list[Finding]]:
            means = pd.DataFrame({"item_id": dataset.items.index, "score": outputs[0]}).dropna()
            means = means[shard.of(len(means))]
            return pd.concat([means.assign(split=split) for split in splits], ignore_index=True), []

        return Work(1, lambda _: group_means(train["rating"], train["item"], len(dataset.items)), finish)

    # The fits square the ratings, which may be on any scale.
    unit = working_unit(train["rating"])
    train = Rows({**train.columns, "rating": train["rating"] / unit})
    fitted = fit_gaussian(dataset, train) if name == "gaussian" else fit_ridge(dataset, train)

    def model(task: Task) -> Floats:
        return fitted(task._replace(context_ratings=task.context_ratings / unit)) * unit

    asked = [task for split in splits for task in tasks(dataset, split, settings)]
    return personal_work(model, dataset, asked[shard.of(len(asked))], name)
