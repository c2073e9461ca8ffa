"""Any table as a population, with sentences on how that came about."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.seeds import generator
from neyman_cli.model.data import ArmSummary, Labels, Log, PotentialOutcomes
from neyman_cli.model.groups import rows_by
from neyman_cli.model.inferring import infer
from neyman_cli.options.impute import ASSUMPTIONS, MAX_CELLS, Recipe
from neyman_cli.simulation.effect.population import Population, compact
from neyman_cli.simulation.imputation import impute_log
from neyman_cli.simulation.pilots import Observed, Pilot, covariate_basis, within_blocks

DEFAULT_SUMMARY_UNITS = 1_000_000  # at most
LARGE_BLOCK = 20  # units on average; smaller blocks are kept whole, and their means say little

Source = Log | ArmSummary | PotentialOutcomes


class Populated(NamedTuple):
    population: Population
    origin: list[str]  # empty if the file held every outcome


def units_in(table: Source) -> int:
    """The size of the population, unless another is asked for."""
    if isinstance(table, ArmSummary):
        return min(int(table.n.sum()), DEFAULT_SUMMARY_UNITS)
    return int(np.count_nonzero(~np.isnan(table.outcome))) if isinstance(table, Log) else table.values.shape[1]


def populate(table: Source, pilot: Pilot, arms: tuple[str, ...], units: int, seed: int) -> Populated:
    """At least `units` units, in their order of arrival. `arms` are the table's, unless it is a survey."""
    if len(arms) * units > MAX_CELLS:
        raise NeymanError(f"--units must be at most {MAX_CELLS // len(arms):,}, not {units:,}.")
    if isinstance(table, ArmSummary):
        return _from_summary(table, units, seed)
    if isinstance(table, Log):
        return _from_log(table, pilot, arms, units, seed)
    if units > table.values.shape[1]:
        raise NeymanError(
            f"--units {units:,} is more than the {table.values.shape[1]:,} rows of {table.source}. "
            "`neyman impute --units` makes a longer table from a log."
        )
    copy = np.zeros(table.values.shape[1], np.intp) if table.copy is None else table.copy - table.copy.min()
    return _with_new_copies(Populated(_units_of(table, arms, table.values), []), copy, pilot, seed)


def shuffled(population: Population, seed: int) -> Population:
    """In random order, so that the first rows are a trial of their own."""
    groups, rng = kept_together(population), generator(seed, "shuffle")
    if groups is None:
        return population.take(rng.permutation(population.units))
    return population.take(np.argsort(rng.permutation(len(groups.names))[groups.codes], kind="stable"))


def kept_together(population: Population) -> Labels | None:
    """What a smaller trial takes whole: small blocks, else clusters."""
    block = population.block
    return block if block and not _are_large(block) else population.cluster


def _are_large(block: Labels) -> bool:
    return len(block.codes) >= LARGE_BLOCK * len(block.names)


def _units_of(table: Log | PotentialOutcomes, arms: tuple[str, ...], values: Floats) -> Population:
    covariates = {**table.covariates, **table.balance}
    return Population(arms, values, table.block, table.cluster, covariates, table.balance or table.covariates)


def _from_log(log: Log, pilot: Pilot, arms: tuple[str, ...], units: int, seed: int) -> Populated:
    log = _in_arrival_order(log)
    rows, fitted = len(log.arm), _fitted(log, pilot)
    unordered = (not log.is_survey and _is_monotone(log.arm)) or _is_monotone(log.outcome)
    grouped, longer = bool(log.block or log.cluster), units > rows
    recipe = Recipe(
        units=units if longer and not grouped else None,
        copies=math.ceil(units / rows) if grouped else None,
        shuffle=unordered and not grouped,
        seed=seed,
    )
    left = log if fitted is None else replace(log, outcomes={"left": log.outcome - fitted[log.arm, np.arange(rows)]})
    imputed = impute_log(left, recipe)
    values = imputed.values if fitted is None else imputed.values + fitted[:, imputed.rows]
    population = _units_of(log, arms, np.zeros((0, rows))).take(imputed.rows)
    population = replace(population, values=np.repeat(values, len(arms), axis=0) if log.is_survey else values)

    if log.is_survey:
        origin = [f"The file has no arms, so it is taken as a baseline survey, for {len(arms)} arms with no effect."]
    else:
        assumption = ASSUMPTIONS["quantile"] if fitted is None else "a unit keeps its rank among units like it"
        origin = [f"Each unit's unseen outcome was imputed by the quantile method, assuming that {assumption}."]
    origin += [f"The trial was repeated to reach {units:,} units."] * longer
    origin += ["The file is sorted, so its rows were shuffled."] * unordered
    population, origin = _with_new_copies(Populated(population, origin), imputed.copy, pilot, seed)
    return Populated(shuffled(population, seed) if grouped and (unordered or longer) else population, origin)


