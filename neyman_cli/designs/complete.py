"""Complete randomization: each arm gets its exact count."""

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neyman_cli.model.randomization import Randomization

NAME, NEEDS = "complete", ()
SUMMARY = "Exact counts for each arm, drawn over the whole roster."
EVIDENCE = "published"


def narrowed(design: "Randomization") -> "Randomization":
    return replace(design, block=None, balance={})
