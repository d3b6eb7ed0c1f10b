"""Run one model on one data set, and write its predictions."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tastebook.cli.terminal import say, stdout_kept_clear, track
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError, count, quoted, suggest
from tastebook.core.files import slug
from tastebook.engine.cache import digest
from tastebook.engine.journal import run_steps
from tastebook.engine.predicting import seeded_work, work_of
from tastebook.predictors import baselines
from tastebook.predictors.protocol import load_predictor
from tastebook.predictors.rewards import embedding_work
from tastebook.predictors.work import Shard, Work
from tastebook.render.text import to_csv
from tastebook.report.output import WORKSPACE, open_output
from tastebook.study.schema import StudySpec

Chosen = tuple[str, dict[str, Any], list[int]]
"""A `module:object` or a baseline's name, its options, and its seeds."""


def choose_model(spec: StudySpec, model: str | None, clip: str | None, baseline: list[str]) -> Chosen:
    runnable = {
        name: (str(one.predictor), one.options, one.seeds) for name, one in spec.models.items() if one.predictor
    }
    chosen: list[Chosen] = [(name, {}, []) for name in baseline]
    if clip:
        chosen.append(("tastebook:ClipScorer", {"checkpoint": clip}, []))
    if model:
        if model not in runnable and ":" not in model:
            raise InputError(f'The study has no model "{model}" with a predictor. {suggest(model, runnable)}')
        chosen.append(runnable.get(model, (model, {}, [])))
    if len(chosen := chosen or list(runnable.values())) != 1:
        known = f" The study has {quoted(runnable)}." if runnable else ""
        raise InputError(f"Choose one model, with --model NAME, --model module:object, --clip or --baseline.{known}")
    return chosen[0]


def choose_shard(argument: str) -> Shard:
    """A job array may count from 0 or from 1, so N/N is 0/N."""
    if not (found := re.fullmatch(r"(\d+)/([1-9]\d*)", argument)) or int(found[1]) > int(found[2]):
        raise InputError(f"--shard {argument}: write I/N, such as 3/8, with I from 1 to N or from 0 to N - 1.")
    return Shard(int(found[1]) % int(found[2]), int(found[2]))


def _work(
    reference: str,
    spec: StudySpec,
    dataset: Dataset,
    embed: bool,
    batch_size: int,
    shard: Shard,
    options: Mapping[str, Any],
) -> Work:
    if reference in spec.baselines and not embed:
        splits, reasons = baselines.scope(reference, dataset, spec.settings)
        if not splits:
            raise InputError(*(f"{reference}: {reason}" for reason in reasons))
        for reason in reasons:
            say(reason)
        return baselines.baseline_work(reference, dataset, splits, spec.settings, shard)
    model = load_predictor(reference, options, spec.folder)
    if embed:
        return embedding_work(model, dataset, reference, batch_size, shard)
    return work_of(model, dataset, spec.settings, reference, batch_size, shard)


def predict(
    spec: StudySpec,
    dataset: Dataset,
    model: Chosen,
    path: Path,
    *,
    embed: bool,
    resume: bool,
    batch_size: int,
    shard: Shard,
    recheck: bool = True,
) -> None:
    if path.suffix not in ((".parquet",) if embed else (".csv", ".parquet")):
        raise InputError(f"{path}: end the name with {'.parquet, for embeddings' if embed else '.csv or .parquet'}.")
    manifest, journal = (f"{WORKSPACE}/{slug('predict', path.name)}.{kind}" for kind in ("json", "jsonl"))
    with open_output(path.parent, manifest, say) as output:
        output.require_free(path.name)
    fingerprint = digest(
        dataset, model[:2], embed, batch_size, *spec.settings.episodes, *model[2], *(shard if shard.parts > 1 else ())
    )
    with stdout_kept_clear(), threadpool_limits(1 if model[0] in spec.baselines else None):
        work = seeded_work(
            partial(_work, model[0], spec, dataset, embed, batch_size, shard), model[1], [] if embed else model[2]
        )
        table, findings = work.finish(run_steps(work, path.parent / journal, fingerprint, track, resume=resume))
    if dataset.info.family and not embed:
        table = table.assign(dimension=dataset.info.dimension)
    with open_output(path.parent, manifest, say) as output:
        (output.stage / path.name).write_bytes(
            to_csv(table) if path.suffix == ".csv" else table.to_parquet(index=False)
        )
        output.commit({"model": model[0]})
    (path.parent / journal).unlink()
    for found in findings:
        say(f"{found.severity}: {found.message}")
    print(f"Wrote {count(len(table), 'row')} to {path}")
