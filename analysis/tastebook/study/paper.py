"""Check a study's further tables and published values against its data."""

from collections.abc import Iterator

from tastebook.core.columns import ACCURACY
from tastebook.core.data import Dataset
from tastebook.core.errors import Problems, suggest
from tastebook.core.study import NamedTable, Published
from tastebook.study.schema import StudySpec
from tastebook.study.table import Log

_BOUNDED = ("srocc", "plcc", "krcc", ACCURACY)


def is_unknown(name: str, spec: StudySpec, datasets: dict[str, Dataset]) -> bool:
    """Whether a name is no data set's, and no dimension's. A file that could not be read may have any dimension."""
    if (family := spec.family(name)) is None:
        return True
    read = [dataset.name for dataset in datasets.values() if dataset.info.goes_by(family)]
    return bool(read) and name not in (family, *read)


def named_tables(spec: StudySpec, datasets: dict[str, Dataset], problems: Problems) -> Iterator[NamedTable]:
    for name, table in spec.tables.items():
        for unknown in (one for one in table.datasets if is_unknown(one, spec, datasets)):
            problems.add(f'tables.{name} names the unknown data set "{unknown}". {suggest(unknown, datasets)}')
        yield NamedTable(name, tuple(table.models), table.reference, tuple(table.datasets), table.caption)


def published_values(
    spec: StudySpec, datasets: dict[str, Dataset], problems: Problems, log: Log
) -> Iterator[Published]:
    metrics = [*_BOUNDED, *(getattr(metric, "name", metric) for metric in spec.metrics)]
    for entry in spec.published:
        place = f'published value of "{entry.model}"'
        name = entry.dataset or (next(iter(spec.datasets)) if len(spec.datasets) == 1 else "")
        if is_unknown(name, spec, datasets) or any(dataset.info.family == name for dataset in datasets.values()):
            problems.add(f"The {place} needs the `dataset` that it is for. {suggest('', datasets or spec.datasets)}")
        if entry.metric not in metrics and ":" not in "".join(metrics):  # a module:object has no name yet
            problems.add(f'The {place} is in "{entry.metric}", which is not scored. {suggest(entry.metric, metrics)}')
        if name not in datasets:
            continue
        info, accuracy = datasets[name].info, entry.metric == ACCURACY
        if accuracy != (entry.ties is not None):
            problems.add(f"The {place} needs `ties` if it is an accuracy, and only then: the rule changes the number.")
        value = entry.value / 100 if accuracy and entry.value > 1 else entry.value
        if entry.metric in _BOUNDED and not (0 if accuracy else -1) <= value <= 1:
            problems.add(f"The {place}, {entry.value:g}, is out of range for {entry.metric}. Give it as a fraction.")
        level = entry.level or info.usual.level
        if entry.level is None and level == "user":
            problems.add(f"The {place} needs its `level`: user, population and pooled values differ widely.")
        if info.kind == "pairs":
            computed = accuracy and level == "pair" and (entry.ties != "hpd" or info.ranked)
        else:
            computed = level != "pair" and entry.ties in (None, "half")
        if entry.split in info.scored and computed:
            yield Published(entry.model, name, entry.split, level, entry.metric, entry.ties, value, entry.citation)
        else:
            rule = f" under the {entry.ties} rule" if entry.ties else ""
            message = (
                f'The {place} is for split "{entry.split}"{rule}, which this study does not score. It is not shown.'
            )
            log.about(name).add("warning", "published_not_shown", message)
