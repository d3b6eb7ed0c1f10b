"""Differences between models, and the groups that cannot be told apart."""

import pandas as pd

from tastebook.core.errors import count
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Table, Text
from tastebook.presentation.rows import records
from tastebook.presentation.standing import alike_groups, versus
from tastebook.presentation.view import Place, View


def applies(view: View) -> bool:
    return bool(view.table("comparisons")["p_value"].notna().any())


def _tests(place: Place, rows: pd.DataFrame, folded: str) -> Table:
    family = "all pairs of models"
    if (rows["family"] == "reference").any():
        family = f"the comparisons with {place.view.reference}, and any others over all pairs"
    return Table(
        f"Differences in {place.measure}{', in points' * (place.dataset.kind == 'pairs')}. Test: "
        f"{rows['test'].dropna().iloc[0]}. Intervals are for one comparison at a time; adjusted p-values are "
        f"Holm-corrected over {family}.",
        ["Model a", "Model b", "a − b", "p", "Adjusted p"],
        [
            [
                row.model_a,
                row.model_b,
                words.cell(row, "difference"),
                words.p_value(row.p_value),
                words.p_value(row.p_adjusted),
            ]
            for row in records(rows)
        ],
        text_columns=2,
        folded=folded,
    )


def differences(view: View) -> Blocks:
    featured = list(view.places(featured=True))
    for place in view.places():
        tests, ranking = place.headline("comparisons").dropna(subset="p_value"), place.ranking()
        if tests.empty:
            continue
        models = list(ranking["model"])
        anchor = view.reference if view.reference and view.reference in models else models[0]
        clear = int((tests["p_adjusted"] < view.alpha).sum())
        yield Heading(place.title)
        yield Text(
            f"{clear} of {count(len(tests), 'pair')} of models {'differs' if clear == 1 else 'differ'} significantly "
            f"in {place.measure}, at the {100 * view.alpha:g}% level after Holm’s correction."
        )
        if place in featured and len(others := versus(tests, anchor)):
            role = "the reference" if anchor == view.reference else "the leader"
            caption = (
                f"Each model’s {place.measure} minus that of {role}, {anchor}, on {place.title}, with paired "
                f"{place.intervals} that are not corrected for multiple comparisons; n = {ranking['n'].max():,}."
            )
            yield Chart(place.name("differences"), "comparisons", place.ordered(others), caption)
        groups = alike_groups(models, tests, view.alpha)
        yield Table(
            "Two models share a group exactly when the corrected test cannot tell them apart.",
            ["Model", "Groups", words.capital(place.measure)],
            [
                [
                    row.model,
                    ", ".join(str(i + 1) for i, group in enumerate(groups) if row.model in group),
                    words.cell(row),
                ]
                for row in records(ranking)
            ],
            text_columns=2,
        )
        yield _tests(place, tests, "Every comparison")


SECTIONS = (differences,)
