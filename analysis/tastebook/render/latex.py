"""Text and tables as LaTeX that pdflatex compiles with booktabs alone, and without bitmap fonts."""

import re
import textwrap
import unicodedata
from dataclasses import replace

from tastebook.render.blocks import Cell, FormattedTable

# Where a text command would take its glyph from a font that is often a bitmap, the maths one stands in.
_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "$": r"$\mathdollar$", "\\": r"$\backslash$", "~": r"\~{}", "^": r"\^{}", '"': r"\texttt{\char34}", "`": r"\`{}",
    "−": "$-$", "×": r"$\times$", "†": r"$\dagger$", "‡": r"$\ddagger$", "§": r"$\mathsection$",
    "↑": r"$\uparrow$", "↓": r"$\downarrow$", "∃": r"$\exists$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$",
    "–": "--", "—": "---", "’": "'", "\u2018": "`", "“": "``", "”": "''", "…": r"\ldots{}", "°": r"$^\circ$",
    "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}",
}  # fmt: skip
_ROWS_A_PAGE = 40
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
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
    unjoined = re.split(
        r"(?<=-)(?=-)|(?<=')(?=')", " ".join(unicodedata.normalize("NFC", text).split())
    )
    return "{}".join("".join(map(_character, part)) for part in unjoined)


def _cell(cell: Cell, intervals: bool) -> str:
    text = f"\\textbf{{{escape(cell.text)}}}" if cell.bold else escape(cell.text)
    mark = f"\\textsuperscript{{{escape(cell.mark)}}}" if cell.mark else ""
    text += f"{mark} {escape(cell.after)}" if cell.after else mark and f"\\rlap{{{mark}}}"
    if intervals and cell.detail:
        return f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\\\[-2pt]\\scriptsize {escape(cell.detail)}\\end{{tabular}}"
    return text


def _stacked(text: str, width: int) -> str:
    """Break a long header into lines, so that it does not set its column's width."""
    lines = textwrap.wrap(text, max(width, len(text) // 3), break_long_words=False)
    stack = "\\\\".join(map(escape, lines))
    return (
        f"\\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stack}\\end{{tabular}}" if len(lines) > 1 else stack
    )


def _fitted(content: str) -> str:
    """Shrink what is wider than the line, if the paper loads graphicx."""
    return (
        f"\\sbox0{{{content}}}%\n"
        "\\ifdim\\wd0>\\linewidth\\ifdefined\\resizebox\\sbox0{\\resizebox{\\linewidth}{!}{\\usebox0}}\\fi\\fi\\usebox0"
    )


def figure(name: str, caption: str, *, wide: bool) -> str:
    environment = "figure*" if wide else "figure"
    return (
        "% Needs "
        f"\\usepackage{{graphicx}}.\n\\providecommand{{\\tbdir}}{{}}\n\\begin{{{environment}}}[tbp]\n\\centering\n"
        + _fitted(f"\\includegraphics{{\\tbdir figures/{name}.pdf}}")
        + f"\n\\caption{{{escape(caption)}}}\n\\label{{fig:{name}}}\n\\end{{{environment}}}\n"
    )


def render(table: FormattedTable, label: str, *, intervals: bool) -> str:
    """A table that is too long for a page goes on in further floats."""
    size = _ROWS_A_PAGE // (2 if intervals else 1)
    parts = [
        replace(table, rows=table.rows[start : start + size])
        for start in range(0, len(table.rows) or 1, size)
    ]
    parts[1:] = [replace(part, caption="The table before, continued.") for part in parts[1:]]
    return "% Needs \\usepackage{booktabs}.\n" + "".join(
        _float(part, f"{label}.{i + 1}" if i else label, intervals) for i, part in enumerate(parts)
    )


def _float(table: FormattedTable, label: str, intervals: bool) -> str:
    width = sum(
        max((len(row[i].text + row[i].after) for row in table.cells), default=0) + 4
        for i in range(len(table.header))
    )
    environment = "table*" if width > (40 if intervals else 58) else "table"
    lines = [
        f"\\begin{{tabular}}{{{'l' * table.text_columns}{'c' * (len(table.header) - table.text_columns)}}}",
        "\\toprule",
    ]
    if table.spans:
        lines.append(
            " & ".join(
                f"\\multicolumn{{{width}}}{{c}}{{{_stacked(text, 12 * width)}}}"
                for text, width in table.spans
            )
            + r" \\"
        )
        start, rules = 1, ""
        for text, width in table.spans:
            rules += f"\\cmidrule(lr){{{start}-{start + width - 1}}}" if text else ""
            start += width
        lines.append(rules)
    lines += [
        " & ".join(_stacked(text, 9) for text in table.header) + r" \\",
        "\\midrule",
    ]
    lines += [" & ".join(_cell(cell, intervals) for cell in row) + r" \\" for row in table.cells]
    tabular = _fitted("\n".join([*lines, "\\bottomrule", "\\end{tabular}"]))
    return (
        f"\\begin{{{environment}}}[tbp]\n\\centering\\footnotesize\\setlength{{\\tabcolsep}}{{4pt}}\n"
        f"\\caption{{{escape(table.caption)}}}\n\\label{{tab:{label}}}\\smallskip\n{tabular}\n\\end{{{environment}}}\n"
    )
