"""Write text, tables and figures as LaTeX.

What we write compiles under pdflatex with booktabs alone, and uses no bitmap fonts, which
publishers reject.
"""

import re
import textwrap
import unicodedata
from dataclasses import replace

from tastebook.render.blocks import Cell, FormattedTable

# The tables are our own because no library writes what a paper needs: pandas' Styler has no
# \cmidrule under a header that spans columns, and great_tables has no bold in LaTeX.

# Where a text command would take its glyph from a font that is often a bitmap, the maths command
# stands in. Brackets and stars are put in braces, or a "\\" before them would take them as options.
_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    "$": r"$\mathdollar$",
    "\\": r"$\backslash$",
    "~": r"\~{}",
    "^": r"\^{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "−": "$-$",
    "×": r"$\times$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "§": r"$\mathsection$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "∃": r"$\exists$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "–": "--",
    "—": "---",
    "’": "'",
    "\u2018": "`",
    "“": "``",
    "”": "''",
    "…": r"\ldots{}",
    "°": r"$^\circ$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}
_GREEK_WITHOUT_COMMAND = ("OMICRON", "DIGAMMA", "STIGMA", "KOPPA", "SAMPI", "SAN", "SHO", "HETA")
_INSIDE_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')")
"""The place between two hyphens or two apostrophes, which TeX would join into one glyph."""

_ROWS_A_PAGE = 40
# Widths in points, for Computer Modern at \footnotesize. Times is narrower.
_PAGE_COLUMN = 3.25 * 72.27
_MOST_SHRINKING = 0.92
"""A table may shrink to this share of its width to stay in one column."""
_COLUMN_PADDING = 8
_NARROW_GLYPHS = " .,:;'’()[]-fijlt"
_SCRIPTSIZE = 0.93
# Widths, in characters.
_HEADER_WIDTH = 8
_SPAN_WIDTH_PER_COLUMN = 12


def _character(character: str) -> str:
    """Return the LaTeX that prints one character."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character if character.isprintable() else " "

    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"

    greek = re.fullmatch(r"GREEK SMALL LETTER ([A-Z]+)", unicodedata.name(character, ""))
    if greek and greek[1] not in _GREEK_WITHOUT_COMMAND:
        command = greek[1].lower().replace("lamda", "lambda")  # Unicode spells it without the b
        return f"$\\{command}$"

    # XeLaTeX and LuaLaTeX can set any character. pdflatex would stop, so it prints the code point.
    return f"\\ifdefined\\Umathchar {character}\\else{{[U+{ord(character):04X}]}}\\fi{{}}"


def escape(text: str) -> str:
    """Return LaTeX that prints any text as it is, on one line."""
    composed = unicodedata.normalize("NFC", text)
    single_line = " ".join(composed.split())
    parts = []
    for part in _INSIDE_LIGATURE.split(single_line):
        parts.append("".join(_character(character) for character in part))
    return "{}".join(parts)


def _shrunk_to_fit(content: str) -> str:
    """Shrink what is wider than the line, if the paper loads graphicx."""
    return (
        f"\\sbox0{{{content}}}%\n"
        r"\ifdim\wd0>\linewidth\ifdefined\resizebox"
        r"\sbox0{\resizebox{\linewidth}{!}{\usebox0}}"
        r"\fi\fi\usebox0"
    )


def figure(name: str, caption: str, *, wide: bool) -> str:
    """Return a float that includes figures/NAME.pdf. A wide one spans both columns of a page."""
    environment = "figure*" if wide else "figure"
    # A build keeps the PDF in figures/, and a reader who downloads it has it beside this file.
    in_folder = f"\\tbdir figures/{name}.pdf"
    picture = (
        f"\\IfFileExists{{{in_folder}}}"
        f"{{\\includegraphics{{{in_folder}}}}}{{\\includegraphics{{{name}.pdf}}}}"
    )
    lines = [
        r"% Needs \usepackage{graphicx}.",
        r"\providecommand{\tbdir}{}",
        f"\\begin{{{environment}}}[tbp]",
        r"\centering",
        _shrunk_to_fit(picture),
        f"\\caption{{{escape(caption)}}}",
        f"\\label{{fig:{name}}}",
        f"\\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def render(table: FormattedTable, label: str, *, intervals: bool) -> str:
    """Return a table as a float, or as several if it is too long for a page.

    With `intervals`, each cell's detail is set on a second line under its value.
    """
    rows_a_page = _ROWS_A_PAGE // 2 if intervals else _ROWS_A_PAGE
    first_page = replace(table, rows=table.rows[:rows_a_page])
    floats = [_table_float(first_page, label, intervals)]
    for page, start in enumerate(range(rows_a_page, len(table.rows), rows_a_page), start=2):
        rows = table.rows[start : start + rows_a_page]
        continuation = replace(table, rows=rows, caption="Continued from the previous table.")
        floats.append(_table_float(continuation, f"{label}.{page}", intervals))
    return "% Needs \\usepackage{booktabs}.\n" + "".join(floats)


def _table_float(table: FormattedTable, label: str, intervals: bool) -> str:
    """Return one float, which spans both columns of a page if the table is wide."""
    fits_a_column = _width(table, intervals) * _MOST_SHRINKING <= _PAGE_COLUMN
    environment = "table" if fits_a_column else "table*"
    lines = [
        f"\\begin{{{environment}}}[tbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        f"\\caption{{{escape(table.caption)}}}",
        f"\\label{{tab:{label}}}\\smallskip",
        _shrunk_to_fit(_tabular(table, intervals)),
        f"\\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _text_width(*lines: str) -> float:
    """Estimate the width in points of the widest of some lines."""
    widths = [0.0]
    for line in lines:
        n_narrow = sum(character in _NARROW_GLYPHS for character in line)
        n_wide = sum(character.isupper() or character in "mw−+±%" for character in line)
        widths.append(2.7 * n_narrow + 6.4 * n_wide + 4.25 * (len(line) - n_narrow - n_wide))
    return max(widths)


def _width(table: FormattedTable, intervals: bool) -> float:
    """Estimate a table's width in points, with its headers broken into lines as they are set."""
    widths = [_text_width(*_header_lines(text, _HEADER_WIDTH)) for text in table.header]
    for row in table.cells:
        for column, cell in enumerate(row):
            value = _text_width(f"{cell.text} {cell.after}".strip())
            detail = _SCRIPTSIZE * _text_width(cell.detail) if intervals else 0
            widths[column] = max(widths[column], value, detail)
    widths = [width + _COLUMN_PADDING for width in widths]
    if not table.spans:
        return sum(widths)

    total = 0.0
    start = 0
    for text, n_columns in table.spans:
        lines = _header_lines(text, _SPAN_WIDTH_PER_COLUMN * n_columns)
        total += max(_text_width(*lines) + _COLUMN_PADDING, sum(widths[start : start + n_columns]))
        start += n_columns
    return total


