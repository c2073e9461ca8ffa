"""`methods`: every design, policy and objective, with its parameters."""

from neyman_cli.designs import DESIGNS, needs_truth
from neyman_cli.policies import OBJECTIVES, POLICIES
from neyman_cli.results import Result, Row
from neyman_cli.specs import Parameter


def methods() -> Result:
    """List what `design`, `policy` and `objective` can name."""
    rows = [
        *(_row("design", name, rule.SUMMARY, rule.PARAMETERS, rule.EVIDENCE) for name, rule in DESIGNS.items()),
        *(_row("policy", name, rule.SUMMARY, rule.PARAMETERS, rule.EVIDENCE) for name, rule in POLICIES.items()),
        *(_row("objective", name, *entry, None) for name, entry in OBJECTIVES.items()),
    ]
    return Result("methods", {}, {"methods": rows})


def _row(kind: str, name: str, summary: str, parameters: dict[str, Parameter], evidence: str | None) -> Row:
    return {
        "kind": kind,
        "name": name,
        "summary": summary,
        "evidence": evidence,
        "needs_truth": kind == "design" and needs_truth(name),
        "parameters": [{"name": key, "default": each.default, "help": each.help} for key, each in parameters.items()],
    }
