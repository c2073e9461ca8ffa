"""How a command's options are declared. Flags, help, `--spec` and the checks on values all follow from that."""

import inspect
import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform, get_args, get_origin

from neyman_cli.core.errors import NeymanError, check_choice, check_range, listing
from neyman_cli.core.sources import DataFile, source_name
from neyman_cli.core.specs import split_list

REQUIRED: Any = object()
MAX_SPEC_BYTES = 2**20


class Option(NamedTuple):
    help: str
    metavar: str | None = None
    default: Any = REQUIRED
    panel: str | None = None  # of the help
    low: float = -math.inf
    high: float = math.inf
    parse: Callable[[Any, str], Any] | None = None  # (value, flag) -> value, for a type that has no reader here
    commas: bool = True  # whether they split a list here; column names are split later, against the header
    recorded: bool = True  # in the result's `options`
    writes: bool = False  # whether it names a file to write
    kw_only: bool = True  # in Python
    bare: bool = False  # whether the command line takes it without a flag
    # The rest follows from the declaration's name and type.
    name: str = ""
    kind: Any = str  # of a single value
    many: bool = False

    @property
    def flag(self) -> str:
        return str(self.metavar) if self.bare else "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def place(self) -> tuple[bool, ...]:
        """Sorts the options that Python takes by position first."""
        return (True,) if self.kw_only else (False, not self.bare, self.many, self.default is not REQUIRED)

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def typed(self, name: str, annotation: Any) -> "Option":
        parts = [annotation] if get_origin(annotation) in (Sequence, Literal) else get_args(annotation) or [annotation]
        if lists := [part for part in parts if get_origin(part) is Sequence]:
            return self._replace(name=name, kind=get_args(lists[0])[0], many=True)
        return self._replace(name=name, kind=DataFile if DataFile in parts else parts[0])

    def read(self, value: Any) -> Any:
        """From text, TOML or any fitting Python value. A list option takes one value too, and gives a tuple."""
        if self.parse:
            return self.parse(value, self.flag)
        if not self.many:
            return self._read_one(value)
        return tuple(map(self._read_one, as_items(value, self.flag, self.commas and not self.bare)))

    def _read_one(self, value: Any) -> Any:
        if self.kind in (int, float):
            number = as_number(value, self.flag, self.kind)
            check_range(self.flag, number, self.low, self.high)
            return number
        if self.kind is bool and not (isinstance(value, str) or _is_collection(value)) and value in (True, False):
            return bool(value)
        if self.kind is bool or (_is_collection(value) and self.kind is not DataFile):
            raise NeymanError(f"{self.flag} takes {'true or false' if self.kind is bool else 'one value'}.")
        if self.choices:
            check_choice(self.flag, str(value), self.choices)
        return str(value) if self.kind is str and not isinstance(value, os.PathLike) else value


def option(
    help: str, metavar: str | None = None, *, default: Any = REQUIRED, kw_only: bool = True, **details: Any
) -> Any:
    return Option(help, metavar, default, kw_only=kw_only, **details)


def argument(help: str, metavar: str, *, default: Any = REQUIRED, kw_only: bool = False, **details: Any) -> Any:
    return Option(help, metavar, default, kw_only=kw_only, bare=True, **details)


def column(help: str, metavar: str = "COLUMN", *, default: Any, panel: str = "Columns") -> Any:
    return Option(help, metavar, default, panel, commas=False)


class Repeated(list[str]):
    """The values of a flag, each as typed. Unlike the items of a Python list, they may hold several more."""


def as_items(value: Any, flag: str, commas: bool = True) -> list[Any]:
    if commas and isinstance(value, str | Repeated):
        return [item for text in ([value] if isinstance(value, str) else value) for item in split_list(text, flag=flag)]
    return list(value) if _is_collection(value) else [value]


def as_number(value: Any, flag: str, kind: type = float) -> Any:
    with suppress(TypeError, ValueError, OverflowError):
        if kind is int and isinstance(value, str):
            return int(value)
        if not isinstance(value, bool) and (kind is float or value == int(value)):
            return kind(value)
    raise NeymanError(f"{flag} must be {'a whole number' if kind is int else 'a number'}, not '{value}'.")


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


