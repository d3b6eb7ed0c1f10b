"""Load one data set of a study, or one for each of its dimensions."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, count_distinct
from tastebook.core.columns import TIE_CALIBRATED, on_ratings
from tastebook.core.data import TRAIN, UNUSED, Dataset, Images, Rows
from tastebook.core.errors import InputError, Problems, known_names, pluralise, quoted, suggest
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


def _describes_items(table: Table) -> bool:
    """Whether each image, or each pair, has one value in `dimension`. Numbers may also count one rater's trials."""
    units = ["item_a", "item_b"] if "item_b" in table else ["item_id"]
    if (
        "user_id" in table
        and values.code(table.frame["dimension"], table.name).values.str.isdigit().all()
    ):
        units.append("user_id")
    rows = table.frame[[]].assign(
        **{name: values.code(table.frame[name], table.name).codes for name in (*units, "dimension")}
    )
    return not rows.drop_duplicates().duplicated(units).any()


def by_dimension(
    judgements: Judgements, spec: DatasetSpec, log: Log
) -> dict[str | None, Judgements]:
    table, header = judgements.table, judgements.presumed
    if "dimension" not in table:
        return {None: judgements}
    codes, found = values.categories(values.as_typed(table.frame["dimension"], table.name))
    named = {*spec.attributes, *(name for names in spec.intersections for name in names)}
    if header is not None and (
        header.strip() in named or not len(found) or (len(found) > 1 and _describes_items(table))
    ):
        if header.strip() not in named and len(found):
            message = (
                f'"{header}" tells no repeated judgements apart, so it is an attribute, and all are scored together. '
                f"If they are "
                f"different questions, declare `columns: {{dimension: {header}}}`."
            )
            log.add("warning", "dimensions_pooled", message)
        return {
            None: replace(
                judgements,
                table=table.having(table.frame.rename(columns={"dimension": header.strip()})),
            )
        }
    values.filled(table, "dimension")
    limits.check(
        table.name, len(found), limits.DIMENSIONS, "dimensions", "Choose some with `where`."
    )
    if len(found) > 1:
        log.add(
            "note",
            "dimensions",
            f"The {pluralise(len(found), 'dimension')} are scored apart: {quoted(found)}.",
        )
    rest = table.frame.drop(columns="dimension")
    return {
        name: replace(judgements, table=table.having(rest[codes == code]))
        for code, name in enumerate(found)
    }


def _key(name: str) -> str:
    return values.fold(name.replace("_", " ")).removesuffix(".0")


def rows_for(table: Table, dimension: str | None, others: list[str]) -> Table:
    """The predictions that are not for one of the `others`. Their `dimension` becomes whether they are for this one."""
    if "dimension" not in table:
        return table
    codes, found = values.as_typed(table.frame["dimension"], table.name)
    cells = np.array([*map(_key, found), ""])[codes]
    own = np.isin(cells, [_key(dimension), ""]) if dimension else np.ones(len(table), dtype=bool)
    return table.having(
        table.frame.assign(dimension=own)[own | ~np.isin(cells, list(map(_key, others)))]
    )


def align_embeddings(table: Table, items: pd.Index) -> Floats:
    """An item that the table lacks gets a row of NaN."""
    listed = values.ids(table, "item_id")
    try:
        cells = [
            json.loads(cell) if isinstance(cell, str) else cell for cell in table.frame["embedding"]
        ]
        vectors = np.array(cells, dtype=float)
    except (TypeError, ValueError, RecursionError):
        vectors = np.empty(0)
    if vectors.ndim != 2 or not vectors.size:
        raise InputError(
            f"{table.name}: each embedding must be a list of numbers, all of one length. Use predict --embed."
        )
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise InputError(
            f"{table.where(bad[0])}: the embedding holds NaN or infinity. Embed the image again."
        )
    by_id = np.full((len(listed.values) + 1, vectors.shape[1]), np.nan)
    by_id[listed.codes] = vectors
    if len(bad := np.flatnonzero((by_id[listed.codes] != vectors).any(axis=1))):
        raise InputError(
            f"{table.where(bad[0])}: this item_id is listed again with another embedding. Keep one."
        )
    if ((position := listed.values.get_indexer(items)) < 0).all():
        raise InputError(
            f"{table.name}: has none of the data set's items, such as {quoted(items[:2])}. Use the same IDs."
        )
    return by_id[position]


