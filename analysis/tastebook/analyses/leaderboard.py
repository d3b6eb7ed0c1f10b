"""The numbers behind the leaderboard: each model's value, and what lies under it.

`metrics` has each model's value, interval and rank on each split. `runs`, `spread`, `user_values`
and `checkpoints` break that value down by training run, user and training step. `suites` and
`suite_comparisons` average it over a suite, which is a named set of data sets. Their intervals
allow for the images and raters that those data sets share.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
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
from tastebook.stats.best_set import best_set
from tastebook.stats.estimate import Estimate, average, between_runs, satterthwaite, variance
from tastebook.stats.inference import Contrast, holm, t_test
from tastebook.stats.tie_calibration import calibrate

# Each model's value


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
    in_best_set: bool | None = None
    is_best: bool | None = None


# Models are ranked, and tests are corrected, within one measure on one split.
_FAMILY = ["dataset", "split", *Measure._fields]


def _with_best_set(
    table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame, family_columns: list[str]
) -> pd.DataFrame:
    """Return the table with `in_best_set` and `is_best`, decided within each family of tests."""

    def by_family(rows: pd.DataFrame) -> dict[Hashable, pd.DataFrame]:
        # A missing tie rule becomes "", since NaN does not equal itself in a key.
        return dict(list(rows.fillna({"ties": ""}).groupby(family_columns)))

    lower_is_better = [metric.name for metric in info.metrics if metric.lower_is_better]
    signed_values = table["value"].mask(table["metric"].isin(lower_is_better), -table["value"])
    rows_of = by_family(table.assign(value=signed_values))
    alpha = 1 - info.settings.confidence_level

    answers = []
    for family, tests in by_family(comparisons).items():
        rows = rows_of[family]
        values = dict(zip(rows["model"], rows["value"], strict=True))
        answers.append(best_set(values, tests, alpha).set_axis(rows.index))
    if not answers:
        return table
    combined = pd.concat(answers)
    return table.assign(in_best_set=combined["in_best_set"], is_best=combined["is_best"])


def _with_ranks(table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Return the table with the range of ranks that the paired tests leave open for each model.

    Its best rank is 1 plus the number of models that are significantly better. Its worst is the
    number of models, less those that are significantly worse.
    """
    p_adjusted = comparisons.groupby(_FAMILY, dropna=False)["p_value"].transform(holm)
    significant = comparisons[p_adjusted < 1 - info.settings.confidence_level]

    lower_is_better = [metric.name for metric in info.metrics if metric.lower_is_better]
    a_is_higher = significant["difference"] > 0
    a_is_better = a_is_higher != significant["metric"].isin(lower_is_better)
    winners = significant["model_a"].where(a_is_better, significant["model_b"])
    losers = significant["model_b"].where(a_is_better, significant["model_a"])

    def keys(rows: pd.DataFrame, models: pd.Series) -> list[tuple[str, ...]]:
        # A missing tie rule becomes "", since NaN does not equal itself in a key.
        families = rows[_FAMILY].fillna({"ties": ""}).to_numpy()
        return [(*family, model) for family, model in zip(families, models, strict=True)]

    wins = Counter(keys(significant, winners))
    losses = Counter(keys(significant, losers))
    row_keys = keys(table, table["model"])
    model_counts = table.groupby(_FAMILY, dropna=False)["value"].transform("count")
    best_rank = pd.Series([1 + losses[key] for key in row_keys], dtype="Int64")
    worst_rank = pd.Series(model_counts - [wins[key] for key in row_keys], dtype="Int64")

    has_interval = table["ci_low"].notna()
    return table.assign(
        rank_low=best_rank.where(has_interval), rank_high=worst_rank.where(has_interval)
    )


def _finish_metrics(
    table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame
) -> pd.DataFrame:
    """Return the table with the columns that follow from the paired tests."""
    table = _with_ranks(table, info, comparisons)
    return _with_best_set(table, info, comparisons, _FAMILY)


