"""The error for a folder whose files are not as they were written."""

from pathlib import Path

from neyman_cli.core.errors import NeymanError


class DamageError(NeymanError):
    """`audit` reports it as its finding. Every other command refuses to go on."""

    def __init__(self, path: Path, line: int | None, cause: str, way_out: str = "Undo the edit") -> None:
        place = f"{path}, line {line}" if line else path
        super().__init__(f"{place}: {cause}. {way_out}, or restore the file from a backup.")
        self.path, self.line, self.cause = path, line, cause
