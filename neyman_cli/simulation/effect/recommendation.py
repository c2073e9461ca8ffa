"""What beats a fair coin with a difference in means, lever by lever, and the command that runs it.

A lever counts only where the pilot shows more than noise behind it.
"""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from neyman_cli.designs.arithmetic import whole_parts
from neyman_cli.designs.registry import DESIGNS, ROSTER_DESIGNS
from neyman_cli.results.effect import HEAVY_TAILS, DesignAdvice, DesignRow, Lever, LeverName, PopulationRow
from neyman_cli.results.result import finite
from neyman_cli.simulation.effect.lineup import Lineup
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.rosters import BEST_SPLIT, COIN, WAVES
from neyman_cli.simulation.pilots import WORTHWHILE_SAVING, Pilot, spreads_differ
from neyman_cli.tables.arms import named_control

COVERAGE_SLACK = 0.015
WIDTH_SLACK = 1.05  # for the interval that `analyze` prints by default, over the coin's
# Another design must beat `guarded` by this much: one table is thin evidence, and the others fail badly on some.
SAFE_DESIGN_MARGIN = 0.03
SAFE_WITH_RARE_EVENTS = (COIN, WAVES, "cautious")
# The share of the units that each lever must save. Some cost nothing, and need only do no harm.
LEAST_SAVING: dict[LeverName, float] = {
    "counts": -0.02,
    "blocks": 0.0,
    "adjusting": 0.02,
    "balancing": -0.02,
    "waves": WORTHWHILE_SAVING,
    "split": WORTHWHILE_SAVING,
    "adapting": WORTHWHILE_SAVING,
}


