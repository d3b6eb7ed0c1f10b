"""The gallery's pictures, as a function of their choices."""

from collections.abc import Sequence

import pandas as pd

from tastebook.render.view import View

__all__ = ["gallery"]


def gallery(place: View, *, models: Sequence[str] = (), one_rater: bool | str = False, size: int = 6) -> pd.DataFrame:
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
        >>> tastebook.gallery(tastebook.load().places()[0])["selection"].unique().tolist()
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
        table = place.source.table("favourites", dataset=place.dataset.name, split=place.split, user=user)
        table.attrs |= {"table": "gallery", "of_a_view": True}
    return table[table["position"] <= size]
