"""Designs, policies and objectives as users type them: `NAME` or `NAME:key=value,key=value`."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError, check_choice, check_range, listing


class Parameter(NamedTuple):
    """A setting of a method. A default of None means that the method works it out; the bounds are excluded."""

    default: float | str | None
    help: str
    low: float = -math.inf
    high: float = math.inf
    kind: type = float


class Spec(NamedTuple):
    text: str  # as typed
    name: str
    values: dict[str, Any]  # every parameter, with its default where none was typed


def parse_spec(text: str, what: str, methods: Mapping[str, Mapping[str, Parameter]]) -> Spec:
    """Check `text` against the parameters of `methods`. `what` is the word for one of them, such as "design"."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    name = name.lower()
    check_choice(what, name, methods)
    parameters = methods[name]
    typed: dict[str, Any] = {}
    for setting in settings.split(",") if settings else []:
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in parameters:
            known = f"It takes: {listing(parameters)}." if parameters else "It takes none."
            raise NeymanError(f"The {what} {name} has no parameter '{key}'. {known}")
        if key in typed or not value:
            raise NeymanError(f"Give {key} of {name} exactly one value, as in {name}:{key}=VALUE.")
        typed[key] = _parse_value(f"{key} of {name}", value, parameters[key])
    return Spec(text, name, {key: typed.get(key, parameter.default) for key, parameter in parameters.items()})


def _parse_value(label: str, text: str, parameter: Parameter) -> Any:
    if parameter.kind is str:
        return text
    try:
        value = parameter.kind(text)
    except ValueError:
        wanted = "a whole number" if parameter.kind is int else "a number"
        raise NeymanError(f"{label} must be {wanted}, not '{text}'.") from None
    check_range(label, value, parameter.low, parameter.high, strict=True)
    return value
