"""Numbers as cells. The digits follow the standard error, where there is one."""

import math

from neyman_cli.reporting.document import Figure

ABSENT = Figure("-")


def number(value: float | None, error: float | None = None, digits: int = 4, sign: bool = False) -> Figure:
    """Round to the second digit of `error`, or else to `digits` significant digits."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if error and math.isfinite(error):
        decimals = 1 - _magnitude(error)
    else:
        decimals = digits - 1 - _magnitude(value) if value else 0
    plus = "+" if sign else ""
    size = max(abs(value), error or 0)
    if size and not 1e-4 <= size < 1e15:
        return Figure(f"{value:{plus}z.{min(max(decimals + _magnitude(value or size), 0), 15)}e}")
    return Figure(f"{value:{plus}z,.{min(max(decimals, 0), 15)}f}")


def interval(low: float | None, high: float | None, error: float | None = None) -> Figure:
    ends = number(low, error), number(high, error)
    return ABSENT if ABSENT in ends else Figure(" to ".join(ends))


def fixed(value: float | None, decimals: int = 2) -> Figure:
    return ABSENT if value is None or not math.isfinite(value) else Figure(f"{value:z,.{decimals}f}")


def count(value: float | None) -> Figure:
    return fixed(value, 0)


def percent(share: float | None, decimals: int = 1) -> Figure:
    return ABSENT if share is None or not math.isfinite(share) else Figure(f"{share:z,.{decimals}%}")


def with_error(value: float | None, error: float | None) -> Figure:
    return Figure(f"{number(value, error)} ({number(error, error)})") if error else number(value)


def p_value(value: float | None) -> Figure:
    return ABSENT if value is None else Figure("<0.001" if value < 0.001 else f"{value:.3f}")


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}%"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))
