"""What people preferred."""

from tastebook.presentation import words
from tastebook.presentation.blocks import Blocks, Chart, Heading, Text
from tastebook.presentation.rows import records, where
from tastebook.presentation.tabular import crosstab
from tastebook.presentation.view import View

_GROUPS_IN_A_FIGURE = 30


def applies(view: View) -> bool:
    return bool(len(view.table("preferences")))


def preferred(view: View) -> Blocks:
    for place in view.places(featured=True):
        table = place.table("preferences")
        if (overall := where(table, by=None)).empty:
            continue
        pairs = place.dataset.kind == "pairs"
        measure = "win rate" if pairs else "mean rating"
        yield Heading(place.title)
        said = []
        for attribute, rows in overall.groupby("attribute", sort=False):
            low, *_, high = records(rows.sort_values("value", kind="stable")) * 2
            said.append(
                f"By {attribute}, the {measure} runs from {words.stated(low)} for {low.group} to {words.stated(high)} "
                f"for {high.group}."
            )
        yield Text(" ".join(said))
        meaning = " A win rate is in percent, over pairs against another group, and a tie is half a win." * pairs
        groups = overall.groupby("attribute")["group"].transform("size")
        shown = overall[groups <= _GROUPS_IN_A_FIGURE].head(_GROUPS_IN_A_FIGURE)
        if len(shown):
            caption = (
                f"{words.capital(measure)} by kind of image on {place.title}, with {place.intervals}. "
                f"The number of {place.dataset.kind} follows each name.{meaning}"
            )
            yield Chart(place.name("preferences"), "preferences", shown, caption)
        for attribute, rows in table.groupby("attribute", sort=False):
            rows = rows.assign(by=rows["by"].fillna("everyone"), by_group=rows["by_group"].fillna(""))
            caption = (
                f"{words.capital(measure)} by {attribute}, with {place.intervals}.{meaning} "
                f"Groups of fewer than {view.settings.min_group_size} users are not shown."
            )
            labels = {"by": "Users by", "by_group": "Group"}
            yield crosstab(rows, labels, "group", "value", caption, f"By {attribute}, for each group of users")


SECTIONS = (preferred,)
