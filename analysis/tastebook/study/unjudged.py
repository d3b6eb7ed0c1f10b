"""Keep a model's scores of the images that the items table lists, but that nobody judged.

No metric can use them, as there is no judgement to set them against. They serve only to compare
generators in the model's opinion, so an image counts only if the items table names its generator.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats
from tastebook.core.data import NOT_GIVEN, Attribute, Dataset, UnjudgedScores
from tastebook.core.errors import pluralise
from tastebook.core.findings import UNPUBLISHED
from tastebook.io import values
from tastebook.io.table import Log, Table
from tastebook.study.attributes import PLACEHOLDERS
from tastebook.study.entities import describe_units, prompt_clusters


def unjudged_scores(
    table: Table, dataset: Dataset, item_tables: Sequence[Table], lower_is_better: bool, log: Log
) -> UnjudgedScores | None:
    """Return a prediction table's scores of unjudged images, or None if it has none to use."""
    attribute = _generator_attribute(dataset)
    scores_images = "score" in table and "user_id" not in table and "k" not in table
    if attribute is None or not scores_images:
        return None
    items = _with_unjudged_items(dataset, item_tables)
    n_judged = len(dataset.items)
    unjudged = items.iloc[n_judged:]
    if unjudged.empty:
        return None

    scores = _scores_by_run(table, unjudged.index, log)
    is_scored = np.isfinite(scores).all(axis=0)
    if not is_scored.any():
        return None
    message = (
        f"The study lists {pluralise(len(unjudged), 'image')} that nobody judged, and the model "
        f"scores {int(is_scored.sum()):,} of them. Those scores enter no metric. They serve only "
        "to show how the model ranks the generators."
    )
    log.add("note", "unjudged_images", message)

    # If only the judgements have a prompt_id, the prompt's text is what all images have in common.
    if "prompt_id" in items and not len(values.code(unjudged["prompt_id"], "items").values):
        items = items.drop(columns="prompt_id")
    prompt = prompt_clusters(items)
    if prompt is None:
        prompt = np.arange(len(items))
    return UnjudgedScores(
        scores=-scores[:, is_scored] if lower_is_better else scores[:, is_scored],
        generators=_spelt_as_judged(unjudged["generator"][is_scored], attribute),
        prompts=prompt[n_judged:][is_scored],
        prompts_of_judged=prompt[:n_judged],
    )


def _generator_attribute(dataset: Dataset) -> Attribute | None:
    """Return the attribute of generators, if each of its groups is one name in the items table."""
    for attribute in dataset.attributes:
        if attribute.name != "generator" or attribute.unit != "item":
            continue
        # Numbers may have been cut into bands, among which an unjudged image has no place.
        names = {values.fold(name) for name in dataset.items["generator"].dropna().unique()}
        groups = {values.fold(group) for group in attribute.groups if group != NOT_GIVEN}
        return attribute if groups <= names else None
    return None


def _with_unjudged_items(dataset: Dataset, item_tables: Sequence[Table]) -> pd.DataFrame:
    """Return the data set's items, and after them the other listed ones that have a generator."""
    judged = dataset.items
    ids = judged.index[:0]
    for table in item_tables:
        if "generator" in table:
            ids = ids.union(values.ids(table, "item_id").values.difference(judged.index))
    if ids.empty:
        return judged
    # What is amiss in these tables was reported when the data set was read, so this log is unread.
    listed = describe_units(judged.index.append(ids), "item_id", list(item_tables), Log())
    unjudged = listed.iloc[len(judged) :]
    generator = values.code(unjudged["generator"], "items").text()
    has_generator = ~generator.str.lower().isin(["", *PLACEHOLDERS])
    return pd.concat([judged, unjudged[has_generator]])


def _scores_by_run(table: Table, ids: pd.Index, log: Log) -> Floats:
    """Return runs × images, with NaN where the table has no score, or two different ones."""
    item = values.ids(table, "item_id", ids)
    rows = pd.DataFrame({"image": ids.get_indexer(item.values)[item.codes]})
    rows["run"] = values.ids(table, "run").codes if "run" in table else 0
    rows["score"] = values.numbers(table, "score")
    scores = np.full((rows["run"].max() + 1, len(ids)), np.nan)

    is_usable = (rows["image"] >= 0) & np.isfinite(rows["score"])
    if "dimension" in table:  # `datasets.rows_for` has made this column true or false
        is_usable &= table.frame["dimension"].to_numpy()
    rows = rows[is_usable].drop_duplicates()
    conflicts = rows.duplicated(["image", "run"], keep=False)
    if conflicts.any():
        images = pluralise(rows["image"][conflicts].nunique(), "image")
        message = (
            f"There are two different scores for {images} that nobody judged, which the "
            f"comparison of generators therefore leaves out.{UNPUBLISHED}Keep one score for "
            "each image."
        )
        log.add("warning", "unjudged_images", message)
    rows = rows[~conflicts]
    scores[rows["run"], rows["image"]] = rows["score"]
    return scores


def _spelt_as_judged(generators: pd.Series, attribute: Attribute) -> tuple[str, ...]:
    """Return each image's generator, with one spelling where only case or spacing differs."""
    spellings = {values.fold(group): group for group in attribute.groups}
    codes, names = values.categories(values.code(generators, "items"))
    respelt = [spellings.get(values.fold(name), name) for name in names]
    return tuple(respelt[code] for code in codes)