@dataclass_transform(kw_only_default=True, field_specifiers=(option, argument, column))
class Options:
    """A subclass declares options as typed attributes, and may inherit those of several groups."""

    declared: ClassVar[dict[str, Option]] = {}
    spec_sha256 = ""

    def __init_subclass__(cls) -> None:
        own = {
            name: vars(cls)[name].typed(name, annotation)
            for name, annotation in inspect.get_annotations(cls).items()
            if isinstance(vars(cls).get(name), Option)
        }
        inherited = [item for base in cls.__bases__ for item in getattr(base, "declared", {}).items()]
        every = own | {name: each for name, each in inherited if name not in own}
        cls.declared = dict(sorted(every.items(), key=lambda item: item[1].place))

    def __init__(self, *values: Any, **named: Any) -> None:
        """None stands for an option that was not given."""
        given = {name: value for name, value in self._bound(values, named).items() if value is not None}
        if "spec" in given:
            given = self._read_spec(given["spec"]) | given
        for name, each in self.declared.items():
            if name not in given and each.default is REQUIRED:
                raise NeymanError(f"Give {each.flag}. {each.help}")
            setattr(self, name, each.read(given[name]) if name in given else each.default)
        self.settle()

    def settle(self) -> None:
        """Check what concerns several options. An override calls `super().settle()`."""

    def given(self, *names: str) -> list[str]:
        """The flags of those that do not have their default."""
        differs = {True: operator.is_not, False: operator.ne}  # a DataFrame cannot be compared
        chosen = (self.declared[name] for name in names)
        return [each.flag for each in chosen if differs[each.default is None](getattr(self, each.name), each.default)]

    def refuse(self, *names: str, because: str) -> None:
        """Refuse any of these options, which would have no effect."""
        if flags := self.given(*names):
            raise NeymanError(f"{listing(flags)} would have no effect: {because}.")

    def replace(self, **changes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def recorded(self, *names: str) -> dict[str, Any]:
        """The named options, or else all that bear on the answer, as a result's `options` hold them."""
        chosen = [self.declared[name] for name in names] or [each for each in self.declared.values() if each.recorded]
        return {each.name.rstrip("_"): _recorded(each, getattr(self, each.name)) for each in chosen}

    @classmethod
    def signature(cls) -> inspect.Signature:
        parameters = []
        for each in cls.declared.values():
            kind = "KEYWORD_ONLY" if each.kw_only else "VAR_POSITIONAL" if each.bare and each.many else None
            default = inspect.Parameter.empty if each.default is REQUIRED or kind == "VAR_POSITIONAL" else each.default
            place = getattr(inspect.Parameter, kind or "POSITIONAL_OR_KEYWORD")
            parameters.append(inspect.Parameter(each.name, place, default=default))
        return inspect.Signature(parameters)

    def _bound(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if unknown := named.keys() - self.declared.keys():
            raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
        by_position = self.signature().bind_partial(*values).arguments if values else {}
        if twice := by_position.keys() & named.keys():
            raise TypeError(f"multiple values for argument '{min(twice)}'")
        return {**by_position, **named}

    def _read_spec(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        import hashlib
        import tomllib

        try:
            with open(os.fspath(path), "rb") as file:
                content = file.read(MAX_SPEC_BYTES + 1)
            check_range("Its size in bytes", len(content), high=MAX_SPEC_BYTES)
            held = tomllib.loads(content.decode("utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise NeymanError(f"Cannot read {path} as TOML: {getattr(error, 'strerror', error)}") from None
        self.spec_sha256 = hashlib.sha256(content).hexdigest()
        names = {name.rstrip("_"): name for name in self.declared if name != "spec"}
        for key in held:
            check_choice(f"key in {path}:", key.rstrip("_").replace("-", "_"), names, most=len(names))
        return {names[key.rstrip("_").replace("-", "_")]: value for key, value in held.items()}


def _recorded(declared: Option, value: Any) -> Any:
    if declared.kind is DataFile and value is not None:
        return source_name(value)
    if isinstance(value, tuple | Mapping):
        return (list(value) if isinstance(value, tuple) else value) or None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
