"""Rows as CSV, at full precision."""

import csv
import io
import json
from typing import Any

from neyman_cli.formulas import escape_formula
from neyman_cli.results import Row, plain


def as_csv(rows: list[Row]) -> str:
    names = list({name: None for row in rows for name in row})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in plain(rows))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value)
    return escape_formula(value) if isinstance(value, str) else value
