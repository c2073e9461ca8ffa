"""How callers name their data: a path, a path with hints for reading it, or a DataFrame."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class DataFile:
    """A file, or `-` for standard input. The hints settle what the file itself leaves open."""

    path: str | os.PathLike[str]
    encoding: str | None = None
    decimal: str | None = None  # "point" or "comma"
    dates: str | None = None  # "day-first" or "month-first"
    sheet: str | None = None

    def __str__(self) -> str:
        return os.fspath(self.path)


class ArrowStream(Protocol):
    """Such as a Polars frame or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = Union[str, os.PathLike[str], DataFile, "pd.DataFrame", ArrowStream]


def as_file(data: Data) -> DataFile | None:
    """The file behind the data, or None for a DataFrame."""
    if isinstance(data, str | os.PathLike):
        return DataFile(data)
    return data if isinstance(data, DataFile) else None


def source_name(data: Data) -> str:
    return str(as_file(data) or "DataFrame")


def source_options(data: Data | None) -> dict[str, str | None]:
    """The input and its hints, as a result's `options` record them."""
    if data is None:
        return {"data": None}
    file = as_file(data)
    hints = {name: value for name, value in vars(file).items() if value and name != "path"} if file else {}
    return {"data": source_name(data), **hints}
