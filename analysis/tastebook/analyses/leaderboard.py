"""How well does each model do, and how does that vary between users?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tastebook.core.arrays import Floats, Ints, standard_deviation
from tastebook.core.columns import TIE_CALIBRATED, Measure, Value
from tastebook.core.data import Dataset
from tastebook.core.study import ModelInfo, StudyInfo
from tastebook.engine.checkpoints import Step
from tastebook.engine.pair_scorer import PairScorer
from tastebook.engine.rating_scorer import RatingScorer
from tastebook.engine.scoring import Scorer
from tastebook.engine.table_spec import table
from tastebook.engine.tasks import Engine
from tastebook.stats.estimate import Estimate, average, between_runs, satterthwaite, variance
from tastebook.stats.inference import Contrast, holm, t_test
from tastebook.stats.tie_calibration import calibrate


class Score(NamedTuple):
    measure: Measure
    value: Value
    n_runs: int
    sd_runs: float | None
    interval: str | None
    tie_threshold: float | None
    k: int | None
    scored_on: str
    rank_low: int | None = None
    rank_high: int | None = None


def _threshold(scorer: Scorer, model: str, key: Measure) -> float | None:
    if (
        isinstance(scorer, PairScorer)
        and key.ties == "pickapic"
        and not scorer.aligned_split.predictions[model].verdicts
    ):
        return float(np.mean(scorer.thresholds(model)))
    if isinstance(scorer, RatingScorer) and key.metric == TIE_CALIBRATED:
        return float(
            np.mean(
                [
                    calibrate(*scorer.item_means(model, *one)[:2])[1]
                    for run in scorer.run_draw_pairs(model)
                    for one in run
                ]
            )
        )
    return None


def _with_ranks(table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame) -> pd.DataFrame:
    """The best rank is 1 + the models that are significantly better, and the worst follows from those worse."""
    family, lower = (
        ["dataset", "split", *Measure._fields],
        {one.name for one in info.metrics if one.lower_is_better},
    )
    tests = comparisons[
        comparisons.groupby(family, dropna=False)["p_value"].transform(holm)
        < 1 - info.settings.confidence_level
    ]
    beaten, beats = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for *key, a, b, difference in (
        tests[[*family, "model_a", "model_b", "difference"]].fillna({"ties": ""}).to_numpy()
    ):
        winner, loser = (a, b) if (difference > 0) != (key[3] in lower) else (b, a)
        beats[*key, winner] += 1
        beaten[*key, loser] += 1
    keys = list(map(tuple, table[[*family, "model"]].fillna({"ties": ""}).to_numpy()))
    models = table.groupby(family, dropna=False)["value"].transform("count")
    ranks = {
        "rank_low": [1 + beaten[key] for key in keys],
        "rank_high": models - [beats[key] for key in keys],
    }
    return table.assign(
        **{
            name: pd.Series(cells, dtype="Int64").where(table["ci_low"].notna())
            for name, cells in ranks.items()
        }
    )


@table(
    "metrics",
    rows=Score,
    sees="model",
    publish="whole",
    further=True,
    finish=_with_ranks,
    needs=["comparisons"],
)
def metrics(scorer: Scorer, model: str) -> Iterator[Score]:
    """Each model's value and interval, by split, level and metric, and the range of its rank."""
    scores, aligned_split = scorer.scores(model), scorer.aligned_split
    for key, estimate in scores.estimates.items():
        runs = scores.runs[key]
        yield Score(
            key,
            scorer.value(estimate),
            n_runs=len(runs),
            sd_runs=standard_deviation(runs, ddof=1) if len(runs) > 1 else None,
            interval=scorer.method(key.level) if estimate.replicates else None,
            tie_threshold=_threshold(scorer, model, key),
            k=aligned_split.k if model in aligned_split.curves else None,
            scored_on="all rows"
            if aligned_split.queries is None
            else "each run's rows"
            if aligned_split.own_splits
            else "query rows",
        )


class Run(NamedTuple):
    run: str
    measure: Measure
    value: float


@table("runs", rows=Run, sees="model", publish="whole", further=True)
def runs(scorer: Scorer, model: str) -> Iterator[Run]:
    """Each training run's values, for the models that have several."""
    names = scorer.aligned_split.own_splits or scorer.aligned_split.predictions[model].run_names
    for key, values in scorer.scores(model).runs.items() if len(names) > 1 else ():
        yield from (Run(name, key, value) for name, value in zip(names, values, strict=True))


