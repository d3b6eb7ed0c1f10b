"""What a site may show of the generators and of the best of N, without giving a rater away."""

import numpy as np

from tastebook.core.arrays import Floats
from tastebook.core.data import NOT_GIVEN, Rows
from tastebook.engine.item_means import ItemMeans
from tastebook.engine.scoring import Scorer
from tastebook.stats.disclosure import FEWEST


def _scored_rows(scorer: Scorer) -> Rows:
    """Return the rows that any draw scores."""
    scored = np.zeros(len(scorer.panel.rows), dtype=bool)
    for keep, _ in scorer.draws:
        scored[keep] = True
    return scorer.panel.rows.take(scored)


def _share_of_image(rows: Rows) -> Floats:
    """Return each rating's weight in its image's mean."""
    return 1 / np.bincount(rows["item"])[rows["item"]]


def _admit_generators(scorer: Scorer, site: ItemMeans) -> set[str]:
    """Add the generators' means or strengths to what the site shows, and name those that fit."""
    dataset = scorer.panel.dataset
    attributes = {each.name: each for each in dataset.attributes if each.unit == "item"}
    if "generator" not in attributes:
        return set()
    generator = attributes["generator"]
    names = np.array(generator.groups, dtype=object)
    rows = _scored_rows(scorer)
    named = (names != NOT_GIVEN)[np.array(generator.sides(rows))].all(axis=0)
    rows = rows.take(named)
    sides = generator.sides(rows)

    if scorer.info.kind == "ratings":
        weights = _share_of_image(rows)
        sizes = np.bincount(generator.codes[np.unique(rows["item"])], minlength=len(names))
    else:
        # Each generator's wins are the sufficient statistic of the Bradley–Terry model.
        weights = np.ones(len(rows))
        unlike = sides[0] != sides[1]
        sizes = np.bincount(np.append(sides[0][unlike], sides[1][unlike]), minlength=len(names))
    min_size = scorer.settings.min_group_size
    return set(names[site.admit(rows, sides, weights, sizes >= min_size, min_size)])


def publishable_generators(scorer: Scorer) -> set[str]:
    """Name the generators whose means or strengths a site may show."""
    return _admit_generators(scorer, ItemMeans(scorer))


def picks_expose_raters(scorer: Scorer, most_candidates: int) -> bool:
    """Return whether the mean of a random pick, beside the other means, isolates a rater or two.

    That mean leaves out the prompts with too few images, so the total less it gives their ratings.
    """
    rows = _scored_rows(scorer)
    raters_per_image = np.bincount(scorer.panel.dataset.splits[scorer.panel.split]["item"])
    all_scored = len(rows) == raters_per_image.sum()
    well_rated = raters_per_image[rows["item"]].min() >= FEWEST
    if not scorer.info.has_users or (all_scored and well_rated):
        return False

    first_of_image = np.unique(rows["item"], return_index=True)[1]
    prompt_size = np.bincount(rows["cluster"][first_of_image])[rows["cluster"]]
    weights = _share_of_image(rows) / prompt_size * (prompt_size >= most_candidates)
    site = ItemMeans(scorer)
    _admit_generators(scorer, site)
    one_group = np.zeros(len(rows), dtype=np.int64)
    return not site.admit(rows, [one_group], weights, np.array([True]), FEWEST)[0]
