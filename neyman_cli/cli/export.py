from neyman_cli.cli.options import Folder, TableOutput
from neyman_cli.results.result import Result


def export(
    folder: Folder,
    output: TableOutput = None,
) -> Result:
    """Write a live experiment as one log, with every arm's probability and without the seed.

    Examples:
      neyman export trial -o log.csv
    """
    from neyman_cli.commands import export as exporting

    return exporting.export(folder, output)