def _tabular(table: FormattedTable, intervals: bool) -> str:
    n_number_columns = len(table.header) - table.text_columns
    alignments = "l" * table.text_columns + "c" * n_number_columns
    lines = [f"\\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    if table.spans:
        lines += _span_lines(table)
    lines.append(_row([_header(text, _HEADER_WIDTH) for text in table.header]))
    lines.append(r"\midrule")
    for row in table.cells:
        lines.append(_row([_cell(cell, intervals) for cell in row]))
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines)


def _span_lines(table: FormattedTable) -> list[str]:
    """Return the upper header row, and a line with a rule under each span that has text."""
    headers = []
    rules = []
    first_column = 1
    for text, n_columns in table.spans:
        header = _header(text, _SPAN_WIDTH_PER_COLUMN * n_columns)
        headers.append(f"\\multicolumn{{{n_columns}}}{{c}}{{{header}}}")
        last_column = first_column + n_columns - 1
        if text:
            rules.append(f"\\cmidrule(lr){{{first_column}-{last_column}}}")
        first_column = last_column + 1
    return [_row(headers), "".join(rules)]


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _header_lines(text: str, width: int) -> list[str]:
    """Break a long header into lines, so that it does not set its column's width."""
    line_width = max(width, len(text) // 3)  # about three lines at most
    return textwrap.wrap(text, line_width, break_long_words=False)


def _header(text: str, width: int) -> str:
    lines = _header_lines(text, width)
    content = r"\\".join(escape(line) for line in lines)
    return _stacked(content, "b") if len(lines) > 1 else content


def _cell(cell: Cell, intervals: bool) -> str:
    text = escape(cell.text)
    if cell.bold:
        text = f"\\textbf{{{text}}}"
    mark = f"\\textsuperscript{{{escape(cell.mark)}}}" if cell.mark else ""
    if cell.after:
        text += f"{mark} {escape(cell.after)}"
    elif mark:
        text += f"\\rlap{{{mark}}}"  # takes no width, so that the digits of a column stay aligned
    if intervals and cell.detail:
        return _stacked(f"{text}\\\\[-2pt]\\scriptsize {escape(cell.detail)}", "t")
    return text


def _stacked(lines: str, alignment: str) -> str:
    """Put several lines in one cell, with its top ("t") or bottom ("b") line level with the row."""
    return f"\\begin{{tabular}}[{alignment}]{{@{{}}c@{{}}}}{lines}\\end{{tabular}}"
