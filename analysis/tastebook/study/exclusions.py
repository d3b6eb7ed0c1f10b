"""Leave out the raters that a study asks to."""

from dataclasses import replace

import numpy as np

from tastebook.core.errors import InputError, count
from tastebook.study import values
from tastebook.study.schema import DatasetSpec
from tastebook.study.table import Judgements, Log


def without_excluded(judgements: Judgements, spec: DatasetSpec, log: Log) -> Judgements:
    """`min_ratings` counts a user's different images or pairs, over all splits."""
    table = judgements.table
    if not (spec.min_ratings or spec.exclude_users):
        return judgements
    if "user_id" not in table:
        log.add("warning", "users_excluded", "There is no user_id, so `min_ratings` and `exclude_users` do nothing.")
        return judgements
    user = values.ids(table, "user_id")
    units = {name: values.ids(table, name).codes for name in ("item_id", "item_a", "item_b") if name in table}
    counts = np.bincount(table.frame[[]].assign(user=user.codes, **units).drop_duplicates()["user"])
    named = user.values.isin(spec.exclude_users)
    log.excluded.update(user.values[named])
    rules = {
        "are in `exclude_users`": named,
        f"have fewer than {spec.min_ratings} judgements": ~named & (counts < (spec.min_ratings or 0)),
    }
    for why, users in ((why, users) for why, users in rules.items() if users.any()):
        message = (
            f"As asked, every split leaves out {int(users.sum()):,} of {count(len(users), 'user')}: those who {why}."
        )
        log.add("note", "users_excluded", f"{message} That is {count(int(users[user.codes].sum()), 'row')}.")
    if (dropped := np.logical_or(*rules.values())).all():
        raise InputError(f"{table.name}: `min_ratings` and `exclude_users` leave no user. Loosen them.")
    return replace(judgements, table=table.having(table.frame[~dropped[user.codes]]))
