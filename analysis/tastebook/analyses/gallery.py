"""Which images are worth a look?

`item_values` has each image's mean rating, and how far a model misplaces it. `gallery` picks the
extremes: the images that people liked most and least, and those that a model got most wrong.
`favourites` picks one rater's. `chapters/gallery.py` lays the picks out as contact sheets.

An image's code is its position in the data set's `items`. With `for_site`, the picks are for the
published site, and leave out any image that would give one or two raters away.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import working_unit
from tastebook.core.columns import TIE, A
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.stats.disclosure import FEWEST, raters_by_group

# How many images each selection has, at most.
_MAX_PICKS = 12
# How many of them the gallery shows, unless it is asked for another number.
SHOWN_BY_DEFAULT = 6


class ItemValue(NamedTuple):
    item_id: str
    rating: float
    spread: float
    n: int
    rank_error: float


def _with_enough_raters(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Drop the images whose mean would give away the ratings of their one or two raters."""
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
    """Each image's mean rating and spread, and its percentile by the model less that by people."""
    images = _image_ratings(scorer)
    images = images.assign(rank_error=_rank_errors(scorer, model, images))
    images = images.dropna(subset="rank_error")
    return map(
        ItemValue,
        scorer.aligned_split.dataset.items.index[images.index],
        images["rating"].tolist(),
        images["spread"].tolist(),
        images["n"].tolist(),
        images["rank_error"].tolist(),
    )


def _image_ratings(scorer: Scorer) -> pd.DataFrame:
    """Return each image's mean `rating`, their standard deviation `spread` and `n`, by its code."""
    rows = scorer.aligned_split.rows
    # Very large or very small ratings would overflow or vanish when they are squared.
    scale = working_unit(rows["rating"])
    by_image = pd.Series(rows["rating"] / scale).groupby(rows["item"])
    images = by_image.agg(rating="mean", spread="std", n="size")
    return images.assign(rating=images["rating"] * scale, spread=images["spread"] * scale)


def _rank_errors(scorer: Scorer, model: str, images: pd.DataFrame) -> pd.Series:
    """Return each image's percentile by the model less that by people, from −1 to 1.

    Percentiles can be subtracted where a score and a rating, which have other scales, cannot.
    """
    scores = _mean_scores(scorer, model).reindex(images.index).dropna()
    ratings = images["rating"][scores.index]
    return _percentiles(scores) - _percentiles(ratings)


def _mean_scores(scorer: Scorer, model: str) -> pd.Series:
    """Return each image's mean score. A personalised model's is over the people who rated it."""
    scores = []
    for run_draw_pairs in scorer.run_draw_pairs(model):
        for run, draw in run_draw_pairs:
            _, rows = scorer.draws[draw]
            scores.append(pd.Series(scorer.outputs(model, run, draw), index=rows["item"]))
    return pd.concat(scores).groupby(level=0).mean()


def _percentiles(values: pd.Series) -> pd.Series:
    # Rounding lets means tie that differ only by floating-point error.
    scaled = values / working_unit(values.to_numpy())
    ranks = scaled.round(10).rank()
    return (ranks - 0.5) / scaled.count()


class Pick(NamedTuple):
    """One picked image, or pair. `value` is what it was picked by.

    In a pair, `item_id` is the image that people preferred, and `rating` is its share of the votes.
    """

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
    generator: str | None = None
    generator_b: str | None = None
    attribute: str | None = None
    """For a model's mistakes, the attribute of images on which they are most alike."""
    group: str | None = None
    """This image's group of that attribute. In a pair, it is that of the model's choice."""
    group_share: float | None = None
    """That group's share of the split's images."""


@table("gallery", rows=Pick, sees="panel", publish="whole", download=False)
def gallery(
    scorer: Scorer, *, of: list[str] | None = None, for_site: bool = False
) -> Iterator[Pick]:
    """The images most liked, least liked and most disputed, and the mistakes of models in `of`."""
    predictions = scorer.aligned_split.predictions
    wanted = list(predictions) if of is None else of
    models = [model for model in wanted if model in predictions]
    if scorer.info.kind == "ratings":
        yield from _picks_from_ratings(scorer, models, for_site)
        return
    for model in models:
        # A judge gives a verdict and no scores, so none of its mistakes is more confident.
        if not predictions[model].verdicts:
            yield from _with_groups(scorer, list(_confident_mistakes(scorer, model, for_site)))


