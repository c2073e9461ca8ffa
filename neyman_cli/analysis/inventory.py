"""What went into an analysis: each arm's units and means, and every row that was left out, by reason."""

import numpy as np

from neyman_cli.estimators.sample import Sample
from neyman_cli.model.assignment import Assignment
from neyman_cli.results.result import Row, plain


class Inventory:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        unplaced = assignment.log.dropped if assignment.log else []
        self._rows = assignment.units + sum(entry.rows for entry in unplaced)
        self._dropped = [{**entry._asdict(), "outcome": None} for entry in unplaced]
        self.arms: list[Row] = []
        self.effective_units = assignment.counts  # the least over the outcomes

    def add(self, sample: Sample) -> None:
        sums, spread = sample.sums, sample.spread
        effective = sums.w**2 / np.where(sums.n > 0, sums.ww, 1.0)
        self.effective_units = np.minimum(self.effective_units, effective)
        columns = {
            "n": sums.n.astype(int),
            "missing": sample.missing.astype(int),
            "mean": sample.means + sample.origin,
            "sd": np.where(sums.n > 1, np.sqrt(spread.own), np.nan),
            "effective_n": effective,
        }
        for arm, *figures in zip(self._assignment.arms, *map(plain, columns.values()), strict=True):
            row = {"outcome": sample.name, "arm": arm, **dict(zip(columns, figures, strict=True))}
            self.arms.append(row)
            if row["missing"]:
                lost = {"reason": "missing outcome", "arm": arm, "rows": row["missing"], "outcome": sample.name}
                self._dropped.append(lost)

    @property
    def input(self) -> Row:
        """With several outcomes, a row counts as used if it has any of them."""
        log, used = self._assignment.log, self._assignment.units
        if log and any(row["missing"] for row in self.arms):
            unused = np.ones(used, bool)
            for values in log.outcomes.values():
                unused &= np.isnan(values)
            used -= int(np.count_nonzero(unused))
        return {"rows": self._rows, "used": used, "dropped": self._dropped}
