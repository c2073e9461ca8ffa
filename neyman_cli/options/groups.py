"""Options that several commands take, and that mean the same in each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.core.files import Destination
from neyman_cli.core.options import Options, argument, as_items, as_number, column, option
from neyman_cli.core.sources import DataFile, as_file

OUTPUT, HINTS = "Output", "If a file can be read two ways"
DESIGN, SUMMARY = "How units are assigned", "A summary's columns, if their names are unusual"
STANDARD_INPUT = "`-` is standard input."
MAX_SEED = 2**63 - 1

Destinations = Destination | Sequence[Destination]
Split = Sequence[float] | Mapping[str, float]


def read_split(value: Any, flag: str) -> Split:
    """`2,1,1` as a tuple, or `control=2,cash=1` as a dict."""
    items = value.items() if isinstance(value, Mapping) else map(_name_and_share, as_items(value, flag))
    pairs = [(str(name).strip(), as_number(share, f"Each share of {flag}")) for name, share in items]
    for _, share in pairs:
        check_range(f"Each share of {flag}", share, 0, 1e15)
    if pairs and sum(share > 0 for _, share in pairs) < 2:
        raise NeymanError(f"{flag} must give a share above 0 to at least two arms, as in 50,50.")
    named = {name: share for name, share in pairs if name}
    if 0 < len(named) < len(pairs):
        raise NeymanError(f"{flag} must name each arm once, as in control=2,cash=1, or none.")
    return named or tuple(share for _, share in pairs)


def _name_and_share(item: Any) -> tuple[str, Any]:
    return item.removesuffix("%").rpartition("=")[::2] if isinstance(item, str) else ("", item)


class Command(Options):
    """A command's class has its help as its docstring."""

    spec: str | os.PathLike[str] | None = option(
        "A TOML file of options, under their Python names. Options given here override it.",
        "FILE",
        default=None,
        recorded=False,
    )


class Saving(Command):
    has_table: ClassVar[bool] = False  # whether the result holds a table of units, which `output` may name a file for
    makes_table: ClassVar[bool] = False  # whether that table is the point, and is printed if no file is named

    output: Destinations = option(
        "Also save the result, as .json, .csv, .xlsx, .md, .tex, .html, .png, .svg or .pdf. Repeatable.",
        "FILE",
        default=(),
        panel=OUTPUT,
        commas=False,
        recorded=False,
        writes=True,
    )


class MakingTable(Saving):
    has_table = makes_table = True

    output: Destinations = option(
        "The table: .csv, .csv.gz, .parquet, .dta or .xlsx. Else it is printed.",
        "FILE",
        default=(),
        panel=OUTPUT,
        commas=False,
        recorded=False,
        writes=True,
        kw_only=False,
    )


class Reading(Options):
    """The hints go with each file that the command reads."""

    encoding: str | None = option("Its text encoding, such as cp1250.", "NAME", default=None, panel=HINTS)
    decimal: Literal["point", "comma"] | None = option("Its decimal mark.", default=None, panel=HINTS)
    dates: Literal["day-first", "month-first"] | None = option("Its dates' order.", default=None, panel=HINTS)
    sheet: str | None = option("The worksheet to read.", "NAME", default=None, panel=HINTS)

    def settle(self) -> None:
        super().settle()
        hints = {name: getattr(self, name) for name in Reading.declared if getattr(self, name)}
        inputs = [name for name, each in self.declared.items() if each.kind is DataFile]
        files = {name: file for name in inputs if (file := as_file(getattr(self, name)))}
        if not files:
            self.refuse(*hints, because="no file is read")
        vars(self).update({name: replace(file, **hints) for name, file in files.items() if hints})


class InFolder(Options):
    folder: str | os.PathLike[str] = argument("The experiment.", "DIR")


class SummaryColumns(Options):
    n: str | None = column("The number of units in each row.", default=None, panel=SUMMARY)
    successes: str | None = column("How many of them had the outcome 1.", default=None, panel=SUMMARY)
    mean: str | None = column("Their mean outcome.", default=None, panel=SUMMARY)
    sd: str | None = column("Their standard deviation.", default=None, panel=SUMMARY)
    variance: str | None = column("Their variance.", default=None, panel=SUMMARY)
    cumulative: bool | None = option("Whether the rows are running totals.", default=None, panel=SUMMARY)


class LogColumns(Reading):
    arm: str | None = column("The arm that each unit got.", default=None)
    outcome: str | None = column("The outcome.", default=None)
    batch: str | None = column("The batch, as a number, name or date; or none.", default=None)
    control: str | None = column("The arm to compare the others with.", "LABEL", default=None)
    where: Sequence[str] = column("Keep only these rows, as 'round==1'. Repeatable.", "EXPR", default=())
    p_treat: str | None = column("Each unit's probability of treatment (two arms).", default=None)
    p_drawn: str | None = column("Each unit's probability of the arm that it got.", default=None)


class UnitColumn(Options):
    unit: str | None = column("The unit's id.", default=None)


class PotentialColumns(Options):
    outcomes: Sequence[str] = column("Each arm's potential outcome, control first.", "A,B", default=())


class Adjusting(Options):
    covariates: Sequence[str] = column(
        "Columns measured before treatment. NAME:as=category reads numbers as labels.", "A,B", default=()
    )


class Splitting(Options):
    split: Split = option(
        "The arms' shares, as 2,1,1 or control=2,cash=1,loan=1.", "N,N", default=(), panel=DESIGN, parse=read_split
    )


class Grouping(Options):
    block: Sequence[str] = column("Strata: every combination of these columns.", "A,B", default=(), panel=DESIGN)
    cluster: str | None = column("Groups that are assigned whole.", default=None, panel=DESIGN)


class Balancing(Options):
    balance: Sequence[str] = column("Columns that the draw makes alike across arms.", "A,B", default=(), panel=DESIGN)


class Layout(Options):
    layout: Literal["report", "journal"] | None = option(
        "journal gives one table, as for a paper.", default=None, panel=OUTPUT
    )


class Seeded(Options):
    seed: int = option("One seed gives one answer.", default=0, low=0, high=MAX_SEED)


class Level(Options):
    alpha: float = option("Intervals cover with probability 1 - alpha.", "P", default=0.05, low=1e-9, high=0.5)


class Direction(Options):
    minimize: bool = option("Lower outcomes are better.", default=False)


class BatchPlan(Options):
    batch_size: int | None = option("Units in each batch.", default=None, panel="Batches")
    batch_sizes: Sequence[int] = option("Units in each batch, where they differ.", "N,N", default=(), panel="Batches")
