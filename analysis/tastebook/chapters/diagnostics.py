"""Say where each model is right, and where it is wrong.

`diagnose` returns curves that take a model's score apart, such as its accuracy on close and on
distant ratings. It also has two single values: PLCC (Pearson's r) after a logistic fit, and how
often a model picks the first image of a pair. The numbers come from `analyses/diagnostics.py`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import pandas as pd
from matplotlib.axes import Axes

from tastebook.chapters.common.phrases import place
from tastebook.chapters.common.result import Plot, Result, Tables, paragraphs
from tastebook.chapters.data import rating_range
from tastebook.render import marks, words
from tastebook.render.blocks import Cell, FormattedTable
from tastebook.render.plotting import Models, prepare
from tastebook.render.presets import Colours
from tastebook.render.rows import by, records, where
from tastebook.subset import Source, Subset


class _Curve(NamedTuple):
    """How one diagnostic is drawn and worded.

    `ends` is the template of a sentence, in which {low} and {high} are the curve's first and last
    values. Before it comes `rises` if the last value is the higher, and otherwise `does_not_rise`.
    """

    x_label: str
    y_label: str
    is_accuracy: bool
    caption: str
    counted: str
    """What the curve's n counts."""
    rises: str
    does_not_rise: str
    ends: str


_CURVES = {
    "accuracy_by_margin": _Curve(
        x_label="Difference between the two ratings",
        y_label="Pairwise accuracy, %",
        is_accuracy=True,
        caption=(
            "How often a model orders two images as a person did, by how far apart that person "
            "rated them"
        ),
        counted="pairs of images that one person rated differently",
        rises="{model} is right more often when a person clearly preferred one of two images.",
        does_not_rise=(
            "{model} is right no more often when a person clearly preferred one of two images."
        ),
        ends=(
            "It puts the two images in the right order {low} of the time when the ratings are "
            "closest, and {high} of the time when they are furthest apart."
        ),
    ),
    "rating_by_prediction": _Curve(
        x_label="Percentile of the prediction",
        y_label="Mean rating",
        is_accuracy=False,
        caption=("The mean human rating in each tenth of a model’s predictions"),
        counted="ratings",
        rises="{model} gives its highest scores to images that people rate higher.",
        does_not_rise="{model} does not give its highest scores to images that people rate higher.",
        ends=(
            "People’s mean rating is {low} for the lowest tenth of its predictions, and {high} for "
            "the highest tenth."
        ),
    ),
    "accuracy_by_score_gap": _Curve(
        x_label="Gap between the two scores (percentile)",
        y_label="Accuracy, %",
        is_accuracy=True,
        caption=(
            "How often a model picks the image that people preferred, by the gap between its two "
            "scores"
        ),
        counted="pairs in which people preferred one image",
        rises="{model} is right more often when it scores the two images far apart.",
        does_not_rise="{model} is right no more often when it scores the two images far apart.",
        ends=(
            "It is right on {low} of the pairs with the smallest score gaps, and on {high} of "
            "those with the largest."
        ),
    ),
}

_MAX_MODELS = 6


