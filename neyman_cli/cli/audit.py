from neyman_cli.cli.options import Folder
from neyman_cli.results.result import Result


def audit(folder: Folder) -> Result:
    """Replay every probability and draw. Exits with 1 at the first row that differs.

    Examples:
      neyman audit trial
    """
    from neyman_cli.commands import audit as auditing

    return auditing.audit(folder)