def _by_user(scorer: Scorer, model: str) -> Iterator[tuple[str, pd.Index, Floats]]:
    """Each metric, with the scored users' IDs and values."""
    if (users := scorer.scores(model).users) and users.scored.any():
        ids = scorer.aligned_split.dataset.users.index[users.scored]
        yield from (
            (metric.name, ids, users.of(metric.name)[0][users.scored]) for metric in users.metrics
        )


class Spread(NamedTuple):
    metric: str
    p05: float
    p25: float
    p50: float
    p75: float
    p95: float
    n: int
    noise_sd: float


def _blurred(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """A percentile is one user's value, or lies between two."""
    return table[table["n"] >= min_size].round(2)


@table("spread", rows=Spread, sees="model", publish=_blurred, further=True)
def spread(scorer: Scorer, model: str) -> Iterator[Spread]:
    """Percentiles of the per-user values. `noise_sd` is how far one user's would move with other images."""
    users = scorer.scores(model).users
    for metric, ids, values in _by_user(scorer, model):
        noise = users.noise_sd(metric) if users else np.nan
        yield Spread._make(
            [metric, *np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist(), len(ids), noise]
        )


class UserValue(NamedTuple):
    user_id: str
    metric: str
    value: float


@table("user_values", rows=UserValue, sees="model", publish="never", further=True)
def user_values(scorer: Scorer, model: str) -> Iterator[UserValue]:
    """Each user's own values, by ID."""
    for metric, ids, values in _by_user(scorer, model):
        yield from (
            UserValue(user, metric, value) for user, value in zip(ids, values.tolist(), strict=True)
        )


@table("checkpoints", rows=Step, sees="engine", publish="whole")
def checkpoints(engine: Engine) -> Sequence[Step]:
    """The headline at each `step` of a model, scored by itself, and which step stands for it elsewhere."""
    return engine.given["checkpoints"]


class Linked(NamedTuple):
    """Data sets that share images, prompts or raters, and the overlap of every two of them."""

    scorers: list[Scorer]
    overlap: Floats


def _shares(ids: pd.Index | pd.Series, codes: Ints) -> pd.Series:
    """Return the share of the rows that each ID has. `codes` gives each row's place in `ids`."""
    shares = pd.Series(np.bincount(codes, minlength=len(ids)) / len(codes), index=pd.Index(ids))
    shares = shares[(shares.to_numpy() > 0) & shares.index.notna() & (shares.index != "")]
    return shares.groupby(shares.index.astype(str)).sum()


def _shares_by_unit(scorer: Scorer) -> dict[str, pd.Series]:
    """Return the shares of the scored rows by image, prompt and rater, where those are named."""
    dataset = scorer.aligned_split.dataset
    rows = scorer.aligned_split.rows
    if not len(rows):
        return {}
    images = np.concatenate([rows[side] for side in ("item", "item_b") if side in rows.columns])
    shares = {"image": _shares(dataset.items.index, images)}
    for name in ("prompt_id", "prompt"):
        if name in dataset.items:
            shares[name] = _shares(dataset.items[name], images)
    if dataset.pair_prompts is not None:
        shares["prompt"] = _shares(dataset.pair_prompts, rows["pair"])
    if scorer.info.has_users:
        shares["rater"] = _shares(dataset.users.index, rows["user"])
    return shares


def _overlap(first: dict[str, pd.Series], second: dict[str, pd.Series]) -> float:
    """Return about the largest correlation that the errors of two data sets can have.

    If shares p and q of their rows are on common units, then about those shares of their variances
    are too. By the Cauchy–Schwarz inequality the correlation is then at most √(pq). Images lie
    within prompts, so the larger of those overlaps counts. Raters are another source of error.
    """
    by_unit = {}
    for unit in first.keys() & second.keys():
        common = first[unit].index.intersection(second[unit].index)
        by_unit[unit] = float(np.sqrt(first[unit][common].sum() * second[unit][common].sum()))
    through_raters = by_unit.pop("rater", 0.0)
    return min(1.0, through_raters + max(by_unit.values(), default=0.0))


def linked_groups(members: list[Scorer]) -> list[Linked]:
    """Divide data sets into groups that share nothing. One file's dimensions overlap wholly."""
    from scipy.sparse.csgraph import connected_components

    files = [scorer.info.family or scorer.info.name for scorer in members]
    overlap = np.eye(len(members))
    for i, j in combinations(range(len(members)), 2):
        if files[i] == files[j]:
            overlap[i, j] = 1.0
        else:
            first = members[i].remembered(_shares_by_unit)
            second = members[j].remembered(_shares_by_unit)
            overlap[i, j] = _overlap(first, second)
        overlap[j, i] = overlap[i, j]

    group_count, group_of = connected_components(overlap > 0, directed=False)
    groups = []
    for group in range(group_count):
        places = np.flatnonzero(group_of == group)
        groups.append(Linked([members[i] for i in places], overlap[np.ix_(places, places)]))
    return groups


def _suites(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo]
) -> Iterator[tuple[str, list[Scorer], list[str]]]:
    """Each suite, the first scored split of each of its data sets, and the models that ran on all."""
    found = defaultdict(list)
    for scorer in (one for one in scorers if one.aligned_split.split == one.info.scored[0]):
        for suite in scorer.info.suites:
            found[suite].append(scorer)
    for suite, members in found.items():
        if members[0].info.headline.metric in [metric.name for metric in members[0].metrics]:
            yield (
                suite,
                members,
                [
                    one.name
                    for one in models
                    if all(one.name in m.aligned_split.predictions for m in members)
                ],
            )


