"""Several results side by side: a column for each, in one table for each kind."""

from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import ABSENT
from neyman_cli.reporting.views import kind_of, view_of
from neyman_cli.results import Result

COLUMNS_PER_TABLE = 4


def parts_of(result: Result) -> dict[str, Result]:
    """The gathered results, by their names."""
    return dict(zip(result.options["names"], map(Result.from_dict, result["results"]), strict=True))


def describe(result: Result) -> Document:
    parts = parts_of(result)
    documents = {name: view_of(part).describe(part) for name, part in parts.items()}
    if len(parts) == 1:
        return next(iter(documents.values()))
    kinds: dict[str, dict[str, Result]] = {}
    for name, part in parts.items():
        if hasattr(view_of(part), "headline"):
            kinds.setdefault(kind_of(part), {})[name] = part
    return Document(
        title=f"{len(parts)} results side by side",
        finding=[f"{name}: {document.finding[0]}" for name, document in documents.items()],
        tables=[table for alike in kinds.values() for table in _side_by_side(alike)],
    )


def _side_by_side(parts: dict[str, Result]) -> list[Table]:
    view, names = view_of(next(iter(parts.values()))), list(parts)
    columns = {name: view.headline(part) for name, part in parts.items()}
    tables = []
    for start in range(0, len(names), COLUMNS_PER_TABLE):
        some = names[start : start + COLUMNS_PER_TABLE]
        labels = dict.fromkeys(label for name in some for label in columns[name])
        rows = [[label, *(columns[name].get(label, ABSENT) for name in some)] for label in labels]
        tables.append(Table(view.HEADLINE.title, [*view.HEADLINE.headers, *some], rows, view.HEADLINE.caption))
    return tables
