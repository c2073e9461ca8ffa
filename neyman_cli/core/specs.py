"""Lists and methods as users type them: `a,b,c`, and `NAME` or `NAME:key=value,key=value`."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError, check_choice, check_range, listing

_KEY = re.compile(r" *[\w-]+ *=")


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


def split_list(text: str, whole: Collection[str] = (), flag: str = "A list") -> list[str]:
    """Commas split neither a name in `whole`, such as a column's, nor a `NAME:key=value,key=value` string."""
    pieces, items = text.split(","), list[str]()
    longest = max((name.count(",") for name in whole), default=0) + 1
    while pieces:
        joined = (",".join(pieces[:count]).strip() for count in range(min(longest, len(pieces)), 1, -1))
        item = next((each for each in joined if each in whole or each.partition(":")[0] in whole), pieces[0].strip())
        del pieces[: item.count(",") + 1]
        if not item:
            raise NeymanError(f"{flag} takes values with commas between them, not '{text}'.")
        if items and item not in whole and _KEY.match(item) and _KEY.match(items[-1].partition(":")[2]):
            items[-1] += f",{item}"
        else:
            items.append(item)
    return items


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
