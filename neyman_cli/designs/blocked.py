"""Stratified randomization: exact counts in every block, and over all of them."""

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neyman_cli.model.randomization import Randomization

NAME, NEEDS = "blocked", ("block",)
SUMMARY = "Exact counts for each arm, in every block and overall."
EVIDENCE = "published"


def narrowed(design: "Randomization") -> "Randomization":
    return replace(design, balance={})
