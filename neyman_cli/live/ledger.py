"""The experiment in memory: its units, whose outcomes have had time to come, and what a design has learnt of them."""

from array import array
from collections.abc import Sequence
from typing import Any

from neyman_cli.designs.problem import TwoArmProblem
from neyman_cli.designs.registry import configure_design, parse_design
from neyman_cli.live.cells import NEVER, PENDING, Cells, Texts, as_list
from neyman_cli.live.plan import LivePlan, Shares
from neyman_cli.live.secret import Secret

MANY_ROWS = 100_000  # from here on, NumPy is worth its import
# A changed outcome makes a design learn all outcomes again. Over a folder's life it may go through this many,
# which keeps an audit linear. Past that, a change takes effect once more units have been assigned.
FREE_RELEARNING = 100_000
RELEARNING_PER_UNIT = 2


class NotLoadedError(Exception):
    """The call needs more of the experiment than has been read. `Folder.run` reads more, and starts it again."""


class Enrolment:
    """By position, from 0. Each mapping's columns can be indexed; `whole` gives ones that can be sliced too."""

    def __init__(self, cells: Cells, measures: Sequence[str]) -> None:
        self.cells = cells  # of assignments.csv
        self.values: Cells = {name: array("d", [PENDING]) * len(cells["arm"]) for name in measures}

    def whole(self) -> "Enrolment":
        return self

    def enter(self, positions: Sequence[int], cells: Cells) -> None:
        """Take rows of outcomes. A pending cell changes nothing."""
        for measure, values in self.values.items():
            if len(positions) > MANY_ROWS:
                from neyman_cli.live import large

                large.scatter(self.whole().values[measure], positions, cells[measure])
                continue
            for position, value in zip(positions, cells[measure], strict=True):
                if value == value:
                    values[position] = value

    def settled(self, measure: str, positions: Sequence[int]) -> dict[int, float]:
        """The outcomes that are not pending, by their place among these positions."""
        if len(positions) > MANY_ROWS:
            from neyman_cli.live import large

            return large.gather(self.whole().values[measure], positions)
        values = map(self.values[measure].__getitem__, positions)
        return {place: value for place, value in enumerate(values) if value == value}

    def positions_of(self, entries: Cells) -> Sequence[int]:
        """Of the units of these rows of outcomes.csv, or -1 where there is no such unit."""
        if "position" not in entries:
            return self.first_rows("unit", entries["unit"])
        ids, numbers, claimed = self.cells["unit"], entries["position"], entries.get("unit")
        if len(numbers) > MANY_ROWS or not isinstance(ids, list):
            from neyman_cli.live import large

            return large.confirmed_rows(numbers, claimed, ids)
        if claimed is None:
            return [number - 1 for number in numbers]
        rows = zip(numbers, as_list(claimed), strict=True)
        return [number - 1 if ids[number - 1 : number] == [unit] else -1 for number, unit in rows]

    def first_rows(self, column: str, wanted: Texts) -> Sequence[int]:
        """Where each text first stands in the column, or -1."""
        texts = self.cells[column]
        if isinstance(texts, list) and isinstance(wanted, list):
            rows = dict(zip(reversed(texts), range(len(texts) - 1, -1, -1), strict=True))
            return [rows.get(text, -1) for text in wanted] if rows else [-1] * len(wanted)
        from neyman_cli.live import large

        return large.first_rows(wanted, texts)


