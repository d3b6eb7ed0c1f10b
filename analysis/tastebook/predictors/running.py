"""Run predictors and baselines, step by step.

`run_steps` serves `tastebook predict`. It writes each step's output to a journal, so that an
interrupted run can be resumed. `run_predictors` serves an evaluation: it runs the models that a
study gives as code, and adds their outputs to the study as if they were prediction files.

A `Work` is one model's job on one data set, cut into numbered steps. These are not training steps.
A journal is a file with a header line, and then one line of JSON for each finished step.
"""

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
from tastebook.predictors.personal import UserQuery, fitted, personal_work, tasks
from tastebook.predictors.protocol import WHOLE, Predictor, Shard, Work, load_predictor, name_of
from tastebook.predictors.rewards import as_judge, judge_work, reward_work
from tastebook.study.loading import Study

BATCH_SIZE = 32
Predicted = tuple[pd.DataFrame, list[Finding]]

_JOURNAL_VERSION = 1
_SHARE_OF_SPREAD = 0.01
"""How far an output may move when it is computed again, as a share of the outputs' spread."""
_FLOAT32_ERROR = 1e-5
"""The relative error that single precision gathers over the layers of a network."""


def _finished_lines(path: Path, header: str) -> list[str]:
    """Return the journal's line for each step that was recorded whole."""
    if not path.exists():
        return []
    # What follows the last line break is empty, or was cut short by the interruption.
    *lines, _ = path.read_text("utf-8", errors="replace").split("\n")
    if lines and lines[0] != header:
        raise InputError(
            "--resume: the interrupted run had other data, options or settings. "
            "Run without --resume."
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
    header = json.dumps({"format_version": _JOURNAL_VERSION, "fingerprint": fingerprint})
    lines = _finished_lines(path, header) if resume else []
    outputs = [np.array(json.loads(line), dtype=float) for line in lines]
    if outputs and recheck:
        _check_same_model(work, outputs, track)
    write_whole(path, "".join(f"{line}\n" for line in (header, *lines)).encode())
    with path.open("a", encoding="utf-8") as journal:
        for i in track(range(len(outputs), work.steps), "Predicting", work.steps - len(outputs)):
            outputs.append(work.step(i))
            print(json.dumps(outputs[-1].tolist()), file=journal, flush=True)
    return outputs


def work_of(
    model: Any,
    dataset: Dataset,
    settings: Settings,
    name: str,
    batch_size: int = BATCH_SIZE,
    shard: Shard = WHOLE,
) -> Work:
    """Tell which kind of model this is, and return its work on a data set."""
    if not isinstance(model, Predictor):
        judge = as_judge(model)
        if judge:
            return judge_work(judge, dataset, name, shard)
        return reward_work(model, dataset, name, batch_size, shard)

    if not dataset.info.personal:
        raise InputError(
            f"{name} is personalised, but {dataset.name} has no ratings by user. "
            "List the model's `datasets`."
        )
    queries: list[UserQuery] = []
    for split in dataset.info.scored:
        queries += tasks(dataset, split, settings)
    fitted_model = fitted(model, dataset, name)
    return personal_work(fitted_model, dataset, queries[shard.of(len(queries))], name)


def seeded_work(
    make: Callable[[Mapping[str, Any]], Work], options: Mapping[str, Any], seeds: Sequence[int]
) -> Work:
    """Return a model's work, repeated for each seed as a training run of its own.

    `make` gives the work for some options, to which each seed is added as the option `seed`.
    """
    if not seeds:
        return make(options)
    works = [make({**options, "seed": seed}) for seed in seeds]
    steps_per_run = works[0].steps

    def step(i: int) -> Floats:
        run, step_in_run = divmod(i, steps_per_run)
        return works[run].step(step_in_run)

    def finish(outputs: list[Floats]) -> Predicted:
        tables = []
        findings = []
        for run, seed in enumerate(seeds):
            start = run * steps_per_run
            table, run_findings = works[run].finish(outputs[start : start + steps_per_run])
            tables.append(table.assign(run=seed))
            findings += run_findings
        return pd.concat(tables, ignore_index=True), list(dict.fromkeys(findings))

    return Work(steps_per_run * len(works), step, finish, rechecks=works[0].rechecks)


def _load_or_predict(
    make: Callable[[], Work],
    name: str,
    key: Callable[[], str],
    cache: Cache | None,
    track: Track,
    *,
    reuse: bool,
) -> Predicted:
    """Return stored predictions if `reuse` allows it. Otherwise do the work, and store them.

    A cache entry is one line of JSON with the findings, and then the table as Parquet.
    """
    if cache and reuse:
        stored = cache.get(key())
        if stored:
            findings_json, _, parquet = stored.partition(b"\n")
            findings = [Finding(*fields) for fields in json.loads(findings_json)]
            return pd.read_parquet(io.BytesIO(parquet)), findings

    work = make()
    outputs = [work.step(i) for i in track(range(work.steps), f"Running {name}", work.steps)]
    table, findings = work.finish(outputs)
    if cache:
        cache.put(key(), json.dumps(findings).encode() + b"\n" + table.to_parquet())
    return table, findings


def _add_to_study(study: Study, dataset: str, name: str, predicted: Predicted) -> None:
    table, findings = predicted
    study.log.findings += [finding._replace(model=name) for finding in findings]
    numbered = table.set_axis(pd.RangeIndex(1, len(table) + 1))  # messages count rows from 1
    study.add(dataset, name, Table(numbered, f"the output of {name}"))


def _run_predictor(
    study: Study, name: str, dataset: Dataset, cache: Cache | None, reuse: bool, track: Track
) -> None:
    model = study.model(name)
    settings = study.spec.settings
    reference = name_of(model.predictor)
    if not isinstance(model.predictor, str):
        cache = None  # an object has no name to be stored under
    elif cache:
        # A cache can also read from other folders. Leave those out: a predictor is stored under
        # its name, which may have stood for different code there.
        cache = Cache(cache.folder)

    def one_run(options: Mapping[str, Any]) -> Work:
        predictor = load_predictor(model.predictor, options, study.spec.folder)
        return work_of(predictor, dataset, settings, reference)

    def key() -> str:
        return digest(
            "predictor", name, reference, model.options, dataset, *settings.episodes, *model.seeds
        )

    make = partial(seeded_work, one_run, model.options, model.seeds)
    predicted = _load_or_predict(make, name, key, cache, track, reuse=reuse)
    _add_to_study(study, dataset.name, name, predicted)


def _baseline_datasets(study: Study, baseline: str, name: str) -> list[Dataset]:
    """Return the data sets to try a baseline on. `name` is what it is called in this study."""
    listed: list[Dataset] = []
    for target in study.model(baseline).datasets:
        listed += study.called(target)
    # The names differ when one of the user's models already has the baseline's name. `listed` then
    # holds that model's data sets, and says nothing about the baseline.
    if listed and name == baseline:
        return listed
    rated = [dataset for dataset in study.datasets.values() if dataset.info.kind == "ratings"]
    if rated:
        return rated
    return list(study.datasets.values())  # each gets a warning that says why it was not run


def _run_baseline(study: Study, baseline: str, cache: Cache | None, track: Track) -> None:
    settings = study.spec.settings
    name = f"{baseline} (baseline)" if baseline in study.names else baseline
    study.names[name] = None
    for dataset in _baseline_datasets(study, baseline, name):
        splits, reasons = baselines.scope(baseline, dataset, settings)
        for reason in reasons:
            study.log.about(dataset.name, name).add("warning", "baseline_not_run", reason)
        if not splits:
            continue
        make = partial(baselines.baseline_work, baseline, dataset, splits, settings)
        key = partial(
            digest, code_digest(), baseline, dataset.anywhere(), splits, *settings.episodes
        )
        # BLAS's sums depend on its number of threads, which only slow these small matrices.
        with threadpool_limits(1):
            predicted = _load_or_predict(make, name, key, cache, track, reuse=True)
            _add_to_study(study, dataset.name, name, predicted)


def run_predictors(study: Study, cache: Cache | None, track: Track, *, reuse: bool) -> None:
    """Run the study's predictors and baselines, and add their predictions to it.

    A baseline depends on nothing but the data and this package, so it is always reused. A user's
    predictor may load a checkpoint that has changed since, so its stored output needs `reuse`.
    """
    for name, model in study.spec.models.items():
        if model.predictor is None:
            continue
        for dataset in study.datasets.values():
            has_file = any(dataset.info.goes_by(target) for target in model.predictions)
            is_listed = any(dataset.info.goes_by(target) for target in model.datasets)
            if not has_file and (is_listed or not model.datasets):
                _run_predictor(study, name, dataset, cache, reuse, track)
    for baseline in dict.fromkeys(study.spec.baselines):
        _run_baseline(study, baseline, cache, track)
