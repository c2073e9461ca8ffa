"""The commands of a live experiment. Those that scripts call in loops print bare lines."""

from functools import singledispatch

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import count, interval, level, number, percent
from neyman_cli.results import live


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
            _rule(plan),
            "Its experiment.toml holds the secret seed: keep it private, and back it up.",
            f"Next: neyman assign {plan.folder} UNIT",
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
    if found.passed:
        return Document("Audit", [f"Passed: {replayed} replay exactly, with every probability and draw."])
    place = f"{found.file}, line {found.line}" if found.line else found.file
    return Document("Audit", [f"The audit stops at {place}, after {replayed} that replay."])


@describe.register
def _export(result: live.ExportResult) -> Document:
    log, output = result.log[0], result.asked.output
    content = f"{_some(log.units, 'unit')}, {log.with_outcome:,} of them with an outcome"
    return Document("Export", [f"Wrote {output}: {content}." if output else f"The log has {content}."])


@describe.register
def _status(result: live.StatusResult) -> Document:
    plan = result.plan
    missing = f", {result.missing:,} missing for good" if result.missing else ""
    progress = (
        f"{result.assigned:,} of {plan.units:,} planned units are assigned. "
        f"Outcomes: {result.recorded:,} recorded, {result.pending:,} pending{missing}."
    )
    tables = [_arms_table(result), *([_effects_table(result)] if result.estimates else [])]
    finding = [progress, " ".join(filter(None, [_rule(plan), _next_step(result)]))]
    return Document(f"Status of {result.asked.folder}", finding, tables, result.checks)


def _next_step(result: live.StatusResult) -> str:
    folder, batch = result.asked.folder, result.batch
    if result.complete:
        return f"The plan is complete: `neyman analyze {folder}` gives the final, narrower intervals."
    if result.assigned > result.plan.units:
        return "The experiment has gone past its plan."
    if result.assigned == result.plan.units:
        return f"If the pending outcomes will never come, run `neyman record {folder} --rest-missing`."
    if not batch:
        return ""
    name = f"batch {batch.number} of {len(result.plan.batch_sizes)}"
    if batch.split_fixed:
        return f"There is room for {batch.left:,} more in {name}."
    return f"The next unit opens {name} and fixes its split."


def _arms_table(result: live.StatusResult) -> Table:
    columns = ["assigned", "recorded", "pending", *(["missing"] if result.missing else [])]
    rows = [[arm.arm, *(count(getattr(arm, name)) for name in columns), percent(arm.p_next)] for arm in result.arms]
    caption = "Chance is that of the next unit. The checks count pending outcomes as missing."
    return Table("Units by arm", ["Arm", *map(str.capitalize, columns), "Chance"], rows, caption)


def _effects_table(result: live.StatusResult) -> Table:
    rows = [
        [row.arm, number(row.estimate, row.std_error, sign=True), interval(row.ci_low, row.ci_high, row.std_error)]
        for row in result.estimates
    ]
    caption = "Each interval is valid at any time, however often you look."
    return Table(
        f"Effects so far: arm minus {result.plan.arms[0]}",
        ["Arm", "Effect", f"{level(result.asked.alpha)} interval"],
        rows,
        caption,
    )


def _size(plan: live.PlanShown) -> str:
    batches = len(plan.batch_sizes)
    return _some(plan.units, "unit") + (f" in {batches:,} batch{'es' * (batches > 1)}" if batches else "")


def _rule(plan: live.PlanShown) -> str:
    if plan.design:
        return f"The design is {plan.design}."
    if plan.policy:
        goal = "lowest" if plan.minimize else "highest"
        floor = f" Every arm keeps a chance of at least {100 * plan.floor:.3g}%." if plan.floor else ""
        return f"The policy is {plan.policy}, and the best arm has the {goal} outcomes.{floor}"
    return f"The shares are fixed at {listing(percent(share) for share in plan.split)}."


def _some(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"
