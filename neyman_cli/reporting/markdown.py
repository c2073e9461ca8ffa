"""A Document as Markdown."""

import re

from neyman_cli.core.text import one_line
from neyman_cli.reporting.document import Document, Table


def write(document: Document) -> str:
    return "\n\n".join(_blocks(document, "#")) + "\n"


def write_alone(table: Table) -> str:
    return f"{_grid(table)}\n\n{_paragraph(table.caption)}\n"


def _blocks(document: Document, heading: str) -> list[str]:
    blocks = [f"{heading} {_escape(document.title)}", *(f"**{_escape(alert)}**" for alert in document.alerts)]
    blocks += map(_paragraph, document.finding)
    for table in document.tables:
        blocks += [f"{heading}# {_escape(table.title)}", _grid(table), _paragraph(table.caption)]
    checks = (f"- **{_escape(row.status)}** {_escape(row.name)}: {_escape(row.detail)}" for row in document.checks)
    sections = {
        "Next": "\n".join(f"    {one_line(step)}" for step in document.next_steps),
        "Checks": "\n".join(checks),
        "Notes": "\n".join(f"- {_paragraph(note)}" for note in document.notes),
        "Method": "\n\n".join(map(_paragraph, document.method)),
        document.command_title: document.command and f"    {one_line(document.command)}",
    }
    blocks += [f"{heading}# {_escape(title)}\n\n{text}" for title, text in sections.items() if text]
    return [*filter(None, blocks), *(block for part in document.parts for block in _blocks(part, heading + "#"))]


def _grid(table: Table) -> str:
    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    lines = [list(map(_escape, table.headers)), rule, *(list(map(_escape, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _paragraph(text: str) -> str:
    """Text at the start of a line could also open a list."""
    return re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", _escape(text))


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", one_line(text))
