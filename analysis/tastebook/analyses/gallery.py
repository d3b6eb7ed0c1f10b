"""Each image's mean rating and rank error, and the images that are worth a look."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import working_unit
from tastebook.core.columns import TIE
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.stats.disclosure import FEWEST, raters_by_group

_MOST = 12


def _images(scorer: Scorer) -> pd.DataFrame:
    """By item code: the mean rating, the raters' standard deviation, and their number."""
    rows = scorer.aligned_split.rows
    unit = working_unit(rows["rating"])
    by_image = pd.Series(rows["rating"] / unit).groupby(rows["item"])
    images = by_image.agg(rating="mean", spread="std", n="size")
    return images.assign(rating=images["rating"] * unit, spread=images["spread"] * unit)


def _percentile(values: pd.Series) -> pd.Series:
    values = values / working_unit(values.to_numpy())
    return (values.round(10).rank() - 0.5) / values.count()


def _scores(scorer: Scorer, model: str) -> pd.Series:
    """Each image's mean score. A personalised model's is over the people who rated it."""
    each = (
        pd.Series(scorer.outputs(model, run, draw), scorer.draws[draw][1]["item"])
        for passes in scorer.run_draw_pairs(model)
        for run, draw in passes
    )
    return pd.concat(each).groupby(level=0).mean()


def _errors(scorer: Scorer, model: str, images: pd.DataFrame) -> pd.Series:
    scores = _scores(scorer, model).reindex(images.index).dropna()
    return _percentile(scores) - _percentile(images["rating"][scores.index])


class ItemValue(NamedTuple):
    item_id: str
    rating: float
    spread: float
    n: int
    rank_error: float


