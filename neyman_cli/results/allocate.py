"""The result of `allocate`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from neyman_cli.results.result import Record, Result


class AllocateAsked(Record):
    policy: str
    minimize: bool
    outcome: list[str] | None = None
    control: str | None = None


class AllocationRow(Record):
    arm: str
    share: float
    units: int
    mean: float | None  # this, sd and noise_sd are None while there is nothing to go by
    sd: float | None
    p_best: float
    noise_sd: float | None
    n: int
    p_top_k: float | None = None


class AllocateState(Record):
    batch_sizes: Annotated[list[int], Meta(min_length=1)]
    batches_seen: int
    units_seen: int
    beliefs: Literal["given", "learned", "none"]


class Advice(Record):
    """Whether to go on. The figures are in the outcome's units, and None while there is nothing to go by."""

    stop: bool = False
    expected_loss: float | None = None  # of picking the leader now
    value_of_rest: float | None = None  # what the remaining batches are expected to take off that loss
    leader: str | None = None
    reason: Literal["no data", "unlinked", "open", "unconfirmed", "settled"] = "no data"


class AllocateResult(Result[AllocateAsked], kw_only=True):
    command, main, asked_type = "allocate", "allocation", AllocateAsked
    allocation: Annotated[list[AllocationRow], Meta(min_length=2)]
    state: AllocateState
    advice: Advice = field(default_factory=Advice)
