"""Which images are behind the numbers?

`analyses/gallery.py` picks the extremes: the images that people liked most and least, and those
that a model got most wrong. This chapter lays them out as contact sheets. A study has to ask for
it with `gallery: true`, since its images and prompts are then published.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tastebook.analyses.gallery import SHOWN_BY_DEFAULT
from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Result, Tables, paragraphs
from tastebook.chapters.data import rating_range
from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.blocks import Picture, Sheet
from tastebook.render.rows import records, where
from tastebook.subset import Source, Subset

# More models than this would not fit one page of a paper.
_MODELS_PER_SHEET = 4

# An image's ID may be a path on the author's machine. This matches the folders of an absolute one.
_LOCAL_FOLDER = r"^(?:[A-Za-z]:)?[/\\~].*[/\\]"

# A selection is the reason why an image was picked. For each, these give the title of its row of
# images, and what the caption says of its numbers.
_TITLES = {
    "liked most": "Liked most",
    "liked least": "Liked least",
    "most disputed": "Disagreed on most",
    "worst misses": "Worst misses of {a}",
    "differ": "Where {a} and {b} differ most",
    "confident mistakes": "Confident mistakes of {a}",
    "one rater": "One rater’s favourites",
    "the others": "The others’ favourites",
}
_MEANINGS = {
    "most disputed": "The number after ± is the standard deviation of an image’s ratings.",
    "worst misses": "“Too high” means that the model ranks an image higher than people do.",
    "confident mistakes": "In each pair, most people chose the left image and the model the right.",
    "one rater": "Both rows are picked from the images that this rater saw.",
}

# A group is worth a sentence if it has this many of a model's mistakes, this share of them, and
# this many times its share of all the images.
_MIN_ALIKE = 4
_MIN_SHARE_ALIKE = 2 / 3
_MIN_LIFT = 2


def example_images(source: Source, *, size: int = SHOWN_BY_DEFAULT) -> "ExampleImages":
    """Pick the images that people liked most, liked least and disagreed on most.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.
        size: How many images of each kind, up to 12.

    Returns:
        A result with `summary()` and `table()`, which gives contact sheets, and with `mistakes()`
        and `one_rater()` for other picks. Its `values` are rows of the `gallery` table. There are
        none unless the study has `gallery: true`.

    Example:
        >>> images = tastebook.example_images(tastebook.load())
        >>> images.values["selection"].unique().tolist()
        ['liked most', 'liked least', 'most disputed']
    """
    subset = source.view()
    picks = [gallery(split, size=size) for split in subset.test_splits("ratings")]
    return with_thumbnails(subset, picks, size=size, file_words=["gallery"])


@dataclass(frozen=True, eq=False, repr=False)
class ExampleImages(Result):
    """Some picked images, with their thumbnails.

    `thumbnails` has, for each data set and split, a JPEG by item ID for each image that was found.
    `size` is the number of images in a row. The name of a sheet's files begins with `file_words`;
    without any, the sheet is not exported.
    """

    thumbnails: Mapping[tuple[str, str | None], Mapping[str, bytes]]
    size: int
    file_words: Sequence[str]

    def summary(self) -> str:
        """Say what range the images' ratings span, or what a model's mistakes have in common."""
        return paragraphs(self.each_split(), ExampleImages._describe_split)

    def table(self) -> Tables:
        """Lay out a contact sheet for each split whose images were found."""
        return Tables([part._sheet() for part in self.each_split()], self.subset)

    def mistakes(self, *, max_models: int = 8) -> list["ExampleImages"]:
        """Pick the images that the best models get most wrong, with a result for each sheet."""
        sheets = []
        for split in self.subset.test_splits():
            models = split.best_models(max_models)
            for start in range(0, len(models), _MODELS_PER_SHEET):
                on_sheet = models[start : start + _MODELS_PER_SHEET]
                picks = gallery(split, models=on_sheet, size=self.size)
                sheets.append(with_thumbnails(split, [picks], self.size, ["gallery", "mistakes"]))
        return sheets

    def one_rater(self, user: str | None = None) -> "ExampleImages":
        """Pick a rater's favourites, and the others'. By default, the rater who rated most."""
        rater = True if user is None else user
        splits = self.subset.test_splits("ratings")
        picks = [gallery(split, one_rater=rater, size=self.size) for split in splits]
        return with_thumbnails(self.subset, picks, self.size, ["gallery", "rater"])

    def _split_thumbnails(self) -> Mapping[str, bytes]:
        return self.thumbnails[self.subset.dataset.name, self.subset.split]

    def _describe_split(self) -> str:
        if not self._split_thumbnails():
            return ""
        highest = where(self.values, selection="liked most")["rating"]
        lowest = where(self.values, selection="liked least")["rating"]
        if len(highest):
            return (
                f"The best-liked image has a mean rating of {highest.max():.2f}, and the least "
                f"liked has {lowest.min():.2f}."
            )
        sentences = []
        misses = where(self.values, selection="worst misses")
        if len(misses):
            models = words.listed(misses["model_a"].unique())
            sentences.append(f"These are the images that {models} got most wrong.")
        pairs = where(self.values, selection="confident mistakes")
        if len(pairs):
            models = words.listed(pairs["model_a"].unique())
            sentences.append(f"These are the pairs that {models} got wrong by the widest margin.")
        is_mistake = self.values["selection"].isin(["worst misses", "confident mistakes"])
        for _, mistakes in self.values[is_mistake].groupby("model_a", sort=False):
            sentences.append(_in_common(mistakes))
        return " ".join(sentence for sentence in sentences if sentence)

    def _sheet(self) -> Sheet | None:
        thumbnails = self._split_thumbnails()
        if not thumbnails:
            return None

        strips: dict[str, list[Picture]] = {}
        for row in records(self.values):
            images = [thumbnails.get(item) for item in (row.item_id, row.item_b) if pd.notna(item)]
            prompt = row.prompt if pd.notna(row.prompt) else ""
            title = _TITLES[row.selection].format(a=row.model_a, b=row.model_b)
            strips.setdefault(title, []).append(Picture(images, _note_under(row), prompt))

        published_rows = self.values.assign(
            item_id=self.values["item_id"].str.replace(_LOCAL_FOLDER, "", regex=True),
            item_b=self.values["item_b"].str.replace(_LOCAL_FOLDER, "", regex=True),
        )
        name = self.subset.name(*self.file_words) if self.file_words else None
        return Sheet(strips, self._caption(strips), published_rows, name)

    def _caption(self, strips: Mapping[str, Sequence[Picture]]) -> str:
        selections = self.values["selection"].unique()
        caption = f"Extreme cases {place(self.subset)}"
        if self.subset.dataset.kind == "ratings":
            caption += f", where ratings run from {rating_range(self.subset)}"
        meanings = [_MEANINGS[name] for name in selections if name in _MEANINGS]
        caption = " ".join([f"{caption}.", *meanings])
        for strip in strips.values():
            if any(None in picture.images for picture in strip):
                return f"{caption} “No image” marks one whose file was missing or unreadable."
        return caption


def _in_common(mistakes: pd.DataFrame) -> str:
    """Say which group holds most of one model's mistakes, or return "" if none stands out."""
    counts = mistakes["group"].value_counts()
    if counts.empty:
        return ""
    count = int(counts.max())
    row = records(where(mistakes, group=counts.idxmax()))[0]
    least_share = max(_MIN_SHARE_ALIKE, _MIN_LIFT * row.group_share)
    if count < _MIN_ALIKE or count / len(mistakes) < least_share:
        return ""
    if row.selection == "worst misses":
        images = f"worst misses of {row.model_a}"
    else:
        images = f"images that {row.model_a} wrongly chose here"
    return (
        f"Of the {len(mistakes)} {images}, {count} have the {row.attribute} “{row.group}”. "
        f"Only {words.share(row.group_share)} of all images in this split do."
    )


