"""The commands of a live experiment. Those that scripts call in loops print bare lines."""

from functools import singledispatch

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Document
from neyman_cli.reporting.figures import percent
from neyman_cli.results import live

TIME_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


@singledispatch
def describe(result: object) -> Document:
    raise TypeError(type(result))


@describe.register
def _init(result: live.InitResult) -> Document:
    plan = result.asked
    arms = listing([f"{plan.arms[0]} (the control)", *plan.arms[1:]])
    return Document(
        "A new experiment",
        [
            f"Made {plan.folder}, for {_size(plan)} in the arms {arms}.",
            " ".join(filter(None, [rule_sentence(plan), grouping_sentence(plan), window_sentence(plan)])),
            "Its experiment.toml holds the secret seed: keep it private, and back it up.",
            f"Next: neyman assign {plan.folder} {'--from ROSTER' if grouping_sentence(plan) else 'UNIT'}",
        ],
    )


@describe.register
def _assign(result: live.AssignResult) -> Document:
    rows = result.assignments
    if len(rows) == 1 and not result.asked.roster:
        return Document("Assignments", [rows[0].arm])
    return Document("Assignments", [f"{row.unit}\t{row.arm}" for row in rows])


@describe.register
def _record(result: live.RecordResult) -> Document:
    counts = result.outcomes[0]
    others = {"corrected": counts.corrected, "missing for good": counts.missing, "known already": counts.unchanged}
    rest = "".join(f"; {amount:,} {text}" for text, amount in others.items() if amount)
    return Document("Outcomes", [f"Recorded {_some(counts.new, 'new outcome')}{rest}."])


@describe.register
def _audit(result: live.AuditResult) -> Document:
    found = result.audit[0]
    replayed = f"{_some(found.assignments, 'assignment')} and {_some(found.entries, 'outcome row')}"
    if found.passed and found.losses:
        return Document("Audit", [f"Passed, apart from the lost rows: the {replayed} that are left replay."])
    if found.passed:
        return Document("Audit", [f"Passed: {replayed} replay exactly, with every probability and draw."])
    place = f"{found.file}, line {found.line}" if found.line else found.file
    return Document("Audit", [f"The audit stops at {place}."])


@describe.register
def _export(result: live.ExportResult) -> Document:
    log, output = result.log[0], result.asked.output
    content = f"{_some(log.units, 'unit')}, {log.with_outcome:,} of them with an outcome"
    return Document("Export", [f"Wrote {output}: {content}." if output else f"The log has {content}."])


def _size(plan: live.PlanShown) -> str:
    batches = len(plan.batch_sizes)
    return _some(plan.units, "unit") + (f" in {batches:,} batch{'es' * (batches > 1)}" if batches else "")


def rule_sentence(plan: live.PlanShown) -> str:
    if plan.design:
        return f"The design is {plan.design}."
    if not plan.policy:
        return f"The shares are fixed at {listing(percent(share) for share in plan.split)}."
    goal = "lowest" if plan.minimize else "highest"
    floor = f" Every arm keeps a chance of at least {100 * plan.floor:.3g}%." if plan.floor else ""
    share = f"at least {percent(plan.control_share)}" if plan.control_share else "enough units to confirm a winner"
    control = f" The control keeps {share}." if plan.control_known and plan.control_share != 0 else ""
    return f"The policy is {plan.policy}, and the best arm has the {goal} outcomes.{floor}{control}"


def grouping_sentence(plan: live.PlanShown) -> str:
    parts = [
        f"Each {plan.cluster} gets one arm." * bool(plan.cluster),
        f"Arms are drawn within each {' and '.join(plan.block)}." * bool(plan.block),
        f"The draw balances {listing(plan.balance)}." * bool(plan.balance),
    ]
    return " ".join(filter(None, parts))


def window_sentence(plan: live.PlanShown) -> str:
    if not (window := plan.window):
        return ""
    name, seconds = next((name, seconds) for name, seconds in TIME_UNITS.items() if window % seconds == 0)
    defaults = listing(f"{value:g} for {measure}" for measure, value in plan.defaults)
    silence = f"silence until then counts as {defaults}" if defaults else "an outcome that has not come is then missing"
    return f"A unit counts {_some(window // seconds, name)} after it is assigned, and {silence}."


def _some(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"
