"""Turn LaTeX maths into MathML, which browsers draw with no script and no download.

latex2mathml does the conversion. This module fills the gaps between what authors write, what that
library reads, and the part of MathML that Chromium draws (MathML Core).
"""

import html
import re
import unicodedata
from contextlib import suppress
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import Converter

# latex2mathml runs the lines of these amsmath environments together, so each becomes one that it
# lays out. `align` is here because the library would number its lines, and Sphinx numbers too.
_ALIGNED = re.compile(r"\\(begin|end)\{(?:align|aligned|flalign|eqnarray)\*?\}")
_ALIGNED_AT = re.compile(r"\\(begin|end)\{(?:alignat|alignedat)\*?\}(?:\{\d+\})?")
_CENTRED = re.compile(r"\\(begin|end)\{(?:gather|gathered|multline)\*?\}")
_NOT_SHOWN = re.compile(r"\\(?:begin|end)\{equation\*?\}|\\label\{[^{}]*\}")
_TAG = re.compile(r"\\tag\b")

_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]+;")
_ESCAPED_IN_TEXT = re.compile(r"\\([_%&#${}])")
_NUMBER_OF_PARTS = {"mfrac": 2, "mroot": 2, "msub": 2, "msup": 2, "msubsup": 3}


def _in_known_environments(latex: str) -> str:
    """Return the same maths, written with the environments that latex2mathml lays out."""
    latex = _NOT_SHOWN.sub("", latex)
    latex = _ALIGNED.sub(r"\\\1{align*}", latex)
    latex = _ALIGNED_AT.sub(r"\\\1{align*}", latex)
    latex = _CENTRED.sub(r"\\\1{matrix}", latex)
    return _TAG.sub(r"\\qquad\\tag", latex)  # or the tag would read as a last factor


def _has_loose_lines(math: Element) -> bool:
    """Say whether a line break or an alignment mark stands outside any table."""
    has_break = math.find(".//mspace[@linebreak]") is not None
    return has_break or any(symbol.text == "&" for symbol in math.iter("mi"))


def _check(math: Element) -> None:
    """Raise `ValueError` for the mistakes that latex2mathml lets through."""
    for element in math.iter():
        text = element.text or ""
        if element.tag in ("mi", "mo") and re.match(r"\\[A-Za-z]", text):
            raise ValueError(f"unknown command {text}")
        if len(element) != _NUMBER_OF_PARTS.get(element.tag, len(element)):
            raise ValueError("a fraction, root or index lacks a part")
    if _has_loose_lines(math):
        raise ValueError("an & or a line break is outside any known environment")


def _styled(character: str, variant: str) -> str:
    """Return Unicode's letter or digit in a style such as "bold", or itself if there is none."""
    style = variant.upper().replace("BOLD-", "BOLD ")
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    names = (
        f"MATHEMATICAL {style} {letter}",
        f"MATHEMATICAL {style.removesuffix(' ITALIC')} {letter}",  # digits have no italic
        f"{style.replace('FRAKTUR', 'BLACK-LETTER')} {letter}",  # a few, such as the real numbers
    )
    for name in names:
        with suppress(KeyError):
            return unicodedata.lookup(name)
    return character


def _finish_text(element: Element) -> None:
    """Put the characters to be shown into an element's text."""
    # latex2mathml leaves symbols as character references, and its own serialiser unescapes
    # everything to restore them, which would turn \text{a<b} into markup.
    text = _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), element.text or "")
    variant = element.get("mathvariant", "normal")
    if element.tag == "mtext":
        text = _ESCAPED_IN_TEXT.sub(r"\1", text)
    elif variant != "normal":  # Chromium ignores the attribute, so a bold vector would look plain
        text = "".join(_styled(character, variant) for character in text)
    element.text = text
    if element.tag == "mi" and text == "±":
        element.tag = "mo"  # an operator gets space on both sides


class PageMaths:
    r"""Converts the formulas of one page in order, so that a `\newcommand` holds for later ones."""

    def __init__(self) -> None:
        self._converter = Converter()

    def _parse(self, latex: str) -> Element:
        try:
            return self._converter.convert_to_element(latex)
        except Exception as error:  # its errors have no common base, and only a name to tell
            raise ValueError(type(error).__name__) from error

    def to_mathml(self, latex: str, *, block: bool) -> str:
        """Return a `<math>` element as HTML. Raise `ValueError`, with the reason, if that fails."""
        self._converter.display = "block" if block else "inline"
        latex = _in_known_environments(latex)
        math = self._parse(latex)
        if _has_loose_lines(math):  # Jupyter Book allows these between $$, with no environment
            math = self._parse(rf"\begin{{align*}}{latex}\end{{align*}}")
        _check(math)
        for element in math.iter():
            _finish_text(element)
        return tostring(math, encoding="unicode")
