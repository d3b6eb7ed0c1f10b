"""The k-shot table of a paper."""

from tastebook.core.errors import count
from tastebook.render.league import Named
from tastebook.render.tabular import best, crosstab
from tastebook.render.view import View
from tastebook.render.words import GAINED


def _kshot(place: View) -> Named:
    table = place.rows("kshot", metric="srocc")
    if not table["few_shot"].any():
        return
    table = table[table["k"].isin(table["k"][table["few_shot"]])].sort_values("k", kind="stable")
    marks = ((table["p_adjusted"] < place.alpha) & (table["gain"] > 0)).map({True: GAINED, False: ""})
    caption = (
        f"User SROCC on {place.title} given k ratings of each user, on the same query rows at every k; n = "
        f"{count(int(table['n'].max()), 'user')}. The best at each k is bold. {GAINED} marks a significant "
        f"gain over the model’s smallest k (paired test at the {100 * place.alpha:g}% level, Holm-corrected over k)."
    )
    table = table.assign(bold=best(place, table, "k"), mark=marks, k="k = " + table["k"].astype(str))
    yield place.name("kshot"), crosstab(table, {"model": "Model"}, "k", "value", caption)


def tables(view: View) -> Named:
    for place in view.places(validation=False):
        yield from _kshot(place)
