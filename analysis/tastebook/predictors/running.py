"""Run a study's predictors and baselines, step by step, so that a run can be resumed."""

import io
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tastebook.core.arrays import Floats
from tastebook.core.cache import Cache, code_digest, digest
from tastebook.core.data import Dataset
from tastebook.core.errors import InputError
from tastebook.core.files import write_whole
from tastebook.core.findings import Finding
from tastebook.core.running import Track
from tastebook.core.study import Settings
from tastebook.io.table import Table
from tastebook.predictors import baselines
from tastebook.predictors.personal import fitted, personal_work, tasks
from tastebook.predictors.protocol import WHOLE, Predictor, Shard, Work, load_predictor, name_of
from tastebook.predictors.rewards import as_judge, judge_work, reward_work
from tastebook.study.loading import Study

_VERSION = 1
_SHARE_OF_SPREAD = 0.01
_FLOAT32_ERROR = 1e-5
"""The relative error that single precision gathers over the layers of a network."""


def _finished(path: Path, header: str) -> list[str]:
    """The lines of the steps that were recorded whole."""
    lines = path.read_text("utf-8", errors="replace").split("\n")[:-1] if path.exists() else []
    if lines and lines[0] != header:
        raise InputError(
            "--resume: the interrupted run had other data, options or settings. Run without --resume."
        )
    for i, line in enumerate(lines):
        try:
            json.loads(line)
        except ValueError:
            return lines[1:i]
    return lines[1:]


def _same_up_to_rounding(before: Floats, now: Floats) -> bool:
    """Return whether two arrays of outputs differ by no more than other hardware would make them.

    Scores have any scale and offset, so the tolerance is a part of their spread. That is the median
    absolute deviation, which one extreme score cannot widen.
    """
    if before.shape != now.shape:
        return False
    finite = before[np.isfinite(before)]
    spread = np.median(np.abs(finite - np.median(finite))) if len(finite) else 0.0
    tolerance = _SHARE_OF_SPREAD * spread
    return bool(np.allclose(now, before, rtol=_FLOAT32_ERROR, atol=tolerance, equal_nan=True))


def _check_same_model(work: Work, outputs: list[Floats], track: Track) -> None:
    """Do some finished steps again, and raise an error if their outputs have changed.

    Only its answers show that a model is the same: it may load weights and code from anywhere.
    """
    size = min(work.rechecks, len(outputs))
    steps = np.linspace(0, len(outputs) - 1, size).round().astype(int).tolist()
    before = np.concatenate([outputs[i].ravel() for i in steps])
    now = np.concatenate([work.step(i).ravel() for i in track(steps, "Checking the model", size)])
    if not _same_up_to_rounding(before, now):
        raise InputError(
            "--resume: the model now answers differently on inputs that the interrupted run "
            "finished, so its weights, its code or the images have changed. The finished work is "
            "kept. Put the earlier model back to continue, or run without --resume to start again. "
            "If the model samples its answers, add --no-recheck."
        )


def run_steps(
    work: Work, path: Path, fingerprint: str, track: Track, *, resume: bool, recheck: bool = True
) -> list[Floats]:
    """Return every step's output. With `resume`, take those that the journal at `path` has."""
    header = json.dumps({"format_version": _VERSION, "fingerprint": fingerprint})
    lines = _finished(path, header) if resume else []
    outputs = [np.array(json.loads(line), dtype=float) for line in lines]
    if outputs and recheck:
        _check_same_model(work, outputs, track)
    write_whole(path, "".join(f"{line}\n" for line in (header, *lines)).encode())
    with path.open("a", encoding="utf-8") as journal:
        for i in track(range(len(outputs), work.steps), "Predicting", work.steps - len(outputs)):
            outputs.append(work.step(i))
            print(json.dumps(outputs[-1].tolist()), file=journal, flush=True)
    return outputs


BATCH_SIZE = 32
Predicted = tuple[pd.DataFrame, list[Finding]]


def work_of(
    model: Any,
    dataset: Dataset,
    settings: Settings,
    name: str,
    batch_size: int = BATCH_SIZE,
    shard: Shard = WHOLE,
) -> Work:
    if not isinstance(model, Predictor):
        judge = as_judge(model)
        return (
            judge_work(judge, dataset, name, shard)
            if judge
            else reward_work(model, dataset, name, batch_size, shard)
        )
    if not dataset.info.personal:
        raise InputError(
            f"{name} is personalised, but {dataset.name} has no ratings by user. List the model's `datasets`."
        )
    asked = [task for split in dataset.info.scored for task in tasks(dataset, split, settings)]
    return personal_work(fitted(model, dataset, name), dataset, asked[shard.of(len(asked))], name)


