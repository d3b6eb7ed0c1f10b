"""Run a personalised model, without letting it see a rating that it is scored on.

The model is asked about one user at a time. It is shown some of that user's ratings, which are
called the context. For a user who was seen in training, the context is all of their training
ratings. For an unseen user, it is k examples, and the model is asked again for each k and draw.
"""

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

_RECHECKED_AT_START = 8
_RECHECKED_IN_MIDDLE = 2


class UserQuery(NamedTuple):
    """One request to a model: score `items` for a user, who gave the ratings in the context.

    Users and items are given as positions in the data set's `users` and `items`. `k` and `draw` are
    NaN for a seen user. The manual calls such a request a task.
    """

    split: str
    user: int
    k: float
    draw: float
    context_items: Ints
    context_ratings: Floats
    items: Ints


Model = Callable[[UserQuery], Floats]


def training_rows(dataset: Dataset) -> Rows:
    """Return the train split, less any rating that a scored split repeats."""
    if TRAIN in dataset.splits:
        train = dataset.splits[TRAIN]
    else:
        any_split = next(iter(dataset.splits.values()))
        train = any_split.take(np.empty(0, np.int64))  # the same columns, and no rows
    scored = np.concatenate([dataset.keys(dataset.splits[split]) for split in dataset.info.scored])
    return train.take(~np.isin(dataset.keys(train), scored))


def tasks(dataset: Dataset, split: str, settings: Settings) -> Iterator[UserQuery]:
    """Yield the queries that a personalised model must answer for a split."""
    if split in dataset.info.unseen:
        yield from _unseen_user_queries(dataset, split, settings)
    else:
        yield from _seen_user_queries(dataset, split)


def _unseen_user_queries(dataset: Dataset, split: str, settings: Settings) -> Iterator[UserQuery]:
    episodes = draw_episodes(dataset, split, settings)
    if not episodes.eligible.any():
        needed = max(settings.ks) + settings.least_queries
        raise InputError(
            f"{dataset.name}: no user in {split} has the {needed} ratings of an episode. "
            "Lower kshot.k."
        )
    item = dataset.splits[split]["item"]
    rating = dataset.splits[split]["rating"]
    for user, draw, k, context, scored in episodes.tasks():
        yield UserQuery(split, user, k, draw, item[context], rating[context], item[scored])


def _seen_user_queries(dataset: Dataset, split: str) -> Iterator[UserQuery]:
    rows = dataset.splits[split]
    train = training_rows(dataset)
    # Rows are sorted by user, so each user's are one stretch of them.
    starts = run_starts(rows["user"])
    items_by_user = np.split(rows["item"], starts[1:])
    for user, items in zip(rows["user"][starts], items_by_user, strict=True):
        start, stop = np.searchsorted(train["user"], [user, user + 1])
        yield UserQuery(
            split=split,
            user=int(user),
            k=np.nan,
            draw=np.nan,
            context_items=train["item"][start:stop],
            context_ratings=train["rating"][start:stop],
            items=items,
        )


def query_table(dataset: Dataset, queries: list[UserQuery]) -> pd.DataFrame:
    """Return a row for each prediction that the queries ask for."""
    sizes = [len(query.items) for query in queries]
    split = np.repeat([query.split for query in queries], sizes)
    user = np.repeat([query.user for query in queries], sizes)
    k = np.repeat([query.k for query in queries], sizes)
    draw = np.repeat([query.draw for query in queries], sizes)
    item = np.concatenate([query.items for query in queries])
    table = pd.DataFrame(
        {"split": split, "user_id": dataset.users.index[user], "item_id": dataset.items.index[item]}
    )
    if dataset.info.family:
        table["dimension"] = dataset.info.dimension
    if not np.isnan(k).all():
        table["k"] = pd.array(k, "Int64")
        table["draw"] = pd.array(draw, "Int64")
    return table


