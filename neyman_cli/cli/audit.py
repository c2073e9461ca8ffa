from neyman_cli.cli.options import Folder
from neyman_cli.results import Result


def audit(folder: Folder) -> Result:
    """Replay every probability and draw. Exits with 1 at the first row that differs.

    Examples:
      neyman audit trial
    """
    from neyman_cli.live import auditing

    return auditing.audit(folder)
