"""The one error that users see, and the checks on options that raise it."""

import math
from collections.abc import Collection, Iterable


class NeymanError(ValueError):
    """Bad usage or input. The message gives the cause, then the way out."""


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join names for a message, and cut a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def check_choice(what: str, value: str, choices: Collection[str], most: int = 20) -> None:
    if value not in choices:
        raise NeymanError(f"Unknown {what} '{value}'. Choose from: {listing(choices, most)}.")


def check_range(name: str, value: float, low: float = -math.inf, high: float = math.inf, strict: bool = False) -> None:
    """Refuse a value that is not finite or lies outside the bounds; `strict` excludes the bounds themselves."""
    if abs(value) < math.inf and (low < value < high if strict else low <= value <= high):
        return
    words = ("above", "below") if strict else ("at least", "at most")
    bounds = [f"{word} {bound:,}" for word, bound in zip(words, (low, high), strict=True) if math.isfinite(bound)]
    raise NeymanError(f"{name} must be {' and '.join(bounds) or 'a finite number'}, not {value:,}.")