@dataclass(frozen=True)
class Judge:
    """Of the rows of one size."""

    rows: Sequence[DesignRow]
    population: Population
    pilot: Pilot
    lineup: Lineup
    columns: Mapping[str, Any]  # the file's, by option
    alpha: float

    def advise_two_arms(self) -> DesignAdvice:
        """Of rules that assign units one at a time."""
        spreads, differ = self.population.spreads(), spreads_differ(self.pilot.arms)
        coins = [row for row in self.rows if _is(row, COIN) and row.mean_p == 0.5]
        widest = WIDTH_SLACK * min((row.ci_width for row in coins if row.ci_width), default=math.inf)
        too_wide = {row.design for row in self.rows if row.estimator == "hajek" and (row.ci_width or 0) > widest}
        sound = [
            row for row in self._sound(coins) if row.design not in too_wide and not DESIGNS[_name(row)].NEEDS_TRUTH
        ]
        if not all(tails and tails < HEAVY_TAILS for tails in spreads.kurtosis):
            sound = [row for row in sound if _name(row) in SAFE_WITH_RARE_EVENTS] or sound

        def saving_of(row: DesignRow) -> float:
            return _saving(row.t_var + 2 * row.t_var_se, spreads)

        best = max(sound, key=lambda row: saving_of(row) + SAFE_DESIGN_MARGIN * _is(row, WAVES), default=None)
        fixed_saving = _saving(spreads.oracle_t_var, spreads)
        advice = self._advice(spreads.best_p, fixed_saving, differ and fixed_saving >= WORTHWHILE_SAVING)
        if best is not None:
            advice.design, advice.estimator, advice.saving = best.design, best.estimator, saving_of(best)
            advice.units_saved = round(saving_of(best) * best.units)
            advice.interval_saving = finite(self._over_welch(best, spreads))
            advice.adapt = differ and saving_of(best) >= WORTHWHILE_SAVING
        if best is not None and advice.adapt:
            advice.levers = [Lever("adapting", best.design, best.estimator, advice.interval_saving, advice.saving)]
            advice.command = self._init("--units", best.units, "--design", best.design)
        else:
            treated = min(max(round(100 * spreads.best_p), 2), 98) / 100
            advice.command = self._randomize([1 - treated, treated] if advice.fixed_split_pays else None, [])
        return advice

    def advise_roster(self, plain: DesignRow) -> DesignAdvice:
        steps = list(self._climb(plain))
        rows = [plain, *(row for _, row in steps)]
        by_interval = [1 - _width_ratio(row, plain) for row in rows]
        # The levers up to exact counts leave the variance as it is, and what the runs say otherwise is their noise.
        fixed, sampled = self.population.plain_t_vars
        unchanged = [plain, *(row for lever, row in steps if lever == "counts")]
        by_variance = [0.0 if row in unchanged or not sampled else (fixed - row.t_var) / sampled for row in rows]
        best, taken = rows[-1], {lever for lever, _ in steps}
        splits = [row for row in self.rows if _name(row) == BEST_SPLIT and row.estimator == best.estimator]
        fixed_saving = 1 - _width_ratio(splits[0], plain) if splits else math.nan
        advice = self._advice(1 - self.lineup.best_shares[0], fixed_saving, _name(best) == BEST_SPLIT)
        advice.design, advice.estimator, advice.adapt = best.design, best.estimator, bool(taken & {"waves", "adapting"})
        advice.saving = max(by_variance[-1] - 2 * best.t_var_se / (sampled or 1), 0.0)
        advice.units_saved, advice.interval_saving = round(advice.saving * best.units), finite(by_interval[-1])
        advice.levers = [
            Lever(
                lever,
                row.design,
                row.estimator,
                *(finite(each[n + 1] - each[n]) for each in (by_interval, by_variance)),
            )
            for n, (lever, row) in enumerate(steps)
        ]
        advice.not_shown = [part for part in ("block", "covariates") if part in self._given() - self.pilot.useful]
        advice.shares = (
            self.lineup.best_shares if _name(best) == BEST_SPLIT else None if advice.adapt else self.lineup.shares
        )
        advice.command, advice.analysis = self._commands(best, advice.shares)
        return advice

    def _climb(self, plain: DesignRow) -> Iterator[tuple[LeverName, DesignRow]]:
        """From the plain design, take each lever in turn that saves enough."""
        current, sound = plain, self._sound([plain])
        if "covariates" not in self.pilot.useful:
            sound = [row for row in sound if row.estimator != "lin"]
        if self.lineup.shares:  # the user's own split stands, whatever it costs
            given = [row for row in self.rows if _name(row) in ROSTER_DESIGNS]
            current = min(given, key=lambda row: (row.estimator == "lin", list(ROSTER_DESIGNS).index(_name(row))))
            yield "split", current
        for lever, least in LEAST_SAVING.items():
            rows = [row for row in sound if row is not current and self._pulls(lever, row, current)]
            best = min(rows, key=lambda row: _width_ratio(row, plain), default=None)
            if best and best.estimator != current.estimator:
                least = max(least, LEAST_SAVING["adjusting"])
            if best and 1 - _width_ratio(best, current) >= least:
                current = best
                yield lever, best

    def _pulls(self, lever: LeverName, row: DesignRow, current: DesignRow) -> bool:
        """Whether going from the current row to this one is that lever, and the pilot bears it out."""
        name, useful = _name(row), self.pilot.useful
        unequal = len(self.population.arms) > 2 or spreads_differ(self.pilot.arms)
        learning = DESIGNS.keys() - {BEST_SPLIT, WAVES} if row.design != COIN else set()
        return {
            "counts": name == "complete" and row.estimator == "hajek",
            "blocks": name == "blocked" and row.estimator == "hajek" and "block" in useful,
            "adjusting": row.estimator == "lin" and name in (_name(current), "complete"),
            "balancing": name == "balanced" and row.estimator == "lin",  # as `analyze --balance` adjusts
            "waves": name == WAVES and unequal,
            "split": name == BEST_SPLIT and unequal and _name(current) != WAVES,
            "adapting": name in learning and unequal and not DESIGNS[name].NEEDS_TRUTH,
        }[lever]

    def _sound(self, coins: Sequence[DesignRow]) -> list[DesignRow]:
        """The rows whose intervals cover about as well as the coin's."""
        least = min([1 - self.alpha, *(row.coverage for row in coins)]) - COVERAGE_SLACK
        varies = self.population.plain_t_vars[1] > 0
        return [row for row in self.rows if varies and row.coverage + 2 * row.coverage_se >= least]

    def _advice(self, best_p: float, fixed_saving: float, fixed_split_pays: bool) -> DesignAdvice:
        return DesignAdvice(
            units=self.population.units,
            best_p=best_p,
            best_fixed_saving=finite(fixed_saving),
            fixed_split_pays=fixed_split_pays,
            spreads_differ=spreads_differ(self.pilot.arms),
        )

    def _over_welch(self, row: DesignRow, spreads: PopulationRow) -> float:
        """The share of units saved for an interval as narrow as Welch's under a coin."""
        usual = -2 * NormalDist().inv_cdf(self.alpha / 2) * math.sqrt(2 * (spreads.s0**2 + spreads.s1**2) / row.units)
        return 1 - ((row.ci_width or math.nan) / usual) ** 2

    def _given(self) -> set[str]:
        return {name for name in ("block", "covariates") if getattr(self.population, name)}

    def _commands(self, best: DesignRow, shares: Sequence[float] | None) -> tuple[str, str | None]:
        """The one that assigns, and the one that analyses."""
        name, covariates = _name(best), _listed(self.columns.get("covariates"))
        balance = _listed(self.columns.get("balance")) or covariates
        parts = {"block": _listed(self.columns.get("block")), "cluster": _listed(self.columns.get("cluster"))}
        parts["balance"] = balance
        if name in (COIN, "complete"):
            del parts["block"]
        if name in (COIN, "complete", "blocked") or best.estimator != "lin":
            del parts["balance"]
        design = [word for part, columns in parts.items() for word in _option(part, columns)]
        adjusted = list(dict.fromkeys(covariates + balance)) if best.estimator == "lin" else []
        adjusting = _option("covariates", [column for column in adjusted if column not in parts.get("balance", ())])
        if name == WAVES:
            size = math.ceil(best.units / self.lineup.waves)
            waves = ["--batches", self.lineup.waves, "--batch-size", size, "--design", WAVES]
            return self._init(*waves, *design), _command("analyze", "trial", *adjusting)
        if name not in (COIN, BEST_SPLIT, *ROSTER_DESIGNS) or best.design.startswith(f"{COIN}:"):
            return self._init("--units", best.units, "--design", best.design), _command("analyze", "trial")
        analysis = _command("analyze", "assigned.csv", *self._control(), *design, *adjusting)
        return self._randomize(shares, design), analysis

    def _control(self) -> list[str]:
        """Unless its label says so, nothing in the assigned file tells which arm is the control."""
        arms = self.population.arms
        return [] if named_control(arms) == 0 else ["--control", arms[0]]

    def _init(self, *words: object) -> str:
        arms = self.population.arms
        return _command("init", "trial", "--arms", ",".join(arms), "--control", arms[0], *words)

    def _randomize(self, shares: Sequence[float] | None, design: Sequence[str]) -> str:
        split = []
        if shares:
            parts = whole_parts(shares, 100 * len(shares))
            split = ["--split", ",".join(map(str, parts) if parts else (f"{share:.4g}" for share in shares))]
        arms = ["--arms", ",".join(self.population.arms), *self._control()]
        return _command("randomize", "roster.csv", *arms, *split, *design, "-o", "assigned.csv")


def _command(*words: object) -> str:
    return shlex.join(["neyman", *map(str, words)])


def _listed(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def _option(name: str, columns: Sequence[str]) -> list[str]:
    return [f"--{name}", ",".join(columns)] if columns else []


def _saving(t_var: float, spreads: PopulationRow) -> float:
    """The share of units saved, when the units stand for a larger population.

    Sampling them adds the variance of the units' effects to both designs. The coin's total is then 2 (S0^2 + S1^2),
    and the saving no longer rests on rho, which no trial can show.
    """
    total = 2 * (spreads.s0**2 + spreads.s1**2)
    return (spreads.coin_t_var - t_var) / total if total else math.nan


def _width_ratio(row: DesignRow, other: DesignRow) -> float:
    """The units that the row needs for an interval as narrow as the other's, over the other's units."""
    return ((row.ci_width or math.inf) / (other.ci_width or math.nan)) ** 2


def _name(row: DesignRow) -> str:
    return row.design.partition(":")[0].strip().lower()


def _is(row: DesignRow, design: str) -> bool:
    return (_name(row), row.estimator) == (design, "hajek")
