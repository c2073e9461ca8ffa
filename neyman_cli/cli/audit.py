from pathlib import Path
from typing import Annotated

import typer

from neyman_cli.results import Result


def audit(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment.", show_default=False)]) -> Result:
    """Replay every probability and draw. Exits with 1 at the first row that differs.

    Examples:
      neyman audit trial
    """
    from neyman_cli.live import auditing

    return auditing.audit(folder)
