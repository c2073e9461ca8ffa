"""What `randomize` drew."""

from neyman_cli.results.balance import ArmSize, BalanceRow
from neyman_cli.results.result import Record, TableResult


class RandomizeAsked(Record):
    seed: int
    balance: list[str] | None = None


class RandomizeResult(TableResult[RandomizeAsked], kw_only=True):
    command, main, asked_type = "randomize", "arms", RandomizeAsked
    arms: list[ArmSize]
    blocks: int | None
    balance: list[BalanceRow]
    analysis: str  # the command that fits the design
    titles: dict[str, str]  # variable labels, by column
