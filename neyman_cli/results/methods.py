"""The result of `methods`."""

from neyman_cli.results.result import Record, Result


class ParameterRow(Record):
    name: str
    default: float | str | None
    help: str


class MethodRow(Record):
    kind: str
    name: str
    summary: str
    evidence: str | None
    needs_truth: bool
    parameters: list[ParameterRow]


class MethodsResult(Result[Record], kw_only=True):
    command, main = "methods", "methods"

    methods: list[MethodRow]
