"""Check the parts of a study file that shape the paper against the data that was loaded.

These are `tables` (extra tables of chosen models and splits), `labels` (names to show in place of
those in the files) and `published` (values from other papers, to show beside the computed ones).
Each function adds what is wrong to `problems`, and gives what `StudyInfo` stores.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tastebook.core.columns import ACCURACY
from tastebook.core.data import Dataset
from tastebook.core.errors import Problems, known_names, quoted, suggest
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.study import DatasetInfo, NamedTable, Published
from tastebook.io.table import Log
from tastebook.study.schema import PublishedSpec, StudySpec

_BOUNDED_METRICS = ("srocc", "plcc", "krcc", ACCURACY)

# The names that `tastebook split` and the benchmarks use, and how each reads on a page.
_STANDARD_SPLIT_LABELS = {
    "test_seen": "seen users",
    "test_unseen": "new users",
    "val_seen": "validation, seen users",
    "val_unseen": "validation, new users",
}

_LabelKey = tuple[str | None, str]
"""An attribute and one of its groups, or None and a name that is labelled wherever it occurs."""


def is_unknown(name: str, spec: StudySpec, datasets: dict[str, Dataset]) -> bool:
    """Return whether a name is neither a data set's nor a dimension's."""
    family = spec.family(name)
    if family is None:
        return True
    loaded = [dataset.name for dataset in datasets.values() if dataset.info.goes_by(family)]
    if not loaded:  # a file that could not be read may have any dimension
        return False
    return name not in (family, *loaded)


def named_tables(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems
) -> Iterator[NamedTable]:
    """Yield the study's `tables`, and report the names in them that the data lacks."""
    for name, table in spec.tables.items():
        for target in table.datasets:
            if is_unknown(target, spec, datasets):
                problems.add(
                    f'tables.{name} names the unknown data set "{target}". '
                    f"{suggest(target, datasets)}"
                )
        chosen = [
            dataset
            for dataset in datasets.values()
            if not table.datasets or any(map(dataset.info.goes_by, table.datasets))
        ]
        splits: list[str] = []
        attributes: list[str] = []
        for dataset in chosen:
            splits += dataset.info.scored
            attributes += [attribute.name for attribute in dataset.attributes]
        if chosen:
            with problems.gather():
                known_names(f"tables.{name}.splits", table.splits, splits)
            with problems.gather():
                known_names(f"tables.{name}.attributes", table.attributes, attributes)
        if table.suite:
            _check_suite(name, table.suite, spec, problems)
        if table.difference and not (table.reference or spec.reference):
            problems.add(f"tables.{name}: a `difference` needs a `reference`. Name that model.")
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in table
        }
        yield NamedTable(name, **fields)


def _check_suite(name: str, suite: str, spec: StudySpec, problems: Problems) -> None:
    """Report a table's unknown suite, and the keys whose choice the suite has already made."""
    if suite not in spec.suites:
        remedy = suggest(suite, spec.suites) if spec.suites else "Define it under `suites`."
        problems.add(f'tables.{name} names the unknown suite "{suite}". {remedy}')
    for key in ("datasets", "splits", "levels", "metrics", "attributes"):
        if getattr(spec.tables[name], key):
            problems.add(
                f"tables.{name} has both `suite` and `{key}`. A suite fixes the table's "
                f"columns, so remove `{key}`."
            )


def display_labels(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems, log: Log
) -> dict[_LabelKey, str]:
    """Return the study's `labels`, with default ones for the standard splits that it leaves out."""
    labels = _flat_labels(spec)
    if labels:
        _check_labels(labels, spec, datasets, problems, log)
    return _standard_split_labels(datasets, labels) | labels


def _standard_split_labels(
    datasets: dict[str, Dataset], study_labels: dict[_LabelKey, str]
) -> dict[_LabelKey, str]:
    """Return a label for each standard split, unless it would be untrue or ambiguous."""
    taken = set(study_labels.values())
    for dataset in datasets.values():
        taken.update(dataset.splits)

    labels: dict[_LabelKey, str] = {}
    for split, label in _STANDARD_SPLIT_LABELS.items():
        # A label holds in every data set, and `unseen` can overrule what a split's name says.
        users_are_new = {
            split in dataset.info.unseen
            for dataset in datasets.values()
            if split in dataset.info.scored
        }
        name_says_new = split.endswith("_unseen")
        if users_are_new == {name_says_new} and label not in taken:
            labels[None, split] = label
    return labels


def _check_labels(
    labels: dict[_LabelKey, str],
    spec: StudySpec,
    datasets: dict[str, Dataset],
    problems: Problems,
    log: Log,
) -> None:
    """Report the study's labels that are ambiguous, or that label nothing."""
    used: set[_LabelKey] = {(None, name) for name in (*spec.datasets, *spec.suites)}
    for attribute, names in _names_shown_side_by_side(datasets):
        times_shown: Counter[str] = Counter()
        for name in set(names):
            used |= {(None, name), (attribute, name)}
            general_label = labels.get((None, name), name)
            times_shown[labels.get((attribute, name), general_label)] += 1
        for text, times in times_shown.items():
            if times > 1:
                problems.add(
                    f'labels: two things that stand side by side are shown as "{text}". Give each '
                    "its own label."
                )
    unused = [name for _, name in sorted(labels.keys() - used, key=str)]
    if unused:
        message = (
            "The study gives a label to a name that is not a data set, split, attribute or "
            f"group.{UNPUBLISHED}Check {quoted(unused)} under `labels`."
        )
        log.add("warning", "unused_labels", message)


