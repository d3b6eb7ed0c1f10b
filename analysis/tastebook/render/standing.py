"""Who leads, and how surely."""

import pandas as pd

from tastebook.render import words
from tastebook.render.rows import records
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


def verdict(place: View, table: pd.DataFrame) -> str:
    """Say which model leads in some rows of the metrics table, and over whom the lead is significant."""
    if table.empty:
        return "No model was run here."
    ranking, measure = records(place.best_first(table)), place.measure(table)
    if not ranking:
        return f"No model has a value of {place.called(measure)} here."
    leader = ranking[0]
    direction = " (lower is better)" if place.source.metric(measure.metric).lower_is_better else ""
    score = f"{place.called(measure)} {words.stated(leader)}{direction}"
    if len(ranking) == 1:
        return f"{leader.model} is the only model, with {score}."
    level = [row.model for row in ranking[1:] if row.value == leader.value]
    opening = f"{leader.model} leads, with {score}" + (f", level with {words.listed(level)}." if level else ".")
    others = versus(place.related(table, "comparisons"), leader.model).dropna(subset="p_adjusted")
    if others.empty:
        return f"{opening} The lead is untested."
    clear = others["p_adjusted"] < place.alpha
    if clear.all() and len(others) == len(ranking) - 1:
        rest = words.listed(others["model_a"]) if len(others) < 3 else f"all {len(others)} other models"
        return f"{opening} The lead is significant over {rest}."
    alike = words.listed(others["model_a"][~clear])
    if not clear.any():
        return f"{opening} After Holm’s correction, it cannot be told apart from {alike}."
    return f"{opening} The lead is significant over {words.listed(others['model_a'][clear])}, but not over {alike}."
