"""A methods paragraph, filled in from the study."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version

from tastebook.chapters.common.verdict import holm_family
from tastebook.core.errors import pluralise
from tastebook.core.study import MIN_RATINGS
from tastebook.render import words
from tastebook.render.rows import records
from tastebook.subset import Subset

_RULES = {
    "decisive": "pairs that people called a tie are dropped, and a model’s tie is wrong",
    "half": "pairs that people called a tie are dropped, and a model’s tie earns half",
    "strict": "every pair counts, and a tie on either side is wrong",
    "pickapic": "a tie on both sides is right, and a tie on one side earns half",
    "exact": "the verdict must match the human label, ties included",
    "hpd": "a human tie counts as right, a model’s tie is wrong, and accuracy is averaged per ranking",
}


def _size(place: Subset) -> str:
    """Count what the headline measure was computed on."""
    row, dataset = records(place.rows("coverage").dropna(subset="rows"))[0], place.dataset
    counted = place.rows("metrics", **dataset.usual._asdict())["n"].max()
    scored = int(counted) if dataset.kind == "pairs" else row.rows_scored
    size = f"{scored:,} of " if scored < row.rows else ""
    size += f"{row.rows:,} {dataset.kind}"
    size += {"scored": "", "scored on query rows": " in each draw"}.get(row.status, " in each run")
    if dataset.has_users:
        size += f" from {pluralise(row.users, 'user')}"
        size += (
            f", {int(counted):,} of them at the user level"
            if dataset.personal and counted < row.users
            else ""
        )
    return f"{size} ({place.title})"


def _data_sentences(view: Subset) -> Iterator[str]:
    places = [place for place in view.test_splits() if len(place.rows("metrics"))]
    datasets, rules = list(dict.fromkeys(place.dataset for place in places)), defaultdict(list)
    if places:
        yield f"We score {'; '.join(map(_size, places))}."
    if any(dataset.personal for dataset in datasets):
        yield (
            "User-level metrics are computed within each user and then averaged, leaving out users with fewer than "
            f"{MIN_RATINGS} ratings or one rating throughout. Splits are never pooled."
        )
    if plain := [
        view.info.label(one.name) for one in datasets if one.kind == "ratings" and not one.has_users
    ]:
        yield f"The ratings of {words.listed(plain)} do not distinguish users, so metrics are computed over images."
    for dataset in (dataset for dataset in datasets if dataset.kind == "pairs"):
        threshold, rule = dataset.tie_threshold, f"{dataset.ties} rule: {_RULES[dataset.ties]}"
        if dataset.ties == "pickapic":
            rule += f", with the threshold {f'tuned on {threshold}' if isinstance(threshold, str) else f'at {threshold:g}'}"
        rules[rule].append(view.info.label(dataset.name))
    yield from (
        f"Accuracy on {words.listed(names)} follows the {rule}." for rule, names in rules.items()
    )


def methods(view: Subset) -> str:
    settings, metrics, codes = (
        view.settings,
        view.rows("metrics"),
        set(view.rows("findings")["code"]),
    )
    said = ["All data are simulated."] if view.info.simulated else []
    said += [
        f"We evaluate {pluralise(len(view.info.models), 'model')} with tastebook {version('tastebook')}.",
        *_data_sentences(view),
    ]
    if "missing_predictions" in codes:
        said.append(
            "Where a model lacked predictions, all models are scored on the rows that they share."
        )
    if (metrics["n_runs"] > 1).any():
        counted = (
            "hold those runs fixed"
            if settings.runs == "fixed"
            else "and tests include the variance between them"
        )
        said.append(f"Metrics are averaged over a model’s training runs, and intervals {counted}.")
    if len(ks := metrics["k"].dropna().unique()):
        protocol = f"averaged over {pluralise(settings.draws, 'draw')} of nested contexts (seed {settings.seed})"
        protocol += " that share no prompt with the queries" if settings.separate_prompts else ""
        protocol += (
            f", on up to {settings.queries} query ratings a user" if settings.queries else ""
        )
        protocol = "under the models’ own protocol" if "own_protocol" in codes else protocol
        said.append(
            f"Few-shot results use k = {words.listed(map(str, ks))} ratings a user, {protocol}, with every model "
            "scored on the same query rows."
        )
    if settings.intervals:
        sampled: dict[str, list[str]] = {}
        for dataset in view.dataset_infos:
            phrases = {
                "two-way": f"users and {dataset.clusters}",
                "users": "users, with the images held fixed",
                "clusters": f"{dataset.clusters}, with the raters held fixed",
            }
            for kind in dict.fromkeys(
                filter(None, (dataset.over(settings, split) for split in dataset.scored))
            ):
                sampled.setdefault(phrases[kind if dataset.has_users else "clusters"], []).append(
                    view.info.label(dataset.name)
                )
        over = "; ".join(
            f"over {what} for {words.listed(names)}" if len(sampled) > 1 else f"over {what}"
            for what, names in sampled.items()
        )
        said.append(f"{view.confidence} intervals come from a jackknife {over}.")
        if any(dataset.personal for dataset in view.dataset_infos):
            said.append("Population-level intervals hold the raters fixed.")
        if len(view.info.models) > 1:
            said.append(
                "Models are compared by paired jackknife t tests. Within each split and metric, "
                f"p-values are Holm-corrected over {holm_family(view)}."
            )
    return " ".join(dict.fromkeys(said))
