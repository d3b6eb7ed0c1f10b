"""A paper's tables of accuracy on pairs."""

from dataclasses import replace

from tastebook.core.columns import ACCURACY, TIE_RULES, Measure
from tastebook.render.league import Listing, Named, each_listing, league
from tastebook.render.tabular import Column
from tastebook.render.view import View


def _pairs(listing: Listing) -> Named:
    places = [one for one in listing.view.places("pairs", validation=False) if listing.has(one.dataset.headline)]
    columns = [Column(place, place.dataset.headline) for place in places]
    opening = "Accuracy on pairs in percent, by data set, under the tie rule that heads each column."
    if places and (table := league(listing, columns, [f"{place.dataset.ties} rule" for place in places], opening)):
        yield "pairs", replace(table, spans=[("", 1), *((place.title, 1) for place in places)])
    for place in places:
        used = place.rows("metrics", level="pair")
        rules: list[str] = [rule for rule in TIE_RULES if rule in set(used["ties"])]
        thresholds = used["tie_threshold"].dropna().unique()
        t = f"t = {thresholds[0]:g}" if len(thresholds) == 1 else f"t tuned on {place.dataset.tie_threshold}"
        opening = f"Accuracy in percent on {place.title} under each tie rule."
        opening += f" The pickapic rule has {t}." if len(thresholds) else ""
        columns = [Column(place, Measure("pair", ACCURACY, rule)) for rule in rules]
        if rules and (table := league(listing, columns, rules, opening)):
            yield place.name("rules"), table


def tables(view: View) -> Named:
    return each_listing(view, _pairs)
