"""A log's covariates as regressors."""

from collections.abc import Mapping

from neyman_cli.arrays import Floats
from neyman_cli.errors import NeymanError
from neyman_cli.estimators.regressors import Regressors
from neyman_cli.tables.shapes import Labels

MAX_TERMS = 500


def regressors_of(covariates: Mapping[str, Floats | Labels]) -> Regressors:
    categories = {name: column for name, column in covariates.items() if isinstance(column, Labels)}
    numbers = [column for column in covariates.values() if not isinstance(column, Labels)]
    regressors = Regressors(numbers, [column.codes for column in categories.values()])
    if regressors.terms > MAX_TERMS:
        widest = sorted(categories, key=lambda name: len(categories[name].names))[-1:]
        causes = "".join(f" '{name}' has {len(categories[name].names):,} different values." for name in widest)
        raise NeymanError(
            f"The covariates make {regressors.terms:,} terms, and the limit is {MAX_TERMS}.{causes} "
            "Leave some out, or merge rare values."
        )
    return regressors
