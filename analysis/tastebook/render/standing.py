"""Who leads, and how surely."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.errors import count
from tastebook.render import words
from tastebook.render.rows import by, records, where
from tastebook.render.view import View


def versus(comparisons: pd.DataFrame, model: str) -> pd.DataFrame:
    """The comparisons that involve `model`, turned so that it is model_b: each row is another model minus it."""
    first = comparisons[comparisons["model_a"] == model]
    turned = first.assign(
        model_a=first["model_b"],
        model_b=model,
        difference=-first["difference"],
        ci_low=-first["ci_high"],
        ci_high=-first["ci_low"],
    )
    both = pd.concat([turned, comparisons[comparisons["model_b"] == model]])
    return both.sort_values("difference", ascending=False, kind="stable")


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
    return f"The lead is significant over {words.listed(others['model_a'][clear])}, but not over {alike}."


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
        yield "That is about these checkpoints, and not about training again."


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
    lead = place.source.metric(leader.metric).sign * (first - second[0])
    return (
        opening,
        f"With none (k = 0), it is {words.size(lead, leader)} {'behind' if lead < 0 else 'ahead of'} {top[1].model}.",
    )


def verdict(place: View, table: pd.DataFrame) -> str:
    """Say which model leads in some rows of the metrics table, by how much, and over whom that is significant."""
    if table.empty:
        return "No model was run here."
    ranking, measure = records(place.best_first(table)), place.measure(table)
    if not ranking:
        return f"No model has a value of {place.called(measure)} here."
    leader, metric = ranking[0], place.source.metric(measure.metric)
    score = f"{place.called(measure)} {words.stated(leader)}{' (lower is better)' if metric.lower_is_better else ''}"
    opening, closing = _examples(place, table, ranking)
    if len(ranking) == 1:
        said = [f"{leader.model} is the only model, with {score}."]
    else:
        others = versus(place.related(table, "comparisons"), leader.model).dropna(subset="p_adjusted")
        margin = f"{words.size(leader.value - ranking[1].value, leader)} ahead of {ranking[1].model}"
        if level := [row.model for row in ranking[1:] if row.value == leader.value]:
            margin = f"level with {words.listed(level)}"
        elif test := by(others, "model_a").get(ranking[1].model):
            low, high = sorted(-metric.sign * end for end in (test.ci_low, test.ci_high))
            margin = (
                f"{words.span(abs(test.difference), low, high, leader)} ahead of {test.model_a} "
                f"({words.adjusted(test.p_adjusted)})"
            )
        said = [f"{leader.model} leads, with {score}, {margin}.", *_tests(place, ranking, others)]
    trained = any(model.label == leader.model and leader.dataset in model.trained_on for model in place.shown)
    return opening + " ".join(
        filter(None, [*said, closing, f"{leader.model} was trained on this data set." if trained else ""])
    )
