"""Load one data set of a study, or one for each of its dimensions.

A dimension is one of several questions that people answered about the same images, such as quality
and alignment. `load_datasets` reads the judgements with `reading`, parts them by dimension, and
leaves out excluded users. Then `gold` turns them into arrays, with integer codes in place of IDs.
Last, it settles which splits are scored and by which headline metric.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import TIE_CALIBRATED, on_ratings
from tastebook.core.data import TRAIN, UNUSED, Dataset, Images, Rows
from tastebook.core.errors import InputError, Problems, known_names, pluralise, quoted, suggest
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.study import MIN_UNITS, DatasetInfo, Settings, is_validation
from tastebook.io import limits, values
from tastebook.io.file_spec import File
from tastebook.io.sources import root
from tastebook.io.table import Judgements, Log, Origin, Table
from tastebook.io.values import fold
from tastebook.study.attributes import make_attributes
from tastebook.study.gold import Gold, code_pairs, code_ratings
from tastebook.study.reading import read_embeddings, read_judgements
from tastebook.study.schema import DatasetSpec


def load_datasets(
    name: str, spec: DatasetSpec, settings: Settings, log: Log, predictions: Sequence[File] = ()
) -> tuple[list[Dataset], Origin]:
    """Return a data set for each dimension, and the `Origin` needed to read `predictions` later."""
    judgements = read_judgements(spec, predictions, log)
    kind = judgements.kind
    if spec.kind not in (None, kind):
        raise InputError(f'{judgements.table.name}: holds {kind}. List it under "{kind}".')
    embeddings = read_embeddings(spec.embeddings, log) if spec.embeddings else None
    images = _locate_images(spec, judgements)
    code_judgements = code_ratings if kind == "ratings" else code_pairs

    dimensions = _by_dimension(judgements, spec, log)
    family = name if len(dimensions) > 1 else None
    datasets = []
    for dimension, of_all_users in dimensions.items():
        full_name = f"{name}/{dimension}" if family else name
        dataset_log = log.about(full_name)
        kept = _without_excluded_users(of_all_users, spec, dataset_log)
        with kept.table.explaining():
            gold = code_judgements(kept, dataset_log)
        info = _dataset_info(full_name, spec, kept, gold, dataset_log)
        attributes = make_attributes(gold, spec, settings.min_group_size, dataset_log)
        vectors = None if embeddings is None else _align_embeddings(embeddings, gold.items.index)
        dataset = Dataset(
            info=replace(info, dimension=dimension, family=family),
            splits=gold.splits,
            users=gold.users,
            items=gold.items,
            clusters=gold.clusters,
            pair_ids=gold.pair_ids,
            attributes=attributes,
            embeddings=vectors,
            pair_prompts=gold.pair_prompts,
            images=images,
        )
        datasets.append(dataset)

    # The table itself is large, so it is kept only for predictions that go by its row order.
    needs_row_order = any(file.order for file in predictions)
    origin = replace(
        judgements.origin,
        kind=kind,
        keys=judgements.origin.keys if needs_row_order else None,
        users=datasets[0].users.index,
        items=judgements.items,
        dimensions=[dimension for dimension in dimensions if dimension],
    )
    return datasets, origin


# Dimensions


def _by_dimension(
    judgements: Judgements, spec: DatasetSpec, log: Log
) -> dict[str | None, Judgements]:
    """Return each dimension's judgements, or all of them under None if there is no dimension."""
    table = judgements.table
    if "dimension" not in table:
        return {None: judgements}
    codes, names = values.categories(values.as_typed(table.frame["dimension"], table.name))

    # If only its header suggested that this column is the dimension, the guess may be wrong. The
    # column may just describe the images, and is then kept as an attribute.
    header = judgements.presumed
    if header is not None:
        declared_attributes = {*spec.attributes, *chain.from_iterable(spec.intersections)}
        if header.strip() in declared_attributes or not len(names):
            return {None: _with_dimension_as_attribute(judgements, header)}
        if len(names) > 1 and _has_one_dimension_per_item(table):
            message = (
                f"The column “{header}” could name the question that people were asked, but each "
                "image has only one value of it. It is therefore read as an attribute, and all "
                f"judgements are scored together.{UNPUBLISHED}If they are different questions, "
                f"declare `columns: {{dimension: {header}}}`."
            )
            log.add("warning", "dimensions_pooled", message)
            return {None: _with_dimension_as_attribute(judgements, header)}

    values.filled(table, "dimension")  # refuses blanks
    limits.check(
        table.name, len(names), limits.DIMENSIONS, "dimensions", "Choose some with `where`."
    )
    if len(names) > 1:
        message = (
            f"People judged the images on {len(names)} dimensions ({quoted(names)}). Each "
            "dimension is scored as a data set of its own."
        )
        log.add("note", "dimensions", message)
    frame = table.frame.drop(columns="dimension")
    return {
        name: replace(judgements, table=table.having(frame[codes == code]))
        for code, name in enumerate(names)
    }


