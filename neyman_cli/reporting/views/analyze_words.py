"""An analysis in plain words, for a reader who has not met its estimators."""

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Figure
from neyman_cli.reporting.figures import ABSENT, interval, level, number, percent
from neyman_cli.results.analyze import AnalyzeResult, EffectRow, Winner

MAX_CAUSES = 5

METHODS = {
    "hajek": "the difference of the arms' means, with each unit weighted by 1 / the probability of the arm that it "
    "got (Hajek). An arm that has seen little of its tail borrows variance from the others.",
    "ht": "the mean of the outcomes, signed by arm and divided by the probability of the arm drawn "
    "(Horvitz-Thompson). It is unbiased, and its standard error is conservative.",
    "dim": "the difference in means. Blocks are weighted by their size; clusters get CR2 standard errors.",
    "lin": "one regression on the covariates for each arm, compared at the covariates' overall mean (Lin), with HC2 "
    "standard errors, or CR2 for clusters.",
    "aipw": "a prediction of each outcome from earlier rows, corrected by its weighted error (augmented weighting).",
    "aw-constant": "augmented weighting, with rows weighted by the root of their probability (Hadad and others).",
    "aw-two-point": "augmented weighting, with the two-point weights of Hadad and others.",
    "batched": "the difference in means within each batch that holds both arms, pooled over those batches. It is the "
    "effect while both arms ran. If a pair misses a batch, its interval is widened by Pocock's factor.",
}
LOOKS = {
    "once": "",
    "any time": "The intervals hold however often you look.",
    "after each batch": "The intervals hold for a look after every planned batch.",
}


def signed_percent(share: float | None) -> Figure:
    return ABSENT if share is None else Figure(("+" if share > 0 else "") + percent(share, 0 if abs(share) >= 1 else 1))


def finding(result: AnalyzeResult) -> list[str]:
    by_outcome: dict[str, list[EffectRow]] = {}
    for row in result.estimates:
        if row.primary:
            by_outcome.setdefault(row.outcome, []).append(row)
    winners = {row.outcome: row for row in result.winners}
    answers = [
        _one_contrast(result, rows[0]) if len(rows) == 1 else _several_contrasts(result, rows, winners.get(outcome))
        for outcome, rows in by_outcome.items()
    ]
    if failed := [row.name for row in result.checks if row.status == "fail"]:
        answers.append(f"Read the checks below before you act on this: {listing(failed)} failed.")
    how = result.method
    return [*answers, f"Estimator: {how.estimator}. {how.reason} {LOOKS[how.looks]}".strip()]


def method(result: AnalyzeResult) -> list[str]:
    used = dict.fromkeys(row.estimator for row in result.estimates)
    paragraphs = [f"{name} is {METHODS[name]}" for name in used]
    if result.method.adjustment:
        paragraphs.append(
            f"Adjusted figures use Bonferroni's rule over {result.method.contrasts:,} comparisons. They hold "
            "for all arms at once, and so also for an arm that was picked because it leads."
        )
    return paragraphs


def _one_contrast(result: AnalyzeResult, row: EffectRow) -> str:
    arm, control, outcome, error = row.arm, row.control, row.outcome, row.std_error
    if row.no_interval:
        gap = "" if row.estimate is None else f" The difference is {number(row.estimate, sign=True)}."
        return f"There is no interval for '{arm}' against '{control}' on {outcome}: {row.no_interval}.{gap}"
    kind = f"{level(result.asked.alpha)} interval" + (
        ", allowing for several outcomes," if result.method.adjustment else ""
    )
    ends = f"{kind} {interval(row.adjusted_low, row.adjusted_high, error)}"
    if row.adjusted_low <= 0 <= row.adjusted_high:
        return (
            f"No clear difference in {outcome}: '{arm}' minus '{control}' is "
            f"{number(row.estimate, error, sign=True)} ({ends}). The data fit any effect in that range, "
            "zero included."
        )
    lift = "" if row.lift is None else f" That is {signed_percent(row.lift)} of the control's mean."
    verb, size = "raises" if row.estimate > 0 else "lowers", number(abs(row.estimate), error)
    better = " Lower is better here." if result.asked.minimize else ""
    return f"'{arm}' {verb} {outcome} by {size} compared with '{control}' ({ends}).{lift}{better}"


def _several_contrasts(result: AnalyzeResult, rows: list[EffectRow], winner: Winner | None) -> str:
    outcome, control = rows[0].outcome, rows[0].control
    sentences = [_lead(result, winner) if winner else f"No arm can be compared with '{control}' on {outcome}."]
    measured = [row for row in rows if not row.no_interval]
    above = [row.arm for row in measured if row.adjusted_low > 0]
    below = [row.arm for row in measured if row.adjusted_high < 0]
    for side, arms in ("above", above), ("below", below):
        if arms and (winner is None or arms != [winner.arm] or not winner.beats_control):
            sentences.append(f"Clearly {side} '{control}': {_quoted(arms)}.")
    causes: dict[str, list[str]] = {}
    for row in rows:
        if row.no_interval:
            causes.setdefault(row.no_interval, []).append(row.arm)
    sentences += [f"No interval for {_quoted(arms)}: {cause}." for cause, arms in list(causes.items())[:MAX_CAUSES]]
    if len(causes) > MAX_CAUSES:
        sentences.append("The JSON gives the cause for each other arm that has no interval.")
    return " ".join(sentences)


def _lead(result: AnalyzeResult, winner: Winner) -> str:
    arm, control, outcome, error = winner.arm, winner.control, winner.outcome, winner.std_error
    figures = (
        f"{number(winner.estimate, error, sign=True)} ({level(result.asked.alpha)} interval "
        f"{interval(winner.ci_low, winner.ci_high, error)}, allowing for its having been picked)"
    )
    if winner.beats_control:
        return f"'{arm}' leads on {outcome}, and clearly beats '{control}': the difference is {figures}."
    return f"No arm clearly beats '{control}' on {outcome}. The best of the others is '{arm}', at {figures}."


def _quoted(arms: list[str]) -> str:
    return listing((f"'{arm}'" for arm in arms), most=8)
