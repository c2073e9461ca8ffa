from collections.abc import Sequence

from neyman_cli.core.options import argument
from neyman_cli.options import groups


class ReportOptions(groups.Layout, groups.Saving):
    """Write saved results as a page, a table or a plot. Several go side by side.

    Examples:
      neyman report result.json -o report.html
      neyman report plain.json adjusted.json --layout journal -o effects.tex
    """

    results: Sequence[object] = argument(f"Saved results. {groups.STANDARD_INPUT}", "RESULT.json...", recorded=False)