def _with_dimension_as_attribute(judgements: Judgements, header: str) -> Judgements:
    frame = judgements.table.frame.rename(columns={"dimension": header.strip()})
    return replace(judgements, table=judgements.table.having(frame))


def _has_one_dimension_per_item(table: Table) -> bool:
    """Return whether each image, or each pair, has just one value in the dimension column."""
    ids = ["item_a", "item_b"] if "item_b" in table else ["item_id"]
    dimension = values.code(table.frame["dimension"], table.name)
    # A column of whole numbers may be a trial counter, which differs between raters for the same
    # image. So such a column is checked within each rater.
    if "user_id" in table and dimension.values.str.isdigit().all():
        ids.append("user_id")
    rows = pd.DataFrame({name: values.code(table.frame[name], table.name).codes for name in ids})
    rows["dimension"] = dimension.codes
    return not rows.drop_duplicates().duplicated(ids).any()


def rows_for(table: Table, dimension: str | None, others: list[str]) -> Table:
    """Return the predictions without the rows for the data set's other dimensions, `others`.

    The dimension column is replaced by booleans: True where it names `dimension` or is blank. Rows
    for a dimension that nobody judged stay in as False, so that they can be reported as unused.
    """
    if "dimension" not in table:
        return table
    codes, names = values.as_typed(table.frame["dimension"], table.name)
    blank = ""
    cells = np.array([*map(_comparable, names), blank])[codes]
    if dimension:
        is_for_this = np.isin(cells, [_comparable(dimension), blank])
    else:
        is_for_this = np.ones(len(table), dtype=bool)
    is_for_another = np.isin(cells, [_comparable(other) for other in others])
    return table.having(table.frame.assign(dimension=is_for_this)[is_for_this | ~is_for_another])


def _comparable(dimension: str) -> str:
    """Return a spelling under which "Image_Quality" equals "image quality", and 1.0 equals 1."""
    return fold(dimension.replace("_", " ")).removesuffix(".0")


# Users, embeddings and images


def _without_excluded_users(judgements: Judgements, spec: DatasetSpec, log: Log) -> Judgements:
    """Return the judgements less those of users whom `exclude_users` or `min_ratings` rules out."""
    table = judgements.table
    if not (spec.min_ratings or spec.exclude_users):
        return judgements
    if "user_id" not in table:
        message = (
            "The study asks to leave out some users, but the data does not say who gave each "
            f"judgement. Nobody was left out.{UNPUBLISHED}`min_ratings` and `exclude_users` need "
            "a user_id."
        )
        log.add("warning", "users_excluded", message)
        return judgements

    # `min_ratings` counts a user's different images or pairs, over all splits.
    user = values.ids(table, "user_id")
    judged = pd.DataFrame({"user": user.codes})
    for name in ("item_id", "item_a", "item_b"):
        if name in table:
            judged[name] = values.ids(table, name).codes
    n_judged = np.bincount(judged.drop_duplicates()["user"])

    is_listed = user.values.isin(spec.exclude_users)
    has_too_few = ~is_listed & (n_judged < (spec.min_ratings or 0))
    log.excluded.update(user.values[is_listed])
    reasons = {
        "are in `exclude_users`": is_listed,
        f"have fewer than {spec.min_ratings} judgements": has_too_few,
    }
    for reason, applies in reasons.items():
        if applies.any():
            n_rows = int(applies[user.codes].sum())
            message = (
                f"As asked, every split leaves out {int(applies.sum()):,} of "
                f"{pluralise(len(applies), 'user')}: those who {reason}. That is "
                f"{pluralise(n_rows, 'row')}."
            )
            log.add("note", "users_excluded", message)
    is_excluded = is_listed | has_too_few
    if is_excluded.all():
        raise InputError(
            f"{table.name}: `min_ratings` and `exclude_users` leave no user. Loosen them."
        )
    return replace(judgements, table=table.having(table.frame[~is_excluded[user.codes]]))