def _picks_from_ratings(scorer: Scorer, models: list[str], for_site: bool) -> Iterator[Pick]:
    images = _image_ratings(scorer)
    if scorer.info.has_users:  # The mean of one or two raters would give their ratings away.
        images = images[images["n"] >= FEWEST]
    errors = {model: _rank_errors(scorer, model, images) for model in models}
    if for_site and scorer.info.has_users:
        withheld = _complementary_images(scorer, images)
        images = images.drop(withheld)
        errors = {model: error.drop(withheld, errors="ignore") for model, error in errors.items()}

    spreads = images["spread"]
    yield from _top_images(scorer, "liked most", images, images["rating"])
    yield from _top_images(scorer, "liked least", images, -images["rating"])
    yield from _top_images(scorer, "most disputed", images, spreads[spreads > 0])
    for model, error in errors.items():
        misses = _top_images(scorer, "worst misses", images, error, model)
        yield from _with_groups(scorer, list(misses))
    if len(models) >= 2:
        model_a, model_b = models[:2]
        difference = errors[model_a] - errors[model_b]
        yield from _top_images(scorer, "differ", images, difference, model_a, model_b)


def _top_images(
    scorer: Scorer,
    selection: str,
    images: pd.DataFrame,
    values: pd.Series,
    model_a: str | None = None,
    model_b: str | None = None,
) -> Iterator[Pick]:
    """Yield the images with the highest values. A model's errors count in either direction."""
    items = scorer.aligned_split.dataset.items
    sizes = values if model_a is None else values[values != 0].abs()
    top_codes = sizes.dropna().nlargest(_MAX_PICKS).index
    for position, code in enumerate(top_codes, start=1):
        yield Pick(
            selection=selection,
            model_a=model_a,
            model_b=model_b,
            position=position,
            item_id=items.index[code],
            item_b=None,
            prompt=_prompt_of(items, code),
            rating=images.loc[code, "rating"],
            value=values.loc[code],
            n=int(images.loc[code, "n"]),
            generator=_generator_of(scorer, code),
        )


def _generator_of(scorer: Scorer, code: int) -> str | None:
    for attribute in scorer.aligned_split.dataset.attributes:
        if attribute.name == "generator" and attribute.unit == "item":
            return attribute.groups[attribute.codes[code]]
    return None


def _with_groups(scorer: Scorer, mistakes: list[Pick]) -> list[Pick]:
    """Give a model's mistakes their groups of the attribute that sets them apart the most.

    That is the attribute with the group whose share of the mistakes most exceeds its share of the
    split's images. It is a count, and no test.
    """
    if not mistakes:
        return []
    dataset = scorer.aligned_split.dataset
    rows = scorer.aligned_split.rows
    sides = [rows[column] for column in ("item", "item_b") if column in rows.columns]
    in_split = np.unique(np.concatenate(sides))
    item_ids = [pick.item_id if pick.item_b is None else pick.item_b for pick in mistakes]
    missed = dataset.items.index.get_indexer(pd.Index(item_ids))

    described = mistakes
    largest_excess = 0.0
    for attribute in dataset.attributes:
        if attribute.unit != "item" or attribute.parts or attribute.hidden:
            continue
        group_count = len(attribute.groups)
        groups = attribute.codes[missed]
        shares = np.bincount(attribute.codes[in_split], minlength=group_count) / len(in_split)
        shown = groups[:SHOWN_BY_DEFAULT]  # the pattern should hold for what a reader sees
        excess = (np.bincount(shown, minlength=group_count) / len(shown) - shares).max()
        if excess > largest_excess:
            largest_excess = excess
            described = [
                pick._replace(
                    attribute=attribute.name,
                    group=attribute.groups[group],
                    group_share=float(shares[group]),
                )
                for pick, group in zip(mistakes, groups, strict=True)
            ]
    return described


def _prompt_of(items: pd.DataFrame, code: int) -> str:
    return items["prompt"].iloc[code] if "prompt" in items else ""


def _complementary_images(scorer: Scorer, images: pd.DataFrame) -> list[int]:
    """List the images to withhold, against a differencing attack (complementary suppression).

    `images` are those with enough raters to be shown. The mean rating of the split, and of each
    group of images, is published too. Subtracting the shown images from such a mean leaves the
    mean of the others. If those have only one or two raters, one more image is withheld, so that
    the mean which is left over covers more people.
    """
    rows = scorer.aligned_split.rows
    dataset = scorer.aligned_split.dataset
    left_out = ~np.isin(rows["item"], images.index)
    groupings = [attribute.codes for attribute in dataset.attributes if attribute.unit == "item"]
    whole_split = np.zeros(len(dataset.items), dtype=np.int64)
    groupings.append(whole_split)
    # The most middling image is the least likely to be missed among the extremes.
    extremity = (images["rating"] - images["rating"].median()).abs()

    withheld: list[int] = []
    for group_of_item in groupings:
        groups = group_of_item[rows["item"][left_out]]
        raters = raters_by_group(groups, rows["user"][left_out], int(group_of_item.max()) + 1)
        exposed_groups = np.flatnonzero((raters > 0) & (raters < FEWEST))
        most_middling = extremity.groupby(group_of_item[images.index]).idxmin()
        withheld += most_middling[most_middling.index.isin(exposed_groups)].tolist()
        left_out |= np.isin(rows["item"], withheld)
    return withheld


