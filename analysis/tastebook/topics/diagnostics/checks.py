"""A judge that favours one position."""

from collections.abc import Iterator

from tastebook.core.findings import Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.pair_scorer import PairScorer
from tastebook.topics.diagnostics.tables import first_position

_POSITION_BIAS = 0.05


@check("model", "pairs")
def position_bias(scorer: PairScorer, model: str) -> Iterator[Finding]:
    if not scorer.panel.predictions[model].verdicts:
        return
    first = scorer.value(first_position(scorer, model))
    if abs(first.value - 0.5) > _POSITION_BIAS and (first.ci_low > 0.5 or first.ci_high < 0.5):
        message = (
            f"In split “{scorer.panel.split}”, the judge picks the first image {first.value:.0%} of the time, "
            "where one with no favourite position would pick it 50%."
        )
        if scorer.panel.predictions[model].orders is None:
            message += " Ask it in both orders, and give both answers: each then counts half."
        yield finding("warning", "position_bias", message, model)
