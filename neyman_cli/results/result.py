"""What every command returns. A subclass's fields are the sections of its JSON, and saved JSON is checked by them."""

import json
import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

import msgspec

from neyman_cli.core.version import __version__

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1
MAX_INDENTED_BYTES = 2**22  # nobody reads more

Row = dict[str, Any]
Status = Literal["ok", "warn", "fail", "skipped"]
Asked = TypeVar("Asked")


class Record(msgspec.Struct):
    """A row or a section. A field added after a release needs a default, so that older JSON loads."""


class Check(Record):
    name: str
    status: Status
    detail: str


class Result(msgspec.Struct, Generic[Asked], kw_only=True, dict=True):
    """`Asked` is a `Record` of the options that the result's view reads, and `asked_type` names it at run time."""

    command: ClassVar[str]
    main: ClassVar[str]  # the section that is the main table
    asked_type: ClassVar[type[Any]] = Record
    read_from: ClassVar[str] = ""  # the file, for a result that was loaded
    saved: ClassVar[bool] = False  # whether the command wrote it to a file

    options: dict[str, Any]  # resolved, under their Python names
    notes: list[str] = msgspec.field(default_factory=list)  # what was assumed, merged or left out
    failures: list[str] = msgspec.field(default_factory=list)  # conditions and checks that were asked for, and failed
    version: str = __version__

    @cached_property
    def asked(self) -> Asked:
        return msgspec.convert(plain(self.options), self.asked_type)

    @cached_property
    def sections(self) -> dict[str, Any]:
        return plain(self._typed_sections())

    def __getitem__(self, section: str) -> Any:
        return self.sections[section]

    @property
    def rows(self) -> list[Row]:
        """The main table."""
        return self[self.main]

    def columns(self) -> dict[str, list[Any]]:
        """The main table, by column."""
        return by_column(self.rows)

    def to_frame(self, section: str | None = None) -> "pd.DataFrame":
        """The main table, or the named section, as a DataFrame."""
        import pandas as pd

        rows = self.rows if section is None else self[section]
        return pd.DataFrame(rows if isinstance(rows, list) else [rows])

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON."""
        return plain(self._whole()) | self.sections

    def to_json(self, **first: Any) -> str:
        """Strict JSON. `first` are further sections, which go before the result's own."""
        text = _encoded(self._whole(**first))
        return (msgspec.json.format(text) if len(text) <= MAX_INDENTED_BYTES else text).decode()

    def _typed_sections(self) -> dict[str, Any]:
        names = zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True)
        return {key: getattr(self, name) for name, key in names if name not in Result.__struct_fields__}

    def _whole(self, **first: Any) -> dict[str, Any]:
        head = {"schema": SCHEMA, "command": self.command, "version": self.version, "options": self.options}
        return {**head, **first, **self._typed_sections(), "notes": self.notes, "failures": self.failures}


class TableResult(Result[Asked]):
    """For a command that makes a table of units. The sections summarise it, and `to_frame()` is the table itself."""

    table: ClassVar[Mapping[str, Any]] = {}  # by column, as `tables.writing` takes it; no field, so not in the JSON

    def holding(self, table: Mapping[str, Any]) -> Self:
        setattr(self, "table", table)  # noqa: B010
        return self

    def to_frame(self, section: str | None = None) -> "pd.DataFrame":
        if section or not self.table:
            return super().to_frame(section)
        from neyman_cli.tables.writing import as_frame

        return as_frame(self.table)


def by_column(rows: list[Row]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in {name: None for row in rows for name in row}}


def finite(value: Any) -> float | None:
    """For a field that may be absent: a result holds None, never NaN."""
    return float(value) if value is not None and math.isfinite(value) else None


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: built-in types only, and None for a number that is not finite."""
    return msgspec.json.decode(_encoded(value))


def _encoded(value: Any) -> bytes:
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:  # a file's name in another encoding reaches Python as lone surrogates
        text = json.dumps(msgspec.to_builtins(value, enc_hook=_built_in), ensure_ascii=False)
        return _ENCODER.encode(json.loads(text.encode(errors="replace")))


def _built_in(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_built_in)
