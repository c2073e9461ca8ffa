"""The designs, policies and objectives that can be named."""

from neyman_cli.reporting.document import Document, Table
from neyman_cli.results.methods import MethodRow, MethodsResult

KINDS = {
    "design": "Designs: assign units so as to estimate effects (--design)",
    "policy": "Policies: find the best of many arms (--policy)",
    "objective": "Objectives: what a policy seeks (--objective)",
    "estimator": "Estimators: how analyze measures an effect (--estimator)",
}


def describe(result: MethodsResult) -> Document:
    return Document(
        title="Methods",
        finding=["Write a method as NAME, or as NAME:key=value,key=value."],
        tables=[
            Table(
                title,
                ["Name", "What it does"],
                [line for row in result.methods if row.kind == kind for line in _lines(row)],
            )
            for kind, title in KINDS.items()
        ],
    )


def _lines(method: MethodRow) -> list[list[str]]:
    remarks = [
        *["Supported by simulation only."] * (method.evidence == "simulation only"),
        *["Cannot run live."] * method.needs_truth,
    ]
    lines = [[method.name, " ".join([method.summary, *remarks])]]
    for parameter in method.parameters:
        default = "" if parameter.default is None else f"{parameter.default:g}"
        lines.append([f"  :{parameter.name}={default}", parameter.help])
    return lines
