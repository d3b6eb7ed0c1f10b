"""Who leads, and which models can be told apart."""

from itertools import combinations

import pandas as pd

from tastebook.presentation import words
from tastebook.presentation.rows import records
from tastebook.presentation.view import Place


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


def verdict(place: Place) -> str:
    """Say which model leads on the headline measure, and over whom the lead is significant."""
    ranking = records(place.ranking())
    if not ranking:
        return f"No model has a value of {place.measure} here."
    leader = ranking[0]
    score = f"{place.measure} {words.stated(leader)}"
    if len(ranking) == 1:
        return f"{leader.model} is the only model, with {score}."
    level = [row.model for row in ranking[1:] if row.value == leader.value]
    opening = f"{leader.model} leads, with {score}" + (f", level with {words.listed(level)}." if level else ".")
    others = versus(place.headline("comparisons"), leader.model).dropna(subset="p_adjusted")
    if others.empty:
        return f"{opening} The lead is untested."
    clear = others["p_adjusted"] < place.view.alpha
    if clear.all() and len(others) == len(ranking) - 1:
        rest = words.listed(others["model_a"]) if len(others) < 3 else f"all {len(others)} other models"
        return f"{opening} The lead is significant over {rest}."
    alike = words.listed(others["model_a"][~clear])
    if not clear.any():
        return f"{opening} After Holm’s correction, it cannot be told apart from {alike}."
    return f"{opening} The lead is significant over {words.listed(others['model_a'][clear])}, but not over {alike}."


def alike_groups(models: list[str], comparisons: pd.DataFrame, alpha: float) -> list[list[str]]:
    """Group ranked models so that two share a group exactly when no test tells them apart."""
    apart = {frozenset((row.model_a, row.model_b)) for row in records(comparisons) if row.p_adjusted < alpha}
    groups: list[set[str]] = []
    for pair in map(frozenset, combinations(models, 2)):
        if pair not in apart and not any(pair <= group for group in groups):
            group = set(pair)
            for model in models:
                if not any(frozenset((model, member)) in apart for member in group):
                    group.add(model)
            groups.append(group)
    groups += [{model} for model in models if not any(model in group for group in groups)]
    ranked = sorted(sorted(map(models.index, group)) for group in groups)
    return [[models[i] for i in group] for group in ranked]
