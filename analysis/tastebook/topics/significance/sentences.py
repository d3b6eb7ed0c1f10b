"""Differences between models, and the groups that cannot be told apart."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records
from tastebook.render.standing import holm_family, rough_note
from tastebook.render.tabular import lower_note
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


def alike_groups(models: list[str], comparisons: pd.DataFrame, alpha: float) -> list[list[str]]:
    """Group ranked models so that two share a group exactly when no test tells them apart."""
    apart = {frozenset((row.model_a, row.model_b)) for row in records(comparisons) if row.p_adjusted < alpha}
    groups: list[set[str]] = []
    for pair in map(frozenset, combinations(models, 2)):
        if pair not in apart and not any(pair <= group for group in groups):
            group = set(pair)
            for model in models:
                if not any(frozenset((model, member)) in apart for member in group):
                    group.add(model)
            groups.append(group)
    groups += [{model} for model in models if not any(model in group for group in groups)]
    ranked = sorted(sorted(map(models.index, group)) for group in groups)
    return [[models[i] for i in group] for group in ranked]


def _values(place: View, tests: pd.DataFrame) -> pd.DataFrame:
    values = place.rows("metrics", **place.measure(tests)._asdict())
    return place.best_first(values[values["model"].isin([*tests["model_a"], *tests["model_b"]])])


@describes("comparisons")
def _how_many(place: View, table: pd.DataFrame) -> Iterator[str]:
    clear, tested = int((table["p_adjusted"] < place.alpha).sum()), int(table["p_value"].notna().sum())
    said = (
        f"{clear} of {count(tested, 'pair')} of models {'differs' if clear == 1 else 'differ'} significantly "
        f"in {place.measured(table)}, at the {100 * place.alpha:g}% level after Holm’s correction."
    )
    if margin := place.settings.margin:
        alike = [f"{row.model_a} and {row.model_b}" for row in records(table[table["equivalent"].fillna(False)])]
        within = words.size(margin, records(table)[0])
        said += f" Within ±{within}, {'; '.join(alike) + ' are' if alike else 'no two are shown to be'} equivalent."
    yield said + rough_note(table)


@captions("comparisons")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    measure, values, anchor = place.measured(table), _values(place, table), table["model_b"].iloc[0]
    role = (
        "the reference, " if anchor == place.reference else "the leader, " if anchor == values["model"].iloc[0] else ""
    )
    what = f"Differences in {measure}"
    if table["model_b"].nunique() == 1:
        what = f"Each model’s {measure} minus that of {role}{anchor},"
    yield (
        f"{what} on {place.title}, with paired {place.intervals(values)} that are not corrected for multiple "
        f"comparisons; n = {values['n'].max():,}.{lower_note(place, table)}{rough_note(table)}"
    )


@tabulates("comparisons", "groups")
def _groups(place: View, table: pd.DataFrame) -> Blocks:
    ranking = records(_values(place, table))
    groups = list(enumerate(alike_groups([row.model for row in ranking], table, place.alpha), 1))
    yield Grid(
        "Two models share a group exactly when the corrected test cannot tell them apart. The ranges of ranks hold "
        f"all together, with at least {place.confidence} confidence.",
        ["Model", "Groups", "Rank", words.capital(place.measured(table))],
        [
            [
                row.model,
                ", ".join(str(i) for i, group in groups if row.model in group),
                words.ranks(row),
                words.cell(row),
            ]
            for row in ranking
        ],
        text_columns=2,
    )


@tabulates("comparisons")
def _tests(place: View, table: pd.DataFrame) -> Blocks:
    family = "all pairs of models"
    if (table["family"] == "reference").any():
        family = holm_family(place)
    unit = ", in points" if place.measure(table).level == "pair" else ""
    yield Grid(
        f"Differences in {place.measured(table)}{unit}.{lower_note(place, table)} Test: "
        f"{words.listed(table['test'].dropna().unique())}. Intervals are for one comparison at a time; adjusted "
        f"p-values are Holm-corrected over {family}.{rough_note(table)}",
        ["Model a", "Model b", "a − b", "p", "Adjusted p"],
        [
            [
                row.model_a,
                row.model_b,
                words.cell(row, "difference"),
                *map(words.p_value, (row.p_value, row.p_adjusted)),
            ]
            for row in records(table)
        ],
        text_columns=2,
    )