def _note_under(row: Any) -> str:
    """Return the words that go under one picture: its numbers, and its generator if it has one."""
    if row.selection == "confident mistakes":
        # For a pair, `rating` is the share of the votes that went to the preferred image.
        note = f"The left image won {round(row.rating * row.n)} of {pluralise(row.n, 'vote')}."
        if pd.notna(row.generator):
            note += f" It was made by {row.generator}, and the right one by {row.generator_b}."
        return note

    # A single rater's favourites have that person's own rating, and not a mean.
    noun = "Rated" if row.selection == "one rater" else "Mean rating"
    note = f"{noun} {row.rating:.2f}".replace("-", "−")
    if row.selection == "most disputed":
        note += f" ± {row.value:.2f}"
    sentences = [f"{note}."]
    if pd.notna(row.model_a):
        sentences.append(_describe_ranking(row))
    if pd.notna(row.generator):
        sentences.append(f"Made by {row.generator}.")
    return " ".join(sentences)


def _describe_ranking(row: Any) -> str:
    """Say how far a model's rank for an image is from people's, or from another model's."""
    gap = pluralise(round(100 * abs(row.value)), "percentile")
    if row.selection == "differ":
        direction = "higher" if row.value > 0 else "lower"
        return f"{row.model_a} ranks it {gap} {direction} than {row.model_b} does."
    direction = "too high" if row.value > 0 else "too low"
    return f"Ranked {gap} {direction}."


def with_thumbnails(
    subset: Subset, picks: Sequence[pd.DataFrame], size: int, file_words: Sequence[str]
) -> ExampleImages:
    """Join some tables of picks into one result, and read the images that they name."""
    with_rows = [table for table in picks if len(table)]
    values = pd.concat(with_rows) if with_rows else pd.DataFrame()
    thumbnails = {}
    for split in subset.scored_splits():
        rows = split.own_rows(values)
        if len(rows):
            dataset = split.dataset.name
            items = [*rows["item_id"], *rows["item_b"].dropna()]
            thumbnails[dataset, split.split] = subset.source.thumbnails(dataset, items)
    return ExampleImages(subset, values, thumbnails, size, file_words)


def gallery(
    place: Subset,
    *,
    models: Sequence[str] = (),
    one_rater: bool | str = False,
    size: int = SHOWN_BY_DEFAULT,
) -> pd.DataFrame:
    """Pick the images of one split that are worth a look. `example_images` also lays them out.

    Parameters:
        place: A `View` of one split.
        models: The models whose worst mistakes to give, and where the first two differ. With none,
            people's choices.
        one_rater: Give a rater's favourites beside the others': a user ID, or True for whoever
            rated most. In a site, that takes `per_user_detail`.
        size: How many of each kind, up to 12.

    Returns:
        Rows of the `gallery` table. There are none unless the study has `gallery: true`.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> tastebook.gallery(test_split)["selection"].unique().tolist()
        ['liked most', 'liked least', 'most disputed']
    """
    if not place.info.gallery:
        return pd.DataFrame()
    if one_rater is False:
        table = place.rows("gallery", of=list(models))
        if models:
            table = table[table["model_a"].notna()]
    elif place.source.for_site and not place.info.per_user_detail:
        # These are one person's ratings, which a published site must not show.
        return pd.DataFrame()
    else:
        user = None if one_rater is True else one_rater
        table = place.source.table(
            "favourites", dataset=place.dataset.name, split=place.split, user=user
        )
        # Older notebooks pass these rows to `View.tabulate`, which goes by these two attrs.
        table.attrs |= {"table": "gallery", "of_a_view": True}
    return table[table["position"] <= size]
