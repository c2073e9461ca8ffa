"""The arms of a table, and which of them is the control."""

import re
from collections.abc import Sequence

import numpy as np

from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.data import Labels
from neyman_cli.tables.labels import count_rows, label_key, relabel
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import TOTALS_CAUSE, is_totals_label, mentions_total

MAX_ARMS = 5000

# The plainest names come first, and win where a table has several.
CONTROL_NAMES = (
    *("control", "ctrl", "placebo", "comparison", "untreated", "holdout", "baseline"),
    *("0", "false", "no", "off", "none", "original", "old"),
)
# Failing those, the one label that matches, with the plainer pattern first.
CONTROL_WORD = re.compile(r"(^|[\W_])(control|placebo)($|[\W_])", re.IGNORECASE)
CONTROL_PHRASE = re.compile(
    r"^(no|not|without)[ _-]+[^\W\d]|^(?-i:[Nn]o[A-Z][a-z])"
    r"|^(status.?quo|usual.?care|business.as.usual|wait(ing)?.?list)$",
    re.IGNORECASE,
)
# Treatments use these words too, as in `old age pension`, so they count only as the whole label.
CONTROL_HINT = re.compile(
    r"^(sham|(un|non.?)exposed|psa|disabled)$"
    r"|^(old|existing|current|legacy|original)([ _-]?(page|design|version|flow))?$",
    re.IGNORECASE,
)
CONTROL_PATTERNS = (CONTROL_WORD, CONTROL_PHRASE, CONTROL_HINT)


def check_arm_count(sheet: Sheet, arms: Sequence[str], least: int, column: str | None = None) -> None:
    if len(arms) < least:
        found = f"only the arm '{arms[0]}'" if arms else "no arm"
        raise sheet.error(f"it has {found}, and at least {least} arms are needed.", column=column)
    if len(arms) > MAX_ARMS:
        cause = f"it has {len(arms):,} arms, and the limit is {MAX_ARMS:,}. Name the arm column with --arm."
        raise sheet.error(cause, column=column)


def check_log_arms(sheet: Sheet, arm: Labels, column: str, named: bool = False) -> None:
    """Refuse a column that cannot be the arm of a log. One that the user `named` is the arm, whatever it holds."""
    rows, kinds = count_rows(arm), len(arm.names)
    lone = int(np.sum(rows == 1))
    fractional = kinds > 20 and sum(bool(re.fullmatch(r"-?\d*[.,]\d+", name)) for name in arm.names) > kinds / 2
    if not named and (fractional or (kinds > 3 and lone > 0.8 * kinds)):
        cause = (
            f"its {kinds:,} different values look like ids or measurements, not arms. Name the arm column with --arm."
        )
        raise sheet.error(cause, column=column)
    suspects = [code for code in range(kinds) if rows[code] == 1 and mentions_total(arm.names[code])]
    _refuse_rows(sheet, arm, column, suspects)


def refuse_totals(sheet: Sheet, arm: Labels, column: str, suspects: Sequence[int]) -> None:
    """In a summary. `control total` beside `control` is a subtotal, and `total care` is an arm."""
    arms = {name.casefold() for name in arm.names}

    def adds_up(name: str) -> bool:
        rest = re.sub(r"(sub-? ?)?totals?", "", name.casefold()).strip(" :*")
        return is_totals_label(name) or (mentions_total(name) and rest in arms)

    _refuse_rows(sheet, arm, column, [code for code in suspects if adds_up(arm.names[code])])


def _refuse_rows(sheet: Sheet, arm: Labels, column: str, totals: list[int]) -> None:
    if totals:
        raise sheet.error(f"'{arm.names[totals[0]]}' {TOTALS_CAUSE}", int(np.argmax(arm.codes == totals[0])), column)


def named_control(arms: Sequence[str], patterns: Sequence[re.Pattern] = CONTROL_PATTERNS) -> int | None:
    """The arm whose label marks it as the control."""
    keys = [arm.casefold() for arm in arms]
    if keys in (["c", "t"], ["t", "c"]):
        return keys.index("c")
    if exact := [keys.index(name) for name in CONTROL_NAMES if name in keys]:
        return exact[0]
    matches = ([index for index, arm in enumerate(arms) if pattern.search(arm)] for pattern in patterns)
    found = next(filter(None, matches), [])
    return found[0] if len(found) == 1 else None


def given_control(arms: Sequence[str], control: str) -> int:
    keys = list(map(label_key, arms))
    if label_key(str(control)) not in keys:
        raise NeymanError(f"--control '{control}' is not one of the arms: {listing(arms)}.")
    return keys.index(label_key(str(control)))


def control_index(sheet: Sheet, arms: Sequence[str], control: str | None) -> int:
    """Find the control, or take the first arm and say so."""
    if control is not None:
        return given_control(arms, control)
    index = named_control(arms)
    if index is None:
        sheet.notes.append(f"Took '{arms[0]}' as the control, the first arm in order. Choose another with --control.")
    return index or 0


def control_first(count: int, control: int) -> list[int]:
    return [control, *range(control), *range(control + 1, count)]


def with_control_first(sheet: Sheet, arm: Labels, column: str, control: str | None) -> Labels:
    if control is None and named_control(arm.names, [CONTROL_WORD]) is None:
        control = sheet.label_of_zero(column)
    order = control_first(len(arm.names), control_index(sheet, arm.names, control))
    return relabel(arm, np.argsort(order), [arm.names[code] for code in order])
