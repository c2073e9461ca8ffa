"""An analysis in plain words, for a reader who has not met its estimators."""

from collections.abc import Iterable
from typing import NamedTuple

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Figure
from neyman_cli.reporting.figures import ABSENT, interval, level, number, percent
from neyman_cli.results.analyze import AnalyzeResult, CovariateRow, EffectRow, Winner

MAX_CAUSES = 5
MAX_NAMED_ARMS = 4
LOOKS = {
    "once": "",
    "any time": "The intervals hold however often you look.",
    "after each batch": "The intervals hold for a look after every planned batch.",
}


class Measure(NamedTuple):
    """One outcome with its primary rows, and how its figures are written."""

    name: str
    title: str
    rate: bool
    lower_is_better: bool
    rows: list[EffectRow]

    def effect(self, value: float | None, error: float | None, sign: bool = True, unit: str = " pts") -> Figure:
        """A difference of rates is in percentage points."""
        if not self.rate or value is None:
            return number(value, error, sign=sign)
        return Figure(number(100 * value, error and 100 * error, digits=3, sign=sign) + unit)

    def ends(self, low: float | None, high: float | None, error: float | None) -> Figure:
        if not self.rate or low is None or high is None:
            return interval(low, high, error)
        return interval(100 * low, 100 * high, error and 100 * error)

    def mean(self, value: float | None, error: float | None) -> Figure:
        return self.effect(value, error, sign=False, unit="%")

    def verdict(self, row: EffectRow) -> str:
        if row.adjusted_low is None or row.adjusted_high is None:
            return row.verdict or "no interval"
        if row.adjusted_low <= 0 <= row.adjusted_high:
            return "unclear"
        return "better" if (row.adjusted_high < 0) == self.lower_is_better else "worse"

    @property
    def against_control(self) -> list[EffectRow]:
        return [row for row in self.rows if row.comparison == "control" and row.estimand != "complier"]


def measures(result: AnalyzeResult) -> dict[str, Measure]:
    found = {
        each.outcome: Measure(each.outcome, each.title, each.rate, each.better == "lower", [])
        for each in result.outcomes
    }
    for row in result.estimates:
        if row.primary:
            undescribed = Measure(row.outcome, row.outcome, False, result.asked.minimize, [])
            found.setdefault(row.outcome, undescribed).rows.append(row)
    return found


def contrast_label(row: EffectRow) -> str:
    label = f"{row.arm} minus {row.control}" if row.comparison == "pair" else row.arm
    if row.comparison in ("main effect", "interaction") and row.comparison not in label:
        label += f" ({row.comparison})"
    return label + ", on compliers" * (row.estimand == "complier")


def estimator_words(result: AnalyzeResult, name: str) -> str:
    return f"{result.method.words[name]} ({name})" if name in result.method.words else name


def signed_percent(share: float | None) -> Figure:
    return ABSENT if share is None else Figure(("+" if share > 0 else "") + percent(share, 0 if abs(share) >= 1 else 1))


def finding(result: AnalyzeResult, outcomes: list[Measure]) -> list[str]:
    answers = _what_moved(result, outcomes) if len(outcomes) > 1 else _one_outcome(result, outcomes[0])
    how = result.method
    sentences = [f"Method: {estimator_words(result, how.estimator)}.", how.reason, LOOKS[how.looks]]
    if result.covariates:
        sentences.append(f"Covariates: {listing(map(_as_read, result.covariates))}.")
    return [*answers, " ".join(filter(None, sentences))]


def _as_read(row: CovariateRow) -> str:
    kind = "a number" if row.values is None or row.read_as == "number" else f"{row.values:,} categories"
    return f"{row.covariate} ({kind}{f', {row.missing:,} blank' * bool(row.missing)})"


def _what_moved(result: AnalyzeResult, outcomes: list[Measure]) -> list[str]:
    control = outcomes[0].rows[0].control
    moves: dict[str, dict[str, list[str]]] = {}
    still: dict[str, list[str]] = {"No clear change in": [], "No interval for": []}
    for outcome in outcomes:
        verdicts = [outcome.verdict(row) for row in outcome.against_control]
        if not {"better", "worse"} & set(verdicts):
            still["No clear change in" if "unclear" in verdicts else "No interval for"].append(outcome.title)
        for row, verdict in zip(outcome.against_control, verdicts, strict=True):
            if verdict in ("better", "worse"):
                size = outcome.effect(row.estimate, row.std_error) if row.lift is None else signed_percent(row.lift)
                verb = "raises" if (row.estimate or 0) > 0 else "lowers"
                moves.setdefault(row.arm, {}).setdefault(verb, []).append(f"{outcome.title} ({size})")
    sentences = [
        f"'{arm}' " + ", and ".join(f"{verb} {_and(names)}" for verb, names in verbs.items()) + "."
        for arm, verbs in list(moves.items())[:MAX_NAMED_ARMS]
    ]
    if len(moves) > MAX_NAMED_ARMS:
        sentences.append(f"Other arms that move an outcome: {_quoted(list(moves)[MAX_NAMED_ARMS:])}.")
    lead = f"Compared with '{control}', " if moves else f"No outcome clearly differs from '{control}'. "
    sentences += [
        f"{words} {_and(names)}." for words, names in still.items() if names and (moves or "interval" in words)
    ]
    causes = (row for outcome in outcomes for row in outcome.rows)
    return [(lead + " ".join(sentences)).strip(), *filter(None, [_causes(causes, name_outcome=True)])]


