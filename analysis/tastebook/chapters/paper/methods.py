"""Write the methods paragraph of a paper from the study's own data and settings.

It says what was scored, under which tie rules and few-shot protocol, and where the intervals and
tests come from. A sentence appears only if it applies to this study.
"""

from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version

from tastebook.chapters.common.verdict import holm_family
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_RATINGS, DatasetInfo
from tastebook.render import words
from tastebook.render.rows import records
from tastebook.subset import Subset

_TIE_RULES = {
    "decisive": "pairs that people called a tie are dropped, and a model’s tie is wrong",
    "half": "pairs that people called a tie are dropped, and a model’s tie earns half",
    "strict": "every pair counts, and a tie on either side is wrong",
    "pickapic": "a tie on both sides is right, and a tie on one side earns half",
    "exact": "the verdict must match the human label, ties included",
    "hpd": (
        "a human tie counts as right, a model’s tie is wrong, and accuracy is averaged per ranking"
    ),
}


def _sample_size(split: Subset) -> str:
    """Say what the headline was computed on, as in "900 of 950 ratings from 30 users (Test)"."""
    dataset = split.dataset
    coverage = records(split.rows("coverage").dropna(subset="rows"))[0]
    # In a data set of pairs, n is the number of pairs scored. For ratings by known users
    # (`dataset.personal`), it is the number of users scored.
    n = split.rows("metrics", **dataset.usual._asdict())["n"].max()
    n_scored = int(n) if dataset.kind == "pairs" else coverage.rows_scored

    text = f"{coverage.rows:,} {dataset.kind}"
    if n_scored < coverage.rows:
        text = f"{n_scored:,} of {text}"
    if coverage.status == "scored on query rows":
        text += " in each draw"
    elif coverage.status != "scored":
        text += " in each run"
    if dataset.has_users:
        text += f" from {pluralise(coverage.users, 'user')}"
        if dataset.personal and n < coverage.users:
            text += f", {int(n):,} of them at the user level"
    return f"{text} ({split.title})"


def _tie_rule(dataset: DatasetInfo) -> str:
    """Name a data set's tie rule, and spell it out."""
    rule = f"{dataset.ties} rule: {_TIE_RULES[dataset.ties]}"
    if dataset.ties != "pickapic":
        return rule
    threshold = dataset.tie_threshold
    if isinstance(threshold, str):  # the name of a split
        return f"{rule}, with the threshold tuned on {threshold}"
    return f"{rule}, with the threshold at {threshold:g}"


def _data_sentences(view: Subset) -> Iterator[str]:
    """Say what was scored, at which level, and under which tie rules."""
    splits = [split for split in view.test_splits() if len(split.rows("metrics"))]
    datasets = list(dict.fromkeys(split.dataset for split in splits))
    if splits:
        sizes = "; ".join(_sample_size(split) for split in splits)
        yield f"We score {sizes}."
    if any(dataset.personal for dataset in datasets):
        yield (
            "We compute user-level metrics within each user, and then average them. We leave out "
            f"users who gave fewer than {MIN_RATINGS} ratings, or the same rating to every image. "
            "Each split is scored separately."
        )

    without_users = []
    labels_by_rule = defaultdict(list)
    for dataset in datasets:
        label = view.info.label(dataset.name)
        if dataset.kind == "pairs":
            labels_by_rule[_tie_rule(dataset)].append(label)
        elif not dataset.has_users:
            without_users.append(label)
    if without_users:
        yield (
            f"The ratings of {words.listed(without_users)} do not distinguish users, so metrics "
            "are computed over images."
        )
    for rule, labels in labels_by_rule.items():
        yield f"Accuracy on {words.listed(labels)} follows the {rule}."


def _runs_sentence(view: Subset) -> str:
    if view.settings.runs == "fixed":
        treatment = "intervals hold those runs fixed"
    else:
        treatment = "intervals and tests include the variance between them"
    return f"Metrics are averaged over a model’s training runs, and {treatment}."


def _few_shot_sentence(view: Subset, ks: list[int], models_chose_protocol: bool) -> str:
    settings = view.settings
    limit = ""
    if models_chose_protocol:
        protocol = "The examples were chosen by the models’ own protocol"
    else:
        draws = pluralise(settings.draws, "random draw")
        protocol = (
            f"We average over {draws} of the examples (seed {settings.seed}), in which each larger "
            "set contains the smaller ones"
        )
        if settings.separate_prompts:
            protocol += ". No example shares a prompt with a held-out rating"
        if settings.queries:
            limit = f", of which there are at most {settings.queries}"
    return (
        f"Few-shot models are shown k = {words.listed(map(str, ks))} of a new user’s ratings as "
        f"examples. Every model is then scored on the same held-out ratings of that user{limit}. "
        f"{protocol}."
    )


def _resampled_units(view: Subset, dataset: DatasetInfo) -> Iterator[str]:
    """Say what the jackknife leaves out in a data set, once for each design that its splits use."""
    phrases = {
        "two-way": f"users and {dataset.clusters}",
        "users": "users, with the images held fixed",
        "clusters": f"{dataset.clusters}, with the raters held fixed",
    }
    designs = dict.fromkeys(dataset.over(view.settings, split) for split in dataset.scored)
    for design in designs:
        if design:
            yield phrases[design] if dataset.has_users else phrases["clusters"]


def _interval_sentences(view: Subset) -> Iterator[str]:
    """Say where the intervals and the tests come from."""
    labels_by_units = defaultdict(list)
    for dataset in view.dataset_infos:
        for units in _resampled_units(view, dataset):
            labels_by_units[units].append(view.info.label(dataset.name))
    clauses = []
    for units, labels in labels_by_units.items():
        if len(labels_by_units) > 1:
            clauses.append(f"over {units} for {words.listed(labels)}")
        else:
            clauses.append(f"over {units}")
    yield f"Our {view.confidence} intervals come from a jackknife {'; '.join(clauses)}."

    if any(dataset.personal for dataset in view.dataset_infos):
        yield "Population-level intervals hold the raters fixed."
    if len(view.info.models) > 1:
        yield (
            "We compare models by paired jackknife t tests. Within each split and metric, we "
            f"correct the p-values by Holm’s method over {holm_family(view)}."
        )
        yield (
            "We call a model the best if it beats every other at an unadjusted two-sided "
            f"p < {view.alpha:g} (an intersection-union test). Otherwise we report the models that "
            "could be the best. To find them, we drop the loser of the most significant pair, and "
            "repeat this for as long as that pair passes Bonferroni’s correction over the pairs of "
            "remaining models."
        )


def methods(view: Subset) -> str:
    """Return the methods paragraph, as plain text."""
    metrics = view.rows("metrics")
    finding_codes = set(view.rows("findings")["code"])

    sentences = []
    if view.info.simulated:
        sentences.append("All data are simulated.")
    models = pluralise(len(view.info.models), "model")
    sentences.append(f"We evaluate {models} with tastebook {version('tastebook')}.")
    sentences.extend(_data_sentences(view))
    if "missing_predictions" in finding_codes:
        sentences.append(
            "Where a model lacked predictions, all models are scored on the rows that they share."
        )
    if (metrics["n_runs"] > 1).any():
        sentences.append(_runs_sentence(view))
    ks = list(metrics["k"].dropna().unique())
    if ks:
        sentences.append(_few_shot_sentence(view, ks, "own_protocol" in finding_codes))
    if view.settings.intervals:
        sentences.extend(_interval_sentences(view))
    return " ".join(dict.fromkeys(sentences))
