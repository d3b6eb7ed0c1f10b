"""Who leads, and how surely."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from tastebook.core.errors import pluralise
from tastebook.render import words
from tastebook.render.rows import by, records, where
from tastebook.subset import Subset

TRAINED_ONCE = "Each model has one training run here, so another run could change this order."
RUNS_FIXED = "The tests hold the training runs fixed, so another run could change this order."


def holm_family(view: Subset) -> str:
    """Name the tests that a comparison's `p_adjusted` is corrected over, to follow "over"."""
    if not view.reference:
        return "all pairs of models"
    return (
        f"the comparisons with {view.reference} where that is one of the two models, "
        "and otherwise over all pairs of models"
    )


def versus(comparisons: pd.DataFrame, model: str) -> pd.DataFrame:
    """The comparisons that involve `model`, turned so that it is model_b: each row is another model minus it."""
    first = comparisons[comparisons["model_a"] == model]
    turned = first.assign(
        model_a=first["model_b"],
        model_b=first["model_a"],
        difference=-first["difference"],
        ci_low=-first["ci_high"],
        ci_high=-first["ci_low"],
    )
    if "p_against_a" in comparisons:
        turned = turned.assign(p_against_a=first["p_against_b"], p_against_b=first["p_against_a"])
    both = pd.concat([turned, comparisons[comparisons["model_b"] == model]])
    return both.sort_values("difference", ascending=False, kind="stable")


class Lead(NamedTuple):
    """How far the leader is ahead of another model, with the adjusted p."""

    over: str
    size: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan

    def status(self, place: Subset) -> str:
        return (
            "untested"
            if math.isnan(self.p)
            else "significant"
            if self.p < place.alpha
            else "not significant"
        )

    def worded(self, row: Any, way: str) -> str:
        test = "" if math.isnan(self.p) else f" ({words.adjusted(self.p)})"
        return f"{words.span(self.size, self.low, self.high, row)} {way}{test}"


def lead(place: Subset, table: pd.DataFrame, over: str | None = None) -> Lead | None:
    """The lead in some rows of the metrics table: over the runner-up, unless another model is named."""
    ranking = by(place.best_first(table), "model")
    if len(ranking) < 2:
        return None
    leader, second, *_ = ranking.values()
    other = ranking[over] if over else second
    found = Lead(other.model, abs(leader.value - other.value))
    tests = by(
        versus(place.related(table, "comparisons"), leader.model).dropna(subset="p_adjusted"),
        "model_a",
    )
    if test := tests.get(other.model):
        low, high = sorted(
            -place.source.metric(leader.metric).sign * end for end in (test.ci_low, test.ci_high)
        )
        return found._replace(low=low, high=high, p=test.p_adjusted)
    return found


def was_trained_here(place: Subset, row: Any) -> bool:
    """Whether a result row's model was trained on its data set."""
    return any(
        model.label == row.model and row.dataset in model.trained_on for model in place.shown_models
    )


def _focus(place: Subset, table: pd.DataFrame, ranking: list[Any]) -> Iterator[str]:
    for rank, row in enumerate(ranking[2:], 3):
        if row.model == place.focus and (behind := lead(place, table, row.model)):
            yield (
                f"{row.model} ranks {rank} of {len(ranking)}, with {words.stated(row)}, "
                f"{behind.worded(row, 'behind the leader')}."
            )


def rough_note(comparisons: pd.DataFrame) -> str:
    few = comparisons["rough"].dropna().unique()
    return f" With only {words.listed(few)}, the tests are rough." if len(few) else ""


def _significance(place: Subset, others: pd.DataFrame, rivals: int) -> str:
    clear = others["p_adjusted"] < place.alpha
    if clear.all() and len(others) == rivals:
        rest = (
            words.listed(others["model_a"])
            if len(others) < 3
            else f"all {len(others)} other models"
        )
        return f"The lead is significant over {rest}."
    alike = words.listed(others["model_a"][~clear])
    if not clear.any():
        return f"After Holm’s correction, it cannot be told apart from {alike}."
    beaten = words.listed(others["model_a"][clear]) if clear.sum() < 3 else f"{clear.sum()} models"
    return f"The lead is significant over {beaten}, but not over {alike}."


