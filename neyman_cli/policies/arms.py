"""Agree on one list of arms among the data, the beliefs and --arms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Ints
from neyman_cli.core.errors import NeymanError, check_range, listing
from neyman_cli.model.data import ArmSummary, BeliefTable, Log, PotentialOutcomes
from neyman_cli.tables.arms import MAX_ARMS


def arm_names(
    asked: int | Sequence[str], table: Log | ArmSummary | None, prior: BeliefTable | None
) -> tuple[tuple[str, ...], BeliefTable | None]:
    """All the arms, and the prior in their order."""
    names = _asked_names(asked) if asked else prior.arms if prior else table.arms if table else ()
    if table:
        _refuse_unknown(table.arms, table.source, names, "--arms" if asked or not prior else prior.source)
    if len(names) < 2:
        raise NeymanError(f"There is only the arm {listing(names)}. Name all the arms with --arms, as in --arms a,b.")
    return names, prior and in_order(prior, names, "--arms")


def in_order(prior: BeliefTable, names: Sequence[str], source: str) -> BeliefTable:
    """The beliefs about exactly the arms that `source` names."""
    _refuse_unknown(names, source, prior.arms, prior.source)
    _refuse_unknown(prior.arms, prior.source, names, source)
    order = np.argsort(places(prior, names))
    return replace(prior, arms=tuple(names), mean=prior.mean[order], sd=prior.sd[order], noise_sd=prior.noise_sd[order])


def places(table: Log | ArmSummary | PotentialOutcomes | BeliefTable, names: Sequence[str]) -> Ints:
    """Where each of the table's arms stands among `names`."""
    place = {name: index for index, name in enumerate(names)}
    return np.array([place[name] for name in table.arms], dtype=np.int64)


def numbered(count: int) -> tuple[str, ...]:
    check_range("The number of --arms", count, 2, MAX_ARMS)
    return tuple(str(number) for number in range(1, count + 1))


def _asked_names(asked: int | Sequence[str]) -> tuple[str, ...]:
    if isinstance(asked, int):
        return numbered(asked)
    names = tuple(str(name).strip() for name in (asked.split(",") if isinstance(asked, str) else asked))
    if len(names) == 1 and names[0].isdecimal() and len(names[0]) < 20:
        return numbered(int(names[0]))
    check_range("The number of --arms", len(names), 2, MAX_ARMS)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise NeymanError(f"--arms names {listing(repeated)} more than once. Name each arm once.")
    return names


def _refuse_unknown(names: Sequence[str], source: str, known: Sequence[str], known_source: str) -> None:
    if unknown := sorted(set(names) - set(known)):
        raise NeymanError(
            f"Unknown arm {listing(map(repr, unknown))}: {source} has it, but {known_source} has only "
            f"{listing(known)}. Check the spelling, or add it there."
        )
