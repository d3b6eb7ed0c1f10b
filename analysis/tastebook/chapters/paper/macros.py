"""The headline numbers by name, so that a paper's text follows a rerun."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from tastebook.chapters.common.verdict import lead, versus
from tastebook.render import words
from tastebook.render.rows import by, records
from tastebook.subset import Subset

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_ALL_PAIRS = 12
"""With more models than this, differences are named only from the leader, the focus and the reference."""
Macros = Iterator[tuple[str, str]]


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """Spell names in letters alone, as TeX needs. Names that would collide gain letters from their hash."""
    spelt = {
        name: "".join(
            _DIGITS[int(part)] if part.isdigit() else part.capitalize()
            for part in re.findall("[A-Za-z]+|[0-9]", name)
        )
        for name in names
    }
    uses = Counter(spelt.values())
    return {
        name: word
        if word and uses[word] == 1
        else word
        + "X"
        + "".join(chr(97 + byte % 26) for byte in hashlib.sha256(name.encode()).digest()[:4])
        for name, word in spelt.items()
    }


def prefixes(view: Subset) -> dict[str, Subset]:
    """Each place, by what its macros' names begin with."""
    places = {f"{place.dataset.name} {place.split}": place for place in view.scored_splits()}
    return {f"tb{word}": places[key] for key, word in _identifiers(places).items()}


def model_words(view: Subset) -> dict[str, str]:
    """By label. They come from the models' own names, so that relabelling breaks no paper."""
    return {
        view.labels[name]: word
        for name, word in _identifiers(model.name for model in view.info.models).items()
    }


def k_word(k: int) -> str:
    return "K" + _identifiers([str(k)])[str(k)]


def _with_ends(name: str, row: Any, *numbers: float, p: float | None = None) -> Macros:
    for suffix, value in zip(("", "Low", "High"), numbers, strict=True):
        yield name + suffix, words.number(value, words.in_percent(row))
    if p is not None:
        yield f"{name}P", words.adjusted(p).removeprefix("adjusted ")


def _of_place(place: Subset, models: dict[str, str]) -> Macros:
    if not (ranking := records(table := place.ranking())):
        return
    top, tests = ranking[0], place.related(table, "comparisons")
    yield from {"Leader": top.model, "Size": words.whole(top.n)}.items()
    yield from _with_ends("Best", top, top.value, top.ci_low, top.ci_high)
    if found := lead(place, table):
        yield from {"RunnerUp": found.over, "LeadIs": found.status(place)}.items()
        yield from _with_ends("Lead", top, found.size, found.low, found.high, p=found.p)
    for row in ranking:
        metric = "Accuracy" if words.in_percent(row) else _identifiers([row.metric])[row.metric]
        yield from _with_ends(models[row.model] + metric, row, row.value, row.ci_low, row.ci_high)
        if len(ranking) <= _ALL_PAIRS or row.model in (top.model, place.focus, place.reference):
            for other, test in by(versus(tests, row.model), "model_a").items():
                name = f"{models[other]}Minus{models[row.model]}"
                yield from _with_ends(
                    name, row, test.difference, test.ci_low, test.ci_high, p=test.p_adjusted
                )
    if top.level != "user":
        return
    if top.metric in ("srocc", "plcc", "krcc", "pairwise_accuracy"):
        for row in records(place.rows("personalisation", metric=top.metric)):
            yield from _with_ends(
                f"{models[row.model]}Gain", top, row.gain, row.ci_low, row.ci_high
            )
    for row in records(place.rows("kshot", metric=top.metric, few_shot=True)):
        yield from _with_ends(
            name := models[row.model] + k_word(row.k), top, row.value, row.ci_low, row.ci_high
        )
        if pd.notna(row.gain):
            yield from _with_ends(
                f"{name}Gain", top, row.gain, row.gain_low, row.gain_high, p=row.p_adjusted
            )


def headline_numbers(view: Subset) -> dict[str, str]:
    """Plain text by macro name."""
    models = model_words(view)
    return {
        prefix + name: text
        for prefix, place in prefixes(view).items()
        for name, text in _of_place(place, models)
    }
