"""How far do people agree with each other?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.analyses.agreement import FLAGS
from tastebook.chapters.common.model_tables import crosstab
from tastebook.core.columns import ACCURACY
from tastebook.core.data import ALL
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_UNITS
from tastebook.render import words
from tastebook.render.blocks import Blocks, Cell, FormattedTable
from tastebook.render.rows import by, records, where
from tastebook.render.verbs import describes, tabulates
from tastebook.stats.carelessness import ENOUGH_REPEATS
from tastebook.stats.disclosure import FEWEST
from tastebook.stats.metrics import CORE_METRICS
from tastebook.subset import Subset

_NAMES = {
    "icc_2_1": "ICC(2,1): one rater",
    "icc_2_k": "ICC(2,k): an image’s mean rating",
    "krippendorff_alpha": "Krippendorff’s alpha",
    **{f"crowd_{metric.name}": f"Crowd {metric.label}" for metric in CORE_METRICS},
    f"crowd_{ACCURACY}": "Crowd pairwise accuracy (half rule)",
    "ceiling_plcc": "Ceiling: PLCC with one rating",
    "ceiling_plcc_as_scored": "Ceiling: PLCC with the ratings as scored",
    "individual_share": "Share of stable taste that is individual",
}


def _first_split(view: Subset, table: pd.DataFrame) -> tuple[str, dict[str, Any]]:
    split = table["split"].iloc[0]
    return "" if split == ALL else f"for {view.info.label(split)}, ", by(
        where(table, split=split).dropna(subset="value"), "statistic"
    )


@describes("agreement", per="dataset", kind="ratings")
def _on_ratings(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    (title, found), said = _first_split(view, table), []
    if icc := found.get("icc_2_1"):
        said.append(
            f"{max(icc.value, 0):.0%} of the variance in ratings is shared between people (ICC {words.stated(icc)})"
        )
    if crowd := found.get("crowd_srocc"):
        said.append(
            f"the mean of the other raters predicts a user with SROCC {words.stated(crowd)}"
        )
    if said:
        yield words.capital(f"{title}{', and '.join(said)}.")


@describes("agreement", per="dataset", kind="ratings")
def _ceiling(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    if len(ceilings := where(table, statistic="ceiling_plcc").dropna(subset="value")):
        split = ceilings.loc[ceilings["n"].idxmax(), "split"]
        found = by(where(table, split=split).dropna(subset="value"), "statistic")
        said = (
            f"From {found['ceiling_plcc'].n:,} repeated ratings in {view.only_split(view.dataset, split).title}, no model "
            f"could predict a single rating with a PLCC above {words.stated(found['ceiling_plcc'])}."
        )
        if share := found.get("individual_share"):
            said += f" Of what is stable in a person’s ratings, a share of {words.stated(share)} is their own taste."
        yield said


@describes("agreement", per="dataset", kind="pairs")
def _on_pairs(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    title, found = _first_split(view, table)
    if votes := found.get(f"crowd_{ACCURACY}"):
        yield (
            f"{words.capital(title)}{words.share(votes.value)} of {votes.n:,} decisive votes side with the "
            "majority of the other "
            "votes on the same two images."
        )


@tabulates("agreement", per="dataset")
def _by_split(view: Subset, table: pd.DataFrame) -> Blocks:
    scale = {"pairs": "nominal", "ratings": "on the interval scale"}[view.dataset.kind]
    caption = f"Agreement in each split, with {view.interval_name()}. Alpha is {scale}."
    caption += (
        " “all” is every split together."
        if ALL in set(table["split"]) - set(view.dataset.scored)
        else ""
    )
    named = table.assign(
        statistic=table["statistic"].map(_NAMES), split=table["split"].map(view.info.label)
    )
    yield crosstab(named, {"statistic": "Statistic"}, "split", "value", caption)


def _unchecked(table: pd.DataFrame) -> str:
    """Return a sentence on the raters whose consistency could not be checked, if there are any."""
    rows = records(where(table, flag="inconsistent"))
    if not rows or "checked" not in table:  # older stored results lack the column
        return ""
    row = rows[0]
    if row.checked == 0:
        return (
            f" The check for inconsistent raters could not run: it needs {MIN_UNITS} raters who "
            f"each gave varied ratings to {ENOUGH_REPEATS} images twice."
        )
    if row.checked < row.users:
        return (
            f" Only {pluralise(row.checked, 'rater')} could be checked for inconsistency, which needs "
            f"varied ratings of {ENOUGH_REPEATS} images that were each rated twice."
        )
    return ""


@describes("rater_flags", per="dataset")
def _counts(view: Subset, table: pd.DataFrame) -> Iterator[str]:
    flagged = [f"{row.n:,} {FLAGS[row.flag]}" for row in records(table) if row.n]
    users = pluralise(table["users"].max(), "rater")
    outcome = words.listed(flagged) if flagged else "none is flagged"
    yield f"Of the {users} in {view.title}, {outcome}.{_unchecked(table)}"


@tabulates("flagged")
def _without(place: Subset, table: pd.DataFrame) -> Blocks:
    first = records(table)[0]
    opening = (
        f"{words.capital(place.name_of_measure_in(table))} on {place.title}, with and without "
        f"{pluralise(first.flagged, 'flagged rater')}"
    )
    if first.flagged >= FEWEST or place.info.per_user_detail:
        caption, cells = (
            f"{opening}; {place.interval_name()}.",
            [words.cell(row) for row in records(table)],
        )
    else:
        caption = f"{opening}. The second is rounded or withheld, since it would give them away."
        cells = [
            Cell(
                format(row.value, ".0%" if words.in_percent(row) else ".2f")
                if pd.notna(row.value)
                else words.NO_VALUE
            )
            for row in records(table)
        ]
    rows = [
        [row.model, words.number(row.value_with_them, words.in_percent(row)), cell]
        for row, cell in zip(records(table), cells, strict=True)
    ]
    yield FormattedTable(caption, ["Model", "All raters", "Without them"], rows)
