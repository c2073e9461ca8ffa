"""Results whose sections have no types yet."""

from typing import Any

from neyman_cli.results.result import TableResult

MAIN_SECTIONS = {
    "allocate": "allocation",
    "analyze": "estimates",
    "assign": "assignments",
    "audit": "audit",
    "export": "log",
    "methods": "methods",
    "plan": "plans",
    "record": "outcomes",
    "report": "rows",
    **dict.fromkeys(("impute", "init", "status"), "arms"),
    **dict.fromkeys(("simulate", "train"), "results"),
}


class _Loose(TableResult[Any], kw_only=True):
    name: str
    parts: dict[str, Any]

    command = property(lambda self: self.name)  # type: ignore[assignment]
    main = property(lambda self: MAIN_SECTIONS[self.name])  # type: ignore[assignment]

    def _typed_sections(self) -> dict[str, Any]:
        return self.parts


def loose(command: str, options: Any, sections: Any, notes: Any = (), failures: Any = (), table: Any = None) -> Any:
    result = _Loose(name=command, options=options, parts=sections, notes=list(notes), failures=list(failures))
    return result if table is None else result.holding(table)
