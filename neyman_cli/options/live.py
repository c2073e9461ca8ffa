"""The options of the commands on a live experiment."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.options import argument, as_items, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups
from neyman_cli.options.best_arm import KeepingControl

RULE, OUTCOMES = "How units are split", "Outcomes"
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read_window(value: Any, flag: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", str(value).strip())
    if not found or (seconds := round(float(found[1]) * SECONDS[found[2]])) < 1:
        raise NeymanError(f"{flag} must be a time in s, m, h or d, such as 90m or 7d, not '{value}'.")
    return seconds


def read_settings(value: Any, flag: str) -> dict[str, Any]:
    """`region=north`, or a mapping. A comma is part of the value."""
    if isinstance(value, Mapping):
        return {str(name): cell for name, cell in value.items()}
    parts = [str(text).partition("=") for text in as_items(value, flag, commas=False)]
    settings = {name.strip(): cell for name, equals, cell in parts if equals}
    if len(settings) < len(parts):
        raise NeymanError(f"Give {flag} once for each column, as in {flag} region=north {flag} income=410.")
    return settings


class InitOptions(
    groups.InFolder,
    groups.Splitting,
    groups.Grouping,
    groups.Balancing,
    KeepingControl,
    groups.BatchPlan,
    groups.Direction,
    groups.Reading,
    groups.Saving,
):
    """Start a live experiment in a folder.

    Examples:
      neyman init trial --arms control,treatment --units 2000
      neyman init trial --arms a,b,c --batch-sizes 500,500,500
      neyman init trial --arms control,cash,loan --units 600 --block region --cluster village --balance income
      neyman init trial --arms old,new --units 9000 --outcome converted --window 7d --default-outcome 0
    """

    arms: Sequence[str] = option("The arms' labels.", "A,B")
    units: int | None = option("The planned units.", default=None, low=1)
    batches: int | None = option("Batches, each of --batch-size units.", default=None, panel="Batches")
    design: str | None = option(
        "A design for a precise effect; two arms get guarded.", "NAME", default=None, panel=RULE
    )
    policy: str | None = option("A batch policy; with batches, rho-plus.", "NAME", default=None, panel=RULE)
    floor: float | None = option("A policy's least share; usually 0.1 / arms.", "SHARE", default=None, panel=RULE)
    objective: str | None = option("What the policy seeks: simple, top-k or mixed.", "NAME", default=None, panel=RULE)
    beliefs: Data | None = option("A prior for the policy.", "FILE", default=None, panel=RULE)
    control: str | None = option("The arm to compare the others with.", "LABEL", default=None)
    outcome: Sequence[str] = column(
        "What is recorded, as for analyze. The first drives the split. Repeatable.", "NAME", default=(), panel=OUTCOMES
    )
    window: str | int | None = option(
        "How long an outcome may take, as 90m or 7d. Only then does a unit count.",
        "TIME",
        default=None,
        panel=OUTCOMES,
        parse=read_window,
    )
    default_outcome: Sequence[str | float] = option(
        "The outcome of a unit that stays silent past the window: 0 for the first outcome, or NAME=0.",
        "VALUE",
        default=(),
        panel=OUTCOMES,
    )
    seed: str | int | None = option(
        "For a rehearsal. By default, a fresh secret.", "TEXT", default=None, recorded=False
    )


class AssignOptions(groups.InFolder, groups.UnitColumn, groups.Reading, groups.Saving):
    """Give units their arms. A known unit gets the arm that it had.

    One id prints just its arm. Otherwise each line has an id, a tab and the arm.

    Examples:
      arm=$(neyman assign trial user-17)
      neyman assign trial user-18 --set region=north --set income=410
      neyman assign trial --from roster.csv -o field_list.csv
    """

    has_table = True

    units: Sequence[object] = argument("Ids.", "UNIT...", default=(), recorded=False)
    from_: Data | None = option(f"A roster, drawn with exact counts. {groups.STANDARD_INPUT}", "FILE", default=None)
    set: Mapping[str, Any] | Sequence[str] = option(
        "A new unit's block, cluster or other column. Repeatable.", "NAME=VALUE", default=(), parse=read_settings
    )
    beyond_plan: bool = option("Allow more units than were planned.", default=False)
    without_outcomes: bool = option("Open a batch though the one before has no outcome yet.", default=False)

    def settle(self) -> None:
        super().settle()
        if bool(self.units) == (self.from_ is not None):
            raise NeymanError("Give either unit ids or a roster with --from, and not both.")
        if self.units:
            self.refuse("unit", because="it names the id column of a roster. Give a single id without it")
        else:
            self.refuse("set", because="a roster's own columns are read")


class RecordOptions(groups.InFolder, groups.UnitColumn, groups.Reading, groups.Saving):
    """Record outcomes, in any order and as late as they come.

    Examples:
      neyman record trial user-17 -2.5
      neyman record trial --from survey.csv --unit household --outcome income
      neyman record trial user-17 0.12 --outcome latency
      neyman record trial user-17 2.5 --correct
    """

    unit_id: object = argument("An assigned id.", "UNIT", default=None, recorded=False)
    value: object = argument("A number, yes or no; NA if it will never come.", "OUTCOME", default=None, recorded=False)
    from_: Data | None = option(
        f"Ids and outcomes, taken whole or not at all. {groups.STANDARD_INPUT}", "FILE", default=None
    )
    outcome: Sequence[str | float] = column(
        "Which outcome this is, or a file's column for it, as NAME or NAME=COLUMN.", "NAME", default=()
    )
    correct: bool = option("Replace an outcome. The file keeps both.", default=False)
    rest_missing: bool = option("Say that the outcomes still pending will never come.", default=False)

    def settle(self) -> None:
        super().settle()
        if self.from_ is not None and self.unit_id is not None:
            raise NeymanError("Give either a unit and its outcome, or a file with --from and the names of its columns.")
        if self.from_ is not None:
            return
        if self.unit_id is None:  # without a file, `unit` and `outcome` may hold the id and the value themselves
            self.unit_id, self.unit = self.unit, None
        if self.unit_id is not None and self.value is None and len(self.outcome) == 1:
            self.value, self.outcome = self.outcome[0], ()
        self.refuse("unit", because="it names the id column of a file given with --from")
        if (self.unit_id is None and not self.rest_missing) or (self.unit_id is None) != (self.value is None):
            raise NeymanError("Give a unit and its outcome, or a file of them with --from.")


class StatusOptions(groups.InFolder, groups.Level, groups.Saving):
    """Show a live experiment's progress. It is safe to look as often as you like.

    Examples:
      neyman status trial
      neyman status trial --format json | jq .pending
    """


class AuditOptions(groups.InFolder, groups.Saving):
    """Replay every probability and draw. Exits with 1 at the first row that differs.

    Examples:
      neyman audit trial
    """

    accept_loss: bool = option("Go on without rows that a file has lost. The record will show it.", default=False)


class ExportOptions(groups.InFolder, groups.MakingTable):
    """Write a live experiment as one log, with every arm's probability and without the seed.

    Examples:
      neyman export trial -o log.csv
    """
