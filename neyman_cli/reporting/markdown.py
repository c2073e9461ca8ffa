"""A Document as Markdown."""

import re

from neyman_cli.printable import printable
from neyman_cli.reporting.document import Document, Table


def as_markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}", *map(_escape, document.finding), *map(_table, document.tables)]
    if document.checks:
        lines = (
            f"- **{check['status']}** {_escape(check['name'])}: {_escape(check['detail'])}" for check in document.checks
        )
        parts += ["## Checks", "\n".join(lines)]
    if document.method:
        parts += ["## Method", *map(_escape, document.method)]
    return "\n\n".join(parts) + "\n"


def _table(table: Table) -> str:
    rule = ["---:" if numeric else "---" for numeric in table.numeric]
    lines = [list(map(_escape, table.headers)), rule, *(list(map(_escape, row)) for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [f"## {_escape(table.title)}", grid, _escape(table.caption)]))


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(printable(text).split()))