def diagnose(source: Source) -> "Diagnostics":
    """Show on which ratings or pairs each model is right, and on which it is wrong.

    Parameters:
        source: The `Results`, or a `View`. Validation splits are left out unless it names them.

    Returns:
        A result with `summary()`, `plot()`, `table()` and `each_curve()`. Its `values` are rows of
        the `diagnostics` table.

    Example:
        >>> diagnostics = tastebook.diagnose(tastebook.load().view().test_splits("ratings")[0])
        >>> diagnostics.summary()
        '... of the time when the ratings are closest, ...'
    """
    subset = source.view()
    return Diagnostics.from_rows(subset, subset.table("diagnostics", validation=False))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Result):
    """Each model's diagnostic curves and values. `plcc` has its plain population PLCC."""

    plcc: pd.DataFrame

    @classmethod
    def from_rows(cls, subset: Subset, rows: pd.DataFrame) -> Self:
        """Return the result for some rows of the `diagnostics` table."""
        plcc = where(subset.rows("metrics"), level="population", metric="plcc")
        return cls(subset, rows, plcc)

    def each_curve(self, *, max_models: int | None = _MAX_MODELS) -> list[Self]:
        """Return a result for each curve of each split, with the best models only."""
        curves = []
        for split in self.each_split():
            for name in _CURVES:
                rows = where(split.values, diagnostic=name)
                rows = split.subset.for_figure(rows, max_models=max_models)
                if len(rows):
                    curves.append(replace(split, values=rows))
        return curves

    def _focus_curves(self) -> dict[_Curve, pd.DataFrame]:
        """Return each curve's points for the model that the words are about."""
        points = {}
        for name, curve in _CURVES.items():
            rows = where(self.values, diagnostic=name)
            if len(rows):
                points[curve] = self.subset.focus_rows(rows)
        return points

    def summary(self) -> str:
        """Give the two ends of each curve, for the study's focus or else the best model."""
        return paragraphs(self.each_split(), lambda split: "\n\n".join(split.sentences()))

    def sentences(self) -> list[str]:
        """Return a sentence for each curve of one split."""
        sentences = []
        for curve, rows in self._focus_curves().items():
            points = records(rows)
            as_text = words.share if curve.is_accuracy else words.number
            low = as_text(points[0].value)
            high = as_text(points[-1].value)
            # Two ends that print alike are not called different.
            rises = points[-1].value > points[0].value and high != low
            opening = curve.rises if rises else curve.does_not_rise
            template = f"{opening} {curve.ends}"
            sentences.append(template.format(model=points[0].model, low=low, high=high))
        return sentences

    def position_summary(self) -> str:
        """Say which model comes furthest from picking the first image of a pair half the time."""
        return paragraphs(self.each_split(), Diagnostics._describe_position)

    def _describe_position(self) -> str:
        shares = records(where(self.values, diagnostic="first_position").dropna(subset="value"))
        if not shares:
            return ""
        row = max(shares, key=lambda share: abs(share.value - 0.5))
        share = words.with_interval(row.value, row.ci_low, row.ci_high, self.subset.confidence, "%")
        text = f"By this measure, {row.model} picks the first image {share} of the time."
        if len(shares) > 1:
            text += " No other model is further from an even 50%."
        if row.ci_low <= 0.5 <= row.ci_high:
            text += f" The interval includes 50%, so {row.model} may have no favourite position."
        return text

    def plot(self, *, max_models: int | None = _MAX_MODELS) -> Plot | None:
        """Draw the first curve. Ratings have a second, which `each_curve()` gives."""
        split = self.single_split()
        if split is None:
            return None
        curves = split.each_curve(max_models=max_models)
        if not curves:
            return None
        curve = curves[0]
        name = curve.subset.name(curve.values["diagnostic"].iloc[0])
        return Plot(plot_diagnostics(curve.values), name, curve.caption())

    def caption(self) -> str:
        """Return the caption of a figure of one split's curves."""
        subset = self.subset
        models = subset.models_note(self.values).removeprefix(",")
        captions = []
        for curve, rows in self._focus_curves().items():
            sample = f"{rows['n'].sum():,} {curve.counted}"
            if not curve.is_accuracy:
                sample += f" (which run from {rating_range(subset)})"
            basis = f"Curves are drawn{models}, and rest" if models else "The curves rest"
            caption = f"{curve.caption}, {place(subset)}. {basis} on {sample}."
            if rows["ci_low"].notna().any():
                caption += f" They are drawn with {subset.interval_name()}."
            captions.append(caption)
        return " ".join(captions)

    def table(self) -> Tables:
        """Lay out the diagnostics that are single values, and not curves."""
        tables = []
        for split in self.each_split():
            tables.append(split._logistic_fit_table())
            tables.append(split._first_position_table())
        return Tables(tables, self.subset)

    def _logistic_fit_table(self) -> FormattedTable | None:
        fitted = where(self.values, diagnostic="plcc_after_logistic_fit")
        if fitted.empty:
            return None
        plain = by(self.plcc, "model")
        rows = []
        for row in records(fitted):
            rows.append([row.model, words.number(plain[row.model].value), words.number(row.value)])
        caption = (
            "How closely each model’s mean score for an image follows the image’s mean rating. "
            "The second value is measured after bending the scores with a rising logistic curve, "
            "as is usual in image quality assessment. It is optimistic, because the curve’s four "
            "parameters are fitted to these same images."
        )
        return FormattedTable(caption, ["Model", "PLCC", "PLCC after logistic fit"], rows)

    def _first_position_table(self) -> FormattedTable | None:
        shares = where(self.values, diagnostic="first_position").dropna(subset="value")
        if shares.empty:
            return None
        rows: list[list[Cell | str]] = []
        for row in records(shares):
            rows.append([row.model, words.cell(row, percent=True)])
        caption = (
            "How often each model picks the first image, in percent, with "
            f"{self.subset.interval_name()}. A model with no favourite position would be at 50."
        )
        return FormattedTable(caption, ["Model", "Picks the first image, %"], rows)


def plot_diagnostics(
    table: pd.DataFrame, *, models: Models = None, colours: Colours = None, ax: Axes | None = None
) -> Axes:
    """Plot one diagnostic curve for each model.

    Parameters:
        table: Rows of the `diagnostics` table.
        models: The models to draw, in order. A mapping renames them.
        colours: Colours by model.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Example:
        >>> test_split = tastebook.load().view().test_splits()[0]
        >>> rows = test_split.table("diagnostics", diagnostic="accuracy_by_margin")
        >>> tastebook.plot_diagnostics(rows)
        <Axes: ...>
    """
    if "diagnostic" in table:
        table = table[table["diagnostic"].isin(list(_CURVES))]
    table, colours, ax = prepare(
        table, "diagnostics", "model diagnostic", "dataset split diagnostic", models, colours, ax
    )
    curve = _CURVES[table["diagnostic"].iloc[0]]
    scale = 100 if curve.is_accuracy else 1
    marks.curves(
        ax, table, x="position", value="value", series="model", colours=colours, scale=scale
    )
    return marks.finish(ax, table, curve.x_label, curve.y_label)
