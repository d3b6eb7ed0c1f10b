"""Define each term where a page first uses it.

`show` passes every sentence and caption through `Explained`. The definitions that come back are set
in small print under that text.
"""

import re
from collections.abc import Iterable

# A pattern that finds a term, and the term's definition.
_DEFINITIONS = {
    r"\bSROCC\b": (
        "SROCC is Spearman’s rank correlation. It is about 0 for a random order, and 1 for a "
        "perfect order."
    ),
    r"\bPLCC\b": "PLCC is Pearson’s linear correlation.",
    r"\btau-b\b": "Tau-b is Kendall’s rank correlation, which allows for ties.",
    r"\b[Uu]ser (SROCC|PLCC|tau-b|pairwise accuracy)": (
        "A measure whose name starts with “user” is computed for each user, and then averaged."
    ),
    r"\b[Ss]een users\b": "Seen users are people who also gave judgements for training.",
    r"\b[Nn]ew users\b": "New users are people who were kept out of training.",
    r"\d \[|% \[|points \[|\b[Ii]ntervals?\b": (
        "Intervals are confidence intervals: they show how far a value could move if the study "
        "were repeated."
    ),
    r"\b[Tt]wo-way\b": (
        "Two-way means allowing for chance both in who was asked and in which images were shown."
    ),
    r"[Aa]djusted p\b": "An adjusted p-value is corrected for the number of tests that were made.",
    r"\bHolm\b": (
        "Holm’s correction limits the chance of even one false finding among several tests."
    ),
    # The k of ICC(2,k) and of top-k is another one.
    r"(?<![\w,-])k\b": "k is the number of a new user’s judgements that a model gets as examples.",
    r"\b[Qq]uery (rows|set|ratings|pairs)": (
        "Query rows are the judgements that are kept for scoring, and are never given as examples."
    ),
    r"[Ll]og-strength": (
        "Log-strength is a score that is fitted to wins and losses. A generator that leads another "
        "by 1 wins about 73% of the time."
    ),
    r"[Dd]ecisive”? rule": (
        "The decisive rule leaves out the pairs that people called a tie. If people chose an "
        "image but the model calls a tie, the model is wrong."
    ),
    r"[Hh]alf”? rule": (
        "The half rule leaves out the pairs of images that a person liked equally. In the other "
        "pairs, a model that scores both images the same gets half a point."
    ),
    r"[Ss]trict”? rule": (
        "The strict rule counts every pair. The model gets no point if either it or the person "
        "called a tie."
    ),
    r"[Pp]ickapic”? rule": (
        "The pickapic rule counts every pair. The model gets a point if it gives the same answer "
        "as the person, whether that is an image or a tie. It gets half a point if it calls a "
        "tie and the person does not, or the other way round."
    ),
    r"[Ee]xact”? rule": (
        "The exact rule counts every pair. The model must give the same verdict as the person, "
        "even if that is a tie."
    ),
    r"(hpd|HPD)”? rule": (
        "The HPD rule gives the model a point for every pair that people called a tie. If people "
        "chose an image but the model calls a tie, the model is wrong. Each ranking is scored by "
        "itself, and the scores are averaged."
    ),
    r"linked images": (
        "Pairs that share an image are not independent, so they count together as one set of "
        "linked images."
    ),
    r"[Tt]ypicality": (
        "Typicality says how well a user’s judgements are predicted by those of the other raters."
    ),
    r"\bICC\b": (
        "ICC is the intraclass correlation: the share of the variance in ratings that comes from "
        "differences between the images. It is 1 if raters agree fully."
    ),
    r"Kendall’s tau": "Kendall’s tau is 1 if two rankings agree, and −1 if one is the reverse.",
}


class Explained:
    """The definitions that a reader of this page has met so far."""

    def __init__(self, definitions: Iterable[str] = ()) -> None:
        self._definitions = set(definitions)

    def copy(self) -> "Explained":
        return Explained(self._definitions)

    def new_definitions(self, text: str) -> str:
        """Return the definitions of the terms that some text is the first to use."""
        used = [meaning for term, meaning in _DEFINITIONS.items() if re.search(term, text)]
        new = [meaning for meaning in used if meaning not in self._definitions]
        self._definitions.update(new)
        return " ".join(new)
