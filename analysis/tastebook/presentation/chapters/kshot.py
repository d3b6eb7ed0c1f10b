"""How many ratings a model needs from a new user."""

from collections.abc import Iterator

import pandas as pd

from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Notices, Table, Text
from tastebook.presentation.rows import records, where
from tastebook.presentation.tabular import crosstab
from tastebook.presentation.view import Place, View

_LINES_IN_A_FIGURE = 7
_ATTRIBUTES_IN_FIGURES = 2


def applies(view: View) -> bool:
    return bool(view.table("metrics")["k"].notna().any())


def _curves(view: View) -> Iterator[tuple[Place, pd.DataFrame]]:
    """The SROCC curves of each split that has few-shot models, those models first. Test splits stand for the rest."""
    places = [place for place in view.places() if place.table("metrics")["k"].notna().any()]
    for place in [place for place in places if place in view.places(featured=True)] or places:
        table = place.ordered(place.table("kshot", metric="srocc"))
        table = table[table["few_shot"] | table["k"].isin(table["k"][table["few_shot"]])]
        yield place, table.sort_values("few_shot", ascending=False, kind="stable")


def _sentence(rows: pd.DataFrame, alpha: float) -> str:
    first, last = records(rows)[0], records(rows)[-1]
    if not words.given(last.value):
        return f"{first.model} has no curve: no user's query ratings can be ranked."
    if len(rows) == 1:
        return f"{first.model} has one point, at k = {first.k}: user SROCC {words.stated(first)}."
    clear = rows["k"][(rows["p_adjusted"] < alpha) & (rows["gain"] > 0)]
    tested = "No gain is significant." if words.given(last.p_value) else "The gain is untested."
    return (
        f"{first.model} goes from user SROCC {words.number(first.value)} at k = {first.k} to "
        f"{words.number(last.value)} at k = {last.k}. "
        f"{f'The smallest k with a significant gain is {clear.min()}.' if len(clear) else tested} At k = {last.k}, "
        f"{last.worse_share:.0%} of users are predicted worse than at k = {first.k}."
    )


def _seen_reference(place: Place, models: list[str]) -> Blocks:
    for other in place.view.places_of(place.dataset, featured=True):
        if other.split not in place.dataset.unseen and other != place:
            rows = other.ranking()[other.ranking()["model"].isin(models)]
            if len(rows):
                yield Text(
                    f"For reference, on the seen users of {other.split}: "
                    f"{words.listed(f'{row.model} {words.stated(row)}' for row in records(rows))}. That is a "
                    "different protocol, with other users and all of their training ratings, and not a point on "
                    "these curves."
                )


def curves(view: View) -> Blocks:
    for place, table in _curves(view):
        few, models = table[table["few_shot"]], list(table["model"].unique())
        yield Heading(place.title)
        yield from (Text(_sentence(rows, view.alpha)) for _, rows in few.groupby("model", sort=False))
        which = f" Only the first {_LINES_IN_A_FIGURE} models are drawn." * (len(models) > _LINES_IN_A_FIGURE)
        caption = (
            f"User SROCC against the number of ratings known of a new user on {place.title}, with {place.intervals}; "
            f"n = {table['n'].max():,} users, on the same query rows at every k. Dashed models take no examples, and "
            f"are drawn without intervals.{which}"
        )
        yield Chart(place.name("kshot"), "kshot", table[table["model"].isin(models[:_LINES_IN_A_FIGURE])], caption)
        gains = few.assign(ci_low=few["gain_low"], ci_high=few["gain_high"])
        yield Table(
            "The gain is paired, over the model’s smallest k. Its p-value is Holm-corrected over k. “Worse” is the "
            "share of users whose own SROCC falls, which noise alone can cause.",
            ["Model", "k", "User SROCC", "Gain", "Adjusted p", "Worse"],
            [
                [
                    row.model,
                    str(row.k),
                    words.cell(row),
                    words.cell(gain, "gain"),
                    words.p_value(row.p_adjusted),
                    words.share(row.worse_share),
                ]
                for row, gain in zip(records(few), records(gains), strict=True)
            ],
        )
        yield from _seen_reference(place, list(few["model"]))
    found = view.table("findings")
    yield Notices(found[found["code"].isin(["own_protocol", "context_predicted", "too_few_for_episodes"])])


def groups(view: View) -> Blocks:
    for place, curve in _curves(view):
        table, leader = place.table("kshot_subgroups", metric="srocc"), curve["model"].iloc[0]
        by_attribute = where(table, model=leader).groupby("attribute", sort=False)
        drawable = [(name, rows) for name, rows in by_attribute if 1 < rows["group"].nunique() <= _LINES_IN_A_FIGURE]
        for attribute, rows in drawable[:_ATTRIBUTES_IN_FIGURES]:
            caption = (
                f"The k-shot curve of {leader} by {attribute} on {place.title}, with {place.intervals}. "
                "The number of users follows each group’s name."
            )
            yield Chart(place.name("kshot", str(attribute)), "kshot", rows, caption)
        if len(table):
            caption = f"User SROCC with {place.intervals}, for groups of {view.settings.min_group_size} users or more."
            labels = {"model": "Model", "attribute": "Attribute", "group": "Group"}
            yield crosstab(
                table.assign(k="k = " + table["k"].astype(str)),
                labels,
                "k",
                "value",
                caption,
                f"Every group of {place.title}",
            )


SECTIONS = (curves, groups)
