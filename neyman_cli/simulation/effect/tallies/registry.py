"""For each estimator, the running sums that one simulated run keeps, and what follows from them.

CENTRED                                          whether the estimator ignores the outcome's origin
origins(means) -> (c0, c1)                       subtracted from the outcomes before `add` sees them
Sums                                             a named tuple of floats, all starting at 0
add(sums, t, y0, y1, treated, p) -> Sums         compiled into the kernel
measure(sums, population, alpha) -> Measured     on arrays over runs, by the formulas that `analyze` uses
"""

from types import ModuleType

from neyman_cli.simulation.effect.tallies import aipw, hajek, ht

TALLIES: dict[str, ModuleType] = {"ht": ht, "hajek": hajek, "aipw": aipw}