def without_excluded(judgements: Judgements, spec: DatasetSpec, log: Log) -> Judgements:
    """`min_ratings` counts a user's different images or pairs, over all splits."""
    table = judgements.table
    if not (spec.min_ratings or spec.exclude_users):
        return judgements
    if "user_id" not in table:
        log.add(
            "warning",
            "users_excluded",
            "There is no user_id, so `min_ratings` and `exclude_users` do nothing.",
        )
        return judgements
    user = values.ids(table, "user_id")
    units = {
        name: values.ids(table, name).codes
        for name in ("item_id", "item_a", "item_b")
        if name in table
    }
    counts = np.bincount(table.frame[[]].assign(user=user.codes, **units).drop_duplicates()["user"])
    named = user.values.isin(spec.exclude_users)
    log.excluded.update(user.values[named])
    rules = {
        "are in `exclude_users`": named,
        f"have fewer than {spec.min_ratings} judgements": ~named
        & (counts < (spec.min_ratings or 0)),
    }
    for why, users in ((why, users) for why, users in rules.items() if users.any()):
        message = f"As asked, every split leaves out {int(users.sum()):,} of {pluralise(len(users), 'user')}: those who {why}."
        log.add(
            "note",
            "users_excluded",
            f"{message} That is {pluralise(int(users[user.codes].sum()), 'row')}.",
        )
    if (dropped := np.logical_or(*rules.values())).all():
        raise InputError(
            f"{table.name}: `min_ratings` and `exclude_users` leave no user. Loosen them."
        )
    return replace(judgements, table=table.having(table.frame[~dropped[user.codes]]))


def _find_splits(
    asked: list[str], key: str, gold: Gold, place: str, problems: Problems
) -> list[str]:
    known = {fold(split): split for split in gold.splits}
    for split in asked:
        if fold(split) not in known:
            problems.add(
                f'{place}: has no split "{split}", which {key} names. {suggest(split, gold.splits)}'
            )
    return [known[fold(split)] for split in dict.fromkeys(asked) if fold(split) in known]


def _info(
    name: str, spec: DatasetSpec, judgements: Judgements, gold: Gold, log: Log
) -> DatasetInfo:
    problems, table = Problems(), judgements.table
    scored = _find_splits(spec.splits, "`splits` or --split", gold, table.name, problems)
    declared = _find_splits(spec.unseen, "`unseen`", gold, table.name, problems)
    threshold = spec.tie_threshold
    if isinstance(threshold, str):
        threshold = next(
            iter(_find_splits([threshold], "`tie_threshold`", gold, table.name, problems)), 0.0
        )
    if TRAIN in scored:
        problems.add(f'{table.name}: "{TRAIN}" is never scored. Choose another split.')
    if set(gold.splits) <= {TRAIN, UNUSED} and not scored:
        problems.add(
            f'{table.name}: every row is in "{TRAIN}", which is never scored. Add a test split.'
        )
    if judgements.kind == "ratings" and (spec.ties or spec.tie_threshold):
        problems.add(
            f"{table.name}: holds ratings, but `ties` and `tie_threshold` apply to pairs. Remove them."
        )
    if spec.ties == "hpd" and "ranking_id" not in table:
        problems.add(
            f"{table.name}: the `hpd` rule needs rankings. Add a ranking_id column, or choose another rule."
        )
    problems.raise_any()
    scored = scored or sorted(
        set(gold.splits) - {TRAIN, UNUSED}, key=lambda split: (is_validation(split), split)
    )
    for split in scored:
        if TRAIN in fold(split):
            message = f'Split "{split}" is scored. If models learnt from it, rename it "{TRAIN}", which never is.'
            log.add("warning", "train_like_split", message)
    info = DatasetInfo(
        name=name,
        kind=judgements.kind,
        has_users="user_id" in table,
        clusters=gold.cluster_noun,
        scored=tuple(scored),
        unseen=tuple(
            split for split in gold.splits if split in declared or "unseen" in fold(split)
        ),
        ties=spec.ties or "decisive",
        tie_threshold=threshold,
        ranked="ranking_id" in table,
        optimised_for=tuple(
            (made, model)
            for made, tuned in spec.generators.items()
            for model in tuned.optimised_for
        ),
        credit=spec.credit,
        by_prompt=tuple(
            split
            for split in scored
            if judgements.kind == "ratings"
            and gold.cluster_noun == "prompts"
            and _has_prompt_level(gold.splits[split])
        ),
        few_raters=tuple(
            split
            for split in scored
            if "user_id" in table and count_distinct(gold.splits[split]["user"]) < MIN_UNITS
        ),
    )
    return _with_headline(info, spec)


