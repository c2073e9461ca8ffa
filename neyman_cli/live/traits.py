"""The columns that units bring, from stored text to the blocks, clusters and balanced columns of a design."""

from collections.abc import Mapping, Sequence

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.designs.lottery import Lottery
from neyman_cli.live.cells import Texts, as_list
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.plan import Shares
from neyman_cli.model.data import Labels, crossed
from neyman_cli.model.randomization import Randomization


def labels_of(texts: Texts, exact: bool = False) -> Labels:
    """Numbered as they first appear. As in any table, letter case matters only to `exact` ids."""
    cells, numbers, names, codes = as_list(texts), dict[str, int](), list[str](), {"": -1}
    for name in filter(None, dict.fromkeys(cells)):
        codes[name] = numbers.setdefault(name if exact else name.casefold(), len(names))
        names += [name] * (codes[name] == len(names))
    return Labels(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), tuple(names))


def typed_traits(ledger: Ledger, cells: Mapping[str, Texts], names: Sequence[str]) -> dict[str, Floats | Labels]:
    typed: dict[str, Floats | Labels] = {}
    for name in names:
        labels = typed[name] = labels_of(cells[name], exact=name == ledger.plan.cluster)
        if ledger.numeric.get(name):
            typed[name] = np.array([*map(float, labels.names), np.nan])[labels.codes]
    return typed


def groups_of(ledger: Ledger, cells: Mapping[str, Texts]) -> tuple[Labels | None, Labels | None]:
    """The blocks and the clusters."""
    plan = ledger.plan
    block = crossed([labels_of(cells[name]) for name in plan.block]) if plan.block else None
    return block, labels_of(cells[plan.cluster], exact=True) if plan.cluster else None


def lottery_for(ledger: Ledger, rows: Sequence[int], traits: Mapping[str, list[str]], shares: Shares) -> Lottery:
    plan = ledger.plan
    cells = {name: list(map(traits[name].__getitem__, rows)) for name in plan.grouped_by}
    block, cluster = groups_of(ledger, cells)
    balance = typed_traits(ledger, cells, plan.balance)
    return Lottery.of(
        Randomization(
            arms=plan.arms, rows=len(rows), shares=np.array(shares), block=block, cluster=cluster, balance=balance
        )
    )
