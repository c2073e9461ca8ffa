"""The designs, and what each must declare. Importing them loads no numerical library."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Parameter, Spec, parse_spec
from neyman_cli.designs import (
    balanced,
    bernoulli,
    blocked,
    cautious,
    clip_ogd,
    clip_ogd_auto,
    clip_ogd_sc,
    clip_smt,
    complete,
    etc,
    exp3,
    guarded,
    oracle,
)
from neyman_cli.designs.problem import TwoArmProblem

if TYPE_CHECKING:
    from neyman_cli.model.randomization import Randomization


class TwoArmRule(Protocol):
    """A module of pure functions that use only `math`: the simulator compiles them, and a live trial calls them."""

    NAME: str
    SUMMARY: str
    EVIDENCE: str
    PARAMETERS: dict[str, Parameter]
    NEEDS_TRUTH: bool  # whether it reads outcomes that only a simulation knows

    def configure(self, values: dict[str, Any], problem: TwoArmProblem, /) -> Any:
        """The settings: a float, or a tuple of floats."""

    def init(self) -> Any:
        """The first state, a named tuple of floats."""

    def probability(self, state: Any, settings: Any, t: int, /) -> float:
        """That unit t, counted from 1, is treated."""

    def update(self, state: Any, settings: Any, t: int, treated: bool, outcome: float, p: float, /) -> Any:
        """The state after t units, given an outcome that was drawn under p."""


class RosterRule(Protocol):
    """A module that draws a whole roster at once, for any number of arms, by a `Lottery`."""

    NAME: str
    SUMMARY: str
    EVIDENCE: str

    @property
    def NEEDS(self) -> tuple[str, ...]:  # noqa: N802
        """The fields of a `Randomization` without which it is the same as a simpler design."""

    def narrowed(self, design: "Randomization", /) -> "Randomization":
        """The design, without the parts that this rule ignores."""


_TWO_ARMS: list[TwoArmRule] = [
    bernoulli,
    etc,
    clip_ogd,
    clip_ogd_auto,
    clip_ogd_sc,
    clip_smt,
    guarded,
    cautious,
    exp3,
    oracle,
]
_ROSTERS: list[RosterRule] = [complete, blocked, balanced]
DESIGNS = {rule.NAME: rule for rule in _TWO_ARMS}
ROSTER_DESIGNS = {rule.NAME: rule for rule in _ROSTERS}


class Design(NamedTuple):
    """A rule, set up for one problem."""

    name: str
    settings: Any

    @property
    def rule(self) -> TwoArmRule:
        return DESIGNS[self.name]


def parse_design(text: str) -> Spec:
    return parse_spec(text, "design", {name: rule.PARAMETERS for name, rule in DESIGNS.items()})


def needs_truth(name: str) -> bool:
    return DESIGNS[name].NEEDS_TRUTH


def configure_design(spec: Spec, problem: TwoArmProblem) -> Design:
    if needs_truth(spec.name) and problem.truth is None:
        raise NeymanError(f"The design {spec.name} needs outcomes that only a simulation knows. Try guarded.")
    return Design(spec.name, DESIGNS[spec.name].configure(spec.values, problem))
