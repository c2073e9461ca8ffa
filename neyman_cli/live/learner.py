"""A two-arm design, fed the outcomes in the order in which they were recorded."""

from collections.abc import Sequence
from typing import Any

from neyman_cli.designs.problem import Problem
from neyman_cli.designs.registry import configure_design, parse_design

# A correction replays the outcomes since the last snapshot before it.
SNAPSHOT_EVERY = 256

Lesson = tuple[int, bool, float | None, float]  # units assigned by then, treated, outcome, probability of treatment


class Learner:
    def __init__(self, design: str, units: int) -> None:
        configured = configure_design(parse_design(design), Problem(units))
        self._rule, self._settings = configured.rule, configured.settings
        self._state = self._rule.init()
        self._lessons: list[Lesson] = []
        self._slots: dict[str, int] = {}
        self._snapshots: list[Any] = []
        self._done = 0

    def resume(self, state: Sequence[float]) -> None:
        """Start from a stored state. The outcomes behind it cannot be revised."""
        self._state = self._state._make(state)

    def learn(self, unit: str, lesson: Lesson) -> None:
        self._slots[unit] = len(self._lessons)
        self._lessons.append(lesson)

    def revise(self, unit: str, outcome: float | None) -> None:
        """From now on, act as if this had been the unit's outcome all along."""
        slot = self._slots[unit]
        t, treated, _, p = self._lessons[slot]
        self._lessons[slot] = t, treated, outcome, p
        if slot < self._done:
            snapshot = slot // SNAPSHOT_EVERY
            self._state, self._done = self._snapshots[snapshot], snapshot * SNAPSHOT_EVERY
            del self._snapshots[snapshot:]

    def state(self) -> tuple[float, ...]:
        while self._done < len(self._lessons):
            if self._done % SNAPSHOT_EVERY == 0:
                self._snapshots.append(self._state)
            t, treated, outcome, p = self._lessons[self._done]
            if outcome is not None:
                self._state = self._rule.update(self._state, self._settings, t, treated, outcome, p)
            self._done += 1
        return self._state

    def probabilities(self, position: int) -> tuple[float, float]:
        state = self._state if self._done == len(self._lessons) else self.state()
        p = self._rule.probability(state, self._settings, position)
        return 1.0 - p, p