def _align_embeddings(table: Table, items: pd.Index) -> Floats:
    """Return a vector for each item. An item that the table lacks gets one of NaN."""
    listed = values.ids(table, "item_id")
    vectors = _read_vectors(table)
    by_id = np.full((len(listed.values) + 1, vectors.shape[1]), np.nan)  # the last row is for -1
    by_id[listed.codes] = vectors
    overwritten = np.flatnonzero((by_id[listed.codes] != vectors).any(axis=1))
    if len(overwritten):
        raise InputError(
            f"{table.where(overwritten[0])}: this item_id is listed again with another embedding. "
            "Keep one."
        )
    position = listed.values.get_indexer(items)
    if (position < 0).all():
        raise InputError(
            f"{table.name}: has none of the data set's items, such as {quoted(items[:2])}. Use the "
            "same IDs."
        )
    return by_id[position]


def _read_vectors(table: Table) -> Floats:
    """Return the embedding column as rows × components. Its cells are lists, or JSON text."""
    try:
        cells = table.frame["embedding"]
        lists = [json.loads(cell) if isinstance(cell, str) else cell for cell in cells]
        vectors = np.array(lists, dtype=float)
    except (TypeError, ValueError, RecursionError):
        vectors = np.empty(0)
    if vectors.ndim != 2 or not vectors.size:
        raise InputError(
            f"{table.name}: each embedding must be a list of numbers, all of one length. Use "
            "predict --embed."
        )
    not_finite = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    if len(not_finite):
        raise InputError(
            f"{table.where(not_finite[0])}: the embedding holds NaN or infinity. Embed the image "
            "again."
        )
    return vectors


def _locate_images(spec: DatasetSpec, judgements: Judgements) -> Images:
    """Return where the images are: as declared, or else beside the file that names them."""
    if spec.images:
        return Images(str(Path(spec.images).resolve()), declared=True)
    if spec.items:
        folder = _folder_of(spec.items)
    elif judgements.images:
        folder = judgements.images
    else:
        folder = _folder_of(spec.files[0])
    return Images(str(folder.resolve()), spec.images is not None, judgements.archives)


def _folder_of(file: File) -> Path:
    if file.frame is not None:
        return Path()
    return root(Path(file.path))


# What is scored, and how


def _dataset_info(
    name: str, spec: DatasetSpec, judgements: Judgements, gold: Gold, log: Log
) -> DatasetInfo:
    """Return the facts about a data set that decide how it is scored."""
    table = judgements.table
    has_users = "user_id" in table
    problems = Problems()
    scored = _find_splits(spec.splits, "`splits` or --split", gold, table.name, problems)
    declared_unseen = _find_splits(spec.unseen, "`unseen`", gold, table.name, problems)
    threshold = spec.tie_threshold
    if isinstance(threshold, str):  # it names the split to tune on
        tuning_splits = _find_splits([threshold], "`tie_threshold`", gold, table.name, problems)
        threshold = tuning_splits[0] if tuning_splits else 0.0
    if not scored:
        held_out = set(gold.splits) - {TRAIN, UNUSED}
        scored = sorted(held_out, key=lambda split: (is_validation(split), split))
    _check_scoring(scored, spec, judgements, problems)
    problems.raise_any()

    for split in scored:
        if TRAIN in fold(split):
            message = (
                f"Split “{split}” is scored, although its name suggests training "
                f"data.{UNPUBLISHED}If models learnt from it, rename it “{TRAIN}”, which is never "
                "scored."
            )
            log.add("warning", "train_like_split", message)

    unseen = [split for split in gold.splits if split in declared_unseen or "unseen" in fold(split)]
    by_prompt = []
    if judgements.kind == "ratings" and gold.cluster_noun == "prompts":
        by_prompt = [split for split in scored if _can_rank_within_prompts(gold.splits[split])]
    few_raters = []
    if has_users:
        n_raters = {split: count_distinct(gold.splits[split]["user"]) for split in scored}
        few_raters = [split for split in scored if n_raters[split] < MIN_UNITS]
    optimised_for = []
    for generator, generator_spec in spec.generators.items():
        optimised_for += [(generator, model) for model in generator_spec.optimised_for]

    info = DatasetInfo(
        name=name,
        kind=judgements.kind,
        has_users=has_users,
        clusters=gold.cluster_noun,
        scored=tuple(scored),
        unseen=tuple(unseen),
        ties=spec.ties or "decisive",
        tie_threshold=threshold,
        ranked="ranking_id" in table,
        optimised_for=tuple(optimised_for),
        credit=spec.credit,
        by_prompt=tuple(by_prompt),
        few_raters=tuple(few_raters),
    )
    return _with_headline(info, spec)