def _one_outcome(result: AnalyzeResult, outcome: Measure) -> list[str]:
    rows = outcome.against_control or outcome.rows
    winner = next((each for each in result.winners if each.outcome == outcome.name), None)
    answer = _one_contrast(result, outcome, rows[0]) if len(rows) == 1 else _several(result, outcome, rows, winner)
    compliers = [_on_compliers(result, outcome, row) for row in outcome.rows if row.estimand == "complier"]
    return [answer, *compliers[:MAX_NAMED_ARMS]]


def _one_contrast(result: AnalyzeResult, outcome: Measure, row: EffectRow) -> str:
    arm, control, error = row.arm, row.control, row.std_error
    difference = outcome.effect(row.estimate, error, unit=" points")
    if row.no_interval or row.estimate is None:
        gap = "" if row.estimate is None else f" The difference is {difference}."
        return f"There is no interval for '{arm}' against '{control}' on {outcome.title}: {row.no_interval}.{gap}"
    ends = _interval_words(result, outcome, row)
    if outcome.verdict(row) == "unclear":
        return (
            f"No clear difference in {outcome.title}: '{arm}' minus '{control}' is {difference} ({ends}). "
            "The data fit any effect in that range, zero included."
        )
    of = "rate" if outcome.rate else row.estimand
    lift = "" if row.lift is None else f" That is {signed_percent(row.lift)} of the control's {of}."
    verb, better = "raises" if row.estimate > 0 else "lowers", " Lower is better here." * outcome.lower_is_better
    return f"'{arm}' {verb} {outcome.title} by {difference[1:]} compared with '{control}' ({ends}).{lift}{better}"


def _on_compliers(result: AnalyzeResult, outcome: Measure, row: EffectRow) -> str:
    lead = f"'{row.arm}' changed take-up by {number(row.take_up and 100 * row.take_up, 1.0, sign=True)} points."
    if row.no_interval:
        return f"{lead} The effect on those who took the treatment because of it has no interval: {row.no_interval}."
    effect, ends = outcome.effect(row.estimate, row.std_error, unit=" points"), _interval_words(result, outcome, row)
    return f"{lead} On those who took the treatment because of it, the effect is {effect} ({ends})."


def _interval_words(result: AnalyzeResult, outcome: Measure, row: EffectRow) -> str:
    return f"{level(result.asked.alpha)} interval {outcome.ends(row.adjusted_low, row.adjusted_high, row.std_error)}"


def _several(result: AnalyzeResult, outcome: Measure, rows: list[EffectRow], winner: Winner | None) -> str:
    control = rows[0].control
    sentences = [_lead(result, outcome, winner) if winner else f"No arm can be compared with '{control}'."]
    for verdict in "better", "worse":
        arms = [row.arm for row in rows if outcome.verdict(row) == verdict]
        if arms and not (winner and winner.beats_control and arms == [winner.arm]):
            sentences.append(f"Clearly {verdict} than '{control}': {_quoted(arms)}.")
    return " ".join([*sentences, _causes(rows)]).strip()


def _lead(result: AnalyzeResult, outcome: Measure, winner: Winner) -> str:
    arm, control, error = winner.arm, winner.control, winner.std_error
    figures = (
        f"{outcome.effect(winner.estimate, error, unit=' points')} ({level(result.asked.alpha)} interval "
        f"{outcome.ends(winner.ci_low, winner.ci_high, error)})"
    )
    if not winner.beats_control:
        return f"No arm clearly beats '{control}' on {outcome.title}. The best of the others is '{arm}', at {figures}."
    expected = outcome.effect(winner.corrected_estimate, error, unit=" points")
    luck = "" if expected == ABSENT else f" Allowing for the luck in being picked, expect {expected}."
    return f"'{arm}' leads on {outcome.title}, and clearly beats '{control}': the difference is {figures}.{luck}"


def _causes(rows: Iterable[EffectRow], name_outcome: bool = False) -> str:
    causes: dict[str, list[str]] = {}
    for row in rows:
        if row.no_interval:
            causes.setdefault(row.no_interval, []).append(f"'{row.arm}'" + f" on {row.outcome}" * name_outcome)
    sentences = [f"No interval for {listing(arms, 8)}: {cause}." for cause, arms in list(causes.items())[:MAX_CAUSES]]
    return " ".join(sentences + ["The JSON gives the other causes."] * (len(causes) > MAX_CAUSES))


def _quoted(arms: list[str]) -> str:
    return listing((f"'{arm}'" for arm in arms), most=8)


def _and(names: list[str]) -> str:
    return listing(names, 8) if not 1 < len(names) <= 8 else f"{listing(names[:-1])} and {names[-1]}"
