"""`export`: the experiment as one table in the log shape."""

import shlex
from typing import Any

import numpy as np

from neyman_cli.commands.command import command
from neyman_cli.live.batches import outcomes_of
from neyman_cli.live.cells import NEVER
from neyman_cli.live.folder import open_folder
from neyman_cli.live.ledger import Ledger
from neyman_cli.live.logs import held_back, why_incomplete
from neyman_cli.live.traits import groups_of, typed_traits
from neyman_cli.model.data import Labels
from neyman_cli.options.live import ExportOptions
from neyman_cli.results.live import Exported, ExportResult
from neyman_cli.tables.arms import named_control
from neyman_cli.tables.labels import natural_key


@command(ExportOptions)
def export(options: ExportOptions) -> ExportResult:
    """One row for each unit, with its latest outcomes and every arm's probability. The seed is not in it.

    Example:
        neyman.export("trial").to_frame()
    """
    with open_folder(options.folder) as folder:
        ledger = folder.whole()
    table, notes = _table(ledger), folder.notes + held_back(ledger, options.folder)
    if needed := _analysis_options(ledger, table.get("cluster") if ledger.assigned else None):
        notes.append(f"The log does not show the plan. To analyse it as the folder is, give {shlex.join(needed)}")
    summary = Exported(ledger.assigned, int(np.count_nonzero(~np.isnan(table[ledger.plan.measures[0]]))))
    recorded = options.recorded() | {"output": ", ".join(map(str, options.recorded("output")["output"] or ())) or None}
    return ExportResult(options=recorded, log=[summary], notes=notes).holding(table)


def _table(ledger: Ledger) -> dict[str, Any]:
    plan, cells = ledger.plan, ledger.units.cells
    table = {"unit": cells["unit"], **({"batch": np.asarray(cells["batch"])} if plan.batch_sizes else {})}
    table["arm"] = Labels(np.asarray(cells["arm"]), plan.arms)
    for measure in plan.measures:
        due = ledger.due(measure)
        recent = np.array(ledger.units.values[measure][due:])
        table[measure] = np.concatenate(
            [outcomes_of(ledger, measure, 0, due), np.where(recent < NEVER, recent, np.nan)]
        )
    table |= {name: np.asarray(cells[name]) for name in plan.share_columns}
    groups = zip(("block", "cluster"), groups_of(ledger, cells), strict=True)
    table |= {name: labels for name, labels in groups if labels}
    table |= {name: column for name, column in typed_traits(ledger, cells, plan.traits).items() if name not in table}
    for measure in plan.measures if why_incomplete(ledger) else ():
        table[f"{measure}_too_recent"] = (np.arange(ledger.assigned) >= ledger.due(measure)).astype(np.int8)
    return table


def _analysis_options(ledger: Ledger, cluster: Labels | None) -> list[str]:
    plan, in_order = ledger.plan, sorted(ledger.plan.arms, key=natural_key)
    words = ["--control", plan.arms[0]] * (in_order[named_control(in_order) or 0] != plan.arms[0])
    for outcome in plan.outcomes if plan.outcomes != ("outcome",) else ():
        words += ["--outcome", outcome]
    for name in plan.balance:
        words += ["--balance", f"{name}:as=category" if name in plan.categories else name]
    if why_incomplete(ledger):
        draws = len(cluster.names) / ledger.assigned if cluster else 1  # a file's plan counts clusters
        words += ["--sequential", "--planned-units", str(max(round(plan.units * draws), 1))]
        words += ["--planned-batches", str(len(plan.batch_sizes))] * bool(plan.batch_sizes)
    return words + ["--minimize"] * plan.minimize
