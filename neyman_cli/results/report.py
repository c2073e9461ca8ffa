"""The result of `report`: other results, gathered."""

from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta

from neyman_cli.results.result import Record, Result, Row
from neyman_cli.results.saved import from_dict


class ReportAsked(Record):
    names: list[str]


class ReportResult(Result[ReportAsked], kw_only=True, rename={"stacked": "rows"}):
    command, main, asked_type = "report", "rows", ReportAsked

    stacked: list[Row]
    results: Annotated[list[dict[str, Any]], Meta(min_length=1)]

    @cached_property
    def parts(self) -> dict[str, Result[Any]]:
        """The gathered results, by their names."""
        return {name: from_dict(part, name) for name, part in zip(self.asked.names, self.results, strict=False)}
