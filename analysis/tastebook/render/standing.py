"""Who leads, and how surely."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.rows import by, records, where
from tastebook.render.view import View

CHECKPOINTS = "That is about these checkpoints, and not about training again."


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

    def status(self, place: View) -> str:
        return "untested" if math.isnan(self.p) else "significant" if self.p < place.alpha else "not significant"

    def worded(self, row: Any, way: str) -> str:
        test = "" if math.isnan(self.p) else f" ({words.adjusted(self.p)})"
        return f"{words.span(self.size, self.low, self.high, row)} {way}{test}"


def lead(place: View, table: pd.DataFrame, over: str | None = None) -> Lead | None:
    """The lead in some rows of the metrics table: over the runner-up, unless another model is named."""
    ranking = by(place.best_first(table), "model")
    if len(ranking) < 2:
        return None
    leader, second, *_ = ranking.values()
    other = ranking[over] if over else second
    found = Lead(other.model, abs(leader.value - other.value))
    tests = by(versus(place.related(table, "comparisons"), leader.model).dropna(subset="p_adjusted"), "model_a")
    if test := tests.get(other.model):
        low, high = sorted(-place.source.metric(leader.metric).sign * end for end in (test.ci_low, test.ci_high))
        return found._replace(low=low, high=high, p=test.p_adjusted)
    return found


def at_home(place: View, row: Any) -> bool:
    """Whether a result row's model was trained on its data set."""
    return any(model.label == row.model and row.dataset in model.trained_on for model in place.shown)


def _focus(place: View, table: pd.DataFrame, ranking: list[Any]) -> Iterator[str]:
    for rank, row in enumerate(ranking[2:], 3):
        if row.model == place.focus and (behind := lead(place, table, row.model)):
            yield (
                f"{row.model} ranks {rank} of {len(ranking)}, with {words.stated(row)}, "
                f"{behind.worded(row, 'behind the leader')}."
            )


def rough_note(comparisons: pd.DataFrame) -> str:
    few = comparisons["rough"].dropna().unique()
    return f" With only {words.listed(few)}, the tests are rough." if len(few) else ""


def _significance(place: View, others: pd.DataFrame, rivals: int) -> str:
    clear = others["p_adjusted"] < place.alpha
    if clear.all() and len(others) == rivals:
        rest = words.listed(others["model_a"]) if len(others) < 3 else f"all {len(others)} other models"
        return f"The lead is significant over {rest}."
    alike = words.listed(others["model_a"][~clear])
    if not clear.any():
        return f"After Holm’s correction, it cannot be told apart from {alike}."
    beaten = words.listed(others["model_a"][clear]) if clear.sum() < 3 else f"{clear.sum()} models"
    return f"The lead is significant over {beaten}, but not over {alike}."


def _tests(place: View, ranking: list[Any], others: pd.DataFrame) -> Iterator[str]:
    if others.empty:
        yield "The lead is untested."
        return
    yield _significance(place, others, len(ranking) - 1) + rough_note(others)
    if len(alike := others["model_a"][others["equivalent"].fillna(False)]):
        yield (
            f"It is equivalent to {words.listed(alike)}, within ±{words.size(place.settings.margin or 0, ranking[0])}."
        )
    beaten = {ranking[0].model, *others["model_a"][others["p_adjusted"] < place.alpha]}
    if len(beaten) > 1 and (
        place.settings.runs == "fixed" or any(row.n_runs == 1 for row in ranking if row.model in beaten)
    ):
        yield CHECKPOINTS


def _examples(place: View, table: pd.DataFrame, ranking: list[Any]) -> tuple[str, str]:
    """What a verdict on new users begins and ends with: its k, and how it stands at k = 0."""
    leader, ks = ranking[0], table["k"].dropna()
    if ks.empty:
        if leader.split not in place.dataset.unseen or leader.level == "pair":
            return "", ""
        if where(place.rows("coverage"), model=leader.model)["personalised"].any():
            return "", "Its predictions do not say how many of a new user’s ratings (k) it was shown."
        return "With no ratings from a new user (k = 0), ", ""
    if not (k := int(ks.max())):
        return "With no ratings from a new user (k = 0), ", ""
    opening, top = f"With {count(k, 'rating')} from each new user (k = {k}), ", ranking[:2]
    if leader.level != "user":
        return opening, ""
    start = by(where(place.rows("kshot", metric=leader.metric), k=0), "model")
    if not all(row.model in start for row in top if words.given(row.k)):
        return opening, "There is no result at k = 0."
    first, *second = (start[row.model].value if words.given(row.k) else row.value for row in top)
    if not second or not any(words.given(row.k) for row in top):
        return opening, f"With none (k = 0), it has {words.number(first)}."
    ahead = place.source.metric(leader.metric).sign * (first - second[0])
    return (
        opening,
        f"With none (k = 0), it is {words.size(ahead, leader)} {'behind' if ahead < 0 else 'ahead of'} {top[1].model}.",
    )


def verdict(place: View, table: pd.DataFrame, *, short: bool = False) -> str:
    """Say which model leads in some rows of the metrics table, by how much, and over whom that is significant."""
    if table.empty:
        return "No model was run here."
    ranking, measure = records(place.best_first(table)), place.measure(table)
    if not ranking:
        return f"No model has a value of {place.called(measure)} here."
    leader, metric = ranking[0], place.source.metric(measure.metric)
    score = f"{place.called(measure)} {words.stated(leader)}{' (lower is better)' if metric.lower_is_better else ''}"
    opening, closing = _examples(place, table, ranking)
    if not (ahead := lead(place, table)):
        said = [f"{leader.model} is the only model, with {score}."]
    else:
        others = versus(place.related(table, "comparisons"), leader.model).dropna(subset="p_adjusted")
        level = [row.model for row in ranking[1:] if row.value == leader.value]
        margin = f"level with {words.listed(level)}" if level else ahead.worded(leader, f"ahead of {ahead.over}")
        said = [f"{leader.model} leads, with {score}, and is {margin}.", *_tests(place, ranking, others)]
        if short:
            said[1:] = [f"The lead is {ahead.status(place)}.{rough_note(others)}"]
        said += _focus(place, table, ranking)
    trained = at_home(place, leader)
    return opening + " ".join(
        filter(None, [*said, closing, f"{leader.model} was trained on this data set." if trained else ""])
    )
