"""The tables of a paper: best value bold, significance marked, and both explained in the caption."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from tastebook.core.columns import ACCURACY, TIE_RULES
from tastebook.core.files import slug
from tastebook.presentation import words
from tastebook.presentation.blocks import Cell, Table
from tastebook.presentation.gaps import lead_measure
from tastebook.presentation.rows import by, records, where
from tastebook.presentation.standing import versus
from tastebook.presentation.tabular import Column, crosstab, grid, protocol_notes, reported, reported_note, split_spans
from tastebook.presentation.view import Place, View
from tastebook.stats.holm import holm

Named = Iterator[tuple[str, Table]]
_DAGGER = "†"


def _marked(column: Column, models: Sequence[str], reference: str | None) -> set[str]:
    """The models that differ significantly from the reference, or else from the column's best."""
    view, values = column.place.view, column.rows("metrics")
    values = values[values["model"].isin(models)].dropna(subset="value")
    if values.empty:
        return set()
    tests = versus(column.rows("comparisons"), reference or values["model"].iloc[values["value"].argmax()])
    tests = tests[tests["model_a"].isin(models)]
    # A reference other than the study's makes a family of its own: this table's comparisons with it.
    adjusted = holm(tests["p_value"]) if reference not in (None, view.reference) else tests["p_adjusted"]
    return set(tests["model_a"][adjusted < view.alpha])


def _caveats(view: View, shown: pd.DataFrame) -> str:
    """What makes a value in the table flattering travels with it into the paper."""
    causes = {
        "home_advantage": "{model} was trained on {dataset}",
        "optimised_images": "{dataset} has images optimised for {model}",
    }
    cells = by(shown, "dataset", "model")
    found = [row for row in records(view.table("findings")) if row.code in causes and (row.dataset, row.model) in cells]
    said = dict.fromkeys(causes[row.code].format(model=row.model, dataset=row.dataset) for row in found)
    return f" Note that {words.listed(said)}." if said else ""


def _models_table(
    view: View, columns: list[Column], header: list[str], opening: str, models: Sequence[str], reference: str | None
) -> Table | None:
    found = [rows[rows["model"].isin(models)] for rows in (column.rows("metrics") for column in columns)]
    shown = pd.concat(found)
    if shown.empty:
        return None
    present = [model for model in models if model in set(shown["model"])]
    marks = [_marked(column, models, reference) for column in columns]
    rows: list[list[Cell | str]] = [
        [
            model,
            *(
                replace(cell, mark=_DAGGER) if isinstance(cell, Cell) and model in marked else cell
                for cell, marked in zip(cells, marks, strict=True)
            ),
        ]
        for model, *cells in grid(pd.DataFrame({"model": present}), found, absent=words.NO_VALUE)
    ]
    if shown["ci_low"].notna().any():
        whom = f"differs significantly from {reference}" if reference else "is significantly worse than the best"
        family = f"the comparisons with {reference}" if reference else "all pairs of the study’s models"
        method = f"paired jackknife test at the {100 * view.alpha:g}% level, Holm-corrected over {family}"
        tests = f" {_DAGGER} marks a value that {whom} ({method})."
    else:
        tests = " Differences are untested."
    dash = " A dash means not run." * any(words.NO_VALUE in row for row in rows)
    caption = f"{opening} The best value is bold.{tests}{dash}"
    caption += protocol_notes(shown) + _caveats(view, shown) + reported_note(columns)
    return Table(caption, ["Model", *header], rows + reported(columns))


