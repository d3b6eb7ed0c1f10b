"""Where another tool would give another figure, and why."""

from collections.abc import Iterator

import numpy as np

from tastebook.core.arrays import Floats
from tastebook.core.columns import TIE
from tastebook.core.errors import count
from tastebook.core.findings import Finding, Severity, finding
from tastebook.engine.declare import check
from tastebook.engine.pair_scorer import PairScorer
from tastebook.study.roles.benchmarks import is_arena

_MOSTLY_TIED = 0.4
_SAME_WHEN_PRINTED = 5e-5  # as a percentage with two decimals


def _against_genai_bench(scorer: PairScorer, model: str, claimed: Floats) -> Iterator[Finding]:
    """Yield why a judge's value differs from GenAI-Bench's, which is the mean of `correct`."""
    credit = scorer.answers(model).credit(scorer.panel.rows["label"], "exact")
    headline = scorer.scores(model).estimates[scorer.headline].value
    # Equal headlines are not enough: a judge that always says [[Tie]] has 0 for both, and
    # more under the exact rule.
    differs = credit != claimed
    if not differs.any() and abs(claimed.mean() - headline) < _SAME_WHEN_PRINTED:
        return

    sentences = [
        f"In split “{scorer.panel.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, which is the figure that GenAI-Bench publishes.",
        f"It counts every pair, as the exact rule does, which gives {credit.mean():.2%} here.",
    ]
    right_only_here = int((credit > claimed).sum())
    if right_only_here:
        sentences.append(
            "GenAI-Bench's code compares literal strings, so verdicts such as `[[Tie]]` and "
            "`[[A > B]]` are wrong there and read here. That is the difference on "
            f"{count(right_only_here, 'pair')}."
        )
    right_only_there = int((credit < claimed).sum())
    if right_only_there:
        sentences.append(
            f"The column credits {count(right_only_there, 'pair')} where the verdict does not match the human vote."
        )
    if scorer.info.ties != "exact":
        sentences.append(f"The {scorer.info.ties} rule gives {headline:.2%}.")
    severity: Severity = "warning" if differs.any() else "note"
    yield finding(severity, "correct_column_differs", " ".join(sentences), model)


def _against_nearest_rule(scorer: PairScorer, model: str, claimed: Floats) -> Iterator[Finding]:
    """Yield the tie rule that comes nearest to a `correct` column whose code is not known."""
    headline = scorer.scores(model).estimates[scorer.headline].value
    if abs(claimed.mean() - headline) < _SAME_WHEN_PRINTED:
        return
    answers = scorer.answers(model)
    rules = scorer.rules(scorer.panel.predictions[model].verdicts)
    credits = {
        rule: answers.credit(scorer.panel.rows["label"], rule)
        for rule in reversed(rules)
        if rule in ("exact", "strict", "pickapic", "hpd")
    }
    nearest = min(credits, key=lambda rule: np.count_nonzero(credits[rule] != claimed))
    differing = int(np.count_nonzero(credits[nearest] != claimed))
    cause = f"It counts every pair, as the {nearest} rule does"
    if differing:
        cause += f", which gives {credits[nearest].mean():.2%} here"
        cause += f", but marks {count(differing, 'pair')} otherwise"
    message = (
        f"In split “{scorer.panel.split}”, the file's own `correct` column gives "
        f"{claimed.mean():.2%}, and the {scorer.info.ties} rule gives {headline:.2%}. {cause}."
    )
    yield finding("warning" if differing else "note", "correct_column_differs", message, model)


@check("model", "pairs")
def own_correct_column(scorer: PairScorer, model: str) -> Iterator[Finding]:
    prediction = scorer.panel.predictions[model]
    if prediction.claimed is None or np.isnan(prediction.claimed).any():
        return
    if prediction.verdicts and is_arena(scorer.panel.dataset.items.index):
        yield from _against_genai_bench(scorer, model, prediction.claimed)
    else:
        yield from _against_nearest_rule(scorer, model, prediction.claimed)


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
