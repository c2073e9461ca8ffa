"""A column as floats, with NaN for a missing value."""

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Floats
from neyman_cli.model.data import Labels
from neyman_cli.tables.buffers import float_values, view
from neyman_cli.tables.labels import read_labels
from neyman_cli.tables.sheet import Sheet

# The variance guard sums fourth powers, which must stay inside a float's range.
MAX_MAGNITUDE = 1e60


def read_numbers(sheet: Sheet, column: str, whole: bool = False) -> Floats:
    """`whole` says that the column holds counts, which helps to tell a thousands mark."""
    cells = sheet.cells[column]
    if cells.type == pa.float64() and cells.num_chunks == 1 and not cells.null_count:
        values = view(cells.chunk(0), np.float64)
    else:
        from neyman_cli.tables.typed_numbers import NumberText

        values = float_values(cells if cells.type == pa.float64() else NumberText(sheet, column, whole).parse())
    largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
    if largest > MAX_MAGNITUDE:
        sheet.refuse_where(np.abs(values) > MAX_MAGNITUDE, column, lambda row: _too_large(values[row]))
    if 0 < largest < 1 / MAX_MAGNITUDE and not column.lower().startswith("p_"):
        raise sheet.error(f"all values lie under {1 / MAX_MAGNITUDE:g}. Use a smaller unit.", column=column)
    return values


def read_covariate(sheet: Sheet, column: str, category: bool = False) -> Floats | Labels:
    """Labels if asked for, or if the column holds words."""
    if not category and sheet.cells[column].type != pa.float64():
        from neyman_cli.tables.typed_numbers import holds_words

        category = holds_words(sheet, column)
    return read_labels(sheet, column) if category else read_numbers(sheet, column)


def read_complete_numbers(sheet: Sheet, column: str, low: float = -np.inf, whole: bool = False) -> Floats:
    values = read_numbers(sheet, column, whole)
    sheet.refuse_where(np.isnan(values), column, lambda row: "the value is missing, and every row needs one.")
    sheet.refuse_where(values < low, column, lambda row: f"{values[row]:g} is not allowed: the least is {low:g}.")
    return values


def _too_large(value: float) -> str:
    cause = "is infinite" if np.isinf(value) else f"is beyond the limit of {MAX_MAGNITUDE:g}"
    return f"'{value:g}' {cause}. Correct it, or leave the cell empty if it is missing."
