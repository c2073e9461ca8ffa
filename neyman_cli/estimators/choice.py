"""Which estimator is primary, which are shown beside it, and which cannot be used on this table."""

from typing import NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.model.assignment import Assignment
from neyman_cli.model.grouping import Grouping

SMALL_PROBABILITY = 0.02 - 1e-9
WEIGHTED = ("hajek", "ht", "aipw", "aw-constant", "aw-two-point")
NEED_PROBABILITIES = ("ht", "aipw", "aw-constant", "aw-two-point")
NEED_ORDER = ("aipw", "aw-constant", "aw-two-point")
NEED_POSITIVITY = ("hajek", "ht", "aipw")
USE_BATCHED = "Use --estimator batched, which compares arms only within the batches that hold both."


class Choice(NamedTuple):
    primary: str
    reason: str
    beside: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def choose(assignment: Assignment, grouping: Grouping, named: tuple[str, ...]) -> Choice:
    """A named estimator becomes primary only if it suits the design as well as the default does."""
    default = _with_covariates(_by_design(assignment, grouping), assignment, grouping)
    if not named:
        return default._replace(beside=tuple(name for name in default.beside if not _obstacle(name, assignment)))
    for name in named:
        if obstacle := _obstacle(name, assignment):
            raise NeymanError(f"The estimator {name} cannot be used on {assignment.table.source}: {obstacle}")
    suited = [name for name in named if name == default.primary or _suits(name, default, assignment, grouping)]
    if suited and default.primary not in suited:
        return Choice(suited[0], "It was asked for, and it suits the design.", _without(named, suited[0]))
    note = f"{default.primary} stays primary: {' and '.join(named)} can mislead on this design."
    return default._replace(beside=_without(named, default.primary), notes=default.notes + (() if suited else (note,)))


def _by_design(assignment: Assignment, grouping: Grouping) -> Choice:
    log, batches = assignment.log, assignment.batches > 1
    if log and (log.cluster or (log.block and grouping.block)):
        how = "Whole clusters were assigned" if log.cluster else "Units were assigned"
        return Choice("dim", f"{how}{' within blocks' if grouping.block else ''}, and the interval allows for that.")
    if assignment.p_drawn is None and batches:
        return Choice("batched", "Shares may have changed between batches, so arms are compared within each batch.")
    if assignment.p_drawn is None:
        return Choice("hajek", "No probabilities or batches are logged, so the split is taken as fixed.", ("dim",))
    small = assignment.smallest < SMALL_PROBABILITY
    if batches and small:
        return Choice("batched", "Some probabilities are too small to weight by, so arms are compared within batches.")
    beside = ("ht",) if len(assignment.arms) == 2 and not small else ()
    if assignment.adaptive:
        return Choice("hajek", "The probabilities differ between units, so each unit is weighted by its own.", beside)
    return Choice("hajek", "The logged probabilities are the same for all units.", beside)


def _with_covariates(plain: Choice, assignment: Assignment, grouping: Grouping) -> Choice:
    if not (assignment.log and assignment.log.covariates):
        return plain
    if plain.primary == "batched" and (assignment.adaptive or assignment.shares_shift):
        return plain._replace(notes=("The covariates are not used: batched needs none and takes none.",))
    if plain.primary == "hajek" and assignment.adaptive:
        if assignment.sorted_by:
            note = (
                f"The covariates are not used: that needs arrival order, and rows are sorted by {assignment.sorted_by}."
            )
            return plain._replace(notes=(note,))
        reason = "The probabilities differ between units, and the covariates predict each outcome from earlier rows."
        return Choice("aipw", reason, ("hajek",))
    reason = "The covariates take noise out of the comparison, through one regression for each arm."
    return Choice("lin", reason, (plain.primary, *plain.beside))


def _suits(name: str, default: Choice, assignment: Assignment, grouping: Grouping) -> bool:
    if name in ("dim", "lin"):
        return default.primary in ("dim", "lin") or (default.primary == "hajek" and not assignment.adaptive)
    if grouping.block and assignment.log and assignment.log.block:
        return False
    if name == "batched":
        return assignment.batches > 1 or not assignment.adaptive
    if assignment.p_drawn is None:
        return name == "hajek" and assignment.batches == 1
    return name in NEED_POSITIVITY and default.primary != "batched"


def _obstacle(name: str, assignment: Assignment) -> str | None:
    log = assignment.log
    if log is None:
        return None if name in ("hajek", "dim", "batched") else "it needs a log with one row per unit."
    if log.cluster and name not in ("dim", "lin"):
        return "it would count the units of a cluster as independent. Use dim or lin."
    if name == "lin" and not log.covariates:
        return "it needs covariates. Name them with --covariates."
    if name in NEED_PROBABILITIES and log.p_drawn is None:
        return "it needs probabilities. Name their column with --p-treat or --p-drawn, or give a fixed --split."
    if name.startswith("aw-") and log.probabilities is None:
        return "it needs every arm's probability on every row, in columns named p_<arm>."
    if name in NEED_POSITIVITY and assignment.unweighable.all():
        return f"an arm has probability 0 on some rows, and no weight can make up for those. {USE_BATCHED}"
    if name in NEED_ORDER and assignment.sorted_by:
        return f"it needs the rows in arrival order, and they are sorted by {assignment.sorted_by}. Use hajek."
    return None


def _without(names: tuple[str, ...], left_out: str) -> tuple[str, ...]:
    return tuple(name for name in names if name != left_out)
