"""Whether a design beats what the user would otherwise do: a 50/50 split and a difference in means."""

import math
from collections.abc import Sequence

from scipy.special import ndtri

from neyman_cli.designs.registry import needs_truth, parse_design
from neyman_cli.results.effect import DesignAdvice, DesignRow, PopulationRow
from neyman_cli.results.result import finite

WORTHWHILE_SAVING = 0.05
COVERAGE_SLACK = 0.015
WIDTH_SLACK = 1.05  # for the interval that `analyze` prints by default, over the coin's
# Another design must beat `guarded` by this much: one table is thin evidence, and the others fail badly on some.
SAFE_DESIGN_MARGIN = 0.03


def recommend(rows: Sequence[DesignRow], spreads: PopulationRow, alpha: float) -> DesignAdvice:
    """Judge the rows of one horizon. `spreads` are the centred ones."""
    coins = [row for row in rows if _is(row, "bernoulli") and row.mean_p == 0.5]
    least_coverage = min([1 - alpha, *(row.coverage for row in coins)]) - COVERAGE_SLACK
    widest = WIDTH_SLACK * min((row.ci_width for row in coins if row.ci_width), default=math.inf)
    too_wide = {row.design for row in rows if row.estimator == "hajek" and (row.ci_width or 0) > widest}
    sound = [
        row
        for row in rows
        if not needs_truth(parse_design(row.design).name)
        and row.coverage + 2 * row.coverage_se >= least_coverage
        and row.design not in too_wide
        and spreads.s0 + spreads.s1 > 0
    ]

    def saving_of(row: DesignRow) -> float:
        return _saving(row.t_var + 2 * row.t_var_se, spreads)

    best = max(sound, key=lambda row: saving_of(row) + SAFE_DESIGN_MARGIN * _is(row, "guarded"), default=None)
    saving = saving_of(best) if best else math.nan
    fixed_saving = _saving(spreads.oracle_t_var, spreads)
    return DesignAdvice(
        adapt=saving >= WORTHWHILE_SAVING,
        design=best.design if best else None,
        estimator=best.estimator if best else None,
        units=rows[0].units,
        saving=finite(saving),
        units_saved=round(saving * rows[0].units) if best else None,
        interval_saving=finite(_interval_saving(best, spreads, alpha)) if best else None,
        best_p=spreads.best_p,
        best_fixed_saving=finite(fixed_saving),
        fixed_split_pays=fixed_saving >= WORTHWHILE_SAVING,
    )


def _saving(t_var: float, spreads: PopulationRow) -> float:
    """The share of units saved, when the units stand for a larger population.

    Sampling them adds the variance of the units' effects to both designs. The coin's total is then 2 (S0^2 + S1^2),
    and the saving no longer rests on rho, which no trial can show.
    """
    total = 2 * (spreads.s0**2 + spreads.s1**2)
    return (spreads.coin_t_var - t_var) / total if total else math.nan


def _interval_saving(row: DesignRow, spreads: PopulationRow, alpha: float) -> float:
    """The share of units saved for an interval as narrow as Welch's under a coin."""
    usual_width = -2 * ndtri(alpha / 2) * math.sqrt(2 * (spreads.s0**2 + spreads.s1**2) / row.units)
    return 1 - ((row.ci_width or math.nan) / usual_width) ** 2


def _is(row: DesignRow, design: str) -> bool:
    return (parse_design(row.design).name, row.estimator) == (design, "hajek")
