"""Text and tables as LaTeX that pdflatex compiles with booktabs alone, and without bitmap fonts."""

import re
import unicodedata

from tastebook.render.blocks import Cell, Grid

# Where a text command would take its glyph from a font that is often a bitmap, the maths one stands in.
_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "$": r"$\mathdollar$", "\\": r"$\backslash$", "~": r"\~{}", "^": r"\^{}", '"': r"\texttt{\char34}", "`": r"\`{}",
    "−": "$-$", "×": r"$\times$", "†": r"$\dagger$", "∃": r"$\exists$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$",
    "–": "--", "—": "---", "’": "'", "\u2018": "`", "“": "``", "”": "''", "…": r"\ldots{}", "°": r"$^\circ$",
    "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}",
}  # fmt: skip
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character if character.isprintable() else " ")
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    greek = re.fullmatch(r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)", unicodedata.name(character, ""))
    if greek and greek[1] not in ("DIGAMMA", "STIGMA", "KOPPA", "SAMPI", "SAN", "SHO", "HETA"):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    # XeLaTeX and LuaLaTeX can set any character; pdflatex would stop.
    return f"\\ifdefined\\Umathchar {character}\\else{{[U+{ord(character):04X}]}}\\fi{{}}"


def escape(text: str) -> str:
    unjoined = re.split(r"(?<=-)(?=-)|(?<=')(?=')", " ".join(unicodedata.normalize("NFC", text).split()))
    return "{}".join("".join(map(_character, part)) for part in unjoined)


def _cell(cell: Cell, intervals: bool) -> str:
    text = f"\\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    text += f"\\rlap{{\\textsuperscript{{{escape(cell.mark)}}}}}" if cell.mark else ""
    if intervals and cell.detail:
        return f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\\\[-2pt]\\scriptsize {escape(cell.detail)}\\end{{tabular}}"
    return text


def _header(text: str, flush_left: bool) -> str:
    """Stack a long header on two lines, so that it does not set the column's width."""
    first, _, rest = text.partition(" ") if len(text) > 8 and not flush_left else (text, "", "")
    return (
        f"\\begin{{tabular}}[b]{{@{{}}c@{{}}}}{escape(first)}\\\\{escape(rest)}\\end{{tabular}}"
        if rest
        else escape(text)
    )


def render(table: Grid, label: str, *, intervals: bool) -> str:
    above = sum(len(text) for text, _ in table.spans) + max(len(row[0].text) for row in table.cells)
    environment = "table*" if len(table.header) > 4 or above > 45 else "table"
    lines = [
        "% Needs \\usepackage{booktabs}.",
        f"\\begin{{{environment}}}[tb]",
        "\\centering\\footnotesize\\setlength{\\tabcolsep}{4pt}",
        f"\\caption{{{escape(table.caption)}}}",
        f"\\label{{tab:{label}}}\\smallskip",
        f"\\begin{{tabular}}{{{'l' * table.text_columns}{'c' * (len(table.header) - table.text_columns)}}}",
        "\\toprule",
    ]
    if table.spans:
        lines.append(
            " & ".join(f"\\multicolumn{{{width}}}{{c}}{{{escape(text)}}}" for text, width in table.spans) + r" \\"
        )
        start, rules = 1, ""
        for text, width in table.spans:
            rules += f"\\cmidrule(lr){{{start}-{start + width - 1}}}" if text else ""
            start += width
        lines.append(rules)
    lines += [
        " & ".join(_header(text, i < table.text_columns) for i, text in enumerate(table.header)) + r" \\",
        "\\midrule",
    ]
    lines += [" & ".join(_cell(cell, intervals) for cell in row) + r" \\" for row in table.cells]
    return "\n".join([*lines, "\\bottomrule", "\\end{tabular}", f"\\end{{{environment}}}", ""])
