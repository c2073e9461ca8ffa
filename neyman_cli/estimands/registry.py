"""The estimands that a key of `--outcome` asks for. Without one, it is the mean."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, Self

from neyman_cli.core.arrays import Floats
from neyman_cli.core.outcomes import Outcome
from neyman_cli.estimands import quantile, ratio
from neyman_cli.estimands.estimand import Estimand


class KeyedEstimand(Estimand, Protocol):
    key: ClassVar[str]  # a field of `Outcome`

    @classmethod
    def of(cls, setting: Any, numbers: Mapping[str, Floats]) -> Self:
        """From the key's value. `numbers` holds the columns that keys name."""

    def definition(self, asked: Outcome) -> str: ...

    def pooled(self, values: Floats, weights: Floats) -> Floats:
        """For a randomization test: a column, made without the arms, whose mean differs where the estimand does."""


KEYED: tuple[type[KeyedEstimand], ...] = (
    ratio.Ratio,
    quantile.Quantile,
)


def asked_for(asked: Outcome, numbers: Mapping[str, Floats]) -> KeyedEstimand | None:
    return next((kind.of(setting, numbers) for kind in KEYED if (setting := getattr(asked, kind.key))), None)