def _flat_labels(spec: StudySpec) -> dict[_LabelKey, str]:
    """Return the study's `labels` in one flat dict.

    A mapping labels an attribute's groups, and under the attribute's own name, the attribute.
    """
    labels: dict[_LabelKey, str] = {}
    for name, label in spec.labels.items():
        if not isinstance(label, dict):
            labels[None, name] = label
            continue
        for key, text in label.items():
            attribute = None if key == name else name
            labels[attribute, key] = text
    return labels


def _names_shown_side_by_side(
    datasets: dict[str, Dataset],
) -> Iterator[tuple[str | None, Sequence[str]]]:
    """Yield each list of names that a reader must tell apart, after its attribute or None."""
    infos = [dataset.info for dataset in datasets.values()]
    yield None, [info.name for info in infos]
    yield None, [info.dimension for info in infos if info.dimension]
    for dataset in datasets.values():
        yield None, list(dataset.splits)
    for dataset in datasets.values():
        yield None, [attribute.name for attribute in dataset.attributes]
    for dataset in datasets.values():
        for attribute in dataset.attributes:
            yield attribute.name, attribute.groups


def published_values(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems, log: Log
) -> Iterator[Published]:
    """Yield the `published` values that can be compared with one that this study computes."""
    for entry in spec.published:
        subject = f'The published value of "{entry.model}"'
        name = _dataset_of(entry, spec)
        has_dimensions = any(dataset.info.family == name for dataset in datasets.values())
        if is_unknown(name, spec, datasets) or has_dimensions:
            choices = suggest("", datasets or spec.datasets)
            problems.add(f"{subject} needs the `dataset` that it is for. {choices}")
        _check_metric(entry, spec, subject, problems)
        if name not in datasets:
            continue

        info = datasets[name].info
        value = _checked_value(entry, subject, problems)
        level = entry.level or info.usual.level
        if entry.level is None and level == "user":
            problems.add(
                f"{subject} needs its `level`: user, population and pooled values differ widely."
            )
        if _is_computed(entry, level, info):
            yield Published(
                entry.model,
                name,
                entry.split,
                level,
                entry.metric,
                entry.ties,
                value,
                entry.citation,
            )
        else:
            rule = f" under the {entry.ties} rule" if entry.ties else ""
            message = (
                f'{subject} is for split "{entry.split}"{rule}, which this study does not score. '
                "It is not shown."
            )
            log.about(name).add("warning", "published_not_shown", message)


def _dataset_of(entry: PublishedSpec, spec: StudySpec) -> str:
    """Return the data set that a value names, or else the study's only one, or else ""."""
    if entry.dataset:
        return entry.dataset
    return next(iter(spec.datasets)) if len(spec.datasets) == 1 else ""


def _check_metric(entry: PublishedSpec, spec: StudySpec, subject: str, problems: Problems) -> None:
    extra_metrics = [getattr(metric, "name", metric) for metric in spec.metrics]
    if any(":" in metric for metric in extra_metrics):
        return  # a metric that is given as module:object has no name until it is imported
    metrics = [*_BOUNDED_METRICS, *extra_metrics]
    if entry.metric not in metrics:
        problems.add(
            f'{subject} is in "{entry.metric}", which is not scored. '
            f"{suggest(entry.metric, metrics)}"
        )


def _checked_value(entry: PublishedSpec, subject: str, problems: Problems) -> float:
    """Return the value, with an accuracy in percent as a fraction. Report one that cannot be."""
    is_accuracy = entry.metric == ACCURACY
    if is_accuracy != (entry.ties is not None):
        problems.add(
            f"{subject} needs `ties` if it is an accuracy, and only then: the rule changes the "
            "number."
        )
    value = entry.value / 100 if is_accuracy and entry.value > 1 else entry.value
    lowest = 0 if is_accuracy else -1
    if entry.metric in _BOUNDED_METRICS and not lowest <= value <= 1:
        problems.add(
            f"{subject}, {entry.value:g}, is out of range for {entry.metric}. Give it as a "
            "fraction."
        )
    return value


def _is_computed(entry: PublishedSpec, level: str, info: DatasetInfo) -> bool:
    """Return whether the study scores this split at this level, under this rule for ties."""
    if entry.split not in info.scored:
        return False
    if info.kind == "ratings":
        return level != "pair" and entry.ties in (None, "half")
    rule_applies = entry.ties != "hpd" or info.ranked
    return entry.metric == ACCURACY and level == "pair" and rule_applies
