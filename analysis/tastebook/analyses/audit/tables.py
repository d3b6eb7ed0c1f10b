"""Every finding: those from reading the study, and those of all topics' checks."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import pandas as pd

from tastebook.core.errors import quoted
from tastebook.core.findings import SEVERITIES, UNPUBLISHED, Finding, finding
from tastebook.core.study import StudyInfo
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine
from tastebook.render.presets import lacking

_MOST_WARNED = 3
_HABITS = {
    "unreadable_verdicts": "have unreadable verdicts, which count as wrong (see the judges table)",
    "position_bias": "favour one position (see the judges table)",
    "heavy_ties": "tie so often that their results depend on the tie rule (see the coverage table)",
}


def _not_run(engine: Engine) -> Iterator[Finding]:
    run_on = {
        (aligned_split.dataset.name, model)
        for aligned_split in engine.aligned_splits
        for model in aligned_split.predictions
    }
    for aligned_split, model in product(
        engine.aligned_splits, (model.name for model in engine.info.models)
    ):
        expected = (aligned_split.dataset.name, model) in run_on or not any(
            model == other for _, other in run_on
        )
        if expected and model not in aligned_split.predictions:
            message = f"The model has no predictions for {aligned_split.split}, and is shown there as not run."
            yield Finding("note", "not_run", aligned_split.dataset.name, model, message)


def _without_font(engine: Engine) -> Iterator[Finding]:
    info, datasets = (
        engine.info,
        dict.fromkeys(aligned_split.dataset for aligned_split in engine.aligned_splits),
    )
    texts = [*(model.label for model in info.models), *info.labels.values()]
    for dataset in datasets:
        texts += map(info.label, [dataset.name, *dataset.splits])
        texts += (
            info.label(name, one.name)
            for one in dataset.attributes
            for name in (one.name, *one.groups)
        )
        if info.gallery:
            texts += [
                *dataset.items.get("prompt", ()),
                *(() if dataset.pair_prompts is None else dataset.pair_prompts),
            ]
    if absent := lacking(text for text in texts if isinstance(text, str)):
        message = (
            "Figures show a box for each character that no font here has. Install Noto Sans CJK and clear "
            f"matplotlib's font cache, or give `labels` in other letters.{UNPUBLISHED}{quoted(absent, 8)}."
        )
        yield finding("warning", "missing_font", message)


def _merged(found: list[Finding]) -> Iterator[Finding]:
    """Give one warning for a habit that many judges share. The `judges` table has each one's figures."""
    models: dict[tuple[str, str | None], dict[str | None, None]] = defaultdict(dict)
    for one in (one for one in found if one.code in _HABITS):
        models[one.code, one.dataset][one.model] = None
    for one in found:
        if len(many := models.get((one.code, one.dataset), ())) <= _MOST_WARNED:
            yield one
        else:
            yield one._replace(
                model=None, message=f"{len(many)} models {_HABITS[one.code]}: {quoted(many, 6)}."
            )


def _acknowledged(found: list[Finding], info: StudyInfo) -> Iterator[Finding]:
    """Make a note of each finding that the author has read."""
    families, unused = (
        {dataset.name: dataset.family for dataset in info.datasets},
        set(info.acknowledged),
    )
    for one in found:
        about = (None, one.dataset, families.get(one.dataset or ""))
        read = [
            a
            for a in info.acknowledged
            if a.code == one.code and a.dataset in about and a.model in (None, one.model)
        ]
        unused -= set(read)
        reason = f": {read[0].reason.rstrip('.')}" if read and read[0].reason else ""
        yield (
            one._replace(
                severity="note",
                message=f"Acknowledged by the author ({one.severity}){reason}. {one.message}",
            )
            if read
            else one
        )
    for code in sorted({a.code for a in unused}):
        yield finding(
            "note",
            "nothing_to_acknowledge",
            f'`acknowledge` names "{code}", which matches no finding.',
        )


def _without_private(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    return table.assign(
        message=table["message"].str.replace(f"(?s){UNPUBLISHED}.*", "", regex=True)
    )


@table("findings", rows=Finding, sees="engine", publish=_without_private)
def findings(engine: Engine) -> list[Finding]:
    """What to know before trusting the numbers, most serious first."""
    found = [*engine.findings, *_not_run(engine), *engine.checked(), *_without_font(engine)]
    if engine.info.simulated:
        message = "These data are simulated. No number here says anything about real people or real models."
        found.insert(0, finding("note", "simulated", message))
    return sorted(
        _acknowledged(list(dict.fromkeys(_merged(found))), engine.info),
        key=lambda one: SEVERITIES.index(one.severity),
    )
