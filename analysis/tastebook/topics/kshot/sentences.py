"""The k-shot curves in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tastebook.core.errors import count
from tastebook.core.study import is_validation
from tastebook.render import words
from tastebook.render.blocks import Blocks, Grid
from tastebook.render.rows import records, where
from tastebook.render.tabular import crosstab
from tastebook.render.verbs import captions, describes, tabulates
from tastebook.render.view import View


def _few_shot(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["few_shot"]]


def _against_no_examples(place: View, point: Any) -> str:
    leads = where(place.rows("kshot_leads", metric=point.metric), model_a=point.model).dropna(subset="p_adjusted")
    if leads.empty:
        return ""
    ahead = ((leads["p_adjusted"] < place.alpha) & (leads["difference"] > 0))[::-1].cummin()[::-1]
    row = records(leads[ahead] if ahead.any() else leads.tail(1))[0]
    lead, rival = (
        f"{words.stated(row, 'difference')} at k = {row.k}",
        f"{row.model_b}, the best model that takes no examples",
    )
    if ahead.any():
        return f" From k = {row.k} on, it is significantly ahead of {rival} ({lead})."
    return f" At its largest k it is not significantly ahead of {rival} ({lead})."


def _sentence(place: View, rows: pd.DataFrame) -> str:
    first, last = records(rows.iloc[[0, -1]])
    if not words.given(last.value):
        return f"{first.model} has no curve: no user's query ratings can be ranked."
    if len(rows) == 1:
        return f"{first.model} has one point, at k = {first.k}: {place.measured(rows)} {words.stated(first)}."
    test = "untested"
    if words.given(last.p_adjusted):
        test = (
            f"{'significant' if last.p_adjusted < place.alpha else 'not significant'}: "
            f"{words.adjusted(last.p_adjusted)}"
        )
    return (
        f"{first.model} goes from {place.measured(rows)} {words.number(first.value)} at k = {first.k} to "
        f"{words.number(last.value)} at k = {last.k}, a gain of "
        f"{words.span(last.gain, last.gain_low, last.gain_high, last)} ({test}).{_against_no_examples(place, first)}"
    )


@describes("kshot")
def _gains(place: View, table: pd.DataFrame) -> Iterator[str]:
    return (_sentence(place, rows) for _, rows in _few_shot(table).groupby("model", sort=False))


@describes("kshot", "seen users")
def _seen_reference(place: View, table: pd.DataFrame) -> Iterator[str]:
    for split in place.dataset.scored:
        if split not in (*place.dataset.unseen, place.split) and not is_validation(split):
            rows = place.at(place.dataset, split).ranking(place.measure(table).metric)
            if shown := records(rows[rows["model"].isin(_few_shot(table)["model"])]):
                yield (
                    f"For reference, on the seen users of {place.where(place.dataset.name, split)}: "
                    f"{words.listed(f'{row.model} {words.stated(row)}' for row in shown)}. That is a different "
                    "protocol, with other users and all of their training ratings, and not a point on these curves."
                )


@captions("kshot")
def _caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"{words.capital(place.measured(table))} against the number of ratings known of a new user on {place.title}"
        f"{place.which(table)}, with {place.intervals()}; n = {count(int(table['n'].max()), 'user')}, on the "
        "same query rows at every k. Dashed models take no examples, and are drawn without intervals."
    )
    rough_models = list(table.loc[table["rough"], "model"].unique())
    if rough_models:
        yield (
            f"Past k = 0 the intervals of {words.listed(rough_models)} are rough, as they leave out "
            "which images served as examples."
        )


@captions("kshot", "gains")
def _gain_caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"Each few-shot model’s gain in {place.measured(table)} over its smallest k on {place.title}, with paired "
        f"{place.intervals()}; n = {count(int(table['n'].max()), 'user')}."
    )


@tabulates("kshot")
def _by_k(place: View, table: pd.DataFrame) -> Blocks:
    few = _few_shot(table)
    gains = few.assign(ci_low=few["gain_low"], ci_high=few["gain_high"])
    yield Grid(
        "The gain is the paired improvement over the model’s smallest k. Its p-value is Holm-corrected over k.",
        ["Model", "k", words.capital(place.measured(table)), "Gain", "Adjusted p", "SD over draws"],
        [
            [
                row.model,
                str(row.k),
                words.cell(row),
                words.cell(gain, "gain"),
                words.p_value(row.p_adjusted),
                words.number(row.sd_draws),
            ]
            for row, gain in zip(records(few), records(gains), strict=True)
        ],
    )


@captions("kshot_subgroups")
def _group_caption(place: View, table: pd.DataFrame) -> Iterator[str]:
    yield (
        f"The k-shot curve of {table['model'].iloc[0]} by {table['attribute'].iloc[0]} on {place.title}, with "
        f"{place.intervals()}. The number of users follows each group’s name."
    )


@tabulates("kshot_subgroups")
def _by_group(place: View, table: pd.DataFrame) -> Blocks:
    caption = (
        f"{words.capital(place.measured(table))} with {place.intervals()}, for groups of {place.min_size(table)} "
        "users or more."
    )
    labels = {"model": "Model", "attribute": "Attribute", "group": "Group"}
    yield crosstab(table.assign(k="k = " + table["k"].astype(str)), labels, "k", "value", caption)
