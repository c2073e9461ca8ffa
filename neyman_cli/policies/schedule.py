"""The sizes of the batches, from the options that give them."""

from collections.abc import Sequence

from neyman_cli.core.errors import NeymanError, check_range

MAX_BATCHES = 1000
MAX_BATCH_SIZE = 10**12


def batch_plan(
    count: int | None, size: int | None, sizes: Sequence[int], default: tuple[int, int], option: str = "--batches"
) -> tuple[int, ...]:
    """`default` is the count and size to assume, and `option` is the name of the count."""
    if len(sizes):
        if size is not None or count not in (None, len(sizes)):
            raise NeymanError(f"Give either --batch-sizes, or {option} and --batch-size, but not both.")
        check_sizes(sizes)
        return tuple(map(int, sizes))
    count, size = default[0] if count is None else count, default[1] if size is None else size
    _check_whole(option, count, MAX_BATCHES)
    _check_whole("--batch-size", size, MAX_BATCH_SIZE)
    return (int(size),) * int(count)


def check_sizes(sizes: Sequence[int]) -> None:
    check_range("The number of batches", len(sizes), 1, MAX_BATCHES)
    for size in sizes:
        _check_whole("Each of --batch-sizes", size, MAX_BATCH_SIZE)


def plan_options(sizes: Sequence[int], option: str = "batches") -> dict[str, int | list[int]]:
    """The shortest options that give these sizes."""
    return {option: len(sizes), "batch_size": sizes[0]} if len(set(sizes)) == 1 else {"batch_sizes": list(sizes)}


def describe_plan(sizes: Sequence[int]) -> str:
    batches = "1 batch" if len(sizes) == 1 else f"{len(sizes):,} batches"
    low, high = min(sizes), max(sizes)
    return f"{batches} of {low:,} units" if low == high else f"{batches} of {low:,} to {high:,} units"


def _check_whole(name: str, value: float, most: int) -> None:
    check_range(name, value, 1, most)
    if value != int(value):
        raise NeymanError(f"{name} must be a whole number, not {value}.")