def _find_splits(
    names: list[str], setting: str, gold: Gold, file: str, problems: Problems
) -> list[str]:
    """Return the splits that a setting names, as the data spells them. Report unknown ones."""
    spellings = {fold(split): split for split in gold.splits}
    for name in names:
        if fold(name) not in spellings:
            problems.add(
                f'{file}: has no split "{name}", which {setting} names. '
                f"{suggest(name, gold.splits)}"
            )
    return [spellings[fold(name)] for name in dict.fromkeys(names) if fold(name) in spellings]


def _check_scoring(
    scored: list[str], spec: DatasetSpec, judgements: Judgements, problems: Problems
) -> None:
    """Report splits that cannot be scored, and rules for ties that do not fit the data."""
    table = judgements.table
    if TRAIN in scored:
        problems.add(f'{table.name}: "{TRAIN}" is never scored. Choose another split.')
    if not scored:
        problems.add(
            f'{table.name}: every row is in "{TRAIN}", which is never scored. Add a test split.'
        )
    if judgements.kind == "ratings" and (spec.ties or spec.tie_threshold):
        problems.add(
            f"{table.name}: holds ratings, but `ties` and `tie_threshold` apply to pairs. Remove "
            "them."
        )
    if spec.ties == "hpd" and "ranking_id" not in table:
        problems.add(
            f"{table.name}: the `hpd` rule needs rankings. Add a ranking_id column, or choose "
            "another rule."
        )


def _can_rank_within_prompts(rows: Rows) -> bool:
    """Return whether the median prompt has at least two images."""
    prompt_of_item = np.full(rows["item"].max() + 1, -1)
    prompt_of_item[rows["item"]] = rows["cluster"]
    n_images = np.bincount(prompt_of_item[prompt_of_item >= 0])
    return bool(np.median(n_images[n_images > 0]) >= 2)


def _with_headline(info: DatasetInfo, spec: DatasetSpec) -> DatasetInfo:
    """Return the info with the headline metric and level that the study chose, if it chose any."""
    if spec.headline is None:
        return info
    metric = spec.headline.metric or info.usual.metric
    if metric == TIE_CALIBRATED:
        level: str = spec.headline.level or "population"
        known_names(f"{info.name}: headline.level", level, ["population"])
    else:
        level = spec.headline.level or info.usual.level
        known_names(f"{info.name}: headline.level", level, _available_levels(info))
    if info.kind == "ratings":
        return replace(info, chosen=on_ratings(level, metric))
    known_names(f"{info.name}: headline.metric", metric, [info.usual.metric])
    return replace(info, chosen=info.usual._replace(level=level))


def _available_levels(info: DatasetInfo) -> list[str]:
    """Return the levels at which every scored split of a data set can be scored."""
    levels = []
    if info.has_users and info.ties != "hpd":
        levels.append("user")
    if info.kind == "pairs":
        return [*levels, "pair"]
    levels += ["population", "pooled"]
    if info.by_prompt == info.scored:
        levels.append("prompt")
    return levels
