"""Run a personalised model: one task for each seen user, and one for each episode of an unseen user."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints, run_starts
from tastebook.core.data import NOT_ATTRIBUTES, TRAIN, Dataset, Rows
from tastebook.core.episodes import draw_episodes
from tastebook.core.errors import InputError
from tastebook.core.findings import Finding
from tastebook.core.outside import outside_code
from tastebook.core.study import Settings
from tastebook.predictors.protocol import Predictor, Work, as_scores


class Task(NamedTuple):
    """All that a model may know for one prediction. Items are codes; `k` and `draw` are NaN for a seen user."""

    split: str
    user: int
    k: float
    draw: float
    context_items: Ints
    context_ratings: Floats
    items: Ints


Model = Callable[[Task], Floats]


def training_rows(dataset: Dataset) -> Rows:
    """The train split, less any rating that a scored split repeats: a model never sees one of those."""
    train = dataset.splits.get(TRAIN) or next(iter(dataset.splits.values())).take(
        np.empty(0, np.int64)
    )
    scored = np.concatenate([dataset.keys(dataset.splits[split]) for split in dataset.info.scored])
    return train.take(~np.isin(dataset.keys(train), scored))


def tasks(dataset: Dataset, split: str, settings: Settings) -> Iterator[Task]:
    rows = dataset.splits[split]
    item, rating = rows["item"], rows["rating"]
    if split in dataset.info.unseen:
        episodes = draw_episodes(dataset, split, settings)
        if not episodes.eligible.any():
            needed = max(settings.ks) + settings.least_queries
            raise InputError(
                f"{dataset.name}: no user in {split} has the {needed} ratings of an episode. Lower kshot.k."
            )
        for user, draw, k, context, queries in episodes.tasks():
            yield Task(split, user, k, draw, item[context], rating[context], item[queries])
        return
    train, starts = training_rows(dataset), run_starts(rows["user"])
    for user, items in zip(rows["user"][starts], np.split(item, starts[1:]), strict=True):
        own = slice(*np.searchsorted(train["user"], [user, user + 1]))
        yield Task(
            split, int(user), np.nan, np.nan, train["item"][own], train["rating"][own], items
        )


def query_table(dataset: Dataset, asked: list[Task]) -> pd.DataFrame:
    """A row for each prediction that the tasks ask for."""
    sizes = [len(task.items) for task in asked]
    split, user, k, draw = (
        np.repeat(column, sizes) for column in zip(*(task[:4] for task in asked), strict=True)
    )
    item = np.concatenate([task.items for task in asked])
    table = pd.DataFrame(
        {"split": split, "user_id": dataset.users.index[user], "item_id": dataset.items.index[item]}
    )
    table = table.assign(dimension=dataset.info.dimension) if dataset.info.family else table
    return (
        table
        if np.isnan(k).all()
        else table.assign(k=pd.array(k, "Int64"), draw=pd.array(draw, "Int64"))
    )


def personal_work(model: Model, dataset: Dataset, asked: list[Task], name: str) -> Work:
    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        # Copies cannot isolate a global variable. If one has soaked up other tasks' ratings, early answers change.
        few_shot = [i for i, task in enumerate(asked) if not np.isnan(task.k)]
        for i in few_shot[:8] + few_shot[len(few_shot) // 2 :][:2]:
            if not np.allclose(model(asked[i]), outputs[i], rtol=1e-3, atol=1e-5, equal_nan=True):
                raise InputError(
                    f"{name} answered the same task in two ways. One draw's context holds ratings that another draw "
                    "scores, so keep no state in globals or class attributes, and seed any randomness inside predict. "
                    "If the model has changed, run again without --resume."
                )
        return query_table(dataset, asked).assign(score=np.concatenate(outputs)), []

    return Work(len(asked), lambda i: model(asked[i]), finish)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Attributes with blanks as nulls, and columns of numbers as numbers."""
    frame = frame.mask(frame == "")
    for name in frame.columns.difference(NOT_ATTRIBUTES):
        numbers = pd.to_numeric(frame[name], errors="coerce")
        if numbers.count() == frame[name].count():
            frame[name] = numbers
    frame.attrs = {}
    return frame.reset_index()


def withheld(dataset: Dataset) -> list[str]:
    """Numbers about a user that came in the ratings table, age aside. One such as a mean rating gives answers away."""
    lifted = dataset.users[dataset.users.attrs.get("from_gold", [])]
    return [
        name
        for name in _typed(lifted).select_dtypes("number")
        if name in lifted and name.lower() != "age"
    ]


def user_frame(dataset: Dataset) -> pd.DataFrame:
    return _typed(dataset.users.drop(columns=withheld(dataset)))


def item_frame(dataset: Dataset) -> pd.DataFrame:
    """Leaves out what came from the ratings table, where a column such as a mean rating would give answers away."""
    return _typed(dataset.items.drop(columns=dataset.items.attrs.get("from_gold", [])))


def fitted(predictor: Predictor, dataset: Dataset, name: str) -> Model:
    """Fit an outside predictor on train, and return it as a function of a task."""
    users, items, train = user_frame(dataset), item_frame(dataset), training_rows(dataset)
    if "image" in items or dataset.images.declared:
        items["image"] = dataset.image_paths()
    if dataset.embeddings is not None:
        shared = dataset.embeddings.view()
        shared.flags.writeable = False
        items["embedding"] = list(shared)
    profiles: list[dict[str, Any]] = (
        users.astype(object).where(users.notna(), None).to_dict("records")
    )
    with outside_code(name):
        if hasattr(predictor, "fit") and len(train):
            ids = {
                "user_id": dataset.users.index[train["user"]],
                "item_id": dataset.items.index[train["item"]],
            }
            predictor.fit(
                pd.DataFrame({**ids, "rating": train["rating"]}), users.copy(), items.copy()
            )

    def rows(codes: Ints) -> pd.DataFrame:
        return items.take(codes).reset_index(drop=True)

    def model(task: Task) -> Floats:
        context = rows(task.context_items).assign(rating=task.context_ratings.copy())
        with outside_code(name):
            output = copy.deepcopy(predictor).predict(
                dict(profiles[task.user]), context, rows(task.items)
            )
        return as_scores(output, dataset.items.index[task.items], name)

    return model