def seeded_work(
    make: Callable[[Mapping[str, Any]], Work], options: Mapping[str, Any], seeds: Sequence[int]
) -> Work:
    """Do a model's work once for each seed, which it gets as the option `seed`, as a run each."""
    if not seeds:
        return make(options)
    works = [make({**options, "seed": seed}) for seed in seeds]
    steps = works[0].steps

    def finish(outputs: list[Floats]) -> Predicted:
        done = [work.finish(outputs[i * steps : (i + 1) * steps]) for i, work in enumerate(works)]
        tables = (table.assign(run=seed) for (table, _), seed in zip(done, seeds, strict=True))
        return pd.concat(tables, ignore_index=True), list(
            dict.fromkeys(one for _, found in done for one in found)
        )

    def step(i: int) -> Floats:
        return works[i // steps].step(i % steps)

    return Work(steps * len(works), step, finish, rechecks=works[0].rechecks)


def _stored(
    make: Callable[[], Work],
    name: str,
    key: Callable[[], str],
    cache: Cache | None,
    reuse: bool,
    track: Track,
) -> Predicted:
    if cache and reuse and (stored := cache.get(key())):
        findings, _, table = stored.partition(b"\n")
        return pd.read_parquet(io.BytesIO(table)), [
            Finding(*found) for found in json.loads(findings)
        ]
    work = make()
    predicted = work.finish(
        [work.step(i) for i in track(range(work.steps), f"Running {name}", work.steps)]
    )
    if cache:
        cache.put(key(), json.dumps(predicted[1]).encode() + b"\n" + predicted[0].to_parquet())
    return predicted


def _add(study: Study, dataset: str, name: str, predicted: Predicted) -> None:
    table, findings = predicted
    study.log.findings += [found._replace(model=name) for found in findings]
    study.add(
        dataset,
        name,
        Table(table.set_axis(pd.RangeIndex(1, len(table) + 1)), f"the output of {name}"),
    )


def _run_predictor(
    study: Study, name: str, dataset: Dataset, cache: Cache | None, reuse: bool, track: Track
) -> None:
    model, settings, folder = study.model(name), study.spec.settings, study.spec.folder
    reference = name_of(model.predictor)
    # An object has no name to be stored under, and in another folder the same name may have been other code.
    cache = Cache(cache.folder) if cache and isinstance(model.predictor, str) else None

    def one_run(options: Mapping[str, Any]) -> Work:
        return work_of(
            load_predictor(model.predictor, options, folder), dataset, settings, reference
        )

    def key() -> str:
        return digest(
            "predictor", name, reference, model.options, dataset, *settings.episodes, *model.seeds
        )

    make = partial(seeded_work, one_run, model.options, model.seeds)
    _add(study, dataset.name, name, _stored(make, name, key, cache, reuse, track))


def _run_baseline(study: Study, baseline: str, cache: Cache | None, track: Track) -> None:
    name, settings = (
        baseline if baseline not in study.names else f"{baseline} (baseline)",
        study.spec.settings,
    )
    study.names[name] = None
    rated = [dataset for dataset in study.datasets.values() if dataset.info.kind == "ratings"]
    listed = [
        dataset for target in study.model(baseline).datasets for dataset in study.called(target)
    ]
    for dataset in (listed if name == baseline else []) or rated or study.datasets.values():
        splits, reasons = baselines.scope(baseline, dataset, settings)
        for reason in reasons:
            study.log.about(dataset.name, name).add("warning", "baseline_not_run", reason)
        if splits:
            make = partial(baselines.baseline_work, baseline, dataset, splits, settings)
            key = partial(
                digest, code_digest(), baseline, dataset.anywhere(), splits, *settings.episodes
            )
            with threadpool_limits(
                1
            ):  # BLAS's sums depend on its threads, which only slow these small matrices
                _add(study, dataset.name, name, _stored(make, name, key, cache, True, track))


def run_predictors(study: Study, cache: Cache | None, track: Track, *, reuse: bool) -> None:
    """A baseline depends on nothing but the data and this package, so it is always reused.

    An outside predictor may load a checkpoint that has changed since, so its stored output needs `reuse`.
    """
    for name, model in study.spec.models.items():
        for dataset in study.datasets.values() if model.predictor is not None else ():
            given, asked = (
                any(map(dataset.info.goes_by, names))
                for names in (model.predictions, model.datasets)
            )
            if not given and (asked or not model.datasets):
                _run_predictor(study, name, dataset, cache, reuse, track)
    for baseline in dict.fromkeys(study.spec.baselines):
        _run_baseline(study, baseline, cache, track)
