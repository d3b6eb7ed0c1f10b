"""A paper's table of groups of users."""

from typing import Any

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Grid
from tastebook.render.league import Listing, Named, each_listing
from tastebook.render.rows import by, records
from tastebook.render.tabular import best
from tastebook.render.view import View
from tastebook.topics.subgroups.choices import subgroups
from tastebook.topics.subgroups.sentences import group_grid


def _by_group(place: View, table: pd.DataFrame) -> Grid:
    tests = place.related(table, "subgroup_tests")
    worst = by(tests[tests["p_over_models"] < place.alpha], "model", "attribute", "low_group")
    marks = [words.SERVED_WORSE if (row.model, row.attribute, row.group) in worst else "" for row in records(table)]
    people = set(table["unit"]) == {"user"}
    caption = (
        f"{words.capital(place.measured(table))} by group{' of users' if people else ''} on {place.title}. The best "
        f"model for each group is bold. {words.SERVED_WORSE} marks a group where a model scores significantly worse "
        f"than in another ({100 * place.alpha:g}% level, Holm-corrected over attributes and models). Groups of fewer "
        f"than {place.settings.min_group_size} are not shown."
    )
    table = table.assign(bold=best(place, table, "attribute", "group"), mark=marks)
    return group_grid(table, "value", caption, size="Users" if people else "Size")


def _subgroups(listing: Listing) -> Named:
    asked = listing.asked
    for place in listing.view.places(validation=False) if asked.attributes or not asked.name else ():
        chosen: dict[str, Any] = {"attribute": asked.attributes} if asked.attributes else {"unit": "user"}
        for i, metric in enumerate(asked.metrics or subgroups(place, unit="user")["metric"][:1].tolist() or [None]):
            leading = place.table("subgroups", metric=metric, **chosen)
            if leading.empty:
                continue
            table = place.related(leading, "subgroups", **chosen).dropna(subset="value")
            if len(table := table[table["model"].isin(listing.models)]):
                yield place.name("subgroups", *([str(metric)] if i else [])), _by_group(place, table)


def tables(view: View) -> Named:
    return each_listing(view, _subgroups)
