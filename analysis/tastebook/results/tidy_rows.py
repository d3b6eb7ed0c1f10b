"""Turn aligned splits back into tidy rows, with IDs and attributes, for a user's own analysis."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import Any

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints
from tastebook.core.columns import TEXT
from tastebook.core.data import NOT_ATTRIBUTES, NOT_GIVEN, AlignedSplit, Attribute, Dataset, Rows
from tastebook.core.errors import InputError, as_list, quoted
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.scoring import Scorer
from tastebook.stats import pairs

JUDGEMENT_COLUMNS = (
    *("cluster", "item_id", "rating", "score"),
    *("item_a", "item_b", "label", "choice", "score_a", "score_b", "credit", "ranking"),
)
_KEY_COLUMNS = ("dataset", "split", "model", "run", "k", "draw", "user_id")
_RESERVED = (*_KEY_COLUMNS, *JUDGEMENT_COLUMNS, "value", "n")
"""No attribute may take these names. The last two are those that `per_user` adds."""

_ONLY_RUN = "1"
_MOST_NUMBERS_AMONG_WORDS = 7
"""An attribute that mixes words with at most this many distinct numbers, such as 1, 2, 3, "4+",
stays text. One with more is taken to be numeric, and its words become NaN."""


def tidy_rows(
    scorers: Sequence[Scorer], models: Sequence[str], k: int | Sequence[int] | None
) -> pd.DataFrame:
    """Return the rows of some splits and models. `k` picks points of the few-shot curves."""
    scorers = [
        scorer for scorer in scorers if any(_has(scorer.aligned_split, model) for model in models)
    ]
    if not scorers:
        raise InputError(f"rows: no chosen split has predictions of {quoted(models)}.")
    kinds = {scorer.info.name: scorer.info.kind for scorer in scorers}
    if len(set(kinds.values())) > 1:
        raise InputError(
            f"rows: some of {quoted(kinds)} hold ratings and some hold pairs, whose columns "
            "differ. Choose one kind with dataset=."
        )
    ks = _chosen_ks(scorers, k)

    frames: list[pd.DataFrame] = []
    for scorer in scorers:
        dataset = scorer.aligned_split.dataset
        attributes = _attribute_columns(dataset, scorer.aligned_split.rows)
        clusters = _cluster_names(dataset)
        for model in models:
            if _has(scorer.aligned_split, model):
                frames += _model_frames(scorer, model, ks, clusters, attributes)
    if not frames:
        raise InputError(f"rows: none of {quoted(models)} has predictions at k={k}.")
    return pd.concat(frames, ignore_index=True)


def _has(split: AlignedSplit, model: str) -> bool:
    return model in split.predictions or model in split.curves


def _chosen_ks(scorers: Sequence[Scorer], k: int | Sequence[int] | None) -> list[int]:
    """Return the ks that were asked for, or else all that the splits have."""
    available = sorted(set(chain.from_iterable(scorer.aligned_split.ks for scorer in scorers)))
    if k is None:
        return available
    for chosen in as_list(k):
        if chosen not in available:
            remedy = f"Choose from {available}." if available else "Leave it out."
            raise InputError(f"rows: no few-shot model was scored here at k={chosen!r}. {remedy}")
    return as_list(k)


def _model_frames(
    scorer: Scorer, model: str, ks: Sequence[int], clusters: pd.Index, attributes: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Yield one model's rows in one split, for each k, run and draw."""
    split = scorer.aligned_split
    model_ks: list[int | None] = [None]
    if model in split.curves:
        model_ks = [k for k in split.curves[model] if k in ks]

    for k in model_ks:
        prediction = split.predictions[model] if k is None else split.curves[model][k]
        run_names = prediction.run_names if prediction.run_names else [_ONLY_RUN]
        for run, draw in product(range(prediction.runs), range(len(scorer.draws))):
            keep, rows = scorer.draws[draw]
            columns = {
                "dataset": split.dataset.name,
                "split": split.split,
                "model": model,
                # Where each run has its own test rows, as in cross-validation, the runs are
                # stored as draws. So `run` and `draw` are swapped back here.
                "run": split.own_splits[draw] if split.own_splits else run_names[run],
                "k": pd.Series(k, index=range(len(rows)), dtype="Int64"),
                "draw": run if split.own_splits else draw,
                "user_id": _user_ids(split.dataset, rows),
                "cluster": clusters[rows["cluster"]],
            }
            if isinstance(scorer, PairScorer):
                columns |= _pair_columns(scorer, model, run, draw)
            else:
                columns["item_id"] = split.dataset.items.index[rows["item"]]
                columns["rating"] = rows["rating"]
                columns["score"] = scorer.outputs(model, run, draw, k)
            kept_attributes = attributes.iloc[keep].reset_index(drop=True)
            yield pd.concat([pd.DataFrame(columns), kept_attributes], axis="columns")


