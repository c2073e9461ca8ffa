"""The blocks and clusters that a design-based analysis uses."""

from typing import NamedTuple

from neyman_cli.core.errors import NeymanError
from neyman_cli.model.data import Labels
from neyman_cli.model.randomization import Randomization


class Grouping(NamedTuple):
    block: Labels | None = None
    cluster: Labels | None = None
    weighted: bool = False  # whether probabilities differ inside the blocks, so that units need weights
    notes: tuple[str, ...] = ()


def find_grouping(design: Randomization, covariates: bool | None = None) -> Grouping:
    _check_nested(design)
    if covariates is None:  # until analysis passes it
        covariates = bool(design.log and design.log.covariates)
    block, notes = design.block, []
    if design.batch and _batches_matter(design, design.batch, covariates):
        block, notes = design.strata, [f"Arms are compared within each batch{' of each block' if block else ''}."]
    weighted = design.adaptive and (block is None or design.varies_within(block.codes))
    if weighted and block:
        notes = ["The probabilities differ within blocks, so units are weighted by them and the blocks are not used."]
    return Grouping(None if weighted else block, design.cluster, weighted, tuple(notes))


def _batches_matter(design: Randomization, batch: Labels, covariates: bool) -> bool:
    """Whether batches have to serve as blocks, because nothing else allows for shares that changed between them."""
    if design.straddler(batch.codes) is not None:
        return design.shares_shift if design.p_drawn is None else design.adaptive
    if design.block:
        return design.shares_shift if design.p_drawn is None else design.varies_within(design.block.codes)
    if design.p_drawn is None:
        return bool(design.cluster or covariates)
    return bool(design.cluster) and design.adaptive


def _check_nested(design: Randomization) -> None:
    if (name := design.straddler(design.arm)) is not None:
        raise NeymanError(
            f"Cluster '{name}' holds units of more than one arm. --cluster names the groups that were assigned whole; "
            "if units were assigned within these groups, give --block instead."
        )
    if design.block and (name := design.straddler(design.block.codes)) is not None:
        raise NeymanError(f"Cluster '{name}' lies in more than one block. Give each cluster an id of its own.")