def _check_stateless(
    model: Model, queries: list[UserQuery], outputs: list[Floats], name: str
) -> None:
    """Ask some few-shot queries again, and raise an error if an answer has changed.

    Copying a model does not isolate a global variable. If one has soaked up the ratings in other
    queries' contexts, the answers to early queries change.
    """
    few_shot = [i for i, query in enumerate(queries) if not np.isnan(query.k)]
    middle = len(few_shot) // 2
    rechecked = few_shot[:_RECHECKED_AT_START] + few_shot[middle : middle + _RECHECKED_IN_MIDDLE]
    for i in rechecked:
        if not np.allclose(model(queries[i]), outputs[i], rtol=1e-3, atol=1e-5, equal_nan=True):
            raise InputError(
                f"{name} answered the same task in two ways. One draw's context holds ratings that "
                "another draw scores, so keep no state in globals or class attributes, and seed "
                "any randomness inside predict. If the model has changed, run again without "
                "--resume."
            )


def personal_work(model: Model, dataset: Dataset, queries: list[UserQuery], name: str) -> Work:
    """Return the work of answering the queries, with a step for each."""

    def step(i: int) -> Floats:
        return model(queries[i])

    def finish(outputs: list[Floats]) -> tuple[pd.DataFrame, list[Finding]]:
        _check_stateless(model, queries, outputs, name)
        return query_table(dataset, queries).assign(score=np.concatenate(outputs)), []

    return Work(len(queries), step, finish)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Return attributes with blanks as nulls, and columns of numbers as numbers."""
    frame = frame.mask(frame == "")
    for name in frame.columns.difference(NOT_ATTRIBUTES):
        numbers = pd.to_numeric(frame[name], errors="coerce")
        if numbers.count() == frame[name].count():
            frame[name] = numbers
    frame.attrs = {}
    return frame.reset_index()


def withheld(dataset: Dataset) -> list[str]:
    """Return the attributes of users that a model may not see.

    They are the numbers that came in the ratings table, apart from age. One such as a user's mean
    rating would give answers away.
    """
    from_ratings = dataset.users[dataset.users.attrs.get("from_gold", [])]
    numeric = _typed(from_ratings).select_dtypes("number")
    return [name for name in numeric if name in from_ratings and name.lower() != "age"]


def user_frame(dataset: Dataset) -> pd.DataFrame:
    """Return the table of users that a model may see."""
    return _typed(dataset.users.drop(columns=withheld(dataset)))


def item_frame(dataset: Dataset) -> pd.DataFrame:
    """Return the table of items that a model may see.

    Columns that came in the ratings table are left out, since one may be a mean rating.
    """
    return _typed(dataset.items.drop(columns=dataset.items.attrs.get("from_gold", [])))


def fitted(predictor: Predictor, dataset: Dataset, name: str) -> Model:
    """Fit a user's predictor on train, and return it as a function of a query."""
    users = user_frame(dataset)
    items = item_frame(dataset)
    train = training_rows(dataset)
    if "image" in items or dataset.images.declared:
        items["image"] = dataset.image_paths()
    if dataset.embeddings is not None:
        # The embeddings are too large to copy for each query, so they are shared read-only.
        shared = dataset.embeddings.view()
        shared.flags.writeable = False
        items["embedding"] = list(shared)
    users_with_nones = users.astype(object).where(users.notna(), None)
    profiles: list[dict[str, Any]] = users_with_nones.to_dict("records")

    with outside_code(name):
        if hasattr(predictor, "fit") and len(train):
            ratings = pd.DataFrame(
                {
                    "user_id": dataset.users.index[train["user"]],
                    "item_id": dataset.items.index[train["item"]],
                    "rating": train["rating"],
                }
            )
            predictor.fit(ratings, users.copy(), items.copy())

    def item_rows(codes: Ints) -> pd.DataFrame:
        return items.take(codes).reset_index(drop=True)

    def model(query: UserQuery) -> Floats:
        context = item_rows(query.context_items).assign(rating=query.context_ratings.copy())
        profile = dict(profiles[query.user])
        with outside_code(name):
            # A fresh copy cannot remember the ratings in another query's context.
            fresh = copy.deepcopy(predictor)
            output = fresh.predict(profile, context, item_rows(query.items))
        return as_scores(output, dataset.items.index[query.items], name)

    return model
