"""Name the headline numbers, so that a paper can cite them as LaTeX macros and follow a rerun.

A name is "tb", the data set and split, and then the quantity, as in `tbRatingsTestBest`. A number
with an interval has two more macros, which end in "Low" and "High". One with a test has a "P".
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from string import ascii_lowercase
from typing import Any

import pandas as pd

from tastebook.chapters.common.verdict import Ranking, fetch_ranking, versus
from tastebook.render import words
from tastebook.render.rows import by, records
from tastebook.subset import Subset

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_MAX_MODELS_FOR_ALL_PAIRS = 12
"""With more models than this, a difference gets a macro only if it is from the leader, the focus
(the author's own model) or the reference (the model that others are tested against)."""
_METRICS_WITH_GAIN = ("srocc", "plcc", "krcc", "pairwise_accuracy")
Macros = Iterator[tuple[str, str]]
"""Pairs of a macro's name and its text."""


def _in_letters(name: str) -> str:
    """Spell a name in letters alone, as TeX needs: "hps_v2" becomes "HpsVTwo"."""
    parts = re.findall("[A-Za-z]+|[0-9]", name)
    return "".join(_DIGITS[int(part)] if part.isdigit() else part.capitalize() for part in parts)


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """Return a distinct spelling in letters for each name.

    A spelling that is empty, or that two names share, gets "X" and four letters from a hash.
    """
    spellings = {name: _in_letters(name) for name in names}
    uses = Counter(spellings.values())
    identifiers = {}
    for name, spelling in spellings.items():
        if not spelling or uses[spelling] > 1:
            digest = hashlib.sha256(name.encode()).digest()
            spelling += "X" + "".join(ascii_lowercase[byte % 26] for byte in digest[:4])
        identifiers[name] = spelling
    return identifiers


def prefixes(view: Subset) -> dict[str, Subset]:
    """Return each scored split, under the prefix of its macros' names."""
    splits = {f"{split.dataset.name} {split.split}": split for split in view.scored_splits()}
    return {f"tb{identifier}": splits[name] for name, identifier in _identifiers(splits).items()}


def suite_prefixes(suites: Iterable[str]) -> dict[str, str]:
    """Return each suite's name, under the prefix of its macros' names."""
    return {f"tbSuite{identifier}": name for name, identifier in _identifiers(suites).items()}


def model_words(view: Subset) -> dict[str, str]:
    """Return what each model is called in macros, by its label.

    The words come from the models' own names, so that changing a label breaks no paper.
    """
    identifiers = _identifiers(model.name for model in view.info.models)
    return {view.labels[name]: identifier for name, identifier in identifiers.items()}


def k_word(k: int) -> str:
    """Return what a number of known ratings is called in macros: 15 is "KOneFive"."""
    return "K" + _in_letters(str(k))


def estimate_macros(
    name: str, value: float, low: float, high: float, percent: bool, p: float | None = None
) -> Macros:
    """Yield the macros of one number: its value, its interval's ends and any p-value."""
    yield name, words.number(value, percent)
    yield f"{name}Low", words.number(low, percent)
    yield f"{name}High", words.number(high, percent)
    if p is not None:
        yield f"{name}P", words.p_clause(p)


def leader_macros(ranking: Ranking) -> Macros:
    """Yield the best model, its value, and its lead over the runner-up."""
    leader = ranking.leader
    percent = words.in_percent(leader)
    yield "Leader", leader.model
    yield "Size", words.whole(leader.n)
    yield from estimate_macros("Best", leader.value, leader.ci_low, leader.ci_high, percent)
    margin = ranking.lead()
    if margin:
        yield "RunnerUp", margin.over
        yield "LeadIs", margin.status(ranking.subset)
        yield from estimate_macros("Lead", margin.size, margin.low, margin.high, percent, margin.p)
        yield from _best_set_macros(ranking)


def _best_set_macros(ranking: Ranking) -> Macros:
    """Yield whether the leader is the best, and the models that could be.

    "LeadIs" and "LeadP" answer another question: the Holm-corrected test against the runner-up.
    """
    if ranking.status() == "untested":
        yield "LeaderIs", "untested"
    elif ranking.leader_is_best:
        yield "LeaderIs", "significantly better than every other model that we ran on these data"
    else:
        yield "LeaderIs", "not a clear winner in our paired tests"
    contenders = ranking.contenders
    yield "BestSet", words.listed(contenders) if contenders else "none of those shown"
    yield "BestSetSize", words.whole(len(contenders))


def _model_macros(split: Subset, ranking: pd.DataFrame, word_of: dict[str, str]) -> Macros:
    """Yield each model's value, and the other models' differences from it."""
    rows = records(ranking)
    tests = split.related(ranking, "comparisons")
    always_compared = (rows[0].model, split.focus, split.reference)
    for row in rows:
        percent = words.in_percent(row)
        metric = "Accuracy" if percent else _identifiers([row.metric])[row.metric]
        name = word_of[row.model] + metric
        yield from estimate_macros(name, row.value, row.ci_low, row.ci_high, percent)
        if len(rows) > _MAX_MODELS_FOR_ALL_PAIRS and row.model not in always_compared:
            continue
        for other, test in by(versus(tests, row.model), "model_a").items():
            name = f"{word_of[other]}Minus{word_of[row.model]}"
            yield from estimate_macros(
                name, test.difference, test.ci_low, test.ci_high, percent, test.p_adjusted
            )


def _user_level_macros(split: Subset, leader: Any, word_of: dict[str, str]) -> Macros:
    """Yield the gains from personalisation and the few-shot results, in the leader's metric."""
    percent = words.in_percent(leader)
    if leader.metric in _METRICS_WITH_GAIN:
        for row in records(split.rows("personalisation", metric=leader.metric)):
            name = f"{word_of[row.model]}Gain"
            yield from estimate_macros(name, row.gain, row.ci_low, row.ci_high, percent)
    yield from few_shot_macros(split.rows("kshot", metric=leader.metric, few_shot=True), word_of)


def few_shot_macros(curves: pd.DataFrame, word_of: dict[str, str]) -> Macros:
    """Yield each model's value at each k, and its gain there, from rows of `kshot`."""
    for row in records(curves):
        percent = words.in_percent(row)
        name = word_of[row.model] + k_word(row.k)
        yield from estimate_macros(name, row.value, row.ci_low, row.ci_high, percent)
        if pd.notna(row.gain):
            yield from estimate_macros(
                f"{name}Gain", row.gain, row.gain_low, row.gain_high, percent, row.p_adjusted
            )


def _split_macros(split: Subset, word_of: dict[str, str]) -> Macros:
    """Yield every macro of one split, without its prefix."""
    ranking = split.ranking()
    if ranking.empty:
        return
    yield from leader_macros(fetch_ranking(split, ranking))
    yield from _model_macros(split, ranking, word_of)
    leader = records(ranking)[0]
    if leader.level == "user":
        yield from _user_level_macros(split, leader, word_of)


def headline_numbers(view: Subset) -> dict[str, str]:
    """Return the plain text of every macro, by its name."""
    word_of = model_words(view)
    macros = {}
    for prefix, split in prefixes(view).items():
        for name, text in _split_macros(split, word_of):
            macros[prefix + name] = text
    return macros