def _user_ids(dataset: Dataset, rows: Rows) -> Any:
    if dataset.info.has_users:
        return dataset.users.index[rows["user"]]
    return pd.array([None] * len(rows), dtype=TEXT)


def _cluster_names(dataset: Dataset) -> pd.Index:
    """Return a name for each cluster: its number for pairs, and its first image's ID for ratings.

    Two data sets that rate the same images then agree on their clusters.
    """
    if dataset.info.kind == "pairs":
        return pd.RangeIndex(dataset.clusters).astype(TEXT)
    first_item = np.full(dataset.clusters, len(dataset.items) - 1)
    for rows in dataset.splits.values():
        np.minimum.at(first_item, rows["cluster"], rows["item"])
    return dataset.items.index[first_item]


def _pair_columns(scorer: PairScorer, model: str, run: int, draw: int) -> dict[str, Any]:
    """Return the two sides, the answers and the credit. A judge's verdicts have no scores."""
    rows = scorer.draws[draw].rows
    rule = scorer.info.ties
    threshold = scorer.thresholds(model)[run] if rule == "pickapic" else 0.0
    credit = scorer.answers(model, run, draw, threshold).credit(rows["label"], rule)
    is_counted = pairs.weights(rows["label"], rule) > 0

    position = list(chain.from_iterable(scorer.run_draw_pairs(model))).index((run, draw))
    answers = next(islice(scorer.frames(model), position, None)).drop(columns="user_id")
    columns: dict[str, Any] = dict(answers.items())
    columns.setdefault("score_a", np.nan)
    columns.setdefault("score_b", np.nan)
    columns["credit"] = np.where(is_counted, credit, np.nan)
    if scorer.info.ranked:
        columns["ranking"] = rows["ranking"]
    return columns


# Attributes


def _attribute_columns(dataset: Dataset, rows: Rows) -> pd.DataFrame:
    """Return the attributes of each row's user, items and judgement, and its prompt and image."""
    by_unit: list[tuple[str, str, Any]] = []
    for attribute in dataset.attributes:
        if not attribute.parts:  # skip a crossing, such as gender by age: its parts are here
            by_unit.append((attribute.name, attribute.unit, _attribute_values(attribute)))
    for name in NOT_ATTRIBUTES:
        if name in dataset.items:
            by_unit.append((name, "item", dataset.items[name].array))

    columns: dict[str, Any] = {}
    attribute_names = {name for name, _, _ in by_unit}
    for name, unit, values in by_unit:
        positions = _positions_by_suffix(rows, unit)
        taken = {*_RESERVED, *columns, *(attribute_names - {name})}
        while any(name + suffix in taken for suffix in positions):
            name = f"{unit}_{name}"
        for suffix, position in positions.items():
            columns[name + suffix] = values[position]
    if dataset.pair_prompts is not None:
        columns["prompt"] = dataset.pair_prompts[rows["pair"]]
    return pd.DataFrame(columns, index=range(len(rows)))


def _positions_by_suffix(rows: Rows, unit: str) -> dict[str, Ints]:
    """Return each row's user, item or judgement. A pair has an item on either side."""
    if unit == "user":
        return {"": rows["user"]}
    if unit == "row":
        return {"": rows["source"]}
    if "item_b" in rows.columns:
        return {"_a": rows["item"], "_b": rows["item_b"]}
    return {"": rows["item"]}


def _attribute_values(attribute: Attribute) -> Any:
    """Return each unit's number, or else the name of its group. No answer is null."""
    groups = pd.Series(attribute.groups, dtype=TEXT)
    labels = groups.where(groups != NOT_GIVEN).array[attribute.codes]
    numbers: Floats | None = attribute.numbers
    if numbers is None:
        return labels
    is_number = ~np.isnan(numbers)
    words = labels[~is_number].dropna().unique()
    if not len(words):
        return numbers
    if len(np.unique(numbers[is_number])) <= _MOST_NUMBERS_AMONG_WORDS:
        return labels
    message = f'rows: "{attribute.name}" holds numbers, so it is NaN in place of {quoted(words)}.'
    warnings.warn(message, stacklevel=5)
    return numbers
