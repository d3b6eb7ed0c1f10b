"""Check a study's further tables, labels and published values against its data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from tastebook.core.columns import ACCURACY
from tastebook.core.data import Dataset
from tastebook.core.errors import Problems, known_names, quoted, suggest
from tastebook.core.findings import UNPUBLISHED
from tastebook.core.study import NamedTable, Published
from tastebook.io.table import Log
from tastebook.study.schema import StudySpec

_BOUNDED = ("srocc", "plcc", "krcc", ACCURACY)


def is_unknown(name: str, spec: StudySpec, datasets: dict[str, Dataset]) -> bool:
    """Whether a name is no data set's, and no dimension's. A file that could not be read may have any dimension."""
    if (family := spec.family(name)) is None:
        return True
    read = [dataset.name for dataset in datasets.values() if dataset.info.goes_by(family)]
    return bool(read) and name not in (family, *read)


def named_tables(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems
) -> Iterator[NamedTable]:
    for name, table in spec.tables.items():
        for unknown in (one for one in table.datasets if is_unknown(one, spec, datasets)):
            problems.add(
                f'tables.{name} names the unknown data set "{unknown}". {suggest(unknown, datasets)}'
            )
        chosen = [
            one
            for one in datasets.values()
            if not table.datasets or any(map(one.info.goes_by, table.datasets))
        ]
        known = {
            "splits": [split for one in chosen for split in one.info.scored],
            "attributes": [attribute.name for one in chosen for attribute in one.attributes],
        }
        for key, names in known.items() if chosen else ():
            with problems.gather():
                known_names(f"tables.{name}.{key}", getattr(table, key), names)
        if table.difference and not (table.reference or spec.reference):
            problems.add(f"tables.{name}: a `difference` needs a `reference`. Name that model.")
        keys: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in table
        }
        yield NamedTable(name, **keys)


def labels(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems, log: Log
) -> dict[tuple[str | None, str], str]:
    """A mapping labels an attribute's groups, and under the attribute's own name, the attribute."""
    found: dict[tuple[str | None, str], str] = {}
    for name, label in spec.labels.items():
        given = label if isinstance(label, dict) else {name: label}
        found |= {(None if key == name else name, key): text for key, text in given.items()}
    infos = [one.info for one in datasets.values()]
    together = [[info.name for info in infos], [info.dimension for info in infos if info.dimension]]
    together += [list(one.splits) for one in datasets.values()]
    together += [[attribute.name for attribute in one.attributes] for one in datasets.values()]
    groups = [
        (attribute.name, attribute.groups)
        for one in datasets.values()
        for attribute in one.attributes
    ]
    used: set[tuple[str | None, str]] = {(None, name) for name in (*spec.datasets, *spec.suites)}
    for attribute, names in [*((None, names) for names in together), *groups] if found else ():
        used |= {(owner, name) for name in names for owner in (None, attribute)}
        shown = Counter(
            found.get((attribute, name)) or found.get((None, name), name) for name in set(names)
        )
        for text in (text for text, uses in shown.items() if uses > 1):
            problems.add(
                f'labels: two things that stand side by side are shown as "{text}". Give each its own label.'
            )
    if unused := [name for _, name in sorted(found.keys() - used, key=str)]:
        message = f"`labels` has a name that is no data set, split, attribute or group.{UNPUBLISHED}{quoted(unused)}."
        log.add("warning", "unused_labels", message)
    return found


def published_values(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems, log: Log
) -> Iterator[Published]:
    metrics = [*_BOUNDED, *(getattr(metric, "name", metric) for metric in spec.metrics)]
    for entry in spec.published:
        place = f'published value of "{entry.model}"'
        name = entry.dataset or (next(iter(spec.datasets)) if len(spec.datasets) == 1 else "")
        if is_unknown(name, spec, datasets) or any(
            dataset.info.family == name for dataset in datasets.values()
        ):
            problems.add(
                f"The {place} needs the `dataset` that it is for. {suggest('', datasets or spec.datasets)}"
            )
        if entry.metric not in metrics and ":" not in "".join(
            metrics
        ):  # a module:object has no name yet
            problems.add(
                f'The {place} is in "{entry.metric}", which is not scored. {suggest(entry.metric, metrics)}'
            )
        if name not in datasets:
            continue
        info, accuracy = datasets[name].info, entry.metric == ACCURACY
        if accuracy != (entry.ties is not None):
            problems.add(
                f"The {place} needs `ties` if it is an accuracy, and only then: the rule changes the number."
            )
        value = entry.value / 100 if accuracy and entry.value > 1 else entry.value
        if entry.metric in _BOUNDED and not (0 if accuracy else -1) <= value <= 1:
            problems.add(
                f"The {place}, {entry.value:g}, is out of range for {entry.metric}. Give it as a fraction."
            )
        level = entry.level or info.usual.level
        if entry.level is None and level == "user":
            problems.add(
                f"The {place} needs its `level`: user, population and pooled values differ widely."
            )
        if info.kind == "pairs":
            computed = accuracy and level == "pair" and (entry.ties != "hpd" or info.ranked)
        else:
            computed = level != "pair" and entry.ties in (None, "half")
        if entry.split in info.scored and computed:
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
            message = f'The {place} is for split "{entry.split}"{rule}, which this study does not score. It is not shown.'
            log.about(name).add("warning", "published_not_shown", message)