def _training_caveat(place: Subset, ranking: list[Any], beaten: set[str]) -> Iterator[str]:
    """Say for which models a significant lead leaves out the variation between training runs."""
    if not beaten:
        return
    if all(row.n_runs == 1 for row in ranking):
        yield TRAINED_ONCE
        return
    if place.settings.runs == "fixed":
        yield RUNS_FIXED
        return
    compared = {ranking[0].model, *beaten}
    single = [row.model for row in ranking if row.model in compared and row.n_runs == 1]
    if len(single) == 1:
        yield f"{single[0]} has one training run here, so another run could change its place."
    elif single:
        names = words.listed(single)
        yield f"{names} have one training run each here, so other runs could change their places."


def _tests(place: Subset, ranking: list[Any], others: pd.DataFrame) -> Iterator[str]:
    if others.empty:
        yield "The lead is untested."
        return
    yield _significance(place, others, len(ranking) - 1) + rough_note(others)
    if len(alike := others["model_a"][others["equivalent"].fillna(False)]):
        yield (
            f"It is equivalent to {words.listed(alike)}, within ±{words.size(place.settings.margin or 0, ranking[0])}."
        )
    beaten = set(others["model_a"][others["p_adjusted"] < place.alpha])
    yield from _training_caveat(place, ranking, beaten)


def _without_examples(place: Subset, ranking: list[Any]) -> str:
    """Say how the leader stands at k = 0, against whichever other model is best at that k."""
    leader = ranking[0]
    curves = by(where(place.rows("kshot", metric=leader.metric), k=0), "model")
    values = {}
    for row in ranking:
        if pd.isna(row.k):  # It takes no examples, so its value is the same at every k.
            values[row.model] = row.value
        elif row.model in curves and pd.notna(curves[row.model].value):
            values[row.model] = curves[row.model].value
    if leader.model not in values:
        return f"{leader.model} has no result at k = 0."

    opening = f"With no ratings (k = 0), {leader.model}"
    value = values.pop(leader.model)
    if not values:
        return f"{opening} scores {words.number(value)}."
    sign = place.source.metric(leader.metric).sign
    rival = max(values, key=lambda model: sign * values[model])
    ahead = sign * (value - values[rival])
    standing = "level with"
    if ahead:
        standing = f"{words.size(ahead, leader)} {'behind' if ahead < 0 else 'ahead of'}"
    which = ", the best other model at that k" if len(ranking) > 2 else ""
    return f"{opening} is {standing} {rival}{which}."


def _examples(place: Subset, table: pd.DataFrame, ranking: list[Any]) -> tuple[str, str]:
    """What a verdict on new users begins and ends with: its k, and how it stands at k = 0."""
    leader, ks = ranking[0], table["k"].dropna()
    if ks.empty:
        if leader.split not in place.dataset.unseen or leader.level == "pair":
            return "", ""
        if where(place.rows("coverage"), model=leader.model)["personalised"].any():
            return (
                "",
                "Its predictions do not say how many of a new user’s ratings (k) it was shown.",
            )
        return "With no ratings from a new user (k = 0), ", ""
    if not (k := int(ks.max())):
        return "With no ratings from a new user (k = 0), ", ""
    opening = f"With {pluralise(k, 'rating')} from each new user (k = {k}), "
    if leader.level != "user":
        return opening, ""
    return opening, _without_examples(place, ranking)


def verdict(place: Subset, table: pd.DataFrame, *, short: bool = False) -> str:
    """Say which model leads in some rows of the metrics table, by how much, and over whom that is significant."""
    if table.empty:
        return "No model was run here."
    ranking, measure = records(place.best_first(table)), place.measure(table)
    if not ranking:
        return f"No model has a value of {place.measure_name(measure)} here."
    leader, metric = ranking[0], place.source.metric(measure.metric)
    score = f"{place.measure_name(measure)} {words.stated(leader)}{' (lower is better)' if metric.lower_is_better else ''}"
    opening, closing = _examples(place, table, ranking)
    if not (ahead := lead(place, table)):
        said = [f"{leader.model} is the only model, with {score}."]
    else:
        others = versus(place.related(table, "comparisons"), leader.model).dropna(
            subset="p_adjusted"
        )
        level = [row.model for row in ranking[1:] if row.value == leader.value]
        margin = (
            f"level with {words.listed(level)}"
            if level
            else ahead.worded(leader, f"ahead of {ahead.over}")
        )
        said = [
            f"{leader.model} leads, with {score}, and is {margin}.",
            *_tests(place, ranking, others),
        ]
        if short:
            said[1:] = [f"The lead is {ahead.status(place)}.{rough_note(others)}"]
        said += _focus(place, table, ranking)
    trained = was_trained_here(place, leader)
    return opening + " ".join(
        filter(
            None,
            [*said, closing, f"{leader.model} was trained on this data set." if trained else ""],
        )
    )
