"""Effects within subgroups, and the test of whether they differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc

from neyman_cli.analysis.estimates import Fitted, figures_of
from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.estimators.effects import Effects, correlation, estimate
from neyman_cli.inference.intervals import mixture_tuning
from neyman_cli.model.data import Labels
from neyman_cli.model.groups import rows_by
from neyman_cli.results.analyze import SubgroupRow
from neyman_cli.results.result import finite

MAX_LEVELS = 200
BLANK = "(blank)"
SUBGROUPS = (
    "Each subgroup is analysed alone, by the same method. Welch's test asks whether they all share one effect. "
    "Neither allows for other comparisons."
)


class Subgroups(NamedTuple):
    by: str
    rows: dict[str, Ints]  # of each level


def subgroups_of(columns: Mapping[str, Labels]) -> list[Subgroups]:
    """Rows without a value form a level of their own."""
    found = []
    for by, (codes, names) in columns.items():
        if len(names) > MAX_LEVELS:
            raise NeymanError(
                f"--by {by} makes {len(names):,} subgroups, and the limit is {MAX_LEVELS}. "
                "Add a column that groups its values, such as below and above the median."
            )
        parts = rows_by(np.where(codes < 0, len(names), codes), len(names) + 1)
        levels = {name: rows for name, rows in zip((*names, BLANK), parts, strict=True) if len(rows)}
        if len(levels) < 2:
            raise NeymanError(f"--by {by} would have no effect: every row has the same value there.")
        found.append(Subgroups(by, levels))
    return found


def subgroup_rows(fitted: Fitted, groups: Subgroups, alpha: float, progress: float | None) -> Iterator[SubgroupRow]:
    """`progress` is the share of the plan that is done, where the data may be looked at again."""
    contrasts, headings = fitted.pairs.against_control
    levels = [estimate(fitted.sample.subset(rows), fitted.choice.primary, contrasts) for rows in groups.rows.values()]
    figures = [figures_of(effects) for effects in levels]
    # Subgroups are independent unless they share clusters.
    together = correlation(levels) if fitted.sample.trial.design.cluster else None
    for index, heading in enumerate(headings):
        own = np.eye(len(levels)) if together is None else together[index :: len(headings), index :: len(headings)]
        p_difference = finite(_p_of_one_effect(levels, index, own, alpha, progress))
        for level, of_level in zip(groups.rows, figures, strict=True):
            shown = {name: value for name, value in of_level[index].items() if name in SubgroupRow.__struct_fields__}
            yield SubgroupRow(
                fitted.measure.name, heading.arm, heading.control, groups.by, level, p_difference=p_difference, **shown
            )


def _p_of_one_effect(
    levels: Sequence[Effects], index: int, alike: Floats, alpha: float, progress: float | None
) -> float:
    """Welch's (1951) test, over the levels that have an error; `alike` is the correlation of their estimates."""
    kept = [code for code, effects in enumerate(levels) if effects.safe_error[index] > 0]
    count = len(kept)
    if count < 2:
        return np.nan
    figures = [(each.estimate[index], each.safe_error[index], each.safe_df[index]) for each in levels]
    effect, error, df = np.array(figures)[kept].T
    gaps = np.eye(count)[1:] - np.eye(count)[0]
    covariance = gaps @ (alike[np.ix_(kept, kept)] * np.outer(error, error)) @ gaps.T
    statistic = gaps @ effect @ np.linalg.pinv(covariance, hermitian=True) @ gaps @ effect
    doubt = ((1 - error**-2 / (error**-2).sum()) ** 2 / df).sum() / (count**2 - 1)
    p_value = float(fdtrc(count - 1, 1 / (3 * doubt), statistic / (count - 1) / (1 + 2 * (count - 2) * doubt)))
    return p_value if progress is None else _at_any_time(p_value, count - 1, float(mixture_tuning(alpha)) * progress)


def _at_any_time(p_value: float, dimensions: int, ratio: float) -> float:
    """Robbins's normal mixture, as for the intervals, in several dimensions."""
    evidence = chdtri(dimensions, p_value) * ratio / (1 + ratio) - dimensions * np.log1p(ratio)
    return float(np.exp(-max(evidence, 0.0) / 2))
