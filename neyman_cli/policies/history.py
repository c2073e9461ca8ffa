"""The outcomes so far, reduced to sums for each batch and arm."""

from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, Ints


class Cells(NamedTuple):
    """Sums for one batch (runs x arms) or for several (batches x arms). An empty cell holds zeros."""

    n: Floats
    mean: Floats
    squares: Floats  # of the outcomes' distances from the cell's mean
    fourths: Floats

    @classmethod
    def of_units(cls, cell: Ints, values: Floats, shape: tuple[int, int]) -> "Cells":
        """`cell` is each unit's place in the flattened shape."""
        size = shape[0] * shape[1]
        n = np.bincount(cell, minlength=size).astype(float)
        mean = np.bincount(cell, values, size) / np.maximum(n, 1)
        mean += np.bincount(cell, values - mean[cell], size) / np.maximum(n, 1)  # so that a constant cell has no spread
        squared = np.square(values - mean[cell])
        sums = n, mean, np.bincount(cell, squared, size), np.bincount(cell, squared**2, size)
        return cls._make(part.reshape(shape) for part in sums)

    @classmethod
    def of_rates(cls, n: Floats, rate: Floats) -> "Cells":
        spread = rate * (1 - rate)
        return cls(n, rate, n * spread, n * spread * (1 - 3 * spread))


class History:
    """Totals by run and arm, and the cells' counts and means by batch, with room for `batches` of them."""

    def __init__(self, runs: int, arms: int, batches: int) -> None:
        self.batches = 0
        self.units, self.sums, self.squares, self.fourths = np.zeros((4, runs, arms))
        self._n, self._mean = np.empty((2, runs, batches, arms))

    @classmethod
    def of(cls, cells: Cells) -> "History":
        """The history of one experiment, from cells that are batches x arms."""
        batches, arms = cells.n.shape
        history = cls(1, arms, batches)
        history.batches = batches
        history._n[0], history._mean[0] = cells.n, cells.mean
        history.units[0], history.sums[0] = cells.n.sum(axis=0), (cells.n * cells.mean).sum(axis=0)
        history.squares[0], history.fourths[0] = cells.squares.sum(axis=0), cells.fourths.sum(axis=0)
        return history

    def add(self, cells: Cells) -> None:
        self._n[:, self.batches], self._mean[:, self.batches] = cells.n, cells.mean
        self.batches += 1
        self.units += cells.n
        self.sums += cells.n * cells.mean
        self.squares += cells.squares
        self.fourths += cells.fourths

    @property
    def n(self) -> Floats:
        return self._n[:, : self.batches]

    @property
    def mean(self) -> Floats:
        return self._mean[:, : self.batches]
