"""`methods`: every design, policy, objective and estimator, with its parameters."""

from collections.abc import Mapping

from neyman_cli.commands.command import command
from neyman_cli.core.specs import Parameter
from neyman_cli.designs.registry import DESIGNS, ROSTER_DESIGNS, needs_truth
from neyman_cli.estimators.registry import ESTIMATORS
from neyman_cli.options.methods import MethodsOptions
from neyman_cli.policies.problem import OBJECTIVES
from neyman_cli.policies.registry import POLICIES
from neyman_cli.results.methods import MethodRow, MethodsResult, ParameterRow


@command(MethodsOptions)
def methods(options: MethodsOptions) -> MethodsResult:
    """List what `design`, `policy`, `objective` and `estimator` can name.

    Example:
        neyman.methods().to_frame()
    """
    rows = [
        *(_row("design", name, rule.SUMMARY, rule.PARAMETERS, rule.EVIDENCE) for name, rule in DESIGNS.items()),
        *(_row("design", name, rule.SUMMARY, {}, rule.EVIDENCE) for name, rule in ROSTER_DESIGNS.items()),
        *(_row("policy", name, rule.summary, rule.parameters, rule.evidence) for name, rule in POLICIES.items()),
        *(_row("objective", name, *entry, None) for name, entry in OBJECTIVES.items()),
        *(
            _row("estimator", name, f"{each.words[0].upper()}{each.words[1:]}.", {}, None)
            for name, each in ESTIMATORS.items()
        ),
    ]
    return MethodsResult(options={}, methods=rows)


def _row(kind: str, name: str, summary: str, parameters: Mapping[str, Parameter], evidence: str | None) -> MethodRow:
    listed = [ParameterRow(key, each.default, each.help) for key, each in parameters.items()]
    return MethodRow(kind, name, summary, evidence, kind == "design" and name in DESIGNS and needs_truth(name), listed)
