"""Make splits from one table of judgements."""

from collections.abc import Sequence

import pandas as pd

from tastebook.core.errors import as_list
from tastebook.io.table import Log
from tastebook.results.evaluation import Input, as_table
from tastebook.study.options import from_python
from tastebook.study.reading import read_judgements
from tastebook.study.splitting import Design, assign


def split(
    ratings: Input,
    *,
    seed: int = 0,
    users: Input | None = None,
    items: Input | None = None,
    stratify: str | Sequence[str] = (),
    shared_images: bool = False,
    test_users: float = 0.2,
    val_users: float = 0.1,
    test_items: float = 0.2,
    val_items: float = 0.1,
) -> pd.DataFrame:
    """Make PAM∃LA's five splits.

    They are `train`, `val_seen`, `val_unseen`, `test_seen` and `test_unseen`. Unseen users are in
    no training row. Nor is any scored prompt or image, unless `shared_images` is true.

    Parameters:
        ratings: Ratings or pairs, as for `evaluate`. With no user IDs, the splits are `train`,
            `val` and `test`.
        seed: The splits depend on this and the IDs alone.
        users, items: Tables of attributes, and of the images' prompts.
        stratify: Attributes of users, whose groups are each divided in the same shares.
        shared_images: Whether scored images stay in train, as collaborative models need.
        test_users, val_users: The shares of users who are unseen.
        test_items, val_items: The shares of prompts, or else images, that are held out. With
            `shared_images`, of each seen user's ratings.

    Returns:
        A new table with a `split` column. A row that fits no split is `unused`, and never scored.

    Example:
        >>> rows = [{"user_id": i // 40, "item_id": i % 40, "rating": i % 5} for i in range(400)]
        >>> gold = pd.DataFrame(rows)
        >>> sorted(tastebook.split(gold)["split"].unique())
        ['test_seen', 'test_unseen', 'train', 'unused', 'val_seen', 'val_unseen']
    """
    tables = {"gold": ratings, "users": users, "items": items}
    dataset = {key: as_table(table, key) for key, table in tables.items() if table is not None}
    study = from_python({"datasets": {"data": dataset}})
    spec = study.datasets["data"]
    log = Log(loaders=study.folder)
    judgements = read_judgements(spec, (), log)

    design = Design(
        seed, as_list(stratify), shared_images, test_users, val_users, test_items, val_items
    )
    split_names = assign(judgements, spec, design, log)

    # Where reading kept the caller's rows as they were, return their own columns and index.
    table = judgements.table
    if isinstance(ratings, pd.DataFrame) and table.frame.index.equals(pd.RangeIndex(len(ratings))):
        return ratings.assign(split=split_names)
    return table.frame[table.columns].assign(split=split_names).reset_index(drop=True)
