"""Where another tool would give another figure, and why."""

from collections.abc import Iterator

import numpy as np

from tastebook.core.columns import TIE, UNREADABLE
from tastebook.core.errors import count
from tastebook.core.findings import Finding, finding
from tastebook.engine.declare import check
from tastebook.engine.pair_scorer import PairScorer

_MOSTLY_TIED = 0.4


@check("model", "pairs")
def own_correct_column(scorer: PairScorer, model: str) -> Iterator[Finding]:
    prediction, label = scorer.panel.predictions[model], scorer.panel.rows["label"]
    if prediction.claimed is None or np.isnan(claimed := prediction.claimed).any():
        return
    answers, headline = scorer.answers(model), scorer.scores(model).estimates[scorer.headline].value
    if abs(claimed.mean() - headline) < 5e-5:
        return
    rules = [rule for rule in scorer.rules(prediction.verdicts) if rule in ("exact", "strict", "pickapic", "hpd")]
    rule = min(rules[::-1], key=lambda rule: np.count_nonzero(answers.credit(label, rule) != claimed))
    credit, choice = answers.credit(label, rule), answers.choices[0]
    cause = f"It counts every pair, as the {rule} rule does"
    if (differ := credit != claimed).any():
        ties = int((differ & (credit > claimed) & (choice >= TIE) & (choice != UNREADABLE)).sum())
        cause += f", which gives {credit.mean():.2%} here, but marks {count(int(differ.sum()), 'pair')} otherwise"
        cause += (
            f". {ties:,} of those are ties that it calls wrong, as code that compares literal strings does"
            if ties
            else ""
        )
    message = (
        f"In split “{scorer.panel.split}”, the file's own `correct` column gives {claimed.mean():.2%}, and the "
        f"{scorer.info.ties} rule gives {headline:.2%}. {cause}."
    )
    yield finding("warning" if differ.any() else "note", "correct_column_differs", message, model)


@check("model", "pairs")
def threshold_needs_logits(scorer: PairScorer, model: str) -> Iterator[Finding]:
    prediction, threshold = scorer.panel.predictions[model], scorer.thresholds(model)[0]
    if prediction.verdicts or prediction.logits or not threshold:
        return
    scores, probabilities = scorer.outputs(model, 0, 0), scorer.probabilities(model)
    if probabilities is not None and (scores <= 0).all():  # logarithms of probabilities are logits
        return
    tied = float((scorer.answers(model, threshold=threshold).choices[0] == TIE).mean())
    if probabilities is not None or tied > _MOSTLY_TIED:
        message = (
            f"In split “{scorer.panel.split}”, the pickapic rule's threshold of {threshold:g} presumes logits, which "
            f"these scores do not seem to be: it calls {tied:.0%} of the pairs a tie. Give logits, or declare "
            "`logits: true` if they are."
        )
        yield finding("warning", "not_logits", message, model)


@check("model", "pairs")
def hpd_breaks_ties(scorer: PairScorer, model: str) -> Iterator[Finding]:
    if (
        scorer.info.ranked
        and not scorer.panel.predictions[model].verdicts
        and (tied := scorer.tied_share(model)) > 0.005
    ):
        message = (
            f"In split “{scorer.panel.split}”, the model ties on {tied:.1%} of the pairs, which the hpd rule counts "
            "as wrong. HPD v2's own code breaks a model's ties by position, and gives a higher figure."
        )
        yield finding("note", "hpd_ties", message, model)