def _estimate(scorer: Scorer, model: str) -> Estimate:
    return scorer.scores(model).estimates[scorer.info.headline]


def _same_units(one: Dataset, other: Dataset) -> bool:
    return (
        one.users.index.equals(other.users.index)
        and one.items.index.equals(other.items.index)
        and one.clusters == other.clusters
    )


def _from_data(linked: Linked, models: Sequence[str]) -> tuple[float, float] | None:
    """Return the variance of a sum over linked data sets, and its degrees of freedom."""
    scorers = linked.scorers
    sides = [[replace(_estimate(scorer, model), runs={}) for scorer in scorers] for model in models]
    spreads = [spread for estimates in zip(*sides, strict=True) if (spread := variance(*estimates))]
    if len(spreads) < len(scorers):
        return None
    first = scorers[0]
    if all(
        _same_units(first.aligned_split.dataset, scorer.aligned_split.dataset)
        and scorer.over == first.over
        for scorer in scorers
    ):
        # The jackknife terms line up, so adding them measures the covariance.
        v, df = variance(*map(average, sides)) or (np.nan, np.nan)
        return v * len(scorers) ** 2, df
    # Otherwise take the errors to move as one, as far as the data sets overlap.
    errors = np.sqrt([v for v, _ in spreads])
    return float((np.outer(errors, errors) * linked.overlap).sum()), min(df for _, df in spreads)


def _from_runs(members: list[Scorer], model: str) -> Iterator[tuple[float, float]]:
    """Data sets on which a model has as many runs are taken to share them."""
    alike = defaultdict(list)
    for values in (
        values for scorer in members for values in _estimate(scorer, model).runs.values()
    ):
        alike[len(values)].append(values)
    return (between_runs(np.sum(values, axis=0)) for values in alike.values())


def _contrast(members: list[Scorer], groups: list[Linked], *models: str) -> Contrast:
    """Test the mean of one model's values, or of its differences from a second.

    `groups` divides the members into sets that share nothing, and so are independent.
    """
    first, *second = (
        float(np.mean([_estimate(scorer, model).value for scorer in members])) for model in models
    )
    parts = [part for linked in groups if (part := _from_data(linked, models))]
    if len(parts) < len(groups) or np.isnan(first - sum(second)):
        return Contrast(first - sum(second))
    parts += [part for model in models for part in _from_runs(members, model)]
    v = sum(part for part, _ in parts) / len(members) ** 2
    return t_test(
        first - sum(second), v, satterthwaite(*parts), members[0].settings.confidence_level
    )


class Average(NamedTuple):
    suite: str
    model: str
    value: Value
    mean_rank: float
    measure: Measure


@table("suites", rows=Average, sees="study", publish="whole", further=True)
def suites(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[Average]:
    """The plain mean of a suite's headline values, and the mean rank. `n` counts its data sets."""
    for suite, members, ran in _suites(scorers, models):
        measure = members[0].info.headline
        groups = linked_groups(members)
        values = pd.DataFrame(
            [[_estimate(scorer, model).value for scorer in members] for model in ran], index=ran
        )
        for model, rank in (-members[0].sign(measure.metric) * values).rank().mean(axis=1).items():
            yield Average(
                suite,
                model,
                Value(*_contrast(members, groups, model)[:3], len(members)),
                rank,
                measure,
            )


class Difference(NamedTuple):
    suite: str
    model_a: str
    model_b: str
    contrast: Contrast


@table(
    "suite_comparisons",
    rows=Difference,
    sees="study",
    publish="whole",
    holm=["suite"],
    further=True,
)
def suite_comparisons(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo]
) -> Iterator[Difference]:
    """Paired tests of the suites' means. `difference` is a − b."""
    for suite, members, ran in _suites(scorers, models):
        groups = linked_groups(members)
        for a, b in combinations(ran, 2):
            yield Difference(suite, a, b, _contrast(members, groups, a, b))
