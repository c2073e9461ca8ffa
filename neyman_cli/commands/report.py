"""`report`: results put side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from neyman_cli.commands.command import variadic_command
from neyman_cli.core.errors import check_range, listing
from neyman_cli.options.report import ReportOptions
from neyman_cli.results.report import ReportResult
from neyman_cli.results.result import Result
from neyman_cli.results.saved import read_result

MAX_RESULTS = 24


@variadic_command(ReportOptions)
def report(options: ReportOptions) -> ReportResult:
    """Gather results, or their JSON files, and write them to `output` in the format of its suffix.

    Example:
        neyman.report("plain.json", "adjusted.json", output="effects.tex")
    """
    check_range("The number of results", len(options.results), 1, MAX_RESULTS)
    named: list[tuple[str, Result[Any]]] = []
    for given in cast(Sequence[Result[Any] | str], options.results):
        result = given if isinstance(given, Result) else read_result(given)
        name = result.command if isinstance(given, Result) or str(given) == "-" else Path(given).stem
        named += result.parts.items() if isinstance(result, ReportResult) else [(name, result)]
    names = [name for name, _ in named]
    if len(set(names)) < len(names):
        names = [f"({number}) {name}" for number, name in enumerate(names, start=1)]
    parts = [result for _, result in named]
    rows = [{"result": name} | row for name, part in zip(names, parts, strict=True) for row in part.rows]
    gathered = ReportResult(
        options={"names": names, "layout": options.layout or (None if parts[1:] else parts[0].options.get("layout"))},
        stacked=rows if len(parts) > 1 else parts[0].rows,
        results=[part.to_dict() for part in parts],
    )
    gathered.read_from = listing(filter(None, (part.read_from for part in parts)))  # type: ignore[misc]
    return gathered
