"""Named columns of raw cells, whatever kind of file they come from."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import pyarrow as pa

from neyman_cli.core.arrays import Ints, Mask
from neyman_cli.core.errors import NeymanError
from neyman_cli.tables.buffers import arrow_numbers, decoded

MAX_COLUMNS = 20_000
HEAD_LINES = 200

# Keys of a field's metadata in `Sheet.whole()`, which the writers follow.
UNTYPED = b"neyman.untyped"  # text that may spell numbers; the value is its decimal mark, if that is known
TITLE = b"neyman.title"
VALUE_LABELS = b"neyman.value_labels"  # JSON pairs of a code and its label
STATA_FORMAT = b"neyman.stata_format"

HeaderTest = Callable[[list[str]], bool]
Names = Collection[str]
Cells = dict[str, pa.ChunkedArray]


class DecimalClues(NamedTuple):
    """What is known of a file's decimal mark, apart from the column being read."""

    given: str | None = None  # by the user
    seen: str | None = None  # in cells that can be read only one way
    separator: str = ","

    @property
    def mark(self) -> str | None:
        return self.given or ("." if self.separator == "," else self.seen)


class Wanted(NamedTuple):
    """The columns to load, by the form that their cells take. No column is in two of them."""

    numbers: Names  # floats with NaN for a blank if all are plain, else text
    labels: Names  # dictionary-encoded text
    texts: Names
    keys: Names  # text, but left out if no two cells are equal, blanks aside
    times: Names  # timestamps in UTC, to the microsecond, if all are plain, else labels


class Sheet(ABC):
    clues = DecimalClues()
    dates: str | None = None

    def __init__(self, name: str, header: list[str]) -> None:
        self.name = name
        self.header = [" ".join(cell.split()) for cell in header]
        self.titles: dict[str, str] = {}  # the file's own descriptions of its columns
        self.notes: list[str] = []
        self.cells: Cells = {}
        self._positions = {name: index for index, name in enumerate(self.header)}
        self._kept: Ints | None = None
        if len(header) > MAX_COLUMNS:
            raise self.error(f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
        for column, times in Counter(self.header).items():
            if column and times > 1:
                raise self.error(f"the header names '{column}' {times} times. Rename or delete all but one.")

    def load(
        self, numbers: Names = (), labels: Names = (), texts: Names = (), keys: Names = (), times: Names = ()
    ) -> None:
        """Add columns to `cells`, in the forms that `Wanted` describes. One that is wanted in two forms is text."""
        groups = [dict.fromkeys(names) for names in (numbers, labels, texts, keys, times)]
        forms = Counter(name for group in groups for name in group)
        once = Wanted(*([name for name in group if forms[name] == 1] for group in groups))
        if forms:
            cells = self._read(once._replace(texts=[*once.texts, *(name for name in forms if forms[name] > 1)]))
            self.cells |= cells if self._kept is None else _taken(cells, self._kept)
        pa.default_memory_pool().release_unused()  # the reader's buffers

    def keep(self, rows: Mask) -> None:
        """Forget the other rows, in columns that are loaded later too. Messages still name the file's own rows."""
        chosen = rows.nonzero()[0]
        self.cells = _taken(self.cells, chosen)
        self._kept = chosen if self._kept is None else self._kept[chosen]

    def release(self) -> None:
        """Give the cells' memory back, once they have been converted."""
        self.cells = {}
        pa.default_memory_pool().release_unused()

    @abstractmethod
    def _read(self, wanted: Wanted) -> Cells: ...

    @abstractmethod
    def whole(self) -> pa.Table:
        """Every column as the file holds it. Loading does not read the file again after this."""

    @abstractmethod
    def first_cells(self, column: str) -> list[str]:
        """The top of a column as text, without reading the rest."""

    def place(self, row: int) -> str:
        """Where a person finds the data row with this index."""
        return self._place(row if self._kept is None else int(self._kept[row]))

    def _place(self, row: int) -> str:
        return f"row {row + 1}"

    def holds_categories(self, column: str) -> bool:
        """Whether the format itself marks the column as categories, even if they look like numbers."""
        return False

    def label_of_zero(self, column: str) -> str | None:
        """The label that stands for the number 0, in a format that stores both."""
        return None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, cause: str, row: int | None = None, column: str | None = None) -> NeymanError:
        where = [self.name, *([] if row is None else [self.place(row)]), *([f"column '{column}'"] if column else [])]
        return NeymanError(f"{', '.join(where)}: {cause}")

    def refuse_where(self, faulty: Mask, column: str | None, cause: Callable[[int], str]) -> None:
        """Raise for the first faulty row, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            raise self.error(cause(row), row, column)

    def _require_rows(self, rows: int) -> None:
        if not rows:
            raise self.error("it has a header but no rows.")


def _taken(cells: Cells, rows: Ints) -> Cells:
    """Labels are encoded again, so that those of the other rows are gone."""
    taken = {name: decoded(column).take(arrow_numbers(rows)) for name, column in cells.items()}
    return taken | {name: taken[name].dictionary_encode() for name in cells if taken[name].type != cells[name].type}
