"""Who a model fails."""

import pandas as pd

from tastebook.core.columns import METRICS
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Cell, Chart, Heading, Table, Text
from tastebook.presentation.gaps import gap_sentence, group_rows, lead_measure
from tastebook.presentation.rows import records, where
from tastebook.presentation.tabular import crosstab
from tastebook.presentation.view import Place, View

_MODELS_IN_A_FIGURE = 4
_GROUPS_IN_A_FIGURE = 24


def applies(view: View) -> bool:
    return any(len(place.table("subgroups")) for place in view.places(featured=True))


def _by_group(table: pd.DataFrame, column: str, caption: str, folded: str = "") -> Table:
    labels = {"attribute": "Attribute", "group": "Group", "size": "Size"}
    return crosstab(table, labels, "model", column, caption, folded)


def _gaps(place: Place, tests: pd.DataFrame, opening: str, folded: str = "") -> Table:
    percent, alpha = place.dataset.kind == "pairs", place.view.alpha
    return Table(
        f"{opening} A gap is the best group minus the worst{', in points' * percent}, and is bold if significant. The "
        "test is over all groups at once, Holm-corrected over attributes. “Detectable” is the smallest true gap that "
        "the test would find four times in five.",
        ["Model", "Attribute", "Worst group", "Gap", "Adjusted p", "Detectable"],
        [
            [
                row.model,
                row.attribute,
                row.worst_group,
                Cell(words.number(row.gap, percent), bold=row.p_adjusted < alpha),
                words.p_value(row.p_adjusted),
                words.number(row.detectable_gap, percent),
            ]
            for row in records(tests)
        ],
        text_columns=3,
        folded=folded,
    )


def _breakdown(place: Place, of_users: bool) -> Blocks:
    lead = lead_measure(place, of_users)
    table = group_rows(place, "subgroups", of_users, **lead)
    if table.empty:
        return
    view, measure = place.view, words.measure_of(records(table)[0])
    unit = "users" if of_users else "images" if place.dataset.kind == "ratings" else "pairs"
    yield Heading(place.title)
    if lead["metric"] != place.dataset.headline[1]:
        yield Text("Users in these groups have unequal numbers of ratings, which biases SROCC. Accuracy leads instead.")
    yield Text(gap_sentence(place, of_users))

    valued = table.dropna(subset="value")
    shown = valued[valued["model"].isin(valued["model"].unique()[:_MODELS_IN_A_FIGURE])]
    sizes = shown.groupby("attribute", sort=False)["group"].nunique()
    fitting = sizes[sizes <= _GROUPS_IN_A_FIGURE].cumsum() <= _GROUPS_IN_A_FIGURE
    shown = shown[shown["attribute"].isin(fitting.index[fitting])]
    if len(shown):
        which = f" for the first {_MODELS_IN_A_FIGURE} models" * (table["model"].nunique() > _MODELS_IN_A_FIGURE)
        caption = (
            f"{words.capital(measure)} by group of {unit} on {place.title}{which}, with {place.intervals}. "
            f"The number of {unit} follows each group’s name."
        )
        yield Chart(place.name("subgroups", unit), "subgroups", shown, caption)

    if len(tests := group_rows(place, "subgroup_tests", of_users, **lead)):
        widest = tests.sort_values("gap", ascending=False, kind="stable").drop_duplicates("model")
        yield _gaps(place, place.ordered(widest), f"Each model’s widest gap in {measure}.")
        if len(widest) < len(tests):
            yield _gaps(place, tests, f"Gaps in {measure}.", "The gap for every attribute")
    small = f"Groups of fewer than {view.settings.min_group_size} {unit} get no value, and share a row."
    others = [{"metric": metric} for metric in METRICS if metric != lead["metric"] and place.dataset.kind == "ratings"]
    for rows in (table, *(group_rows(place, "subgroups", of_users, **other) for other in others)):
        name = words.capital(words.measure_of(records(rows)[0]))
        yield _by_group(rows, "value", f"{name}, with {place.intervals}. {small}", f"{name} by group")


def _every_place(view: View, of_users: bool) -> Blocks:
    for place in view.places(featured=True):
        yield from _breakdown(place, of_users)


def users(view: View) -> Blocks:
    return _every_place(view, of_users=True)


def items(view: View) -> Blocks:
    return _every_place(view, of_users=False)


def gains(view: View) -> Blocks:
    for place in view.places(featured=True):
        table = group_rows(place, "subgroup_gains", True, **lead_measure(place, True))
        if (valued := table.dropna(subset="difference")).empty:
            continue
        top = where(valued, model=valued["model"].iloc[0])
        most, least = records(top.loc[[top["difference"].idxmax(), top["difference"].idxmin()]])
        yield Text(
            f"On {place.title}, {most.model} differs from {most.baseline} by {words.stated(most, 'difference')} where "
            f"{most.attribute} is “{most.group}”, and by {words.stated(least, 'difference')} where {least.attribute} "
            f"is “{least.group}”. These are its best and worst groups in {words.measure_of(most)}."
        )
        caption = f"Each model’s {words.measure_of(most)} minus that of {most.baseline}"
        caption += f", with paired, uncorrected {place.intervals}."
        yield _by_group(table, "difference", caption, "Differences by group")


def adjusted(view: View) -> Blocks:
    for place in view.places("ratings", featured=True):
        table = place.ordered(place.table("regression", **lead_measure(place, True)))
        if table.empty:
            continue
        clear = table[(table["p_adjusted"] < view.alpha) & table["group"].notna()]
        said = [
            f"{row.model} scores {words.stated(row, 'coefficient')} where {row.attribute} is “{row.group}”, against "
            f"“{row.reference_group}”"
            for row in records(clear.loc[clear["coefficient"].abs().nlargest(3).index])
        ]
        yield Text(f"On {place.title}, after adjustment, {'; '.join(said) or 'no group differs significantly'}.")
        terms = table.assign(group=(table["group"] + " against " + table["reference_group"]).fillna("per unit"))
        caption = (
            f"Coefficients for {words.measure_of(records(table)[0])}, with {place.intervals}; n = "
            f"{table['n'].max():,} users. Bold ones are significant after Holm’s correction over a model’s terms."
        )
        bold = table["p_adjusted"] < view.alpha
        yield crosstab(
            terms.assign(bold=bold),
            {"attribute": "Attribute", "group": "Term"},
            "model",
            "coefficient",
            caption,
            "Coefficients",
        )
    skipped = where(view.table("findings"), code="regression_skipped")
    yield from (Text(row.message) for row in records(skipped))


SECTIONS = (users, gains, adjusted, items)
