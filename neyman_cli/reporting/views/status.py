"""How far a live experiment has come."""

from neyman_cli.reporting.document import Document, Table
from neyman_cli.reporting.figures import count, interval, level, number, percent
from neyman_cli.reporting.views.allocate import advice_sentence
from neyman_cli.reporting.views.live import grouping_sentence, rule_sentence, window_sentence
from neyman_cli.results.status import OutcomeProgress, StatusResult


def describe(result: StatusResult) -> Document:
    plan = result.plan
    outcomes = result.outcomes or [OutcomeProgress("outcome", result.recorded, result.pending, result.missing, 0, 0)]
    progress = [
        f"{result.assigned:,} of {plan.units:,} planned units are assigned.",
        *(_progress(each, each.outcome if outcomes[1:] else "Outcomes", bool(plan.window)) for each in outcomes),
    ]
    rule = [rule_sentence(plan), grouping_sentence(plan), window_sentence(plan), _next_step(result)]
    advice = [advice_sentence(result.advice)] if result.advice and result.advice.leader else []
    finding = [("\n" if outcomes[1:] else " ").join(progress), *advice, " ".join(filter(None, rule))]
    tables = [_arms_table(result), *([_effects_table(result)] if result.estimates else [])]
    return Document(f"Status of {result.asked.folder}", finding, tables, result.checks)


def _progress(counts: OutcomeProgress, name: str, window: bool) -> str:
    why = "too recent to count" if window else "held back by earlier units that are pending"
    recent = f" ({counts.too_recent:,} {why})" if counts.too_recent else ""
    others = {"missing": counts.missing, "silent, and so the default": counts.defaulted}
    rest = "".join(f", {amount:,} {text}" for text, amount in others.items() if amount)
    return f"{name}: {counts.recorded:,} recorded{recent}, {counts.pending:,} pending{rest}."


def _next_step(result: StatusResult) -> str:
    folder, batch = result.asked.folder, result.batch
    if result.complete:
        return f"The plan is complete: `neyman analyze {folder}` gives the final, narrower intervals."
    if result.assigned > result.plan.units:
        return "The experiment has gone past its plan."
    if result.assigned == result.plan.units and result.plan.window:
        return "The plan will be complete when the last unit's window closes."
    if result.assigned == result.plan.units:
        return f"If the pending outcomes will never come, run `neyman record {folder} --rest-missing`."
    if not batch:
        return ""
    name = f"batch {batch.number} of {len(result.plan.batch_sizes)}"
    if batch.split_fixed:
        return f"There is room for {batch.left:,} more in {name}."
    return f"The next unit opens {name} and fixes its split."


def _arms_table(result: StatusResult) -> Table:
    rare = [name for name in ("missing", "defaulted") if any(getattr(arm, name) for arm in result.arms)]
    columns = ["assigned", "recorded", "pending", *rare]
    rows = [[arm.arm, *(count(getattr(arm, name)) for name in columns), percent(arm.p_next)] for arm in result.arms]
    counted = f" The counts are those of {result.outcomes[0].outcome}." if result.outcomes[1:] else ""
    caption = f"The last column gives the next unit's chances.{counted}"
    return Table("Units by arm", ["Arm", *map(str.capitalize, columns), "Chance"], rows, caption)


def _effects_table(result: StatusResult) -> Table:
    several = len(result.plan.outcomes) > 1
    rows = [
        [
            *[row.outcome] * several,
            row.arm,
            number(row.estimate, row.std_error, sign=True),
            interval(row.ci_low, row.ci_high, row.std_error),
            count(row.n),
        ]
        for row in result.estimates
    ]
    headers = [*["Outcome"] * several, "Arm", "Effect", f"{level(result.asked.alpha)} interval", "Units"]
    caption = "Each interval is valid at any time, however often you look."
    return Table(f"Effects so far: arm minus {result.plan.arms[0]}", headers, rows, caption)
