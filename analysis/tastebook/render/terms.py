"""What a page says once: the meaning of a term, and a caveat."""

import re
from dataclasses import dataclass, field

_TERMS = {
    r"\bSROCC\b": "SROCC: rank correlation with the ratings, 0 by chance and 1 at best.",
    r"\bPLCC\b": "PLCC: linear correlation with the ratings.",
    r"\d \[|% \[|points \[": "Brackets: confidence intervals.",
    r"adjusted p\b": "Adjusted p: corrected for the number of tests.",
    r"decisive rule": "Decisive rule: pairs that people called a tie are dropped.",
    r"typicality": "Typicality: how well the other raters predict a user.",
    r"\bICC\b": "ICC: intraclass correlation.",
    r"Kendall’s tau": "Kendall’s tau: 1 for the same order, −1 for the reverse.",
}
_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z†‡§↑↓])")


@dataclass
class Said:
    """What a reader has met so far."""

    sentences: set[str] = field(default_factory=set)

    def copy(self) -> "Said":
        return Said(set(self.sentences))

    def _new(self, sentences: list[str]) -> list[str]:
        new = [one for one in sentences if one not in self.sentences]
        self.sentences.update(new)
        return new

    def meanings(self, text: str) -> str:
        return " ".join(self._new([meaning for term, meaning in _TERMS.items() if re.search(term, text)]))

    def shortened(self, caption: str) -> str:
        """A caption without the long remarks that an earlier one made. Its opening and its marks always stay."""
        first, *rest = _SENTENCES.split(caption)
        new = self._new(rest)
        return " ".join([first, *(one for one in rest if one in new or len(one) < 50 or not one[0].isalpha())])
