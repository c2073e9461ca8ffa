"""The policies that users can name."""

from neyman_cli.core.specs import Spec, parse_spec
from neyman_cli.policies.policy import Policy
from neyman_cli.policies.problem import Problem
from neyman_cli.policies.rules import elimination, halving, pg, rho, rho_plus, thompson, top_two, uniform

_RULES: tuple[type[Policy], ...] = (
    uniform.Uniform,
    elimination.Elimination,
    halving.Halving,
    thompson.Thompson,
    top_two.TopTwo,
    thompson.OracleThompson,
    top_two.OracleTopTwo,
    rho.Myopic,
    rho.Rho,
    rho_plus.RhoPlus,
    pg.Pg,
)
POLICIES = {rule.name: rule for rule in _RULES}
DEFAULT_POLICY = rho_plus.RhoPlus.name


def parse_policy(text: str) -> Spec:
    return parse_spec(text, "policy", {name: rule.parameters for name, rule in POLICIES.items()})


def configure_policy(text: str, problem: Problem, **given: object) -> Policy:
    """`given` are values that cannot be typed, such as a trained network."""
    spec = parse_policy(text)
    return POLICIES[spec.name](spec._replace(values=spec.values | given), problem)
