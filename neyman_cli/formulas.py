"""Keep text in a CSV cell from running as a spreadsheet formula, in a way that reading undoes exactly."""

import re

RISKY_START = r"^'*[=+\-@\t\r]"

_RISKY = re.compile(RISKY_START)
_NUMBER = re.compile(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def escape_formula(text: str) -> str:
    return f"'{text}" if _RISKY.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _RISKY.match(text) else text
