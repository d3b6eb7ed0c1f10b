"""The headline numbers by name, and a methods paragraph, so that a paper's text follows a rerun."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from tastebook.core.errors import count
from tastebook.core.study import MIN_RATINGS
from tastebook.render import words
from tastebook.render.rows import records, where
from tastebook.render.view import View

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_RULES = {
    "decisive": "pairs that people called a tie are dropped, and a model’s tie is wrong",
    "half": "pairs that people called a tie are dropped, and a model’s tie earns half",
    "strict": "every pair counts, and a tie on either side is wrong",
    "pickapic": "a tie on both sides is right, and a tie on one side earns half",
    "exact": "the verdict must match the human label, ties included",
    "hpd": "a human tie counts as right, a model’s tie is wrong, and accuracy is averaged per ranking",
}


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """Spell names in letters alone, as TeX needs. Names that would collide gain letters from their hash."""
    spelt = {
        name: "".join(
            _DIGITS[int(part)] if part.isdigit() else part.capitalize() for part in re.findall("[A-Za-z]+|[0-9]", name)
        )
        for name in names
    }
    uses = Counter(spelt.values())
    return {
        name: word
        if word and uses[word] == 1
        else word + "X" + "".join(chr(97 + byte % 26) for byte in hashlib.sha256(name.encode()).digest()[:4])
        for name, word in spelt.items()
    }


def headline_numbers(view: View) -> dict[str, str]:
    """Plain text by macro name. Names come from the models' own names, so that relabelling breaks no paper."""
    places = {f"{place.dataset.name} {place.split}": place for place in view.places()}
    models = {view.labels[name]: word for name, word in _identifiers(model.name for model in view.info.models).items()}
    numbers: dict[str, str] = {}
    for key, prefix in _identifiers(places).items():
        ranking = records(places[key].ranking())
        if ranking:
            numbers |= {f"tb{prefix}Leader": ranking[0].model, f"tb{prefix}Size": words.whole(ranking[0].n)}
        for row in ranking:
            metric = "Accuracy" if words.in_percent(row) else _identifiers([row.metric])[row.metric]
            name = f"tb{prefix}{models[row.model]}{metric}"
            for suffix, value in (("", row.value), ("Low", row.ci_low), ("High", row.ci_high)):
                numbers[name + suffix] = words.number(value, words.in_percent(row))
    return numbers


def _data_sentences(view: View) -> Iterator[str]:
    for dataset in view.infos:
        sizes = [
            (f"{row.rows_scored:,} of " if row.rows_scored < row.rows else "")
            + f"{row.rows:,} {dataset.kind}"
            + (
                " in each draw"
                if row.status == "scored on query rows"
                else ""
                if row.status == "scored"
                else " in each run"
            )
            + f" from {count(row.users, 'user')}" * dataset.has_users
            + f" in {row.split}" * (row.split != "all")
            for row in records(
                where(view.rows("coverage"), dataset=dataset.name).dropna(subset="rows").drop_duplicates("split")
            )
        ]
        if not sizes:
            continue
        yield f"On {dataset.name} we score {words.listed(sizes)}."
        if dataset.kind == "pairs":
            threshold = dataset.tie_threshold
            t = f", with the threshold {f'tuned on {threshold}' if isinstance(threshold, str) else f'at {threshold:g}'}"
            rule = _RULES[dataset.ties] + t * (dataset.ties == "pickapic")
            yield f"Accuracy on {dataset.name} follows the {dataset.ties} rule: {rule}."
        elif dataset.has_users:
            yield (
                "User-level metrics are computed within each user and then averaged, leaving out users with fewer than "
                f"{MIN_RATINGS} ratings or one rating throughout. Splits are never pooled."
            )
        else:
            yield f"The ratings of {dataset.name} do not distinguish users, so metrics are computed over images."


def methods(view: View) -> str:
    settings, metrics, codes = view.settings, view.rows("metrics"), set(view.rows("findings")["code"])
    said = ["All data are simulated."] * view.info.simulated
    said += [
        f"We evaluate {count(len(view.info.models), 'model')} with tastebook {version('tastebook')}.",
        *_data_sentences(view),
    ]
    if "missing_predictions" in codes:
        said.append("Where a model lacked predictions, all models are scored on the rows that they share.")
    if (metrics["n_runs"] > 1).any():
        counted = "hold those runs fixed" if settings.runs == "fixed" else "and tests include the variance between them"
        said.append(f"Metrics are averaged over a model’s training runs, and intervals {counted}.")
    if len(ks := metrics["k"].dropna().unique()):
        protocol = f"averaged over {count(settings.draws, 'draw')} of nested contexts (seed {settings.seed})"
        protocol += " that share no prompt with the queries" if settings.separate_prompts else ""
        protocol += f", on up to {settings.queries} query ratings a user" if settings.queries else ""
        protocol = "under the models’ own protocol" if "own_protocol" in codes else protocol
        said.append(
            f"Few-shot results use k = {words.listed(map(str, ks))} ratings a user, {protocol}, with every model "
            "scored on the same query rows."
        )
    if settings.intervals:
        sampled: dict[str, list[str]] = {}
        for dataset in view.infos:
            phrases = {
                "two-way": f"users and {dataset.clusters}",
                "users": "users, with the images held fixed",
                "clusters": f"{dataset.clusters}, with the raters held fixed",
            }
            for kind in dict.fromkeys(filter(None, (dataset.over(settings, split) for split in dataset.scored))):
                sampled.setdefault(phrases[kind if dataset.has_users else "clusters"], []).append(dataset.name)
        over = "; ".join(
            f"over {what}" + f" for {words.listed(names)}" * (len(sampled) > 1) for what, names in sampled.items()
        )
        family = f"the comparisons with {view.reference}" if view.reference else "all pairs of models"
        said.append(f"{view.confidence} intervals come from a jackknife {over}.")
        if any(dataset.personal for dataset in view.infos):
            said.append("Population-level intervals hold the raters fixed.")
        if len(view.info.models) > 1:
            said.append(
                f"Models are compared by paired jackknife t tests, Holm-corrected over {family} within each split and "
                "metric."
            )
    return " ".join(dict.fromkeys(said))