def _result_tables(view: View, models: Sequence[str], reference: str | None, datasets: Sequence[str]) -> Named:
    places = [place for place in view.places(featured=True) if not datasets or place.dataset.name in datasets]
    for dataset in view.datasets("ratings"):
        own = [place for place in places if place.dataset == dataset]
        measures = [
            (level, metric) for level in ("user", "population")[not dataset.has_users :] for metric in ("srocc", "plcc")
        ]
        columns = [Column(place, level, metric) for place in own for level, metric in measures]
        header = [words.capital(words.measure(column.level, column.metric)) for column in columns]
        opening = (
            f"Correlation with ratings on {dataset.name}."
            + " The user level is the mean of per-user correlations." * dataset.has_users
            + " The population level compares each image’s mean prediction with its mean rating."
        )
        if own and (table := _models_table(view, columns, header, opening, models, reference)):
            yield slug("ratings", dataset.name), replace(table, spans=split_spans(own, len(measures)))
    paired = [place for place in places if place.dataset.kind == "pairs"]
    if paired:
        columns = [Column(place, "pair", ACCURACY, place.dataset.ties) for place in paired]
        opening = "Accuracy on pairs in percent, by data set, under the tie rule that heads each column."
        if table := _models_table(
            view, columns, [f"{column.ties} rule" for column in columns], opening, models, reference
        ):
            yield "pairs", replace(table, spans=[("", 1), *((place.title, 1) for place in paired)])
    for place in paired:
        used = where(place.table("metrics"), level="pair")
        rules: list[str] = [rule for rule in TIE_RULES if rule in set(used["ties"])]
        thresholds = used["tie_threshold"].dropna().unique()
        t = f"t = {thresholds[0]:g}" if len(thresholds) == 1 else f"t tuned on {place.dataset.tie_threshold}"
        opening = f"Accuracy in percent on {place.title} under each tie rule."
        opening += f" The pickapic rule has {t}." if len(thresholds) else ""
        columns = [Column(place, "pair", ACCURACY, rule) for rule in rules]
        if rules and (table := _models_table(view, columns, rules, opening, models, reference)):
            yield place.name("rules"), table


def _best(table: pd.DataFrame, *within: str) -> pd.Series:
    return table["value"] == table.groupby(list(within), sort=False)["value"].transform("max")


def _subgroups(place: Place) -> Named:
    lead = lead_measure(place, of_users=True)
    table = place.table("subgroups", unit="user", **lead).dropna(subset="value")
    if table.empty:
        return
    tests = place.table("subgroup_tests", **lead)
    worst = by(tests[tests["p_adjusted"] < place.view.alpha], "model", "attribute", "worst_group")
    marks = [_DAGGER * ((row.model, row.attribute, row.group) in worst) for row in records(table)]
    caption = (
        f"{words.capital(words.measure_of(records(table)[0]))} by group of users on {place.title}. The best model for "
        f"each group is bold. {_DAGGER} marks a model’s worst group where that attribute’s groups differ significantly "
        f"({100 * place.view.alpha:g}% level, Holm-corrected over attributes). Groups of fewer than "
        f"{place.view.settings.min_group_size} users are not shown."
    )
    labels = {"attribute": "Attribute", "group": "Group", "size": "Users"}
    yield (
        place.name("subgroups"),
        crosstab(table.assign(bold=_best(table, "attribute", "group"), mark=marks), labels, "model", "value", caption),
    )


def _kshot(place: Place) -> Named:
    table = place.table("kshot", metric="srocc")
    if not table["few_shot"].any():
        return
    table = table[table["k"].isin(table["k"][table["few_shot"]])].sort_values("k", kind="stable")
    marks = ((table["p_adjusted"] < place.view.alpha) & (table["gain"] > 0)).map({True: _DAGGER, False: ""})
    caption = (
        f"User SROCC on {place.title} given k ratings of each user, on the same query rows at every k; n = "
        f"{table['n'].max():,} users. The best at each k is bold. {_DAGGER} marks a significant gain over the model’s "
        f"smallest k (paired test at the {100 * place.view.alpha:g}% level, Holm-corrected over k)."
    )
    table = table.assign(bold=_best(table, "k"), mark=marks, k="k = " + table["k"].astype(str))
    yield place.name("kshot"), crosstab(table, {"model": "Model"}, "k", "value", caption)


def paper_tables(view: View) -> Named:
    """Yield each table under its file name."""
    labels = [model.label for model in view.models]
    yield from _result_tables(view, labels, view.reference if view.reference in labels else None, ())
    for place in view.places(featured=True):
        yield from _subgroups(place)
        yield from _kshot(place)
    whole = View(view.source, [replace(model, label=view.labels[model.name]) for model in view.info.models])
    for named in view.info.tables:
        models = [view.labels[name] for name in dict.fromkeys([*named.models, *filter(None, [named.reference])])]
        for name, table in _result_tables(whole, models, view.labels.get(named.reference or ""), named.datasets):
            yield f"{slug(named.name)}-{name}", replace(table, caption=f"{named.caption} {table.caption}".strip())
