"""Tables of outcomes and beliefs, as policies read them: on one list of arms, and in working units."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask, is_binary
from neyman_cli.core.errors import NeymanError, check_range, listing
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes, crossed
from neyman_cli.model.groups import GroupCounts
from neyman_cli.model.inferring import AnyTable, in_batches, infer
from neyman_cli.model.rollup import by_cluster
from neyman_cli.policies.beliefs import Beliefs, Cells, History
from neyman_cli.tables.arms import MAX_ARMS, given_control, named_control

MAX_RATIO = 1e25  # between the figures of one set of beliefs


class Scale(NamedTuple):
    """Working units: outcomes near 0 with a spread near 1, where higher is better."""

    origin: float
    unit: float  # negative where lower outcomes are better

    @classmethod
    def of(cls, values: Floats, spread: float, minimize: bool, binary: bool = False) -> "Scale":
        """A scale that suits the values and a spread beside them. Outcomes that are 0 or 1 stay so."""
        sign = -1.0 if minimize else 1.0
        if binary or not len(values):
            return cls(float(minimize), sign)
        origin = float(values[0])
        return cls(origin, sign * (spread or max(float(values.max()) - origin, origin - float(values.min())) or 1.0))

    def to_work(self, outcomes: Any) -> Any:
        return (outcomes - self.origin) / self.unit

    def from_work(self, values: Any) -> Any:
        return self.origin + self.unit * values

    def beliefs(self, mean: Floats, sd: Floats, noise_sd: Floats) -> Beliefs:
        """One row of beliefs, in working units."""
        with np.errstate(over="ignore"):
            mean, sd, noise_sd = self.to_work(mean), sd / abs(self.unit), noise_sd / abs(self.unit)
        if not max(np.abs(mean).max(), sd.max(), noise_sd.max()) <= MAX_RATIO or noise_sd.min() < 1 / MAX_RATIO:
            raise NeymanError(
                f"The beliefs differ in size by more than {MAX_RATIO:g} times. Give them all in one unit."
            )
        return Beliefs(mean[None], sd[None] ** 2, noise_sd[None] ** 2)


MAX_CELLS = 5_000_000  # batches x arms


class Evidence(NamedTuple):
    history: History
    prior: Beliefs | None
    scale: Scale
    binary: bool

    def unlinked(self) -> Mask:
        """The arms with outcomes that no chain of shared batches compares with the largest one."""
        units, held = self.history.units[0], self.history.n[0] > 0
        reached = units == 0 if self.prior is None else units >= 0
        fresh = np.arange(len(units)) == units.argmax()
        while fresh.any():
            reached |= fresh
            fresh = held[held[:, fresh].any(axis=1)].any(axis=0) & ~reached
        return ~reached


class Frame(NamedTuple):
    """What outcomes are read against."""

    arms: int
    minimize: bool
    prior: BeliefTable | None = None  # in the order of the arms


def independent_rows(table: AnyTable) -> AnyTable:
    """The table as policies take it: a cluster or a repeated unit is one row, and a batch has one set of shares."""
    if not isinstance(table, Log):
        return table
    log = in_batches(by_cluster(table))
    design = infer(log)
    if log.block and GroupCounts.of(log.block.codes, log.arm, len(log.arms)).shift:
        note = "The arms' shares differ between blocks, so each block counts as a batch of its own."
        log = replace(log, batch=crossed([*filter(None, [design.batch]), log.block]), notes=[*log.notes, note])
    elif log.batch and not design.batch:
        log = replace(log, batch=None, notes=[*log.notes, *design.notes])
    return cast(AnyTable, log)


def from_table(table: Log | ArmSummary, place: Ints, frame: Frame, outcome: Floats | None = None) -> Evidence:
    """`place` gives the position of each of the table's arms, and `outcome` stands in for a log's own."""
    arm = place[table.arm]
    batch = table.batch.codes if table.batch else np.zeros(len(arm), dtype=np.int64)
    batches = len(table.batch.names) if table.batch else 1
    if isinstance(table, Log):
        return from_units(arm, batch, table.outcome if outcome is None else outcome, batches, frame)
    _check_size(batches, frame.arms)
    seen = table.n > 0
    n, mean, sd = table.n[seen].astype(float), table.mean[seen], table.sd[seen]
    scale, prior = working_units(mean, sd.max(initial=0), table.binary, frame)
    mean, squares = in_working_units(scale, mean), (n - 1) * np.minimum(sd / abs(scale.unit), MAX_RATIO) ** 2
    cells = np.zeros((4, batches, frame.arms))
    # A summary hides its tails, so they are taken to be normal.
    fourths = 3 * squares**2 / n
    cells[:, batch[seen], arm[seen]] = Cells.of_rates(n, mean) if table.binary else (n, mean, squares, fourths)
    return Evidence(History.of(Cells(*cells), table.binary), prior, scale, table.binary)


def from_units(arm: Ints, batch: Ints, outcome: Floats, batches: int, frame: Frame) -> Evidence:
    """Units whose outcome is NaN are left out."""
    _check_size(batches, frame.arms)
    cell = np.asarray(batch, dtype=np.int64) * frame.arms + np.asarray(arm, dtype=np.int64)
    if not (seen := ~np.isnan(outcome)).all():
        cell, outcome = cell[seen], outcome[seen]
    binary = is_binary(outcome)
    scale, prior = working_units(outcome, 0.0, binary, frame)
    cells = Cells.of_units(cell, in_working_units(scale, outcome), (batches, frame.arms))
    return Evidence(History.of(cells, binary), prior, scale, binary)


def from_cells(cells: Cells, binary: bool, frame: Frame) -> Evidence:
    """From sums by batch and arm, in the outcome's own units."""
    n, seen = cells.n, cells.n > 0
    spread = math.sqrt(cells.squares.sum() / max(n.sum(), 1))
    scale, prior = working_units(cells.mean[seen], spread, binary, frame)
    mean = np.zeros(n.shape)
    mean[seen] = in_working_units(scale, cells.mean[seen])
    squares, fourths = cells.squares / scale.unit**2, cells.fourths / scale.unit**2 / scale.unit**2
    return Evidence(History.of(Cells(n, mean, squares, fourths), binary), prior, scale, binary)


