"""Agreement in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.columns import ACCURACY
from tastebook.core.data import ALL
from tastebook.render import words
from tastebook.render.blocks import Blocks
from tastebook.render.rows import by, where
from tastebook.render.tabular import crosstab
from tastebook.render.verbs import describes, tabulates
from tastebook.render.view import View
from tastebook.stats.metrics import COMPILED

_NAMES = {
    "icc_2_1": "ICC(2,1): one rater",
    "icc_2_k": "ICC(2,k): an image’s mean rating",
    "krippendorff_alpha": "Krippendorff’s alpha",
    **{f"crowd_{metric.name}": f"Crowd {metric.label}" for metric in COMPILED},
    f"crowd_{ACCURACY}": "Crowd pairwise accuracy (half rule)",
    "ceiling_plcc": "Ceiling: PLCC with one rating",
    "ceiling_plcc_as_scored": "Ceiling: PLCC with the ratings as scored",
    "individual_share": "Share of stable taste that is individual",
}


def _first_split(view: View, table: pd.DataFrame) -> tuple[str, dict[str, Any]]:
    split = table["split"].iloc[0]
    return "" if split == ALL else f"for {view.info.label(split)}, ", by(
        where(table, split=split).dropna(subset="value"), "statistic"
    )


@describes("agreement", per="dataset", kind="ratings")
def _on_ratings(view: View, table: pd.DataFrame) -> Iterator[str]:
    (title, found), said = _first_split(view, table), []
    if icc := found.get("icc_2_1"):
        said.append(
            f"{max(icc.value, 0):.0%} of the variance in ratings is shared between people (ICC {words.stated(icc)})"
        )
    if crowd := found.get("crowd_srocc"):
        said.append(f"the mean of the other raters predicts a user with SROCC {words.stated(crowd)}")
    if said:
        yield words.capital(f"{title}{', and '.join(said)}.")


@describes("agreement", per="dataset", kind="ratings")
def _ceiling(view: View, table: pd.DataFrame) -> Iterator[str]:
    if len(ceilings := where(table, statistic="ceiling_plcc").dropna(subset="value")):
        split = ceilings.loc[ceilings["n"].idxmax(), "split"]
        found = by(where(table, split=split).dropna(subset="value"), "statistic")
        said = (
            f"From {found['ceiling_plcc'].n:,} repeated ratings in {view.at(view.dataset, split).title}, no model "
            f"could predict a single rating with a PLCC above {words.stated(found['ceiling_plcc'])}."
        )
        if share := found.get("individual_share"):
            said += f" Of what is stable in a person’s ratings, a share of {words.stated(share)} is their own taste."
        yield said


@describes("agreement", per="dataset", kind="pairs")
def _on_pairs(view: View, table: pd.DataFrame) -> Iterator[str]:
    title, found = _first_split(view, table)
    if votes := found.get(f"crowd_{ACCURACY}"):
        yield (
            f"{words.capital(title)}{words.share(votes.value)} of {votes.n:,} decisive votes side with the "
            "majority of the other "
            "votes on the same two images."
        )


@tabulates("agreement", per="dataset")
def _by_split(view: View, table: pd.DataFrame) -> Blocks:
    scale = {"pairs": "nominal", "ratings": "on the interval scale"}[view.dataset.kind]
    caption = f"Agreement in each split, with {view.intervals()}. Alpha is {scale}."
    caption += " “all” is every split together." if ALL in set(table["split"]) - set(view.dataset.scored) else ""
    named = table.assign(statistic=table["statistic"].map(_NAMES), split=table["split"].map(view.info.label))
    yield crosstab(named, {"statistic": "Statistic"}, "split", "value", caption)
