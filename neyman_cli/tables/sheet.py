"""Named columns of raw cells, whatever kind of file they come from."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neyman_cli.core.arrays import Mask
from neyman_cli.core.errors import NeymanError

MAX_COLUMNS = 20_000

HeaderTest = Callable[[list[str]], bool]
Names = Collection[str]
Cells = dict[str, pa.ChunkedArray]


class DecimalClues(NamedTuple):
    """What is known of a file's decimal mark, apart from the column being read."""

    given: str | None = None  # by the user
    seen: str | None = None  # in cells that can be read only one way
    separator: str = ","


class Sheet(ABC):
    clues = DecimalClues()
    dates: str | None = None

    def __init__(self, name: str, header: list[str]) -> None:
        self.name = name
        self.header = [" ".join(cell.split()) for cell in header]
        self.notes: list[str] = []
        self.cells: Cells = {}
        if len(header) > MAX_COLUMNS:
            raise self.error(f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
        for column, times in Counter(self.header).items():
            if column and times > 1:
                raise self.error(f"the header names '{column}' {times} times. Rename or delete all but one.")

    def load(self, numbers: Names = (), labels: Names = (), texts: Names = ()) -> None:
        """Fill `cells`. Labels come dictionary-encoded; numbers come as floats if they are plain, else as text."""
        self.cells = self._read(numbers, labels, texts)
        if not len(next(iter(self.cells.values()))):
            raise self.error("it has a header but no rows.")
        pa.default_memory_pool().release_unused()  # the reader's buffers

    def release(self) -> None:
        """Give the cells' memory back, once they have been converted."""
        self.cells = {}
        pa.default_memory_pool().release_unused()

    @abstractmethod
    def _read(self, numbers: Names, labels: Names, texts: Names) -> Cells: ...

    def place(self, row: int) -> str:
        """Where a person finds the data row with this index."""
        return f"row {row + 1}"

    def holds_categories(self, column: str) -> bool:
        """Whether the format itself marks the column as categories, even if they look like numbers."""
        return False

    def label_of_zero(self, column: str) -> str | None:
        """The label that stands for the number 0, in a format that stores both."""
        return None

    def error(self, cause: str, row: int | None = None, column: str | None = None) -> NeymanError:
        where = [self.name, *([] if row is None else [self.place(row)]), *([f"column '{column}'"] if column else [])]
        return NeymanError(f"{', '.join(where)}: {cause}")

    def refuse_where(self, faulty: Mask, column: str | None, cause: Callable[[int], str]) -> None:
        """Raise for the first faulty row, if there is one."""
        if faulty.any():
            row = int(np.argmax(faulty))
            raise self.error(cause(row), row, column)