def working_units(values: Floats, spread: float, binary: bool, frame: Frame) -> tuple[Scale, Beliefs | None]:
    """The scale for these outcomes, and the prior on it. A prior sets the scale, unless it is about rates."""
    prior = frame.prior
    if prior is None:
        return Scale.of(values, spread, frame.minimize, binary), None
    rates = binary and bool(((prior.mean >= 0) & (prior.mean <= 1)).all() and 1e-6 < prior.noise_sd.max() <= 1)
    rates |= binary and len(values) > 0
    scale = Scale.of(prior.mean, float(prior.noise_sd.max()), frame.minimize, rates)
    return scale, scale.beliefs(prior.mean, prior.sd, prior.noise_sd)


def in_working_units(scale: Scale, outcomes: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        values = scale.to_work(outcomes)
    if not -MAX_RATIO <= values.min(initial=0) <= values.max(initial=0) <= MAX_RATIO:
        raise NeymanError(f"Outcomes lie more than {MAX_RATIO:g} sds apart, or from the prior. Check their units.")
    return values


def _check_size(batches: int, arms: int) -> None:
    if batches * arms > MAX_CELLS:
        raise NeymanError(
            f"{batches:,} batches of {arms:,} arms are more than {MAX_CELLS:,} cells. Name a coarser --batch column."
        )


def arm_names(
    asked: int | Sequence[str], table: Log | ArmSummary | None, prior: BeliefTable | None
) -> tuple[tuple[str, ...], BeliefTable | None]:
    """All the arms, and the prior in their order."""
    names = _asked_names(asked) if asked else prior.arms if prior else table.arms if table else ()
    if table:
        _refuse_unknown(table.arms, table.source, names, "--arms" if asked or not prior else prior.source)
    if len(names) < 2:
        raise NeymanError(f"There is only the arm {listing(names)}. Name all the arms with --arms, as in --arms a,b.")
    return names, prior and in_order(prior, names, "--arms")


def find_control(names: Sequence[str], asked: str | None) -> int | None:
    """The control, if an option or a label marks one. Being the first arm is not enough."""
    return named_control(names) if asked is None else given_control(names, asked)


def in_order(prior: BeliefTable, names: Sequence[str], source: str) -> BeliefTable:
    """The beliefs about exactly the arms that `source` names."""
    _refuse_unknown(names, source, prior.arms, prior.source)
    _refuse_unknown(prior.arms, prior.source, names, source)
    order = np.argsort(places(prior, names))
    return replace(prior, arms=tuple(names), mean=prior.mean[order], sd=prior.sd[order], noise_sd=prior.noise_sd[order])


def places(table: Log | ArmSummary | PotentialOutcomes | BeliefTable, names: Sequence[str]) -> Ints:
    """Where each of the table's arms stands among `names`."""
    place = {name: index for index, name in enumerate(names)}
    return np.array([place[name] for name in table.arms], dtype=np.int64)


def numbered(count: int) -> tuple[str, ...]:
    check_range("The number of --arms", count, 2, MAX_ARMS)
    return tuple(str(number) for number in range(1, count + 1))


def _asked_names(asked: int | Sequence[str]) -> tuple[str, ...]:
    if isinstance(asked, int):
        return numbered(asked)
    names = tuple(str(name).strip() for name in (asked.split(",") if isinstance(asked, str) else asked))
    if len(names) == 1 and names[0].isdecimal() and len(names[0]) < 20:
        return numbered(int(names[0]))
    check_range("The number of --arms", len(names), 2, MAX_ARMS)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise NeymanError(f"--arms names {listing(repeated)} more than once. Name each arm once.")
    return names


def _refuse_unknown(names: Sequence[str], source: str, known: Sequence[str], known_source: str) -> None:
    if unknown := sorted(set(names) - set(known)):
        raise NeymanError(
            f"Unknown arm {listing(map(repr, unknown))}: {source} has it, but {known_source} has only "
            f"{listing(known)}. Check the spelling, or add it there."
        )
