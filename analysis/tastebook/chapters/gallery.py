"""The images behind the numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from tastebook.render import words
from tastebook.render.blocks import Blocks, Picture, Sheet
from tastebook.render.rows import records, where
from tastebook.render.verbs import describes, tabulates
from tastebook.subset import Subset


def gallery(
    place: Subset, *, models: Sequence[str] = (), one_rater: bool | str = False, size: int = 6
) -> pd.DataFrame:
    """Pick the images of one split that are worth a look. `place.tabulate` lays them out, for `show`.

    Parameters:
        place: A `View` of one split.
        models: The models whose worst mistakes to give, and where the first two differ. With none, people's choices.
        one_rater: Give a rater's favourites beside the others': a user ID, or True for whoever rated most. In a
            site, that takes `per_user_detail`.
        size: How many of each kind, up to 12.

    Returns:
        Rows of the `gallery` table. There are none unless the study has `gallery: true`.

    Example:
        >>> tastebook.gallery(tastebook.load().view().scored_splits()[0])["selection"].unique().tolist()
        ['liked most', 'liked least', 'most disputed']
    """
    if not place.info.gallery:
        return pd.DataFrame()
    if one_rater is False:
        table = place.rows("gallery", of=list(models))
        table = table[table["model_a"].notna()] if models else table
    elif place.source.for_site and not place.info.per_user_detail:
        return pd.DataFrame()
    else:
        user = None if one_rater is True else one_rater
        table = place.source.table(
            "favourites", dataset=place.dataset.name, split=place.split, user=user
        )
        table.attrs |= {"table": "gallery", "of_a_view": True}
    return table[table["position"] <= size]


_TITLES = {
    "liked most": "Liked most",
    "liked least": "Liked least",
    "most disputed": "Disagreed on most",
    "worst misses": "Worst misses of {a}",
    "differ": "{a} against {b}",
    "confident mistakes": "Confident mistakes of {a}",
    "one rater": "One rater’s favourites",
    "the others": "The others’ favourites",
}
_MEANINGS = {
    "liked most": "Under each is its mean rating",
    "most disputed": "± is the raters’ standard deviation",
    "worst misses": "Under each is its mean rating, and how many percentiles too high the model puts it",
    "differ": "between two models, how many higher the first puts it",
    "confident mistakes": "People preferred the left image, by the votes given, and the model the right",
    "one rater": "Both rows are from the images that this rater saw, each with its rating",
}


def _note(row: Any) -> str:
    if row.selection == "confident mistakes":
        return f"{round(row.rating * row.n)} of {row.n} {'vote' if row.n == 1 else 'votes'}"
    note = f"{row.rating:.2f}"
    if row.selection == "most disputed":
        note += f" ± {row.value:.2f}"
    elif pd.notna(row.model_a):
        note += f", {100 * row.value:+.0f}"
    return note.replace("-", "−")


def _thumbnails(place: Subset, table: pd.DataFrame) -> dict[str, bytes]:
    return place.source.thumbnails(
        place.dataset.name, [*table["item_id"], *table["item_b"].dropna()]
    )


@describes("gallery")
def _range(place: Subset, table: pd.DataFrame) -> Iterator[str]:
    most, least = (where(table, selection=name)["rating"] for name in ("liked most", "liked least"))
    if not _thumbnails(place, table):
        return
    if len(most):
        yield f"Images’ mean ratings run from {least.min():.2f} to {most.max():.2f}."
    elif len(wrong := where(table, selection="confident mistakes")):
        yield f"These are the pairs that {words.listed(wrong['model_a'].unique())} got wrong by the widest margin."


@tabulates("gallery")
def _sheet(place: Subset, table: pd.DataFrame) -> Blocks:
    if not (found := _thumbnails(place, table)):
        return
    strips: dict[str, list[Picture]] = {}
    for row in records(table):
        images = [found.get(item) for item in (row.item_id, row.item_b) if pd.notna(item)]
        title = _TITLES[row.selection].format(a=row.model_a, b=row.model_b)
        strips.setdefault(title, []).append(
            Picture(images, _note(row), row.prompt if pd.notna(row.prompt) else "")
        )
    meanings = "; ".join(
        _MEANINGS[name] for name in table["selection"].unique() if name in _MEANINGS
    )
    caption = (
        f"Images of {place.title}. {words.capital(meanings)}. These are extremes, and partly noise."
    )
    local = r"^(?:[A-Za-z]:)?[/\\~].*[/\\]"  # an ID may be a path on the author's machine
    ids = {
        column: table[column].str.replace(local, "", regex=True) for column in ("item_id", "item_b")
    }
    yield Sheet(strips, caption, table.assign(**ids))
