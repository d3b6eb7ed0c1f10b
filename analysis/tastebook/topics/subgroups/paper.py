"""A paper's table of groups of users."""

from tastebook.render import words
from tastebook.render.league import DAGGER, Named
from tastebook.render.rows import by, records
from tastebook.render.tabular import best, crosstab
from tastebook.render.view import View
from tastebook.topics.subgroups.choices import subgroups


def _subgroups(place: View) -> Named:
    if (leading := subgroups(place, unit="user")).empty:
        return
    table = place.related(leading, "subgroups", unit="user").dropna(subset="value")
    if table.empty:
        return
    tests = place.related(table, "subgroup_tests")
    worst = by(tests[tests["p_over_models"] < place.alpha], "model", "attribute", "low_group")
    marks = [DAGGER if (row.model, row.attribute, row.group) in worst else "" for row in records(table)]
    caption = (
        f"{words.capital(place.measured(table))} by group of users on {place.title}. The best model for "
        f"each group is bold. {DAGGER} marks a group that a model serves significantly worse than another "
        f"({100 * place.alpha:g}% level, Holm-corrected over attributes and models). Groups of fewer than "
        f"{place.settings.min_group_size} users are not shown."
    )
    labels = {"attribute": "Attribute", "group": "Group", "size": "Users"}
    yield (
        place.name("subgroups"),
        crosstab(
            table.assign(bold=best(place, table, "attribute", "group"), mark=marks), labels, "model", "value", caption
        ),
    )


def tables(view: View) -> Named:
    for place in view.places(validation=False):
        yield from _subgroups(place)
