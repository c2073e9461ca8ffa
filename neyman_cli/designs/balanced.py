"""Matched groups, with the arms given out so that what differences remain cancel. See `matching` and `walk`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neyman_cli.model.randomization import Randomization

NAME, NEEDS = "balanced", ("balance",)
SUMMARY = "Exact counts, with units matched and balanced on baseline columns."
EVIDENCE = "simulation only"


def narrowed(design: "Randomization") -> "Randomization":
    return design
