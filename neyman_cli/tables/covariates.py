"""A log's covariates as regressors."""

import math
from collections.abc import Mapping

from neyman_cli.arrays import Floats
from neyman_cli.errors import NeymanError
from neyman_cli.estimators.regressors import Regressors
from neyman_cli.tables.shapes import Labels

MAX_TERMS = 500
MAX_GRAM_ENTRIES = 5_000_000  # fits x terms x terms


def regressors_of(covariates: Mapping[str, Floats | Labels], fits: int = 1) -> Regressors:
    """`fits` counts the regressions that will be run, as one for each arm."""
    categories = {name: column for name, column in covariates.items() if isinstance(column, Labels)}
    numbers = [column for column in covariates.values() if not isinstance(column, Labels)]
    regressors = Regressors(numbers, [column.codes for column in categories.values()])
    limit = min(MAX_TERMS, math.isqrt(MAX_GRAM_ENTRIES // fits))
    if regressors.terms > limit:
        widest = sorted(categories, key=lambda name: len(categories[name].names))[-1:]
        causes = "".join(f" '{name}' has {len(categories[name].names):,} different values." for name in widest)
        raise NeymanError(
            f"The covariates make {regressors.terms:,} terms, and the limit is {limit}.{causes} "
            "Leave some out, or merge rare values."
        )
    return regressors
