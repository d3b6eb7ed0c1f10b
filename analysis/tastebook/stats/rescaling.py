"""Test estimates whose variances would overflow or vanish, by dividing them by a common unit."""

from collections.abc import Iterable
from dataclasses import replace

from tastebook.core.arrays import working_unit
from tastebook.stats.estimate import Estimate, Terms

SMALLEST_ESTIMATE = 1e-30
"""A larger estimate, such as 1e-17, may be a rounded 0, which must not be magnified."""


def common_unit(estimates: Iterable[Estimate]) -> float:
    """Return 1, unless the estimates are in the units of extreme ratings or scores."""
    values = [estimate.value for estimate in estimates if estimate.scale in ("plain", "positive")]
    return working_unit(values, SMALLEST_ESTIMATE) if values else 1.0


def _divided_terms(terms: Terms | None, unit: float) -> Terms | None:
    if terms is None:
        return None
    return replace(
        terms,
        by_user=terms.by_user / unit,
        by_cluster=terms.by_cluster / unit,
        by_cell=terms.by_cell / unit,
        alone=_divided_terms(terms.alone, unit),
        as_queries=_divided_terms(terms.as_queries, unit),
    )


def divided(estimate: Estimate, unit: float) -> Estimate:
    """Return the estimate that the same data would give in this unit."""
    if unit == 1:
        return estimate
    terms = _divided_terms(estimate.terms, unit)
    runs = {key: values / unit for key, values in estimate.runs.items()}
    return replace(estimate, value=estimate.value / unit, terms=terms, runs=runs)
