"""`guarded`, slower to leave one half.

A few outcomes can make one arm look quiet, as when all its ratings so far are the top one. The uneven weights that
follow cost a small trial more than the split can gain. So each arm starts with some outcomes of the common variance.
"""

from neyman_cli.core.specs import Parameter
from neyman_cli.designs import guarded

NAME, NEEDS_TRUTH = "cautious", False
SUMMARY = "Like guarded, but slower to leave an equal split. For small trials."
EVIDENCE = "simulation only"
PARAMETERS: dict[str, Parameter] = {}

BORROWED, FADING = 16.0, 10.0  # outcomes at first, and the outcomes seen by the time that has halved

configure, init, update = guarded.configure, guarded.init, guarded.update


def probability(state: guarded.GuardedState, centred: float, t: int) -> float:
    return guarded.padded_split(state, t, BORROWED * FADING / (FADING + state.n0 + state.n1))
