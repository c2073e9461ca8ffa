"""Which designs and estimators a simulation compares, and which of the two runners takes each pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neyman_cli.core.errors import NeymanError, check_choice, listing
from neyman_cli.core.specs import Spec, parse_spec
from neyman_cli.designs.arithmetic import neyman_shares
from neyman_cli.designs.registry import DESIGNS, ROSTER_DESIGNS
from neyman_cli.model.data import ArmSummary
from neyman_cli.model.randomization import shares_of
from neyman_cli.options.simulate import SimulateOptions
from neyman_cli.results.effect import PopulationRow
from neyman_cli.simulation.effect.jobs import Job
from neyman_cli.simulation.effect.one_by_one import OneByOne
from neyman_cli.simulation.effect.population import Population
from neyman_cli.simulation.effect.rosters import BEST_SPLIT, COIN, ROSTER_ESTIMATORS, WAVES, FromRoster
from neyman_cli.simulation.effect.sources import Source
from neyman_cli.simulation.effect.tallies import TALLIES
from neyman_cli.simulation.pilots import Pilot, spreads_differ

TWO_ARM_DESIGNS = ("bernoulli", "etc", "clip-ogd", "clip-ogd-auto", "guarded", "oracle")
TWO_ARM_ESTIMATORS = ("ht", "hajek")
PLAIN = Spec(COIN, COIN, {"p": 0.5})
USUAL_WAVES = 4
LEAST_SPREAD = 0.1  # of the largest, so that the best split starves no arm
SIMPLE_SPLIT_LOSS = 1.005
# What one unit in one run costs, in steps of the two-arm kernel. Fitting and balancing cost that for each two arms.
ROSTER_STEPS, TERM_STEPS, BALANCE_STEPS = 15, 8, 150


class Entry(NamedTuple):
    spec: Spec
    estimators: list[str]
    from_roster: bool


@dataclass(frozen=True)
class Lineup:
    entries: list[Entry]
    shares: list[float] | None  # of --split
    best_shares: list[float]
    waves: int
    minimize: bool
    terms: int  # of the covariates, roughly
    balances: bool

    @property
    def from_roster(self) -> bool:
        return any(entry.from_roster for entry in self.entries)

    @property
    def steps(self) -> int:
        """For one unit in one run."""

        def of_roster(entry: Entry) -> int:
            balanced = self.balances and entry.spec.name in (WAVES, BEST_SPLIT, "balanced")
            fitting = TERM_STEPS * (1 + self.terms) * ("lin" in entry.estimators)
            return ROSTER_STEPS * len(entry.estimators) + (fitting + BALANCE_STEPS * balanced) * (
                len(self.best_shares) // 2
            )

        return sum(of_roster(entry) if entry.from_roster else len(entry.estimators) for entry in self.entries)

    def jobs(self, population: Population) -> list[Job]:
        names = dict.fromkeys(name for entry in self.entries for name in entry.estimators)
        yardsticks = {name: population.spreads(name, name not in TALLIES or TALLIES[name].centred) for name in names}
        jobs: list[Job] = [
            self._from_roster(entry.spec, [yardsticks[name] for name in entry.estimators], population)
            for entry in self.entries
            if entry.from_roster
        ]
        for name, yardstick in yardsticks.items():
            for entry in self.entries:
                if not entry.from_roster and name in entry.estimators:
                    jobs.append(OneByOne.of(entry.spec, yardstick, population, self.minimize))
        return jobs

    def plain_job(self, population: Population) -> Job:
        """A fair coin with a difference in means, which every saving is counted against."""
        return FromRoster.of(PLAIN, [population.spreads()], population, None, 1, self.minimize)

    def _from_roster(self, spec: Spec, yardsticks: Sequence[PopulationRow], population: Population) -> Job:
        shares = {BEST_SPLIT: self.best_shares, WAVES: None, COIN: None}.get(spec.name, self.shares)
        if spec.name == COIN and spec.values["p"] != 0.5:
            shares = [1 - spec.values["p"], spec.values["p"]]
        return FromRoster.of(spec, yardsticks, population, shares, self.waves, self.minimize)


def line_up(options: SimulateOptions, table: Source, pilot: Pilot, arms: tuple[str, ...]) -> Lineup:
    has = _parts_of(table)
    obstacles = [f"{len(arms)} arms"] * (len(arms) > 2) + ["clusters"] * ("cluster" in has)
    obstacles += ["waves"] * bool(options.batches)
    methods = {name: DESIGNS[name].PARAMETERS if name in DESIGNS else {} for name in (*DESIGNS, *ROSTER_DESIGNS)}
    named = [parse_spec(text, "design", methods) for text in dict.fromkeys(options.design)]
    whole = bool(has or obstacles or options.split or any(spec.name in ROSTER_DESIGNS for spec in named))
    usual = _roster_designs(has, pilot, arms, options) if whole else TWO_ARM_DESIGNS
    specs = named or [parse_spec(name, "design", methods) for name in usual]
    for name in options.estimator:
        check_choice("--estimator", name, [*TALLIES, "lin"])
    if "lin" in options.estimator and "balance" not in has:
        raise NeymanError("The estimator lin needs --covariates.")
    estimators = list(dict.fromkeys(options.estimator)) or list(
        ROSTER_ESTIMATORS[: 1 + ("balance" in has)] if whole else TWO_ARM_ESTIMATORS
    )
    entries = [_entry(spec, estimators, whole, has, obstacles, bool(options.estimator)) for spec in specs]
    if not any(entry.spec.name in ROSTER_DESIGNS for entry in entries):
        options.refuse("split", because=f"it is for the designs {listing(ROSTER_DESIGNS)}")
    if not any(entry.from_roster for entry in entries):
        options.refuse("covariates", "balance", "block", because="these designs and estimators do not use them")
    in_waves = any(entry.from_roster and entry.spec.name == WAVES for entry in entries)
    covariates = [] if isinstance(table, ArmSummary) else list({**table.covariates, **table.balance}.values())
    return Lineup(
        entries,
        _given_shares(options, arms),
        best_shares(pilot, len(arms)),
        options.batches or (USUAL_WAVES if in_waves else 1),
        options.minimize,
        sum(len(getattr(column, "names", "x")) for column in covariates),
        "balance" in has,
    )


def best_shares(pilot: Pilot, arms: int) -> list[float]:
    """The Neyman split of the spreads that the pilot bears out, in small whole parts where those do as well."""
    spreads = np.array([arm.spread for arm in pilot.arms]) if spreads_differ(pilot.arms) else np.ones(arms)
    spreads = np.maximum(spreads / spreads.max(), LEAST_SPREAD)
    exact = np.array(neyman_shares(spreads.tolist()))
    for total in range(arms, 100 * arms):
        parts = np.maximum(np.round(exact * total), 1)
        if (exact**2 / parts).sum() * parts.sum() < SIMPLE_SPLIT_LOSS:
            break
    return (parts / parts.sum()).tolist()


def _parts_of(table: Source) -> set[str]:
    """Under the names of a `Randomization`'s fields."""
    if isinstance(table, ArmSummary):
        return set()
    parts = {"block": table.block, "cluster": table.cluster, "balance": table.balance or table.covariates}
    return {name for name, part in parts.items() if part}


