"""The assignment probabilities of a log, in whichever of the usual forms it holds them."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.model.data import Labels
from neyman_cli.model.inferring import MIN_PROBABILITY, fitting_reading
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.labels import label_key
from neyman_cli.tables.names import name_key
from neyman_cli.tables.numbers import read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import tidy_label

SINGLE_COLUMNS = {
    **dict.fromkeys(("p", "p_treat"), "p_treat"),
    "p_drawn": "p_drawn",
    **dict.fromkeys(("propensity", "propensity_score", "prob", "probability"), "either"),
}
OPTIONS = "--p-treat or --p-drawn"


class Probabilities(NamedTuple):
    arms: tuple[str, ...]  # the log's arms, then any that were never drawn
    drawn: Floats | None = None
    every: Floats | None = None
    options: tuple[tuple[str, str], ...] = ()


def probability_columns(sheet: Sheet, columns: Columns, taken: set[str]) -> list[str]:
    """The columns to load: the one that an option names, else all that may hold probabilities."""
    if columns.p_treat and columns.p_drawn:
        raise NeymanError("Give either --p-treat or --p-drawn, not both.")
    named = columns.find_all(sheet, "p_treat") + columns.find_all(sheet, "p_drawn")
    free = [name for name in sheet.header if name not in taken]
    return named or [name for name in free if name_key(name) in SINGLE_COLUMNS or name_key(name).startswith("p_")]


def read_probabilities(sheet: Sheet, columns: Columns, found: list[str], arm: Labels) -> Probabilities:
    """`arm` has the control first. Rows without an arm are not checked."""
    if columns.p_treat or columns.p_drawn:
        return _from_one_column(sheet, found[0], "p_treat" if columns.p_treat else "p_drawn", arm)
    prefixed = {name_key(label_key(name[2:])): name for name in found if name_key(name).startswith("p_")}
    own = [f"p_{name}" if f"p_{name}" in found else prefixed.get(name_key(label_key(name))) for name in arm.names]
    matched = [name for name in own if name]
    singles = [name for name in found if name_key(name) in SINGLE_COLUMNS and name not in matched]
    strays = [name for name in found if name not in matched + singles]
    if len(matched) == len(own):
        result = _from_each_arm(sheet, matched, strays, arm)
        unused = singles + (strays if result.arms == arm.names else [])
    elif len(singles) > 1:
        raise sheet.error(f"the columns {listing(singles)} all hold probabilities. Name one with {OPTIONS}.")
    elif singles:
        result = _from_one_column(sheet, singles[0], SINGLE_COLUMNS[name_key(singles[0])], arm)
        unused = matched + strays
    elif matched and len(own) == 2 and not strays:
        return _of_one_arm(sheet, matched[0], _read(sheet, matched[0], arm), own.index(matched[0]), arm)
    elif matched or _sum_to_one(sheet, strays):
        lacking = listing(f"p_{name}" for name, column in zip(arm.names, own, strict=True) if not column)
        raise sheet.error(f"it has {listing(matched + strays)} but not {lacking}. Name a column after each arm.")
    else:
        result, unused = Probabilities(arm.names), strays
    if unused:
        sheet.notes.append(f"Not read as probabilities: {listing(unused)}. Name one with {OPTIONS} to use it.")
    return result


def _read(sheet: Sheet, column: str, arm: Labels) -> Floats:
    values, assigned = read_numbers(sheet, column), arm.codes >= 0
    sheet.refuse_where(np.isnan(values) & assigned, column, lambda row: "the probability is missing.")
    outside = ((values < 0) | (values > 1)) & assigned
    sheet.refuse_where(outside, column, lambda row: f"the probability {values[row]:g} lies outside 0 to 1.")
    return values


def _sum_to_one(sheet: Sheet, columns: list[str], start: Floats | float = 0.0) -> bool:
    try:
        total = sum((read_numbers(sheet, column) for column in columns), start)
    except NeymanError:
        return False  # such as p_name
    return bool(columns) and bool(np.mean(np.abs(total - 1) < 0.02) > 0.9)


def _from_each_arm(sheet: Sheet, columns: list[str], strays: list[str], arm: Labels) -> Probabilities:
    values = [_read(sheet, column, arm) for column in columns]
    arms = arm.names
    if strays and _sum_to_one(sheet, strays, sum(values)):  # arms that were offered and never drawn
        values += [_read(sheet, column, arm) for column in strays]
        arms += tuple(tidy_label(column[2:]) for column in strays)
    every = np.array(values).T
    total = every.sum(axis=1)
    inexact = (np.abs(total - 1) > 1e-9) & (arm.codes >= 0)
    if inexact.any():
        rounded = every[inexact]
        digits = next((digits for digits in (2, 3) if np.allclose(rounded, rounded.round(digits), 0, 1e-12)), 4)
        tolerance = max(len(arms) * 0.5 * 10.0**-digits, 1e-3) + 1e-9
        faulty = inexact & ((np.abs(total - 1) > tolerance) | (total == 0))
        sheet.refuse_where(
            faulty, None, lambda row: f"the probabilities {listing(columns)} sum to {total[row]:g}, not 1."
        )
        every[inexact] = rounded / total[inexact, None]
    drawn = np.take_along_axis(every, arm.codes[:, None], axis=1)[:, 0]
    return Probabilities(arms, _possible(sheet, None, drawn, arm), every)


def _from_one_column(sheet: Sheet, column: str, meaning: str, arm: Labels) -> Probabilities:
    values = _read(sheet, column, arm)
    if len(arm.names) != 2:
        if meaning == "p_treat":
            cause = f"one probability of treatment needs two arms, not {len(arm.names)}."
            raise sheet.error(f"{cause} If it is that of the arm drawn, give --p-drawn {column}.", column=column)
        return Probabilities(arm.names, _possible(sheet, column, values, arm), None, (("p_drawn", column),))
    control = named_control(arm.names)
    treated = 0 if control == 1 else 1  # --control turns the contrast round, not what the column means
    of_treated = {"p_treat": values, "p_drawn": np.where(arm.codes == treated, values, 1 - values)}
    if meaning == "either":
        meaning = _settle(sheet, column, of_treated, treated, arm.codes)
    guessed = meaning == "p_treat" and control is None
    if guessed and fitting_reading({"first": (values, 0), "second": (values, 1)}, arm.codes, 0) == "first":
        cause = f"it fits the probability of '{arm.names[0]}', which was taken as the control. "
        raise sheet.error(f"{cause}Rename it p_{arm.names[0]}, or give --control {arm.names[1]}.", column=column)
    return _of_one_arm(sheet, column, of_treated[meaning], treated, arm)._replace(options=((meaning, column),))


def _of_one_arm(sheet: Sheet, column: str, values: Floats, code: int, arm: Labels) -> Probabilities:
    every = np.array([1 - values, values] if code else [values, 1 - values]).T
    drawn = np.where(arm.codes == code, values, 1 - values)
    return Probabilities(arm.names, _possible(sheet, column, drawn, arm), every)


def _settle(sheet: Sheet, column: str, readings: dict[str, Floats], treated: int, codes: Ints) -> str:
    if np.array_equal(readings["p_treat"], readings["p_drawn"], equal_nan=True):
        return "p_treat"
    best = fitting_reading({name: (values, treated) for name, values in readings.items()}, codes)
    if best is None:
        cause = "it may be the probability of treatment or of the arm drawn, and the data do not settle which."
        raise sheet.error(f"{cause} Give --p-treat {column} or --p-drawn {column}.", column=column)
    meaning = "treatment" if best == "p_treat" else "the arm drawn"
    sheet.notes.append(f"Read '{column}' as the probability of {meaning}: only then do the weights average 1.")
    return best


def _possible(sheet: Sheet, column: str | None, drawn: Floats, arm: Labels) -> Floats:
    def cause(row: int) -> str:
        got = f"the unit got '{arm.names[arm.codes[row]]}', which had probability {drawn[row]:g}."
        return f"{got} Were the probabilities rounded, or the columns swapped?"

    sheet.refuse_where((drawn < MIN_PROBABILITY) & (arm.codes >= 0), column, cause)
    return drawn