class Ledger:
    SAVED = ("assigned", "entries", "rosters", "drawn_alone", "now", "batch", "batch_end", "split", "strata", "numeric")

    def __init__(self, plan: LivePlan, secret: Secret, units: Enrolment, learner: "Learner | None") -> None:
        self.plan, self.secret, self.units, self.learner = plan, secret, units, learner
        self.assigned = self.entries = self.rosters = self.drawn_alone = 0
        self.now = 0  # in seconds; it never goes back
        self.batch = 0  # the open one, from 1
        self.batch_end = 0  # the number of units that fills it
        self.split: Sequence[float] = ()  # of the open batch, once its first arm has been drawn
        self.strata: dict[str, Any] = {}  # what drawing one at a time remembers; it reveals no future arm
        self.numeric: dict[str, bool] = {}  # whether a balanced column has held numbers or labels
        self.changed_from = 0  # the first position whose outcome has changed since a batch's split was last solved
        self._due = dict.fromkeys(plan.measures, 0)

    def due(self, measure: str, known: int = 0) -> int:
        """How many of the earliest units have had time to show this outcome. At least `known` have.

        Conversions come in before non-conversions, so the outcomes of later units are no fair sample yet.
        """
        due, stop = max(self._due[measure], known), self.assigned
        if self.plan.window:
            times, latest = self.units.cells["assigned_at"], self.now - self.plan.window
            while due < stop and times[due] <= latest:
                due += 1
        else:
            values = self.units.values[measure]
            while due < stop and values[due] == values[due]:
                due += 1
        self._due[measure] = due
        return due

    def still_pending(self, position: int, folder: str) -> str:
        """The end of a sentence on the earliest unit without an outcome."""
        return (
            f"the earlier unit '{self.units.cells['unit'][position]}' is still pending. If the pending outcomes will "
            f"never come, run `neyman record {folder} --rest-missing`."
        )

    def informing(self) -> int:
        """How many of the earliest units the rule may learn from. Format 1 learns from all that are recorded."""
        return self.due(self.plan.measures[0]) if self.plan.format > 1 else self.assigned

    def add_entries(self, positions: Sequence[int], cells: Cells) -> None:
        if self.learner:
            self.learner.hear(self, positions, cells[self.plan.measures[0]])
        self.units.enter(positions, cells)
        self.entries += len(positions)
        self.changed_from = (
            min(self.changed_from, min(positions, default=self.changed_from)) if self.changed_from else 0
        )

    def checkpoint(self) -> dict[str, Any]:
        """All but the units, as JSON can hold it."""
        learnt = self.learner.checkpoint() if self.learner else None
        return {name: getattr(self, name) for name in self.SAVED} | {"learnt": learnt}

    def resume(self, checkpoint: dict[str, Any]) -> None:
        vars(self).update({name: checkpoint[name] for name in self.SAVED})
        if self.learner:
            self.learner.resume(checkpoint["learnt"])


class Learner:
    """A two-arm design. It learns when it is asked for a split, from the units in the order of their assignment."""

    def __init__(self, plan: LivePlan) -> None:
        assert plan.design
        self.design = design = configure_design(parse_design(plan.design), TwoArmProblem(plan.units))
        self._rule, self._settings, self._state = design.rule, design.settings, design.rule.init()
        self.learned = self.relearned = 0
        self.outdated = False

    def hear(self, ledger: Ledger, positions: Sequence[int], values: Sequence[float]) -> None:
        """Of outcomes that are about to be entered."""
        if self.learned and min(positions, default=self.learned) < self.learned:
            rows = zip(positions, values, strict=True)
            self.outdated |= any(position < self.learned and value == value for position, value in rows)

    def shares(self, ledger: Ledger, position: int) -> Shares:
        """For the unit at this position, counted from 1."""
        self._catch_up(ledger)
        p = self._rule.probability(self._state, self._settings, position)
        return 1.0 - p, p

    def checkpoint(self) -> list[Any]:
        return [self._state, self.learned, self.relearned, self.outdated]

    def resume(self, checkpoint: list[Any]) -> None:
        state, self.learned, self.relearned, self.outdated = checkpoint
        self._state = self._state._make(state)

    def _catch_up(self, ledger: Ledger) -> None:
        plan, measure = ledger.plan, ledger.plan.measures[0]
        due = ledger.due(measure, self.learned)
        if self.outdated and self.relearned + self.learned <= FREE_RELEARNING + RELEARNING_PER_UNIT * ledger.assigned:
            self.relearned += self.learned
            self._state, self.learned, self.outdated = self._rule.init(), 0, False
        if self.learned == due:
            return
        arm, p, values = (
            ledger.units.cells["arm"],
            ledger.units.cells[f"p_{plan.arms[1]}"],
            ledger.units.values[measure],
        )
        silence = NEVER if (default := plan.default(measure)) is None else default
        state, settings, update = self._state, self._settings, self._rule.update
        for position in range(self.learned, due):
            value = values[position]
            if (outcome := value if value == value else silence) != NEVER:
                state = update(state, settings, position + 1, arm[position] == 1, outcome, p[position])
        self._state, self.learned = state, due
