"""Rows as CSV, at full precision."""

import csv
import io
import json
from typing import Any

from neyman_cli.core.text import escape_formula
from neyman_cli.results.result import Row, plain


def as_csv(rows: list[Row]) -> str:
    names = list({name: None for row in rows for name in row})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows(zip(*([_cell(row.get(name)) for row in rows] for name in names), strict=True))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_formula(value)
    value = plain(value)
    return json.dumps(value) if isinstance(value, (bool, list, dict)) else value