def _with_enough_raters(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    return table[table["n"] >= FEWEST]


@table(
    "item_values",
    rows=ItemValue,
    sees="model",
    publish=_with_enough_raters,
    kind="ratings",
    download=False,
)
def item_values(scorer: Scorer, model: str) -> Iterator[ItemValue]:
    """Each image's mean rating, the raters' spread, and its percentile by the model less that by people."""
    images = _images(scorer)
    images = images.assign(error=_errors(scorer, model, images)).dropna(subset="error")
    ids = scorer.aligned_split.dataset.items.index[images.index]
    return map(ItemValue, ids, *(images[column].tolist() for column in images))


class Pick(NamedTuple):
    """`value` is what it was picked by. In a pair, `item_id` is the image that people preferred."""

    selection: str
    model_a: str | None
    model_b: str | None
    position: int
    item_id: str
    item_b: str | None
    prompt: str
    rating: float
    value: float
    n: int


def _picks(
    scorer: Scorer, selection: str, images: pd.DataFrame, by: pd.Series, *models: str
) -> Iterator[Pick]:
    """The images with the highest values, or for models, those furthest from 0."""
    items = scorer.aligned_split.dataset.items
    model_a, model_b, *_ = *models, None, None
    order = (by[by != 0].abs() if models else by).dropna().nlargest(_MOST).index
    for position, (code, value) in enumerate(by[order].items(), 1):
        prompt = items["prompt"].iloc[code] if "prompt" in items else ""
        rating, n = images.loc[code, ["rating", "n"]]
        yield Pick(
            selection,
            model_a,
            model_b,
            position,
            items.index[code],
            None,
            prompt,
            rating,
            value,
            int(n),
        )


def _complementary_images(scorer: Scorer, images: pd.DataFrame) -> list[int]:
    """List the images to withhold so that a mean less the shown images is not one or two raters'.

    `images` are those with enough raters. The means are the split's, and each group of images'.
    """
    rows = scorer.aligned_split.rows
    left_out = ~np.isin(rows["item"], images.index)
    groupings = [
        each.codes for each in scorer.aligned_split.dataset.attributes if each.unit == "item"
    ]
    groupings.append(np.zeros(len(scorer.aligned_split.dataset.items), dtype=np.int64))
    # The most middling image is the least likely to be missed among the extremes.
    extremity = (images["rating"] - images["rating"].median()).abs()

    withheld: list[int] = []
    for codes in groupings:
        groups = codes[rows["item"][left_out]]
        raters = raters_by_group(groups, rows["user"][left_out], int(codes.max()) + 1)
        middling = extremity.groupby(codes[images.index]).idxmin()
        exposed = np.flatnonzero((raters > 0) & (raters < FEWEST))
        withheld += middling[middling.index.isin(exposed)].tolist()
        left_out |= np.isin(rows["item"], withheld)
    return withheld


def _of_ratings(scorer: Scorer, models: list[str], for_site: bool) -> Iterator[Pick]:
    images = _images(scorer)
    if scorer.info.has_users:  # the mean of one or two would be a person's own rating
        images = images[images["n"] >= FEWEST]
    errors = {model: _errors(scorer, model, images) for model in models}
    if for_site and scorer.info.has_users:
        withheld = _complementary_images(scorer, images)
        images = images.drop(withheld)
        errors = {model: error.drop(withheld, errors="ignore") for model, error in errors.items()}
    yield from _picks(scorer, "liked most", images, images["rating"])
    yield from _picks(scorer, "liked least", images, -images["rating"])
    yield from _picks(scorer, "most disputed", images, images["spread"][images["spread"] > 0])
    for model, error in errors.items():
        yield from _picks(scorer, "worst misses", images, error, model)
    for a, b in combinations(models[:2], 2):
        yield from _picks(scorer, "differ", images, errors[a] - errors[b], a, b)


def _of_pairs(scorer: Scorer, models: list[str], for_site: bool) -> Iterator[Pick]:
    dataset, rows = scorer.aligned_split.dataset, scorer.draws[0][1]
    decided, first = rows["label"] < TIE, rows["item"] < rows["item_b"]
    sides = np.sort([rows["item"], rows["item_b"]], axis=0)
    for model in (
        model for model in models if not scorer.aligned_split.predictions[model].verdicts
    ):
        scores = np.mean(
            [
                scorer.outputs(model, *passes[0])
                for passes in scorer.run_draw_pairs(model)
                if not passes[0][1]
            ],
            axis=0,
        )
        votes = pd.DataFrame(
            {
                "low": sides[0],
                "high": sides[1],
                "won": (rows["label"] == 0) == first,
                "gap": (scores[:, 0] - scores[:, 1]) * np.where(first, 1, -1),
                "pair": rows["pair"],
                "user": rows["user"],
            }
        )[decided]
        pairs = votes.groupby(["low", "high"], as_index=False).agg(
            share=("won", "mean"),
            gap=("gap", "mean"),
            n=("won", "size"),
            pair=("pair", "first"),
            raters=("user", "nunique"),
        )
        if for_site and scorer.info.has_users:  # count people, since one may vote many times
            pairs = pairs[pairs["raters"] >= FEWEST].copy()
        pairs["against"] = -pairs["gap"] * np.sign(pairs["share"] - 0.5)
        for position, row in enumerate(
            pairs[pairs["against"] > 0].nlargest(_MOST, "against").itertuples(), 1
        ):
            winner, loser = (row.low, row.high) if row.share > 0.5 else (row.high, row.low)
            prompt = dataset.items["prompt"].iloc[winner] if "prompt" in dataset.items else ""
            prompt = prompt if dataset.pair_prompts is None else dataset.pair_prompts[row.pair]
            share, ids = max(row.share, 1 - row.share), dataset.items.index[[winner, loser]]
            yield Pick(
                "confident mistakes",
                model,
                None,
                position,
                ids[0],
                ids[1],
                prompt,
                share,
                row.against,
                row.n,
            )


@table("gallery", rows=Pick, sees="panel", publish="whole", download=False)
def gallery(
    scorer: Scorer, *, of: list[str] | None = None, for_site: bool = False
) -> Iterator[Pick]:
    """The images that people liked most, least and most unevenly, and the worst mistakes of the models in `of`."""
    models = [model for model in scorer.aligned_split.predictions if of is None]
    models += [model for model in of or () if model in scorer.aligned_split.predictions]
    if scorer.info.kind == "ratings":
        return _of_ratings(scorer, models, for_site)
    return _of_pairs(scorer, models, for_site)


@table("favourites", rows=Pick, sees="split", publish="never", kind="ratings", download=False)
def favourites(scorer: Scorer, *, user: str | None = None) -> Iterator[Pick]:
    """One rater's favourite images, and the others' among the same. By default, the rater who rated most."""
    rows, users = scorer.aligned_split.rows, scorer.aligned_split.dataset.users.index
    if not scorer.info.has_users or (user is not None and str(user) not in users):
        return
    own = rows["user"] == (
        np.bincount(rows["user"]).argmax() if user is None else users.get_loc(str(user))
    )
    theirs = pd.DataFrame({"rating": rows["rating"][own], "n": 1}, rows["item"][own])
    others = (
        pd.Series(rows["rating"][~own]).groupby(rows["item"][~own]).agg(rating="mean", n="size")
    )
    if len(others := others.reindex(theirs.index).dropna()):
        yield from _picks(scorer, "one rater", theirs, theirs["rating"])
        yield from _picks(scorer, "the others", others, others["rating"])
