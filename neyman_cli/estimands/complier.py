"""The effect on compliers: the effect on the outcome over the effect on take-up (Angrist, Imbens and Rubin 1996)."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from neyman_cli.core.arrays import Floats, Ints, Mask
from neyman_cli.estimands.estimand import Inquiry, restated
from neyman_cli.inference.estimate import Estimate, Fit, stretch

NO_TAKE_UP = 1e-12


class AndersonRubin(NamedTuple):
    """Every effect b at which the arms do not differ in the outcome less b times take-up.

    That test does not divide by the take-up, so it holds however weak that is. Where the take-up itself could be 0,
    no effect is ruled out far enough away, and the interval has no ends.
    """

    effect: Estimate  # by the delta method
    doubt: Floats  # the take-up's standard error over the take-up
    correlation: Floats  # between the errors of the two

    def ends(self, critical: Floats) -> tuple[Floats, Floats]:
        side = np.array([[-1.0], [1.0]])
        critical = critical * stretch(side * critical * self.effect.skew)
        blur, lean = (critical * self.doubt) ** 2, critical * self.doubt * self.correlation
        reach = critical * self.effect.std_error * (side * np.sqrt(lean**2 + 1 - blur) - lean) / (1 - blur)
        low, high = np.where(blur >= 1, side * np.inf, self.effect.estimate + reach)
        return low, high

    def distance(self) -> Floats:
        estimate, error, _, _ = self.effect
        moved = estimate * self.doubt
        at_zero = self.effect._replace(std_error=np.sqrt(error**2 + 2 * self.correlation * error * moved + moved**2))
        # The interval reaches 0 at the latest when its end on that side is lost.
        endless = self.effect._replace(estimate=np.sign(estimate), std_error=np.abs(self.doubt)).distance()
        return np.fmin(at_zero.distance(), endless)


@dataclass(frozen=True, eq=False)
class Complier:
    received: Floats

    name: ClassVar[str] = "complier"
    linear: ClassVar[bool] = False
    needs_arm_means: ClassVar[bool] = False
    words: ClassVar[str] = "effect on those who take the treatment because they were assigned to it"

    @property
    def columns(self) -> tuple[Floats, ...]:
        return (self.received,)

    def take(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, received=self.received[rows])

    def answer(self, inquiry: Inquiry) -> Fit:
        outcome, taken = inquiry.fit(inquiry.values), inquiry.fit(self.received)
        take_up = taken.effect.estimate
        none = ~(np.abs(take_up) > NO_TAKE_UP)
        estimate = np.where(none, np.nan, outcome.effect.estimate / take_up)
        influence = (
            inquiry.values if none[0] else (inquiry.values - inquiry.values[0] - estimate * self.received) / take_up
        )
        found = restated(inquiry.fit(influence), inquiry, outcome.means, estimate)
        first, second = found.scores()[0], taken.scores()[0]
        correlation = np.nan_to_num([first @ second / np.linalg.norm(first) / np.linalg.norm(second)])
        exact = found.effect.std_error * np.abs(take_up) < inquiry.rounding
        return replace(
            found,
            pivot=AndersonRubin(found.effect, taken.effect.std_error / take_up, correlation),
            has_lift=False,
            causes=[
                *found.causes,
                (none, "the arms took up the treatment alike, so there are no compliers"),
                (exact, "the outcome shows no variance beyond take-up"),
            ],
            extras={"take_up": take_up},
        )
