"""How far people agree with each other."""

from tastebook.core.columns import ACCURACY
from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Heading, Text
from tastebook.presentation.rows import by, where
from tastebook.presentation.tabular import crosstab
from tastebook.presentation.view import Place, View

_NAMES = {
    "icc_2_1": "ICC(2,1): one rater",
    "icc_2_k": "ICC(2,k): an image’s mean rating",
    "krippendorff_alpha": "Krippendorff’s alpha",
    **{
        f"crowd_{metric}": f"Crowd {name}" + " (half rule)" * (metric == ACCURACY)
        for metric, name in words.METRIC_NAMES.items()
    },
}


def applies(view: View) -> bool:
    return bool(view.table("agreement")["value"].notna().any())


def statistics(view: View) -> Blocks:
    for dataset in view.datasets():
        table = where(view.table("agreement"), dataset=dataset.name).dropna(subset="value")
        if table.empty:
            continue
        place = Place(view, dataset, table["split"].iloc[0])
        found, said = by(where(table, split=place.split), "statistic"), []
        if icc := found.get("icc_2_1"):
            said.append(
                f"{max(icc.value, 0):.0%} of the variance in ratings is shared between people (ICC {words.stated(icc)})"
            )
        if crowd := found.get("crowd_srocc"):
            said.append(f"the mean of the other raters predicts a user with SROCC {words.stated(crowd)}")
        if dataset.kind == "pairs" and (votes := found.get(f"crowd_{ACCURACY}")):
            said.append(
                f"{words.share(votes.value)} of {votes.n:,} decisive votes side with the majority of the other votes "
                "on the same two images"
            )
        yield Heading(dataset.name)
        if said:
            yield Text(f"On {place.title}, {', and '.join(said)}.")
        scale = "nominal" if dataset.kind == "pairs" else "on the interval scale"
        caption = f"Agreement in each split, with {place.intervals}. Alpha is {scale}."
        yield crosstab(
            table.assign(statistic=table["statistic"].map(_NAMES)),
            {"statistic": "Statistic"},
            "split",
            "value",
            caption,
        )


SECTIONS = (statistics,)