@table(
    "metrics",
    rows=Score,
    sees="model",
    publish="whole",
    further=True,
    finish=_finish_metrics,
    needs=["comparisons"],
)
def metrics(scorer: Scorer, model: str) -> Iterator[Score]:
    """Each model's scores, with their intervals and the model's possible ranks.

    `is_best` says that a model is significantly better than every other. `in_best_set` says that
    it has not been ruled out as the best. Both are null for a model that has no paired test.
    """
    scores = scorer.scores(model)
    aligned_split = scorer.aligned_split
    for measure, estimate in scores.estimates.items():
        run_values = scores.runs[measure]
        yield Score(
            measure,
            scorer.value(estimate),
            n_runs=len(run_values),
            sd_runs=standard_deviation(run_values, ddof=1) if len(run_values) > 1 else None,
            interval=scorer.method(measure.level) if estimate.replicates else None,
            tie_threshold=_tie_threshold(scorer, model, measure),
            k=aligned_split.k if model in aligned_split.curves else None,
            scored_on=_rows_scored(scorer),
        )


def _rows_scored(scorer: Scorer) -> str:
    """Return which of the split's rows the models are scored on, in words."""
    if scorer.aligned_split.queries is None:
        return "all rows"
    if scorer.aligned_split.own_splits:
        return "each run's rows"
    return "query rows"


def _tie_threshold(scorer: Scorer, model: str, measure: Measure) -> float | None:
    """Return the gap within which a measure calls two scores tied, averaged over runs, or None."""
    if isinstance(scorer, PairScorer) and measure.ties == "pickapic":
        if scorer.aligned_split.predictions[model].verdicts:  # a judge calls its own ties
            return None
        return float(np.mean(scorer.thresholds(model)))

    if isinstance(scorer, RatingScorer) and measure.metric == TIE_CALIBRATED:
        epsilons = []
        for run, draw in chain.from_iterable(scorer.run_draw_pairs(model)):
            mean_scores, mean_ratings, _ = scorer.item_means(model, run, draw)
            _, epsilon = calibrate(mean_scores, mean_ratings)
            epsilons.append(epsilon)
        return float(np.mean(epsilons))
    return None


# By training run, training step and user


class Run(NamedTuple):
    run: str
    measure: Measure
    value: float


@table("runs", rows=Run, sees="model", publish="whole", further=True)
def runs(scorer: Scorer, model: str) -> Iterator[Run]:
    """Each training run's values, for the models that have several."""
    run_names = scorer.aligned_split.predictions[model].run_names
    if scorer.aligned_split.own_splits:
        run_names = scorer.aligned_split.own_splits
    if len(run_names) < 2:
        return
    for measure, values in scorer.scores(model).runs.items():
        for name, value in zip(run_names, values, strict=True):
            yield Run(name, measure, value)


@table("checkpoints", rows=Step, sees="engine", publish="whole")
def checkpoints(engine: Engine) -> Sequence[Step]:
    """Each model's main score at each step of its training.

    It also says which `step` stands for the model in the other tables.
    """
    return engine.given["checkpoints"]


def _values_by_user(scorer: Scorer, model: str) -> Iterator[tuple[str, pd.Index, Floats]]:
    """Yield each metric's name, with the scored users' IDs and values."""
    users = scorer.scores(model).users
    if users is None or not users.scored.any():
        return
    user_ids = scorer.aligned_split.dataset.users.index[users.scored]
    for metric in users.metrics:
        values, _ = users.of(metric.name)
        yield metric.name, user_ids, values[users.scored]


class Spread(NamedTuple):
    metric: str
    p05: float
    p25: float
    p50: float
    p75: float
    p95: float
    n: int
    noise_sd: float


def _publishable_spread(table: pd.DataFrame, min_size: int) -> pd.DataFrame:
    """Drop the rows of too few users, and round the rest.

    A percentile is one user's value, or lies between two. In full it could identify that user.
    """
    return table[table["n"] >= min_size].round(2)


@table("spread", rows=Spread, sees="model", publish=_publishable_spread, further=True)
def spread(scorer: Scorer, model: str) -> Iterator[Spread]:
    """How much a model's score varies from one user to another.

    Percentiles of the per-user values. `noise_sd` is how far one user's would move with other images.
    """  # noqa: E501
    users = scorer.scores(model).users
    if users is None:
        return
    for metric, user_ids, values in _values_by_user(scorer, model):
        p05, p25, p50, p75, p95 = np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist()
        yield Spread(metric, p05, p25, p50, p75, p95, len(user_ids), users.noise_sd(metric))


