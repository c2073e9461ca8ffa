"""A batch's split from the outcomes so far, by the same code that `allocate` and `simulate` run."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.designs import waves
from neyman_cli.live.cells import NEVER
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import LivePlan, Shares
from neyman_cli.live.traits import labels_of
from neyman_cli.model.data import BeliefTable
from neyman_cli.model.groups import one_for_each, sum_by
from neyman_cli.policies import policy_file
from neyman_cli.policies.beliefs import Cells
from neyman_cli.policies.evidence import Evidence, from_cells
from neyman_cli.policies.split import Request, advise, decide
from neyman_cli.results.allocate import Advice


def request_for(plan: LivePlan, batch_sizes: Sequence[int], seed: int = 0) -> Request:
    assert plan.policy
    assert plan.objective
    mean, sd, noise_sd = np.reshape(plan.prior, (-1, 3)).T
    return Request(
        arms=plan.arms,
        batch_sizes=tuple(batch_sizes),
        policy=plan.policy,
        floor=plan.floor or 0.0,
        objective=plan.objective,
        minimize=plan.minimize,
        seed=seed,
        prior=BeliefTable(arms=plan.arms, mean=mean, sd=sd, noise_sd=noise_sd) if plan.prior else None,
        trained=policy_file.parse(plan.trained_policy, "the trained policy") if plan.trained_policy else None,
        control=0 if plan.control_known else None,
        control_share=plan.control_share if plan.format > 1 else 0.0,
    )


def outcomes_of(ledger: Ledger, measure: str, start: int, stop: int) -> Floats:
    """Of units that have had their time: silence is the default outcome, and NaN is missing."""
    values, default = np.array(ledger.units.whole().values[measure][start:stop]), ledger.plan.default(measure)
    if default is not None:
        values[np.isnan(values)] = default
    values[values == NEVER] = np.nan
    return values


class Solver:
    """Keeps the sums of batches whose outcomes have not changed, so that a replay goes through each unit once."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._plan = ledger, ledger.plan
        self._sums = np.zeros((len(Cells._fields), 0, len(self._plan.arms)))
        self._others = np.zeros(0)  # in each batch, the outcomes that are neither 0 nor 1
        self._known, self._origin = 0, 0.0

    def split(self) -> Shares:
        """Of the batch that has just been opened. Past the plan, each batch is taken for the last."""
        plan, batch = self._plan, self._ledger.batch
        if not plan.policy:
            arm, _, outcome = self._observed(0, self._informing())
            return tuple(waves.next_shares(arm, outcome, len(plan.arms))[0].tolist())
        request = request_for(
            plan, plan.batch_sizes[batch - 1 :] or plan.batch_sizes[-1:], self._ledger.secret.tie_seed(batch)
        )
        return tuple(decide(request, self._evidence(request, batch - 1))[0].tolist())

    def advice(self) -> Advice | None:
        """On the planned units that are left, if there are any."""
        ledger = self._ledger
        sizes = list(filter(None, [ledger.batch_end - ledger.assigned, *self._plan.batch_sizes[ledger.batch :]]))
        if not self._plan.policy or ledger.assigned >= self._plan.units:
            return None
        request = request_for(self._plan, sizes)
        return advise(request, self._evidence(request, ledger.batch))

    def _informing(self) -> int:
        """A call that fills several batches has not stored its own units yet."""
        return min(self._ledger.informing(), len(self._ledger.units.whole().cells["arm"]))

    def _evidence(self, request: Request, batches: int) -> Evidence:
        ledger, arms, known = self._ledger, len(self._plan.arms), self._informing()
        batch_of, values = ledger.units.cells["batch"], ledger.units.values[self._plan.measures[0]]
        # Sums about the first outcome keep the digits of large ones. Rates, and a prior, need their own origin.
        origin = next((values[row] for row in range(known) if values[row] < NEVER), 0.0)
        origin = 0.0 if self._plan.prior or origin == 1 else origin
        sound = min(self._known, ledger.changed_from) if origin == self._origin and not self._plan.cluster else 0
        first = batch_of[sound - 1] - 1 if sound else 0
        arm, batch, outcome = self._observed(bisect_left(batch_of, first + 1, hi=known) if sound else 0, known)
        fresh = Cells.of_units((batch - first) * arms + arm, outcome - origin, (batches - first, arms))
        self._sums = np.concatenate([self._sums[:, :first], np.array(fresh)], axis=1)
        others = np.bincount(batch[(outcome != 0) & (outcome != 1)] - first, minlength=batches - first)
        self._others = np.concatenate([self._others[:first], others])
        self._known, self._origin, ledger.changed_from = known, origin, known
        return from_cells(Cells(*self._sums), not self._others.any(), request.frame)

    def _observed(self, start: int, stop: int) -> tuple[Ints, Ints, Floats]:
        """The arm, batch (from 0) and outcome of each unit that has one. A cluster counts once, with its mean."""
        cells, outcome = self._ledger.units.cells, outcomes_of(self._ledger, self._plan.measures[0], start, stop)
        seen = ~np.isnan(outcome)
        arm, batch = (np.array(cells[name][start:stop], np.int64)[seen] for name in ("arm", "batch"))
        if not self._plan.cluster:
            return arm, batch - 1, outcome[seen]
        found, cluster = np.unique(
            labels_of(cells[self._plan.cluster][start:stop], exact=True).codes[seen], return_inverse=True
        )
        means = sum_by(cluster, len(found), outcome[seen]) / sum_by(cluster, len(found))
        return one_for_each(cluster, len(found), arm), one_for_each(cluster, len(found), batch - 1), means
