"""Run one model on one data set, and write its predictions: the work of `tastebook predict`.

Finished steps are appended to a journal, from which an interrupted run can resume. A manifest
records which model wrote the file, so that a later run can warn before it replaces other output.
A shard is one of N parts of the work, which separate jobs can run.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from tastebook.cli.terminal import say, stdout_kept_clear, track
from tastebook.core.cache import digest
from tastebook.core.data import Dataset, Rows
from tastebook.core.errors import InputError, pluralise, quoted, suggest
from tastebook.core.files import slug
from tastebook.predictors import baselines
from tastebook.predictors.protocol import Shard, Work, load_predictor
from tastebook.predictors.rewards import embedding_work
from tastebook.predictors.running import run_steps, seeded_work, work_of
from tastebook.render.text import to_csv
from tastebook.report.output import WORKSPACE, open_output
from tastebook.study.schema import StudySpec

_ALL_WORK = "1/1"  # the shard of a run that is not divided


class ModelToRun(NamedTuple):
    """A model, where `reference` is its `module:object` or the name of a baseline."""

    reference: str
    options: dict[str, Any]
    seeds: list[int]


def choose_model(
    spec: StudySpec, model: str | None, clip: str | None, baseline: list[str]
) -> ModelToRun:
    """Return the model that --model, --clip or --baseline names, or else the study's only one."""
    runnable = {}
    for name, model_spec in spec.models.items():
        if model_spec.predictor:
            reference = str(model_spec.predictor)
            runnable[name] = ModelToRun(reference, model_spec.options, model_spec.seeds)

    candidates = [ModelToRun(name, options={}, seeds=[]) for name in baseline]
    if clip:
        candidates.append(ModelToRun("tastebook:ClipScorer", {"checkpoint": clip}, seeds=[]))
    if model:
        if model in runnable:
            candidates.append(runnable[model])
        elif ":" in model:
            candidates.append(ModelToRun(model, options={}, seeds=[]))
        else:
            raise InputError(
                f'The study has no model "{model}" with a predictor. {suggest(model, runnable)}'
            )
    if not candidates:
        candidates = list(runnable.values())

    if len(candidates) != 1:
        hint = f" The study has {quoted(runnable)}." if runnable else ""
        raise InputError(
            "Choose one model, with --model NAME, --model module:object, --clip or "
            f"--baseline.{hint}"
        )
    return candidates[0]


def choose_shard(argument: str) -> Shard:
    """Parse I/N. A scheduler's job array may count from 0 or from 1, so N/N is the same as 0/N."""
    match = re.fullmatch(r"(?P<part>\d+)/(?P<parts>[1-9]\d*)", argument)
    if match:
        part = int(match["part"])
        parts = int(match["parts"])
        if part <= parts:
            return Shard(part % parts, parts)
    raise InputError(
        f"--shard {argument}: write I/N, such as 3/8, with I from 1 to N or from 0 to N - 1."
    )


def _make_work(
    reference: str,
    spec: StudySpec,
    dataset: Dataset,
    embed: bool,
    batch_size: int,
    shard: Shard,
    options: Mapping[str, Any],
) -> Work:
    """Load the model or baseline, and return the steps that it has to compute."""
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


def _without_repeated_votes(dataset: Dataset) -> Dataset:
    """Return the data set with each user's identical votes kept once.

    Earlier releases hashed it in this form, and their journals must still resume. A model is asked
    about each pair once, so its work does not depend on the repeats.
    """
    if dataset.info.kind != "pairs" or not dataset.info.has_users:
        return dataset
    splits = {}
    for split, rows in dataset.splits.items():
        votes = pd.DataFrame({name: rows[name] for name in ("user", "cluster", "pair", "label")})
        columns = {name: values for name, values in rows.columns.items() if name != "ballot"}
        splits[split] = Rows(columns).take(~votes.duplicated().to_numpy())
    return replace(dataset, splits=splits)


def _shard_name(shard: Shard) -> str:
    """Return I/N. Shard 0/N, which is the same, is called N/N."""
    part = shard.parts if shard.part == 0 else shard.part
    return f"{part}/{shard.parts}"


@contextmanager
def _sole_writer(path: Path, lock_file: Path) -> Iterator[None]:
    """Refuse at once if another run is working on `path`, since the two would share a journal."""
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{path}: another `tastebook predict` is writing this file. Give each model and each "
            "shard a file of its own, as in -o out/part-3.csv."
        ) from None
    with lock:
        yield