class UserValue(NamedTuple):
    user_id: str
    metric: str
    value: float


@table("user_values", rows=UserValue, sees="model", publish="never", further=True)
def user_values(scorer: Scorer, model: str) -> Iterator[UserValue]:
    """Each user's own values, by ID."""
    for metric, user_ids, values in _values_by_user(scorer, model):
        for user_id, value in zip(user_ids, values.tolist(), strict=True):
            yield UserValue(user_id, metric, value)


# Suites: means over several data sets


class SuiteMean(NamedTuple):
    suite: str
    model: str
    value: Value
    mean_rank: float
    measure: Measure
    in_best_set: bool | None = None
    is_best: bool | None = None


def _finish_suites(table: pd.DataFrame, info: StudyInfo, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each suite's best model, or the models that could be its best."""
    return _with_best_set(table, info, comparisons, ["suite"])


@table(
    "suites",
    rows=SuiteMean,
    sees="study",
    publish="whole",
    further=True,
    finish=_finish_suites,
    needs=["suite_comparisons"],
)
def suites(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[SuiteMean]:
    """Each model's mean score and mean rank over several data sets.

    The plain mean of a suite's headline values, and the mean rank. `n` counts its data sets.

    `in_best_set` and `is_best` are as in `metrics`, from the tests in `suite_comparisons`.
    """
    for suite in _each_suite(scorers, models):
        members = suite.members
        measure = members[0].info.headline
        groups = linked_groups(members)

        values = [_headline_values(members, model) for model in suite.models]
        signed_values = members[0].sign(measure.metric) * pd.DataFrame(values, index=suite.models)
        mean_ranks = signed_values.rank(ascending=False).mean(axis=1)
        for model, mean_rank in mean_ranks.items():
            mean = _test_mean(members, groups, [model])
            value = Value(mean.difference, mean.ci_low, mean.ci_high, n=len(members))
            yield SuiteMean(suite.name, model, value, mean_rank, measure)


class SuiteDifference(NamedTuple):
    suite: str
    model_a: str
    model_b: str
    contrast: Contrast


@table(
    "suite_comparisons",
    rows=SuiteDifference,
    sees="study",
    publish="whole",
    holm=["suite"],
    further=True,
)
def suite_comparisons(
    scorers: Sequence[Scorer], models: Sequence[ModelInfo]
) -> Iterator[SuiteDifference]:
    """Tests of whether two models differ in their mean over several data sets.

    Paired tests of the suites' means. `difference` is a − b.
    """
    for suite in _each_suite(scorers, models):
        groups = linked_groups(suite.members)
        for model_a, model_b in combinations(suite.models, 2):
            contrast = _test_mean(suite.members, groups, [model_a, model_b])
            yield SuiteDifference(suite.name, model_a, model_b, contrast)


class _Suite(NamedTuple):
    """A suite, a scorer for the first split of each of its data sets, and the models run on all."""

    name: str
    members: list[Scorer]
    models: list[str]


def _each_suite(scorers: Sequence[Scorer], models: Sequence[ModelInfo]) -> Iterator[_Suite]:
    members_of = defaultdict(list)
    for scorer in scorers:
        if scorer.aligned_split.split == scorer.info.scored[0]:
            for suite in scorer.info.suites:
                members_of[suite].append(scorer)

    for suite, members in members_of.items():
        # The engine calls a table once for the core metrics, and once for each extra metric.
        # Only the call that has the headline's metric can make this suite's rows.
        metric_names = [metric.name for metric in members[0].metrics]
        if members[0].info.headline.metric not in metric_names:
            continue
        run_on_all = [model.name for model in models]
        for member in members:
            run_on_all = [name for name in run_on_all if name in member.aligned_split.predictions]
        yield _Suite(suite, members, run_on_all)


def _headline(scorer: Scorer, model: str) -> Estimate:
    return scorer.scores(model).estimates[scorer.info.headline]


def _headline_values(scorers: Sequence[Scorer], model: str) -> list[float]:
    return [_headline(scorer, model).value for scorer in scorers]


# The variance of a suite's mean. Each part of it is a tuple of (variance, degrees of freedom).


def _test_mean(members: list[Scorer], groups: list["Linked"], models: Sequence[str]) -> Contrast:
    """Test one model's mean over a suite, or the first model's mean less the second's.

    `groups` divides the members into sets that share nothing. Those are independent, so their
    variances add, as do those between training runs. The degrees of freedom are Satterthwaite's.
    """
    means = [float(np.mean(_headline_values(members, model))) for model in models]
    estimate = means[0] - means[1] if len(models) == 2 else means[0]
    if np.isnan(estimate):
        return Contrast(estimate)

    parts = []
    for linked in groups:
        part = _sampling_variance(linked, models)
        if part is None:
            return Contrast(estimate)
        parts.append(part)
    for model in models:
        parts += _variances_between_runs(members, model)

    variance_of_sum = sum(part_variance for part_variance, _ in parts)
    variance_of_mean = variance_of_sum / len(members) ** 2
    confidence_level = members[0].settings.confidence_level
    return t_test(estimate, variance_of_mean, satterthwaite(*parts), confidence_level)


def _sampling_variance(linked: "Linked", models: Sequence[str]) -> tuple[float, float] | None:
    """Return the variance of a sum over linked data sets, or None if any has no interval."""
    scorers = linked.scorers
    # The variation between runs is left out here, since `_variances_between_runs` adds it.
    estimates_by_model = []
    for model in models:
        estimates = [replace(_headline(scorer, model), runs={}) for scorer in scorers]
        estimates_by_model.append(estimates)

    dataset_variances = []
    for estimates_on_dataset in zip(*estimates_by_model, strict=True):
        dataset_variance = variance(*estimates_on_dataset)
        if dataset_variance is None:
            return None
        dataset_variances.append(dataset_variance)

    if all(_replicates_line_up(scorers[0], scorer) for scorer in scorers):
        # Averaging the jackknife replicates then measures the covariance too.
        means = [average(estimates) for estimates in estimates_by_model]
        pooled = variance(*means)
        if pooled is None:
            return np.nan, np.nan
        variance_of_mean, df = pooled
        return variance_of_mean * len(scorers) ** 2, df

    # Otherwise be cautious: take the errors to move as one, as far as the data sets overlap.
    standard_errors = np.sqrt([dataset_variance for dataset_variance, _ in dataset_variances])
    covariances = np.outer(standard_errors, standard_errors) * linked.overlap
    return float(covariances.sum()), min(df for _, df in dataset_variances)


def _replicates_line_up(first: Scorer, second: Scorer) -> bool:
    """Return whether two data sets' jackknives leave out the same users and images in turn."""
    same_units = _same_units(first.aligned_split.dataset, second.aligned_split.dataset)
    return same_units and first.over == second.over


def _same_units(first: Dataset, second: Dataset) -> bool:
    return (
        first.users.index.equals(second.users.index)
        and first.items.index.equals(second.items.index)
        and first.clusters == second.clusters
    )


def _variances_between_runs(members: list[Scorer], model: str) -> list[tuple[float, float]]:
    """Return the parts of a sum's variance that come from training a model again.

    Data sets on which the model has the same number of runs are taken to share those runs. Their
    values are added run by run, since a lucky run tends to be lucky on all of them.
    """
    by_run_count = defaultdict(list)
    for scorer in members:
        for run_values in _headline(scorer, model).runs.values():
            by_run_count[len(run_values)].append(run_values)
    return [between_runs(np.sum(shared, axis=0)) for shared in by_run_count.values()]


# How far data sets overlap


class Linked(NamedTuple):
    """Data sets that share images, prompts or raters, and the overlap of every two of them."""

    scorers: list[Scorer]
    overlap: Floats


def linked_groups(members: list[Scorer]) -> list[Linked]:
    """Divide data sets into groups, so that no two groups share an image, a prompt or a rater.

    A file that is rated on several questions (dimensions) gives a data set for each. Those are
    taken to overlap wholly.
    """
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
        positions = np.flatnonzero(group_of == group)
        groups.append(
            Linked([members[i] for i in positions], overlap[np.ix_(positions, positions)])
        )
    return groups


def _shares(ids: pd.Index | pd.Series, codes: Ints) -> pd.Series:
    """Return the share of the rows that each ID has. `codes` gives each row's position in `ids`."""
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
