from pathlib import Path
from typing import Annotated

import typer

from neyman_cli.cli.options import Alpha
from neyman_cli.results import Result


def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The experiment.", show_default=False)],
    alpha: Alpha = 0.05,
) -> Result:
    """Show a live experiment's progress. It is safe to look as often as you like.

    Examples:
      neyman status trial
      neyman status trial --format json | jq .pending
    """
    from neyman_cli.live import overview

    return overview.status(folder, alpha=alpha)
