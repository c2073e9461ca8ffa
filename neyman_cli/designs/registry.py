"""Two-arm designs. Each is a module of pure functions that the simulator compiles and a live experiment calls.

    configure(values, problem) -> Settings
    init() -> State
    probability(state, settings, t) -> float                    that unit t, counted from 1, is treated
    update(state, settings, t, treated, outcome, p) -> State    after t units, with an outcome drawn under p

`State` and `Settings` are named tuples of floats. The rules use only `math`, so they need no numerical library.
"""

from types import ModuleType
from typing import Any, NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import Spec, parse_spec
from neyman_cli.designs import bernoulli, clip_ogd, clip_ogd_auto, clip_ogd_sc, clip_smt, etc, exp3, guarded, oracle
from neyman_cli.designs.problem import Problem

DESIGNS: dict[str, ModuleType] = {
    "bernoulli": bernoulli,
    "etc": etc,
    "clip-ogd": clip_ogd,
    "clip-ogd-auto": clip_ogd_auto,
    "clip-ogd-sc": clip_ogd_sc,
    "clip-smt": clip_smt,
    "guarded": guarded,
    "exp3": exp3,
    "oracle": oracle,
}


class Design(NamedTuple):
    """A rule, set up for one problem."""

    name: str
    settings: Any

    @property
    def rule(self) -> ModuleType:
        return DESIGNS[self.name]


def parse_design(text: str) -> Spec:
    return parse_spec(text, "design", {name: rule.PARAMETERS for name, rule in DESIGNS.items()})


def needs_truth(name: str) -> bool:
    """Whether the design reads outcomes that only a simulation knows."""
    return getattr(DESIGNS[name], "NEEDS_TRUTH", False)


def configure_design(spec: Spec, problem: Problem) -> Design:
    if needs_truth(spec.name) and problem.truth is None:
        raise NeymanError(f"The design {spec.name} needs outcomes that only a simulation knows. Try guarded.")
    return Design(spec.name, DESIGNS[spec.name].configure(spec.values, problem))
