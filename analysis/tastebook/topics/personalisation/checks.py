"""Say where no personalisation gain can be given."""

from collections.abc import Iterator

from tastebook.core.findings import Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.scoring import Scorer
from tastebook.topics.personalisation.tables import MIN_RATERS, separable


@check("model", "ratings")
def no_personalisation_gain(scorer: Scorer, model: str) -> Iterator[Finding]:
    if scorer.panel.predictions[model].personalised and not separable(scorer):
        message = (
            f"In split “{scorer.panel.split}”, the median image has fewer than {MIN_RATERS} raters, too few to tell a "
            "model's personal part from its shared part. No personalisation gain is reported; compare with an "
            "unpersonalised model."
        )
        yield finding("note", "no_personalisation_gain", message)
