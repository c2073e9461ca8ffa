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
    style = files("neyman_cli.reporting").joinpath("page.css").read_text(encoding="utf-8")
    return PAGE.format(title=_text(document.title), style=style, body=_article(document, 1))


def _article(document: Document, depth: int) -> str:
    def heading(title: str, level: int = depth + 1) -> str:
        return _tag(f"h{level}", title)

    blocks = [heading(document.title, depth), f'<div class="finding">{_each("p", document.finding)}</div>']
    for table in document.tables:
        blocks += [heading(table.title), _table(table), table.caption and _tag("p", table.caption, "caption")]
    blocks += map(_figure, document.charts)
    sections = {
        "Checks": document.checks and f'<ul class="checks">{"".join(map(_check, document.checks))}</ul>',
        "Notes": document.notes and f"<ul>{_each('li', document.notes)}</ul>",
        "Method": _each("p", document.method),
        document.command_title: document.command and _tag("pre", document.command),
    }
    blocks += [f"{heading(title)}{content}" for title, content in sections.items() if content]
    blocks += [_article(part, depth + 1) for part in document.parts]
    return "\n".join(["<article>", *filter(None, blocks), "</article>"])


def _table(table: Table) -> str:
    kinds = [' class="words"' * (not numeric) for numeric in table.numeric]
    headers = list(map(_text, table.headers))
    head = "".join(f"<th{kind}>{header}</th>" for kind, header in zip(kinds, headers, strict=True))
    starts = [f'<td{kind} data-label="{header}">' for kind, header in zip(kinds, headers, strict=True)]
    rows = ("".join(start + _text(cell) for start, cell in zip(starts, row, strict=True)) for row in table.rows)
    body = "".join(f"<tr>{row}\n" for row in rows)
    wide = ' class="wide"' * (len(headers) > PHONE_COLUMNS)
    return f'<div class="table"><table{wide}><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table></div>'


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
