"""Which arms are compared: each with the control, the pairs of `--compare`, and the terms of a factorial design."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError, listing
from neyman_cli.core.specs import split_list
from neyman_cli.inference.estimate import Contrasts
from neyman_cli.results.analyze import Comparison


class Heading(NamedTuple):
    arm: str
    control: str
    kind: Comparison


class NamedContrasts(NamedTuple):
    """Contrasts that can be estimated together, with a heading for each."""

    contrasts: Contrasts
    headings: list[Heading]

    @property
    def against_control(self) -> "NamedContrasts":
        count = sum(heading.kind == "control" for heading in self.headings)
        return NamedContrasts(self.contrasts.take(slice(count)), self.headings[:count])


class _Term(NamedTuple):
    """One level of a factor against its first."""

    factor: str
    name: str
    control: str
    signs: Floats  # for each arm: 1 at the level, -1 at the first level, else 0


def arm_pairs(arms: tuple[str, ...], compare: Sequence[str]) -> list[tuple[int, int]]:
    """The codes of (arm, control): each arm with the control, then what `--compare A,B` adds."""
    codes = [_code_of(name, arms) for text in compare for name in split_list(text, arms, "--compare")]
    if len(codes) % 2:
        raise NeymanError(f"--compare takes two arms, as in A,B, and may be repeated. The arms are: {listing(arms)}.")
    asked = list(dict.fromkeys(zip(codes[1::2], codes[::2], strict=True)))
    for arm, control in asked:
        if control in (0, arm):
            why = "it names one arm twice" if control == arm else "every arm is compared with the control already"
            raise NeymanError(f"--compare {arms[control]},{arms[arm]} would have no effect: {why}.")
    return [(arm, 0) for arm in range(1, len(arms))] + asked


def of_pairs(arms: tuple[str, ...], pairs: list[tuple[int, int]]) -> NamedContrasts:
    headings = [Heading(arms[arm], arms[control], "pair" if control else "control") for arm, control in pairs]
    return NamedContrasts(Contrasts.pairs(pairs), headings)


def factorial(factors: Mapping[str, Sequence[str | None]]) -> Iterator[NamedContrasts]:
    """Main effects and two-way interactions, each the plain average over the other factors' levels.

    `factors` gives each arm's level of each factor. There are none unless every combination is an arm.
    """
    cells = math.prod(len(set(levels)) for levels in factors.values())
    if len(factors) < 2 or any(len(levels) != cells for levels in factors.values()):
        return
    terms = [term for factor, levels in factors.items() for term in _terms(factor, levels)]
    for term in terms:
        yield _single(2 * term.signs, Heading(f"{term.name} (main effect)", term.control, "main effect"))
    for one, other in combinations(terms, 2):
        if one.factor != other.factor:
            heading = Heading(f"{one.name} x {other.name}", "the sum of their effects", "interaction")
            yield _single(4 * one.signs * other.signs, heading)


def _terms(factor: str, levels: Sequence[str | None]) -> Iterator[_Term]:
    first, *others = dict.fromkeys(levels)
    of_arm = np.array(levels, object)
    for level in others:
        name = factor if len(others) == 1 else f"{factor}={level}"
        yield _Term(factor, name, f"no {factor}", 1.0 * (of_arm == level) - (of_arm == first))


def _single(weights: Floats, heading: Heading) -> NamedContrasts:
    return NamedContrasts(Contrasts.of_matrix(weights[None] / np.count_nonzero(weights)), [heading])


def _code_of(name: str, arms: tuple[str, ...]) -> int:
    found = [arms.index(name)] if name in arms else [i for i, arm in enumerate(arms) if arm.lower() == name.lower()]
    if len(found) != 1:
        raise NeymanError(f"--compare names '{name}', but there is no such arm. The arms are: {listing(arms)}.")
    return found[0]