def _in_arrival_order(log: Log) -> Log:
    """The rows that have an outcome, batch by batch, and with each cluster where it first appears."""
    rows, batch = np.flatnonzero(~np.isnan(log.outcome)), infer(log).batch
    if batch:
        rows = rows[np.argsort(batch.codes[rows], kind="stable")]
    if log.cluster:
        _, first, codes = np.unique(log.cluster.codes[rows], return_index=True, return_inverse=True)
        rows = rows[np.argsort(first[codes], kind="stable")]
    return log if np.array_equal(rows, np.arange(len(log.arm))) else log.take(rows)


def _is_monotone(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _fitted(log: Log, pilot: Pilot) -> Floats | None:
    """Arms x rows of what blocks and covariates predict, if anything.

    Ranks are then taken among the residuals. Taken among the outcomes, they would carry the predictability of a quiet
    arm over to a noisy one.
    """
    seen = Observed.of(log)
    block = seen.block if "block" in pilot.useful and log.block and _are_large(log.block) else None
    if pilot.binary or log.is_survey or (block is None and "covariates" not in pilot.useful):
        return None
    centred = seen.outcome - np.array([arm.mean for arm in pilot.arms])[seen.arm]
    basis = covariate_basis(seen.covariates if "covariates" in pilot.useful else {}, block, len(centred))
    residuals = within_blocks(centred, block) - (basis @ centred) @ basis
    fitted = np.tile(centred - residuals, (len(seen.arms), 1))
    for arm, rows in enumerate(rows_by(seen.arm, len(seen.arms))):
        if len(basis) and len(rows) > 2 * len(basis) + 2:
            own, left = basis[:, rows] - basis[:, rows].mean(axis=1, keepdims=True), residuals[rows]
            slopes = np.linalg.lstsq(own.T, left, rcond=1e-6)[0]
            fitted[arm] += _real_part(slopes @ own, left, 2 * len(basis)) * (slopes @ basis)
    return fitted


def _real_part(fit: Floats, outcome: Floats, terms: float) -> float:
    """The share of the fit's variance beyond what so many terms would find in noise."""
    explained = float(fit @ fit)
    noise = (float(outcome @ outcome) - explained) / max(len(outcome) - terms, 1)
    return max(1 - terms * noise / explained, 0.0) if explained else 0.0


def _with_new_copies(made: Populated, copy: Ints, pilot: Pilot, seed: int) -> Populated:
    """Copies of a trial as new blocks, clusters and units.

    A design could match a unit with its own copy, and a regression would find the pilot's noise again in each. So the
    covariates keep only their real part, and the residuals get random signs.
    """
    population, copies = made.population, int(copy.max()) + 1
    if copies == 1:
        return made
    block, cluster = (
        each and compact(each.codes.astype(np.int64) * copies + copy) for each in (population.block, population.cluster)
    )
    population = replace(population, block=block, cluster=cluster)
    if not population.covariates:
        return Populated(population, made.origin)
    codes = block.codes if block else None
    basis = covariate_basis(population.covariates, codes, population.units)
    groups = block.codes if block else cluster.codes if cluster else np.arange(population.units)
    signs = generator(seed, "signs").choice([-1.0, 1.0], int(groups.max()) + 1)[groups]
    terms = (pilot.terms * population.units / len(cluster.names) if cluster else len(basis)) * copies
    values = []
    for outcome in population.values:
        centred = within_blocks(outcome, codes)
        fit = (basis @ centred) @ basis
        real = fit * math.sqrt(_real_part(fit, centred, terms) if "covariates" in pilot.useful else 0.0)
        left = centred - fit
        left *= math.sqrt(float(centred @ centred - real @ real) / (float(left @ left) or math.inf))
        values.append(outcome - centred + real + signs * left)
    sentence = "What the covariates do not predict was drawn anew for each copy, so that no unit meets its twin."
    return Populated(replace(population, values=np.array(values)), [*made.origin, sentence])


def _from_summary(summary: ArmSummary, units: int, seed: int) -> Populated:
    from scipy.special import ndtri

    ranks = (generator(seed, "summary").permutation(units) + 0.5) / units
    normal = ndtri(ranks)
    values = np.empty((len(summary.arms), units))
    for arm, name in enumerate(summary.arms):
        n, mean, sd = summary.pooled(arm)
        if n < 2:
            raise NeymanError(f"{summary.source}: too few units. The arm '{name}' has {n} and needs at least 2.")
        values[arm] = ranks < mean if summary.binary else mean + sd * normal / normal.std()
    shape = "0/1 outcomes at each arm's rate" if summary.binary else "normal outcomes with each arm's mean and sd"
    origin = f"The summary was expanded to {shape}, assuming that {ASSUMPTIONS['quantile']}."
    return Populated(Population(summary.arms, values), [origin])
