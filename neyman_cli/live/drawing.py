"""Gives new units their arms. `assign`, `audit` and the randomization test all draw through this one dealer."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from neyman_cli.core.errors import NeymanError
from neyman_cli.live.cells import Cells, Keyed
from neyman_cli.live.inputs import as_number
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import LivePlan, Shares

Traits = dict[str, list[str]]  # each new unit's cell in the plan's `traits`


class Lot:
    """What a unit is dealt. Units that are dealt the same share one."""

    __slots__ = ("arm", "batch", "cells", "shares")

    def __init__(self, arm: int, batch: int, shares: Shares) -> None:
        self.arm, self.batch, self.shares = arm, batch, shares
        self.cells = (arm, batch, *shares) if batch else (arm, *shares)  # in the order of `lot_columns`


def lot_columns(plan: LivePlan) -> list[str]:
    return ["arm", *(["batch"] if plan.batch_sizes else []), *plan.share_columns]


def lot_cells(plan: LivePlan, hand: Sequence[Lot]) -> Cells:
    lots = set(hand)
    return {name: Keyed(hand, {lot: lot.cells[at] for lot in lots}) for at, name in enumerate(lot_columns(plan))}


def stored_lots(ledger: Ledger, rows: Sequence[int]) -> list[Lot]:
    columns = (map(ledger.units.cells[name].__getitem__, rows) for name in lot_columns(ledger.plan))

    @cache
    def lot(arm: int, *rest: Any) -> Lot:
        return Lot(arm, rest[0], rest[1:]) if ledger.plan.batch_sizes else Lot(arm, 0, rest)

    return list(map(lot, *columns))


def _stratum(*blocks: str) -> str:
    return "\t".join(blocks).casefold()


class Dealer:
    def __init__(self, ledger: Ledger, lotteries: dict[int, Any] | None = None) -> None:
        """`lotteries` keeps each roster's matching, for a caller that deals to the same units many times."""
        self.ledger, self.plan, self._lotteries = ledger, ledger.plan, {} if lotteries is None else lotteries
        self._clusters: dict[str, tuple[Lot, str]] = {}  # with the stratum
        self._permuted: dict[int, list[int]] = {}  # the blocks in use, by the position that began them
        self._solver: Any = None

    def recall_clusters(self, names: list[str]) -> None:
        """Those that earlier calls have given an arm."""
        assert self.plan.cluster
        cells, distinct = self.ledger.units.cells, list(dict.fromkeys(names))
        rows = [row for row in self.ledger.units.first_rows(self.plan.cluster, distinct) if row >= 0]
        for row, lot in zip(rows, stored_lots(self.ledger, rows), strict=True):
            stratum = _stratum(*(str(cells[block][row]) for block in self.plan.block))
            self._clusters[str(cells[self.plan.cluster][row])] = lot, stratum

    def deal(self, count: int, traits: Traits, together: bool) -> list[Lot]:
        """Draw a roster's units `together`, with exact counts in each batch that they reach, or else one by one."""
        plan, ledger, hand = self.plan, self.ledger, list[Lot]()
        strata = list(map(cache(_stratum), *(traits[name] for name in plan.block))) if plan.block else [""] * count
        for name in (*plan.balance, *plan.baselines):
            self._check_kind(name, traits[name])
        for rows in self._batches(count):
            if not plan.cluster:
                hand += (
                    self._together(rows, traits)
                    if together
                    else [self._alone(row, traits, strata[row]) for row in rows]
                )
                continue
            names = traits[plan.cluster]
            fresh = [row for row in rows if names[row] not in self._clusters]
            drawn = dict(zip(fresh, self._together(fresh, traits), strict=True)) if together and fresh else {}
            for row in rows:
                if names[row] not in self._clusters:
                    self._clusters[names[row]] = drawn.get(row) or self._alone(row, traits, strata[row]), strata[row]
                hand.append(self._join(names[row], strata[row]))
        ledger.assigned += count
        ledger.rosters += together
        ledger.drawn_alone += 0 if together else count
        return hand

    def next_shares(self) -> Shares:
        """Those of the next unit. This opens its batch."""
        next(self._batches(1))
        return self._shares(self.ledger.assigned)

    def rule_shares(self, position: int) -> Shares:
        """What the rule makes of the outcomes so far, for the unit at this position, counted from 0."""
        if self.ledger.learner:
            return self.ledger.learner.shares(self.ledger, position + 1)
        if self.plan.split:
            return self.plan.split
        from neyman_cli.live.batches import Solver

        self._solver = self._solver or Solver(self.ledger)
        return self._solver.split()

    def draw_roster(self, rows: Sequence[int], traits: Traits, shares: Shares) -> Sequence[int]:
        from neyman_cli.live.traits import lottery_for

        position = self.ledger.assigned + rows[0] + 1
        made_for, lottery = self._lotteries.get(position, ((), None))
        if lottery is None or made_for != shares:
            lottery = lottery_for(self.ledger, rows, traits, shares)
            self._lotteries[position] = shares, lottery
        return lottery.draw(self.ledger.secret.roster_seed(position)).tolist()

    def _batches(self, count: int) -> Iterator[range]:
        """The new rows, batch by batch."""
        ledger, start = self.ledger, 0
        while start < count:
            if self.plan.batch_sizes and ledger.assigned + start == ledger.batch_end:
                ledger.batch, ledger.split, ledger.strata = ledger.batch + 1, (), {}
                ledger.batch_end += self.plan.batch_size(ledger.batch)
            stop = min(count, ledger.batch_end - ledger.assigned) if ledger.batch else count
            yield range(start, stop)
            start = stop

    def _shares(self, position: int) -> Shares:
        ledger = self.ledger
        if ledger.batch and not ledger.split:
            ledger.split = self.rule_shares(position)
        return tuple(ledger.split) or self.rule_shares(position)

    def _together(self, rows: Sequence[int], traits: Traits) -> list[Lot]:
        shares = self._shares(self.ledger.assigned + rows[0])
        arms = self.draw_roster(rows, traits, shares)
        return list(map({arm: Lot(arm, self.ledger.batch, shares) for arm in set(arms)}.__getitem__, arms))

    def _alone(self, row: int, traits: Traits, stratum: str) -> Lot:
        """By a coin where the shares may change with each unit. Steady shares are kept even within each stratum."""
        plan, ledger, position = self.plan, self.ledger, self.ledger.assigned + row + 1
        shares = self._shares(position - 1)
        if plan.format == 1 or not (plan.split or plan.batch_sizes):
            return Lot(ledger.secret.draw(position, shares), ledger.batch, shares)
        from neyman_cli.designs import arrivals

        if plan.balance:
            arrivals.check_balancing(shares)
            values = [self._value(name, traits[name][row]) for name in plan.balance]
            arm = arrivals.balanced_arm(ledger.strata, shares, stratum, values, ledger.secret.stream(position))
            return Lot(arm, ledger.batch, shares)
        began, used = ledger.strata.pop(stratum, (position, 0))
        block = self._permuted.pop(began, None) or arrivals.permuted_block(shares, ledger.secret.stream(began))
        if used + 1 < len(block):
            ledger.strata[stratum], self._permuted[began] = (began, used + 1), block
        return Lot(block[used], ledger.batch, shares)

    def _join(self, cluster: str, stratum: str) -> Lot:
        lot, home = self._clusters[cluster]
        if stratum != home:
            blocks = " and ".join(f"'{each}'".replace("\t", " / ") for each in (home, stratum))
            raise NeymanError(
                f"The cluster '{cluster}' would lie in two blocks, {blocks}, so no unit was assigned. "
                "Give each cluster one block, and a name that no other block uses."
            )
        return lot

    def _value(self, name: str, cell: str) -> float | str | None:
        return None if not cell else float(cell) if self.ledger.numeric[name] else cell.casefold()

    def _check_kind(self, name: str, cells: list[str]) -> None:
        """A column's first values say whether it holds numbers. One typo must not turn it into labels."""
        if any(cells) and self.ledger.numeric.get(name, True):
            word = next((cell for cell in dict.fromkeys(cells) if cell and as_number(cell) is None), None)
            numeric = name in self.plan.baselines or (word is None and name not in self.plan.categories)
            if self.ledger.numeric.setdefault(name, numeric) and word:
                raise NeymanError(
                    f"'{name}' holds numbers, and '{word[:80]}' is not one, so no unit was assigned. "
                    "Write it like 1250.5, or leave it empty."
                )