def _roster_designs(has: set[str], pilot: Pilot, arms: tuple[str, ...], options: SimulateOptions) -> list[str]:
    names = [COIN, *(name for name, rule in ROSTER_DESIGNS.items() if has >= set(rule.NEEDS))]
    unequal = not math.isclose(max(best_shares(pilot, len(arms))), 1 / len(arms))
    return names + [BEST_SPLIT] * (unequal and not options.split) + [WAVES] * bool(options.batches)


def _entry(spec: Spec, estimators: list[str], whole: bool, has: set[str], obstacles: list[str], asked: bool) -> Entry:
    if spec.name in ROSTER_DESIGNS and not has >= set(ROSTER_DESIGNS[spec.name].NEEDS):
        needs = "--block" if "block" in ROSTER_DESIGNS[spec.name].NEEDS else "--covariates or --balance"
        raise NeymanError(f"The design {spec.name} needs {needs}.")
    draws_rosters = spec.name in (*ROSTER_DESIGNS, COIN, BEST_SPLIT, WAVES)
    others = [name for name in estimators if name not in ROSTER_ESTIMATORS]
    if whole and draws_rosters and not others:
        if spec.name == COIN and spec.values["p"] != 0.5 and any("arms" in each for each in obstacles):
            raise NeymanError(f"{spec.text} is for two arms. For more, give --design complete with a --split.")
        return Entry(spec, estimators, True)
    if others and (spec.name in ROSTER_DESIGNS or obstacles or "lin" in estimators):
        raise NeymanError(
            f"The estimator {others[0]} is simulated only for two arms that are assigned one unit at a time, without "
            f"covariates. Here, choose from: {listing(ROSTER_ESTIMATORS)}."
        )
    if obstacles or (asked and "lin" in estimators):
        raise NeymanError(
            f"The design {spec.name} assigns two arms one unit at a time, and is not simulated with "
            f"{listing(obstacles) or 'lin'}. Choose from: {listing([COIN, *ROSTER_DESIGNS, BEST_SPLIT, WAVES])}."
        )
    return Entry(spec, [name for name in estimators if name in TALLIES], False)


def _given_shares(options: SimulateOptions, arms: tuple[str, ...]) -> list[float] | None:
    if not options.split:
        return None
    shares = shares_of(options.split, arms)
    if not shares.all():
        raise NeymanError(
            f"--split gives '{arms[int(shares.argmin())]}' no units, so it has no effect to estimate. Leave that arm "
            "out, with --where or --outcomes."
        )
    return shares.tolist()
