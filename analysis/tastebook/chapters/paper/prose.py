"""Write prose once, and print it as plain text or as LaTeX in which each number is a macro."""

import re

from tastebook.core.data import ALL
from tastebook.render.latex import escape
from tastebook.subset import Subset

# A placeholder is a name between two null characters, which no label has.
_PLACEHOLDER = re.compile("\0([A-Za-z]+)\0")


class Citations:
    """The numbers and symbols that some prose cites. The prose has a placeholder for each."""

    def __init__(self) -> None:
        self.macros: dict[str, str] = {}
        """The plain text of each number, by the name of its macro."""

    def number(self, macro: str, text: str) -> str:
        """Record a number under the name of its macro, and return its placeholder."""
        self.macros[macro] = text
        return f"\0{macro}\0"

    def symbol(self, letter: str) -> str:
        """Return the placeholder of a letter such as k, which LaTeX sets as maths."""
        return f"\0{letter}\0"

    def as_plain_text(self, prose: str) -> str:
        """Return the prose with its numbers and symbols written out."""
        return _PLACEHOLDER.sub(lambda match: self.macros.get(match[1], match[1]), prose)

    def as_latex(self, prose: str) -> str:
        """Return the prose as LaTeX, with a macro in place of each number."""
        # Splitting on a pattern with one group gives text, name, text, name and so on.
        parts = []
        for position, part in enumerate(_PLACEHOLDER.split(prose)):
            if position % 2 == 0:
                parts.append(" ".join(map(escape, part.split(" "))))  # escape trims its ends
            elif part in self.macros:
                parts.append(f"\\{part}{{}}")
            else:
                parts.append(f"${part}$")
        return "".join(parts)


def setting_of(split: Subset) -> str:
    """Name a split inside a sentence: "for seen users on London", "on the test split of Arena"."""
    dataset = split.info.label(split.dataset.name)
    if split.split is None or split.split == ALL:
        return f"on {dataset}"
    label = split.info.label(split.split)
    if label.lower().endswith((" users", " raters")):
        return f"for {label} on {dataset}"
    if split.unseen_note:
        return f"for the new users in the {label} split of {dataset}"
    return f"on the {label} split of {dataset}"