def _has_prompt_level(rows: Rows) -> bool:
    cluster = np.full(rows["item"].max() + 1, -1)
    cluster[rows["item"]] = rows["cluster"]
    sizes = np.bincount(cluster[cluster >= 0])
    return bool(np.median(sizes[sizes > 0]) >= 2)


def _with_headline(info: DatasetInfo, spec: DatasetSpec) -> DatasetInfo:
    if spec.headline is None:
        return info
    metric = spec.headline.metric or info.usual.metric
    level = spec.headline.level or ("population" if metric == TIE_CALIBRATED else info.usual.level)
    levels = ["user"] if info.has_users and info.ties != "hpd" else []
    levels += (
        ["pair"]
        if info.kind == "pairs"
        else ["population", "pooled", *(["prompt"] if info.by_prompt == info.scored else [])]
    )
    known_names(
        f"{info.name}: headline.level",
        level,
        ["population"] if metric == TIE_CALIBRATED else levels,
    )
    if info.kind == "pairs":
        known_names(f"{info.name}: headline.metric", metric, [info.usual.metric])
    return replace(
        info,
        chosen=info.usual._replace(level=level)
        if info.kind == "pairs"
        else on_ratings(level, metric),
    )


def _folder_of(file: File) -> Path:
    if file.frame is not None:
        return Path()
    return root(Path(file.path))


def load_datasets(
    name: str, spec: DatasetSpec, settings: Settings, log: Log, predictions: Sequence[File] = ()
) -> tuple[list[Dataset], Origin]:
    read = read_judgements(spec, predictions, log)
    if spec.kind not in (None, read.kind):
        raise InputError(f'{read.table.name}: holds {read.kind}. List it under "{read.kind}".')
    embeddings = read_embeddings(spec.embeddings, log) if spec.embeddings else None
    beside = _folder_of(spec.items) if spec.items else read.images or _folder_of(spec.files[0])
    images = Images(
        str(Path(spec.images or beside).resolve()),
        spec.images is not None,
        () if spec.images else read.archives,
    )
    datasets, dimensions = [], by_dimension(read, spec, log)
    family = name if len(dimensions) > 1 else None
    for dimension, everyone in dimensions.items():
        own = log.about(title := f"{name}/{dimension}" if family else name)
        judgements = without_excluded(everyone, spec, own)
        with judgements.table.explaining():
            gold = (code_ratings if judgements.kind == "ratings" else code_pairs)(judgements, own)
        dataset = Dataset(
            replace(_info(title, spec, judgements, gold, own), dimension=dimension, family=family),
            gold.splits,
            gold.users,
            gold.items,
            gold.clusters,
            gold.pair_ids,
            make_attributes(gold, spec, settings.min_group_size, own),
            None if embeddings is None else align_embeddings(embeddings, gold.items.index),
            gold.pair_prompts,
            images,
        )
        datasets.append(dataset)
    # Only an array in gold order needs the table itself, which is large.
    keys = read.origin.keys if any(file.order for file in predictions) else None
    return datasets, replace(
        read.origin,
        kind=read.kind,
        keys=keys,
        users=datasets[0].users.index,
        dimensions=list(filter(None, dimensions)),
    )