def _refuse_other_shard(path: Path, previous: Mapping[str, Any], record: Mapping[str, str]) -> None:
    """Raise an error if one shard would replace another. `previous` is the file's manifest."""
    old_shard = previous.get("shard", _ALL_WORK)
    new_shard = record["shard"]
    if old_shard != new_shard and _ALL_WORK not in (old_shard, new_shard):
        raise InputError(
            f"{path}: holds shard {old_shard}, which shard {new_shard} would replace. Give each "
            "shard a file of its own, as in -o out/part-3.csv, or delete this one."
        )


def _describe_other_output(previous: Mapping[str, Any], record: Mapping[str, str]) -> str | None:
    """Say what a file holds, or return None if its manifest is that of a run like this one."""
    # A manifest of an earlier release has only the model.
    differing = [key for key in record if previous.get(key, record[key]) != record[key]]
    if "model" in differing:
        return f"the output of another model, {previous['model']}"
    if "options" in differing:
        return f"the output of {previous['model']} with other options or seeds"
    if "dataset" in differing:
        return f"the output for another data set, {previous['dataset']}"
    if "shard" in differing:
        shard = previous["shard"]
        return "the whole output" if shard == _ALL_WORK else f"shard {shard}"
    return None


def _check_suffix(path: Path, *, embed: bool) -> None:
    if embed and path.suffix != ".parquet":
        raise InputError(f"{path}: end the name with .parquet, for embeddings.")
    if path.suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: end the name with .csv or .parquet.")


def _fingerprint(
    spec: StudySpec, dataset: Dataset, model: ModelToRun, embed: bool, batch_size: int, shard: Shard
) -> str:
    """Return a hash of all that decides a run's steps, so that only the same run can resume.

    Journals of earlier releases hold this hash, so what goes into it must not change.
    """
    ingredients: list[Any] = [
        _without_repeated_votes(dataset),
        (model.reference, model.options),
        embed,
        batch_size,
        *spec.settings.episodes,
        *model.seeds,
    ]
    if shard.parts > 1:
        ingredients.extend(shard)
    return digest(*ingredients)


def write_predictions(
    spec: StudySpec,
    dataset: Dataset,
    model: ModelToRun,
    path: Path,
    *,
    embed: bool,
    resume: bool,
    batch_size: int,
    shard: Shard,
    recheck: bool = True,
) -> None:
    """Run a model and write its output to `path`, with a journal from which a run can resume."""
    _check_suffix(path, embed=embed)
    reference, options, seeds = model
    stem = f"{WORKSPACE}/{slug('predict', path.name)}"
    manifest = f"{stem}.json"
    journal = path.parent / f"{stem}.jsonl"
    fingerprint = _fingerprint(spec, dataset, model, embed, batch_size, shard)
    record = {
        "model": reference,
        "options": digest(options, seeds),  # not as text, since an option may be an API key
        "dataset": dataset.name,
        "shard": _shard_name(shard),
    }
    # The folder is held only briefly, before and after the model runs, so that other shards can
    # write beside this one. The lock on this one file is held throughout.
    with ExitStack() as stack:
        with open_output(path.parent, manifest, say) as output:
            stack.enter_context(_sole_writer(path, path.parent / f"{stem}.lock"))
            output.require_free(path.name)
            previous = output.previous if path.exists() else {}
        _refuse_other_shard(path, previous, record)
        replaced = _describe_other_output(previous, record)
        if replaced:
            say(f"warning: {path} holds {replaced}. This run replaces it.")
        if resume and not journal.exists():
            say(f"There is no interrupted run for {path}, so this one starts from the beginning.")

        make_work = partial(_make_work, reference, spec, dataset, embed, batch_size, shard)
        thread_limit = 1 if reference in spec.baselines else None
        with stdout_kept_clear(), threadpool_limits(thread_limit):
            work = seeded_work(make_work, options, [] if embed else seeds)
            try:
                outputs = run_steps(
                    work, journal, fingerprint, track, resume=resume, recheck=recheck
                )
            except KeyboardInterrupt:
                say("Stopped. To continue, run the same command with --resume.")
                raise
            table, findings = work.finish(outputs)
        if dataset.info.family and not embed:
            table = table.assign(dimension=dataset.info.dimension)

        content = to_csv(table) if path.suffix == ".csv" else table.to_parquet(index=False)
        with open_output(path.parent, manifest, say) as output:
            changed = path.exists() and path.read_bytes() != content
            (output.stage / path.name).write_bytes(content)
            output.commit(record)
        journal.unlink()
    if changed and not replaced:
        say(f"note: {path} held other values from {reference}. This run replaced them.")
    for finding in findings:
        say(f"{finding.severity}: {finding.message}")
    print(f"Wrote {pluralise(len(table), 'row')} to {path}")
