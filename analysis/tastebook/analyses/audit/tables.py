"""The `findings` table: everything to know before trusting a study's numbers.

It joins the findings from reading the study, those of every check, and its own about simulated
data, missing predictions and missing fonts. It then merges warnings that many models share, and
turns those that the author acknowledged into notes.
"""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from tastebook.core.data import Dataset
from tastebook.core.errors import quoted
from tastebook.core.findings import SEVERITIES, UNPUBLISHED, Finding, finding
from tastebook.core.study import StudyInfo
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine
from tastebook.render.presets import lacking

# Where more models than this have one of the warnings below, they share one finding.
_MAX_SEPARATE_WARNINGS = 3
_MERGED_WORDING = {
    "unreadable_verdicts": "have unreadable verdicts, which count as wrong",
    "position_bias": "favour one position in a pair, whichever image is in it",
    "heavy_ties": "tie so often that their results depend on how ties are counted",
}


def _without_private_parts(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Cut from each message the part that is for the author alone, such as paths and user IDs."""
    messages = table["message"].str.replace(f"(?s){UNPUBLISHED}.*", "", regex=True)
    return table.assign(message=messages)


@table("findings", rows=Finding, sees="engine", publish=_without_private_parts)
def findings(engine: Engine) -> list[Finding]:
    """The audit's findings, with the most serious first."""
    raised = [*engine.findings, *_not_run(engine), *engine.checked(), *_missing_font(engine)]
    if engine.info.simulated:
        message = (
            "These data are simulated. No number here says anything about real people or real "
            "models."
        )
        raised.insert(0, finding("note", "simulated", message))
    distinct = list(dict.fromkeys(_merge_shared_warnings(raised)))
    reported = _apply_acknowledgements(distinct, engine.info)
    return sorted(reported, key=lambda row: SEVERITIES.index(row.severity))


def _not_run(engine: Engine) -> Iterator[Finding]:
    """Yield a note for each split on which a model's predictions were expected, and are absent.

    A model may be meant for some data sets only. So it is expected on every split of a data set
    where it has any predictions, and on every data set if it has none at all.
    """
    datasets_of_model: dict[str, set[str]] = defaultdict(set)
    for aligned_split in engine.aligned_splits:
        for name in aligned_split.predictions:
            datasets_of_model[name].add(aligned_split.dataset.name)

    for aligned_split in engine.aligned_splits:
        dataset = aligned_split.dataset.name
        for model in engine.info.models:
            run_on = datasets_of_model[model.name]
            expected = dataset in run_on or not run_on
            if expected and model.name not in aligned_split.predictions:
                message = (
                    f"The model has no predictions for split “{aligned_split.split}”, so the "
                    "tables show it there as “not run”."
                )
                yield Finding("note", "not_run", dataset, model.name, message)


def _missing_font(engine: Engine) -> Iterator[Finding]:
    """Warn if a figure may have to draw a character that no installed font has."""
    info = engine.info
    texts: list[object] = [model.label for model in info.models]
    texts += info.labels.values()
    datasets = dict.fromkeys(aligned_split.dataset for aligned_split in engine.aligned_splits)
    for dataset in datasets:
        texts += _texts_in_figures(dataset, info)

    # A missing prompt is NaN, and not text.
    characters = lacking(text for text in texts if isinstance(text, str))
    if characters:
        message = (
            f"Figures show a box for each character that no font here has.{UNPUBLISHED}Install "
            "Noto Sans CJK and clear matplotlib's font cache, or give `labels` in other letters. "
            f"The characters are {quoted(characters, 8)}."
        )
        yield finding("warning", "missing_font", message)


def _texts_in_figures(dataset: Dataset, info: StudyInfo) -> Iterator[object]:
    """Yield the labels of a data set, its splits and its groups, and for a gallery its prompts."""
    for name in [dataset.name, *dataset.splits]:
        yield info.label(name)
    for attribute in dataset.attributes:
        for name in [attribute.name, *attribute.groups]:
            yield info.label(name, attribute.name)
    if info.gallery:
        if "prompt" in dataset.items:
            yield from dataset.items["prompt"]
        if dataset.pair_prompts is not None:
            yield from dataset.pair_prompts


def _merge_shared_warnings(raised: list[Finding]) -> Iterator[Finding]:
    """Yield the findings, with a warning that many models share reworded to list those models.

    The reworded copies are identical, so only one is left once the caller drops duplicates.
    """
    models_with: dict[tuple[str, str | None], list[str | None]] = defaultdict(list)
    for row in raised:
        if row.code in _MERGED_WORDING and row.model not in models_with[row.code, row.dataset]:
            models_with[row.code, row.dataset].append(row.model)

    for row in raised:
        models = models_with[row.code, row.dataset]
        if len(models) <= _MAX_SEPARATE_WARNINGS:
            yield row
        else:
            message = (
                f"{len(models)} models {_MERGED_WORDING[row.code]}. They are {quoted(models, 6)}."
            )
            yield row._replace(model=None, message=message)


def _apply_acknowledgements(raised: list[Finding], info: StudyInfo) -> Iterator[Finding]:
    """Turn each finding that the study's `acknowledge` names into a note, with the reason."""
    # The data sets that came from one file are a family, and its name stands for them all.
    family_of = {dataset.name: dataset.family for dataset in info.datasets}
    unused = set(info.acknowledged)
    for row in raised:
        # An entry that names no data set, or no model, is about all of them.
        dataset_names = [None, row.dataset]
        if row.dataset is not None:
            dataset_names.append(family_of.get(row.dataset))
        entries = [
            entry
            for entry in info.acknowledged
            if entry.code == row.code
            and entry.dataset in dataset_names
            and entry.model in (None, row.model)
        ]
        if not entries:
            yield row
            continue

        unused -= set(entries)
        opening = f"Acknowledged by the author ({row.severity})"
        if entries[0].reason:
            opening += f": {entries[0].reason.rstrip('.')}"
        yield row._replace(severity="note", message=f"{opening}. {row.message}")

    for code in sorted({entry.code for entry in unused}):
        message = (
            f'The study acknowledges a finding, "{code}", that no check '
            f"raised.{UNPUBLISHED}Remove it from `acknowledge`."
        )
        yield finding("note", "nothing_to_acknowledge", message)
