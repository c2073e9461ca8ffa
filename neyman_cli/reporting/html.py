"""A Document as one HTML page that needs no other file, no script and no network."""

import base64
from html import escape
from importlib.resources import files

from neyman_cli.core.text import printable
from neyman_cli.reporting.chart import Chart
from neyman_cli.reporting.document import Document, Table
from neyman_cli.results.result import Check

PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
"""
PHONE_COLUMNS = 3  # a table with more becomes a list of rows on a narrow screen


def write(document: Document) -> str:
    return _page(document.title, _article(document, 1))


def write_alone(table: Table) -> str:
    return _page(table.title, _tag("h1", table.title) + _table(table, "journal"))


def _page(title: str, body: str) -> str:
    style = files("neyman_cli.reporting").joinpath("page.css").read_text(encoding="utf-8")
    return PAGE.format(title=_text(title), style=style, body=body)


def _article(document: Document, depth: int) -> str:
    def heading(title: str, level: int = depth + 1) -> str:
        return _tag(f"h{level}", title)

    blocks = [heading(document.title, depth), *(_tag("p", alert, "alert") for alert in document.alerts)]
    blocks.append(f'<div class="finding">{_each("p", document.finding)}</div>')
    tables = [heading(table.title) + _table(table) for table in document.tables]
    figures = list(map(_figure, document.charts))
    blocks += [*tables[:1], *figures[:1], *tables[1:], *figures[1:]]
    sections = {
        "Next": _each("pre", document.next_steps),
        "Checks": document.checks and f'<ul class="checks">{"".join(map(_check, document.checks))}</ul>',
        "Notes": document.notes and f"<ul>{_each('li', document.notes)}</ul>",
        "Method": _each("p", document.method),
        document.command_title: document.command and _tag("pre", document.command),
    }
    blocks += [f"{heading(title)}{content}" for title, content in sections.items() if content]
    blocks += [_article(part, depth + 1) for part in document.parts]
    return "\n".join(["<article>", *filter(None, blocks), "</article>"])


def _table(table: Table, look: str = "") -> str:
    kinds = [' class="words"' * (not numeric) for numeric in table.numeric]
    headers = list(map(_text, table.headers))
    head = "".join(f"<th{kind}>{header}</th>" for kind, header in zip(kinds, headers, strict=True))
    starts = [f'<td{kind} data-label="{header}">' for kind, header in zip(kinds, headers, strict=True)]
    rows = ("".join(start + _cell(cell) for start, cell in zip(starts, row, strict=True)) for row in table.rows)
    body = "".join(f"<tr{' class=ruled' * (place == table.rule_before)}>{row}\n" for place, row in enumerate(rows))
    look = look or "wide" * (len(headers) > PHONE_COLUMNS)
    grid = f'<table class="{look}"><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>'
    return f'<div class="table">{grid}</div>' + (table.caption and _tag("p", table.caption, "caption"))


def _cell(text: str) -> str:
    return _tag("b", text, text) if text in ("better", "worse") else _text(text)


def _figure(chart: Chart) -> str:
    from neyman_cli.reporting.drawing import draw

    picture = base64.b64encode(draw([chart], "svg")).decode()
    return (
        f'<img class="plot" alt="{_text(f"{chart.title}. {chart.caption}")}" src="data:image/svg+xml;base64,{picture}">'
    )


def _check(check: Check) -> str:
    return f"<li>{_tag('b', check.status, check.status)} {_tag('i', check.name)} {_text(check.detail)}</li>"


def _each(name: str, texts: list[str]) -> str:
    return "".join(_tag(name, text) for text in texts)


def _tag(name: str, text: str, kind: str = "") -> str:
    opening = f'{name} class="{_text(kind)}"' if kind else name
    return f"<{opening}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    return escape(printable(text))
