"""Load one data set of a study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tastebook.core.data import TRAIN, Dataset, Images
from tastebook.core.errors import InputError, Problems, suggest
from tastebook.core.study import DatasetInfo, Settings
from tastebook.study.attributes import make_attributes
from tastebook.study.embeddings import align_embeddings
from tastebook.study.gold import Gold, code_pairs, code_ratings
from tastebook.study.readers.reading import read_embeddings, read_judgements
from tastebook.study.schema import DatasetSpec, File
from tastebook.study.table import Judgements, Log, Origin
from tastebook.study.values import fold


def _find_splits(asked: list[str], key: str, gold: Gold, place: str, problems: Problems) -> list[str]:
    known = {fold(split): split for split in gold.splits}
    for split in asked:
        if fold(split) not in known:
            problems.add(f'{place}: has no split "{split}", which {key} names. {suggest(split, gold.splits)}')
    return [known[fold(split)] for split in dict.fromkeys(asked) if fold(split) in known]


def _info(name: str, spec: DatasetSpec, judgements: Judgements, gold: Gold, log: Log) -> DatasetInfo:
    problems, table = Problems(), judgements.table
    scored = _find_splits(spec.splits, "`splits` or --split", gold, table.name, problems)
    declared = _find_splits(spec.unseen, "`unseen`", gold, table.name, problems)
    threshold = spec.tie_threshold
    if isinstance(threshold, str):
        threshold = next(iter(_find_splits([threshold], "`tie_threshold`", gold, table.name, problems)), 0.0)
    if TRAIN in scored:
        problems.add(f'{table.name}: "{TRAIN}" is never scored. Choose another split.')
    if list(gold.splits) == [TRAIN]:
        problems.add(f'{table.name}: every row is in "{TRAIN}", which is never scored. Add a test split.')
    if judgements.kind == "ratings" and (spec.ties or spec.tie_threshold):
        problems.add(f"{table.name}: holds ratings, but `ties` and `tie_threshold` apply to pairs. Remove them.")
    if spec.ties == "hpd" and "ranking_id" not in table:
        problems.add(f"{table.name}: the `hpd` rule needs rankings. Add a ranking_id column, or choose another rule.")
    problems.raise_any()
    scored = scored or sorted(set(gold.splits) - {TRAIN}, key=lambda split: (fold(split).startswith("val"), split))
    for split in scored:
        if TRAIN in fold(split):
            message = f'Split "{split}" is scored. If models learnt from it, rename it "{TRAIN}", which never is.'
            log.add("warning", "train_like_split", message)
    return DatasetInfo(
        name=name,
        kind=judgements.kind,
        has_users="user_id" in table,
        clusters=gold.cluster_noun,
        scored=tuple(scored),
        unseen=tuple(split for split in gold.splits if split in declared or "unseen" in fold(split)),
        ties=spec.ties or "decisive",
        tie_threshold=threshold,
        ranked="ranking_id" in table,
        optimised_for=tuple((made, model) for made, tuned in spec.generators.items() for model in tuned.optimised_for),
        credit=spec.credit,
    )


def _folder_of(file: File) -> Path:
    if file.frame is not None:
        return Path()
    return Path(file.path) if Path(file.path).is_dir() else Path(file.path).parent


def load_dataset(
    name: str, spec: DatasetSpec, settings: Settings, log: Log, predictions: Sequence[File] = ()
) -> tuple[Dataset, Origin]:
    judgements = read_judgements(spec, predictions, log)
    if spec.kind not in (None, judgements.kind):
        raise InputError(f'{judgements.table.name}: holds {judgements.kind}. List it under "{judgements.kind}".')
    gold = (code_ratings if judgements.kind == "ratings" else code_pairs)(judgements, log)
    info = _info(name, spec, judgements, gold, log)
    attributes = make_attributes(gold, spec, settings.min_group_size, log)
    embeddings = align_embeddings(read_embeddings(spec.embeddings, log), gold.items.index) if spec.embeddings else None
    beside = spec.items or spec.files[0]
    folder = Path(spec.images) if spec.images else _folder_of(beside)
    images = Images(str(folder.resolve()), spec.images is not None)
    dataset = Dataset(
        info,
        gold.splits,
        gold.users,
        gold.items,
        gold.clusters,
        gold.pair_ids,
        attributes,
        embeddings,
        gold.pair_prompts,
        images,
    )
    # Only an array in gold order needs the table itself, which is large.
    keys = judgements.origin.keys if any(file.order for file in predictions) else None
    return dataset, replace(judgements.origin, users=gold.users.index, keys=keys)
