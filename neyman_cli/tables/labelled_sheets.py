"""Stata and SPSS files, whose columns have titles, and may have labels for some or all of their values."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from neyman_cli.core.errors import listing
from neyman_cli.tables.buffers import arrow_numbers, arrow_texts, as_text, with_labels
from neyman_cli.tables.sheet import HEAD_LINES, STATA_FORMAT, VALUE_LABELS
from neyman_cli.tables.text import Source
from neyman_cli.tables.typed_sheets import TypedSheet

READERS = {".dta": pyreadstat.read_dta, ".sav": pyreadstat.read_sav, ".zsav": pyreadstat.read_sav}
NUMBER_TYPES = {"int8": np.int8, "int16": np.int16, "int32": np.int32, "float": np.float32, "double": np.float64}
NO_ANSWER = re.compile(
    r"refus|(don.?t|not) know|missing|not applicable|no (answer|response)|^(dk|n/?a)$", re.IGNORECASE
)


class LabelledSheet(TypedSheet):
    def __init__(self, source: Source, encoding: str | None) -> None:
        self._source, self._encoding = source, encoding
        self._top, self._facts = self._from_library(row_limit=HEAD_LINES)
        super().__init__(source.name, self._facts.column_names, self._from_file)
        self._present: dict[str, list[Any]] = {}
        self.titles = {name: title for name, title in self._facts.column_names_to_labels.items() if title}

    def first_cells(self, column: str) -> list[str]:
        return as_text(with_labels(self._head(column), self._facts.variable_value_labels.get(column, {}))).to_pylist()

    def holds_categories(self, column: str) -> bool:
        return 0 < len(self._value_labels(column)) == len(self._present[column])

    def label_of_zero(self, column: str) -> str | None:
        return self._value_labels(column).get(0)

    def _labels(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        labels = self._value_labels(column, values)
        if len(set(labels.values())) < len(labels):
            raise self.error("two of its values have the same label. Give each its own.", column=column)
        return with_labels(values, labels)

    def _numbers(self, column: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        labels = self._value_labels(column, values)
        pairs = {code: f"{str(code).removesuffix('.0')} = '{label}'" for code, label in labels.items()}
        if unanswered := [pairs[code] for code, label in labels.items() if NO_ANSWER.search(label)]:
            cause = f"{listing(unanswered)} would count as a number. Recode it as missing."
            raise self.error(cause, column=column)
        if {"yes", "no"} & {label.strip().lower() for label in labels.values()}:
            return as_text(self._labels(column, values))
        if labels:
            self.note(f"Read '{column}' by its numbers, not by their labels: {listing(pairs.values(), 5)}.")
        return super()._numbers(column, values)

    def _metadata(self, column: str) -> dict[bytes, str]:
        metadata = super()._metadata(column)
        if labels := self._facts.variable_value_labels.get(column):
            metadata[VALUE_LABELS] = json.dumps(list(labels.items()))
        if self._source.suffix == ".dta":
            metadata[STATA_FORMAT] = self._facts.original_variable_types[column] or ""
        return metadata

    def _value_labels(self, column: str, values: pa.ChunkedArray | None = None) -> dict[Any, str]:
        """Those of the values that occur."""
        labels = self._facts.variable_value_labels.get(column)
        if not labels:
            return {}
        if column not in self._present:
            values = self._columns([self._positions[column]])[0] if values is None else values
            self._present[column] = values.unique().drop_null().to_pylist()
        return {code: labels[code] for code in sorted(set(self._present[column]) & set(labels))}

    def _from_library(self, **options: Any) -> tuple[dict[str, list[Any]], Any]:
        with self._source.open() as stream:  # twice as fast as a path, which the library reads without a buffer
            return READERS[self._source.suffix](stream, encoding=self._encoding, output_format="dict", **options)

    def _from_file(self, positions: Sequence[int], rows: int | None) -> list[pa.ChunkedArray]:
        names = [self._facts.column_names[index] for index in positions]
        short = len(self._top[names[0]]) < HEAD_LINES
        cells = self._top if rows or short else self._from_library(usecols=names)[0]
        return [pa.chunked_array([self._as_arrow(name, cells[name])]) for name in names]

    def _as_arrow(self, name: str, cells: list[Any]) -> pa.Array:
        kind = NUMBER_TYPES.get(self._facts.readstat_variable_types[name])
        if kind is None:
            return arrow_texts([cell or "" for cell in cells] if None in cells else cells)
        if not isinstance(next((cell for cell in cells if cell is not None), 0), int | float):
            return pa.array(cells, from_pandas=True)  # dates or times
        values = np.array(cells, dtype=float)
        blank = np.isnan(values)
        return arrow_numbers(np.where(blank, 0, values).astype(kind), ~blank)
