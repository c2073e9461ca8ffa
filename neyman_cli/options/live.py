"""The options of the commands on a live experiment."""

from collections.abc import Sequence

from neyman_cli.core.options import argument, column, option
from neyman_cli.core.sources import Data
from neyman_cli.options import groups

RULE = "How units are split"


class InitOptions(groups.InFolder, groups.Splitting, groups.BatchPlan, groups.Direction, groups.Reading, groups.Saving):
    """Start a live experiment in a folder.

    Examples:
      neyman init trial --arms control,treatment --units 2000
      neyman init trial --arms a,b,c --batch-sizes 500,500,500
      neyman init trial --arms control,low,high --units 900 --split 50,25,25
    """

    arms: Sequence[str] = option("The arms' labels.", "A,B")
    units: int | None = option("The planned units, which arrive one by one.", default=None)
    batches: int | None = option("Batches, each of --batch-size units.", default=None, panel="Batches")
    design: str | None = option("A two-arm design; without batches, guarded.", "NAME", default=None, panel=RULE)
    policy: str | None = option("A batch policy; with batches, rho-plus.", "NAME", default=None, panel=RULE)
    floor: float | None = option("A policy's least share; usually 0.1 / arms.", "SHARE", default=None, panel=RULE)
    objective: str | None = option("What the policy seeks: simple, top-k or mixed.", "NAME", default=None, panel=RULE)
    beliefs: Data | None = option("A prior for the policy.", "FILE", default=None, panel=RULE)
    control: str | None = option("The arm to compare the others with.", "LABEL", default=None)
    seed: str | int | None = option(
        "For a rehearsal. By default, a fresh secret.", "TEXT", default=None, recorded=False
    )


class AssignOptions(groups.InFolder, groups.UnitColumn, groups.Reading, groups.Saving):
    """Give units their arms. A known unit gets the arm that it had.

    One id prints just its arm. Otherwise each line has an id, a tab and the arm.

    Examples:
      arm=$(neyman assign trial user-17)
      neyman assign trial --from roster.csv -o field_list.csv
    """

    units: Sequence[str | int] = argument("Ids.", "UNIT...", default=(), recorded=False)
    from_: Data | None = option(f"A roster of ids. {groups.STANDARD_INPUT}", "FILE", default=None)
    beyond_plan: bool = option("Allow more units than were planned.", default=False)
    without_outcomes: bool = option("Open a batch though the one before has no outcome yet.", default=False)


class RecordOptions(groups.InFolder, groups.UnitColumn, groups.Reading, groups.Saving):
    """Record outcomes, in any order and as late as they come.

    Examples:
      neyman record trial user-17 -2.5
      neyman record trial --from survey.csv --unit household --outcome income
      neyman record trial user-17 2.5 --correct
    """

    unit_id: object = argument("An assigned id.", "UNIT", default=None, recorded=False)
    value: object = argument("A number, yes or no; NA if it will never come.", "OUTCOME", default=None, recorded=False)
    from_: Data | None = option(
        f"Ids and outcomes, taken whole or not at all. {groups.STANDARD_INPUT}", "FILE", default=None
    )
    outcome: str | None = column("The outcome.", default=None)
    correct: bool = option("Replace an outcome. The file keeps both.", default=False)
    rest_missing: bool = option("Say that the outcomes still pending will never come.", default=False)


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


class ExportOptions(groups.InFolder, groups.MakingTable):
    """Write a live experiment as one log, with every arm's probability and without the seed.

    Examples:
      neyman export trial -o log.csv
    """
