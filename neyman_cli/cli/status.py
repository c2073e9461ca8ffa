from neyman_cli.cli.options import Alpha, Folder
from neyman_cli.results.result import Result


def status(
    folder: Folder,
    alpha: Alpha = 0.05,
) -> Result:
    """Show a live experiment's progress. It is safe to look as often as you like.

    Examples:
      neyman status trial
      neyman status trial --format json | jq .pending
    """
    from neyman_cli.commands import status as overview

    return overview.status(folder, alpha=alpha)
