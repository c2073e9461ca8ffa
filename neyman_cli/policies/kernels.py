"""The compiled loops over runs. Importing this module imports numba, so its callers do that on first use."""

from neyman_cli.core.arrays import Floats
from neyman_cli.core.compiling import compile_kernel
from neyman_cli.policies import quadrature, solver
from neyman_cli.policies.quadrature import Integral, beta_chances, expected_top
from neyman_cli.policies.solver import Task, search


def _chances(mean: Floats, sd: Floats, width: float, integral: Integral, sums: Floats, chances: Floats) -> None:
    for run in range(len(mean)):
        sums[run] = expected_top(mean[run], sd[run], width, integral)
        for arm in range(mean.shape[1]):
            chances[run, arm] = integral.by_mean[arm]


def _beta_chances(successes: Floats, failures: Floats, chances: Floats) -> None:
    for run in range(len(chances)):
        beta_chances(successes[run], failures[run], chances[run])


def _plans(states: Floats, floor: float, moves: int, integral: Integral, room: Floats, roots: Floats) -> None:
    for run in range(len(roots)):
        task = Task(states[0, run], states[1, run], states[2, run], states[3, run], floor, room[5], integral)
        search(task, moves, roots[run], room)


# Inlining spares the counting of references to arrays, which takes a third of the solver's time.
fill_chances = compile_kernel(_chances, [quadrature], inline=True)
fill_beta_chances = compile_kernel(_beta_chances, [quadrature], inline=True)
fill_plans = compile_kernel(_plans, [quadrature, solver], inline=True)