def _confident_mistakes(scorer: Scorer, model: str, for_site: bool) -> Iterator[Pick]:
    """Yield the pairs where a model goes against the majority by the widest margin of scores."""
    dataset = scorer.aligned_split.dataset
    pairs = _votes_and_margins(scorer, model)
    if for_site and scorer.info.has_users:  # Count people, since one may vote many times.
        pairs = pairs[pairs["raters"] >= FEWEST]
    majority_side = np.sign(pairs["share"] - 0.5)
    pairs = pairs.assign(wrong_by=-pairs["margin"] * majority_side)
    mistakes = pairs[pairs["wrong_by"] > 0].nlargest(_MAX_PICKS, "wrong_by")

    for position, row in enumerate(mistakes.itertuples(), start=1):
        lower_won = row.share > 0.5
        winner = row.lower_item if lower_won else row.higher_item
        loser = row.higher_item if lower_won else row.lower_item
        if dataset.pair_prompts is None:
            prompt = _prompt_of(dataset.items, winner)
        else:
            prompt = dataset.pair_prompts[row.pair]
        yield Pick(
            selection="confident mistakes",
            model_a=model,
            model_b=None,
            position=position,
            item_id=dataset.items.index[winner],
            item_b=dataset.items.index[loser],
            prompt=prompt,
            rating=max(row.share, 1 - row.share),
            value=row.wrong_by,
            n=row.n,
            generator=_generator_of(scorer, winner),
            generator_b=_generator_of(scorer, loser),
        )


def _votes_and_margins(scorer: Scorer, model: str) -> pd.DataFrame:
    """Return a row for every two images that got a decisive vote, on whichever sides they were.

    `share` is the share of the votes for the image with the lower code, and `margin` is how much
    higher the model scores that image.
    """
    _, rows = scorer.draws[0]
    scores_of_runs = []
    for run_draw_pairs in scorer.run_draw_pairs(model):
        run, draw = run_draw_pairs[0]
        if draw == 0:  # Another draw has other rows.
            scores_of_runs.append(scorer.outputs(model, run, draw))
    scores = np.mean(scores_of_runs, axis=0)

    a_is_lower = rows["item"] < rows["item_b"]
    votes = pd.DataFrame(
        {
            "lower_item": np.minimum(rows["item"], rows["item_b"]),
            "higher_item": np.maximum(rows["item"], rows["item_b"]),
            "lower_won": (rows["label"] == A) == a_is_lower,
            "margin": (scores[:, 0] - scores[:, 1]) * np.where(a_is_lower, 1, -1),
            "pair": rows["pair"],
            "user": rows["user"],
        }
    )
    decisive = votes[rows["label"] < TIE]
    return decisive.groupby(["lower_item", "higher_item"], as_index=False).agg(
        share=("lower_won", "mean"),
        margin=("margin", "mean"),
        n=("lower_won", "size"),
        pair=("pair", "first"),
        raters=("user", "nunique"),
    )


@table("favourites", rows=Pick, sees="split", publish="never", kind="ratings", download=False)
def favourites(scorer: Scorer, *, user: str | None = None) -> Iterator[Pick]:
    """One rater's favourite images, and the others' among the same.

    By default, the rater is the one who rated most.
    """
    if not scorer.info.has_users:
        return
    rows = scorer.aligned_split.rows
    user_ids = scorer.aligned_split.dataset.users.index
    if user is None:
        user_code = np.bincount(rows["user"]).argmax()
    elif str(user) in user_ids:
        user_code = user_ids.get_loc(str(user))
    else:
        return

    by_rater = rows["user"] == user_code
    rater = pd.DataFrame({"rating": rows["rating"][by_rater], "n": 1}, index=rows["item"][by_rater])
    others_by_image = pd.Series(rows["rating"][~by_rater]).groupby(rows["item"][~by_rater])
    others = others_by_image.agg(rating="mean", n="size").reindex(rater.index).dropna()
    if len(others):
        yield from _top_images(scorer, "one rater", rater, rater["rating"])
        yield from _top_images(scorer, "the others", others, others["rating"])
