"""A Document as a LaTeX file that compiles on its own. Its tables need only booktabs, longtable and array."""

import re
import textwrap

from neyman_cli.core.text import one_line
from neyman_cli.reporting.document import Document, Figure, Table

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{array,booktabs,iftex,longtable}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  % A letter that pdfLaTeX lacks is shown by its code. XeLaTeX and LuaLaTeX take all that their font has.
  \newcommand\fallback[2]{\ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{[U+#2]}\fi}
\else
  \newcommand\fallback[2]{}
\fi
\setlength\parindent{0pt}
\setlength\parskip{1ex}
\raggedright
"""
ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{mark: "{" + mark + "}" for mark in "[]*"},  # a line break takes these as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        '"': r"{\ttfamily\char34}",  # \textquotedbl fails in a paper that has the default font encoding
        "`": r"\textasciigrave{}",
    }
)
HEADINGS = ("section", "subsection", "subsubsection")
LINE_LETTERS = 100  # about what the page's width holds, in a small font
COLUMN_GAP = 3  # letters
UNBROKEN_LETTERS = 12
ROWS_ON_A_PAGE = 30
HEADER_LETTERS = 12
FONT_SIZES = {75: "normalsize", 100: "small", 110: "footnotesize", 125: "scriptsize"}  # by the letters that fit a line


def write(document: Document) -> str:
    body = "\n\n".join(_blocks(document, 0))
    fallbacks = "".join(
        f"\\fallback{{{letter}}}{{{ord(letter):04X}}}\n" for letter in sorted(set(body)) if letter > "~"
    )
    return f"{PREAMBLE}{fallbacks}\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"


def write_alone(table: Table) -> str:
    r"""A fragment for `\input` in a paper's table environment. It needs only booktabs."""
    headers = [
        textwrap.wrap(re.sub(r"^(\(\d+\)) ", r"\1" + " " * 20, one_line(text)), HEADER_LETTERS)
        for text in table.headers
    ]
    depth = max(map(len, headers))
    head = [[lines[index] if index < len(lines) else "" for lines in headers] for index in range(depth)]
    letters = sum(max(map(len, column)) + 1 for column in zip(*head, *table.rows, strict=True))
    size = next((size for most, size in FONT_SIZES.items() if letters <= most), "tiny")
    head_lines, rows = ([" & ".join(map(_cell, row)) + r" \\" for row in part] for part in (head, table.rows))
    if table.rule_before is not None:
        rows.insert(table.rule_before, r"\midrule")
    layout = "".join("c" if numeric else "l" for numeric in table.numeric)
    notes = _escape(table.caption).replace(r"\textless{}", "$<$")
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            rf"{{\{size}\setlength\tabcolsep{{{'6pt' if size == 'normalsize' else '3pt'}}}",
            *(rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\toprule", *head_lines, r"\midrule", *rows),
            *(r"\bottomrule", r"\end{tabular}\par}", r"\smallskip"),
            rf"\noindent\begin{{minipage}}{{\linewidth}}\footnotesize {notes}\end{{minipage}}",
            "",
        ]
    )


def _blocks(document: Document, depth: int) -> list[str]:
    def heading(title: str, level: int = depth + 1) -> str:
        return f"\\{HEADINGS[level]}*{{{_escape(title)}}}"

    blocks = [heading(document.title, depth), *(f"\\textbf{{{_escape(alert)}}}" for alert in document.alerts)]
    blocks += map(_escape, document.finding)
    for table in document.tables:
        blocks += [heading(table.title), _table(table), table.caption and f"{{\\small {_escape(table.caption)}\\par}}"]
    sections = {
        "Next": [f"\\texttt{{{_escape(step)}}}" for step in document.next_steps],
        "Checks": [
            f"\\textbf{{{_escape(row.status)}}} {_escape(row.name)}: {_escape(row.detail)}" for row in document.checks
        ],
        "Notes": list(map(_escape, document.notes)),
        "Method": list(map(_escape, document.method)),
        document.command_title: [f"\\texttt{{{_escape(document.command)}}}"] * bool(document.command),
    }
    blocks += ["\n\n".join([heading(title), *paragraphs]) for title, paragraphs in sections.items() if paragraphs]
    return [*filter(None, blocks), *(block for part in document.parts for block in _blocks(part, depth + 1))]


def _table(table: Table) -> str:
    """A table that may run over pages has fixed widths, since longtable needs a second run to find natural ones."""
    head, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in [table.headers, *table.rows])
    columns = list(zip(table.headers, *table.rows, strict=True))
    widths, room = [max(map(len, column)) for column in columns], LINE_LETTERS - COLUMN_GAP * len(columns)
    if sum(widths) <= room and len(rows) <= ROWS_ON_A_PAGE:
        kind, layout, repeat = "tabular", "".join("r" if numeric else "l" for numeric in table.numeric), ""
    else:
        kind, layout, repeat = "longtable", _fixed_columns(table, widths, room), r"\endhead"
    opening = f"{{\\small\\begin{{{kind}}}{'[l]' * bool(repeat)}{{@{{}}{layout}@{{}}}}"
    return "\n".join([opening, r"\toprule", head, rf"\midrule{repeat}", *rows, r"\bottomrule", rf"\end{{{kind}}}}}"])


def _fixed_columns(table: Table, widths: list[int], room: int) -> str:
    """Labels and headers wrap, in the room that the figures leave."""
    columns = zip(table.headers, *table.rows, strict=True)
    needed = [
        max(*map(len, cells), min(len(header), UNBROKEN_LETTERS)) + 1 if numeric else 0
        for (header, *cells), numeric in zip(columns, table.numeric, strict=True)
    ]
    spare = max(room - sum(needed), UNBROKEN_LETTERS) / max(needed.count(0), 1)
    return "".join(
        f">{{\\ragged{'left' if need else 'right'}\\arraybackslash}}"
        f"p{{{(need or min(width + 2, spare)) / LINE_LETTERS:.3f}\\linewidth}}"
        for need, width in zip(needed, widths, strict=True)
    )


def _cell(text: str) -> str:
    if not isinstance(text, Figure):
        return _escape(text)
    digits = text.rstrip("*")
    stars = f"$^{{{text[len(digits) :]}}}$" * (digits != text)
    return re.sub(r"-(?=\d)", "$-$", _escape(digits)) + stars


def _escape(text: str) -> str:
    # A null stands for a place to break a long word, since `one_line` leaves none in the text.
    breakable = re.sub(rf"(\S{{{UNBROKEN_LETTERS}}})(?=\S{{4}})", "\\1\0", one_line(text))
    return re.sub(r"([-,])(?=\1)", r"\1{}", breakable.translate(ESCAPES)).replace("\0", r"\allowbreak{}")
