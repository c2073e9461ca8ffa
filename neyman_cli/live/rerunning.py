"""Runs an experiment again under another seed, with each outcome as it was and when it came: a randomization test."""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from threading import Lock
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.designs import arithmetic
from neyman_cli.designs.registry import DESIGNS
from neyman_cli.live.batches import outcomes_of
from neyman_cli.live.cells import Cells
from neyman_cli.live.drawing import Dealer, lot_columns
from neyman_cli.live.folder import FolderName, open_folder
from neyman_cli.live.ledger import Enrolment
from neyman_cli.live.replay import overwrite_lots
from neyman_cli.live.secret import Secret
from neyman_cli.live.timeline import Timeline

Run = Callable[[np.random.Generator], tuple[Ints, Floats]]


class Rerun:
    """A `Randomization`'s replay of the first `rows` units, with the arms in this `order`. Threads may share it."""

    def __init__(self, folder: FolderName, rows: int, order: Ints) -> None:
        self._folder, self._rows, self._order = folder, rows, order
        self._lotteries: dict[int, Any] = {}
        self._preparing = Lock()

    def __call__(self, rng: np.random.Generator, outcomes: Floats) -> tuple[Ints, Floats]:
        with self._preparing:
            run = self._run
        return in_order(*run(rng), self._order)

    @cached_property
    def _run(self) -> Run:
        with open_folder(self._folder) as opened:
            timeline = opened.timeline()
        return self._compiled(timeline) or (lambda rng: self._deal(timeline, rng))

    def _deal(self, timeline: Timeline, rng: np.random.Generator) -> tuple[Ints, Floats]:
        plan, cells = timeline.files.plan, timeline.assigned.cells
        lots = {name: cells[name][:] for name in lot_columns(plan)}
        ledger = timeline.files.new_ledger(Enrolment(cells | lots, plan.measures), Secret(rng.bytes(16).hex()))
        dealer = Dealer(ledger, self._lotteries)
        for _, start, stop in timeline.calls():
            if start < self._rows:
                overwrite_lots([*lots.values()], start, timeline.deal_again(dealer, start, stop))
        return drawn(lots, plan.share_columns, self._rows)

    def _compiled(self, timeline: Timeline) -> Run | None:
        """For a two-arm design that tossed a coin for each unit, and never had to learn an outcome again."""
        plan, cells = timeline.files.plan, timeline.assigned.cells
        if plan.format == 1 or not plan.learns_by_unit or plan.batch_sizes or any(cells["roster"][: self._rows]):
            return None
        dealer, known = Dealer(timeline.files.new_ledger(Enrolment(cells, plan.measures))), np.zeros(self._rows, int)
        learner = dealer.ledger.learner
        assert learner
        for _, start, stop in timeline.calls():
            if start < self._rows:
                timeline.deal_again(dealer, start, stop)
                known[start:stop] = learner.learned
        if learner.relearned or learner.outdated:
            return None
        rule, settings = learner.design.rule, learner.design.settings
        kernel, outcomes = (
            _kernel(rule.probability, rule.update),
            outcomes_of(dealer.ledger, plan.measures[0], 0, known[-1]),
        )

        def run(rng: np.random.Generator) -> tuple[Ints, Floats]:
            arm, p = np.zeros(len(known), np.int32), np.zeros(len(known))
            kernel(rule.init(), settings, known, outcomes, rng.random(len(known)), arm, p)
            return arm, np.column_stack([1.0 - p, p])

        return run


def drawn(cells: Cells, share_columns: list[str], rows: int) -> tuple[Ints, Floats]:
    return np.asarray(cells["arm"])[:rows], np.column_stack([np.asarray(cells[name])[:rows] for name in share_columns])


def in_order(arm: Ints, probabilities: Floats, order: Ints) -> tuple[Ints, Floats]:
    return np.argsort(order).astype(np.int32)[arm], probabilities[:, order] if order[0] else probabilities


@cache
def _kernel(probability: Callable[..., float], update: Callable[..., Any]) -> Callable[..., None]:
    from neyman_cli.core.compiling import compile_kernel

    def rerun_kernel(
        state: Any, settings: Any, known: Ints, outcomes: Floats, draws: Floats, arm: Ints, p: Floats
    ) -> None:
        learned = 0
        for unit in range(len(known)):
            while learned < known[unit]:
                if outcomes[learned] == outcomes[learned]:
                    state = update(state, settings, learned + 1, arm[learned] == 1, outcomes[learned], p[learned])
                learned += 1
            p[unit] = probability(state, settings, unit + 1)
            arm[unit] = draws[unit] >= 1.0 - p[unit]

    rules = [module for rule in DESIGNS.values() if (module := inspect.getmodule(rule.update))]
    return compile_kernel(rerun_kernel, [*rules, arithmetic], inline=True)
