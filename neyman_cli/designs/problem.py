"""What a design may know before the first unit arrives."""

from typing import NamedTuple


class Truth(NamedTuple):
    best_p: float
    worst: float  # of all outcomes
    best: float


class TwoArmProblem(NamedTuple):
    units: int
    centred: bool = True  # whether the estimator ignores the outcome's origin, as all but `ht` do
    truth: Truth | None = None
