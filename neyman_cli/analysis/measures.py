"""From the outcomes that were asked for to the numbers that are compared: ratios, quantiles, caps and indices."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from neyman_cli.core.arrays import Floats, is_binary
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.outcomes import Outcome, parse_outcome
from neyman_cli.core.specs import split_list
from neyman_cli.estimands.estimand import Estimand
from neyman_cli.estimands.mean import Mean
from neyman_cli.estimands.registry import KeyedEstimand, asked_for
from neyman_cli.model.data import ArmSummary, Labels, Log
from neyman_cli.options.analyze import AnalysisOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """One outcome, ready to be compared between arms."""

    name: str
    asked: Outcome
    definition: str
    lower_is_better: bool
    values: Floats  # NaN where missing; empty for a summary
    keyed: KeyedEstimand | None = None
    covariates: Mapping[str, Floats | Labels] = field(default_factory=dict)
    cap: float | None = None
    is_index: bool = False

    @property
    def is_mean(self) -> bool:
        return self.keyed is None

    @property
    def estimand(self) -> Estimand:
        return self.keyed or Mean()

    @property
    def per(self) -> Floats | None:
        return self.keyed.columns[0] if self.keyed and self.asked.per else None


class IndexFormula(NamedTuple):
    name: str
    parts: list[str]


def measures_of(table: Log | ArmSummary, options: AnalysisOptions) -> list[Measurement]:
    """The outcomes in the order given, then the indices. The table's last outcomes are those of `index_columns`."""
    if isinstance(table, ArmSummary):
        return [_of_summary(table, options.minimize)]
    read = [_of_log(table, asked, options.minimize) for asked in table.asked or map(Outcome, table.outcomes)]
    extra = index_columns(options)
    own, hidden = read[: len(read) - len(extra)], dict(zip(extra[::-1], read[::-1], strict=False))
    if all(measure.asked.better for measure in read):
        options.refuse("minimize", because="every outcome has its own direction")
    if table.received is not None and not (options.index or any(measure.is_mean for measure in own)):
        raise NeymanError(
            "--received would have no effect: only a mean has an effect on compliers. Add a plain outcome."
        )
    indices = [
        _standardised_mean(index.name, [hidden.get(part) or _part(own, part) for part in index.parts], table)
        for index in map(parse_index, options.index)
    ]
    return _told_apart(list({measure.asked: measure for measure in own}.values()) + indices)


def named(measures: Sequence[Measurement], name: str) -> Measurement | None:
    """The one measure with that name, or else with that name or column in any letter case."""
    exact = [each for each in measures if each.name == name]
    found = exact or [each for each in measures if name.lower() in (each.name.lower(), each.asked.column.lower())]
    return found[0] if len(found) == 1 else None


def parse_index(text: str) -> IndexFormula:
    name, _, formula = text.partition("=")
    parts = [part.strip() for part in formula.split("+")]
    if not name.strip() or len(set(parts)) < max(len(parts), 2) or not all(parts):
        raise NeymanError(f"Cannot read --index '{text}'. Give a name and two or more outcomes: wealth=assets+savings.")
    return IndexFormula(name.strip(), parts)


def index_columns(options: AnalysisOptions) -> list[str]:
    """The parts of indices that have to be read as well, since no `--outcome` stands for them."""
    parts = dict.fromkeys(part for text in options.index for part in parse_index(text).parts)
    given = [parse_outcome(each) for text in options.outcome for each in split_list(text, parts)] if parts else []
    known = {name.lower() for outcome in given for name in (outcome.label, outcome.column)}
    return [part for part in parts if part.lower() not in known]


def _of_summary(summary: ArmSummary, minimize: bool) -> Measurement:
    asked = summary.asked[0] if summary.asked else Outcome("successes" if summary.binary else "outcome")
    if not asked.is_plain:
        raise NeymanError(
            f"The outcome {asked.text} needs a log with one row per unit, and {summary.source} is a summary."
        )
    return Measurement(
        name=asked.label,
        asked=asked,
        definition=f"{asked.column} per unit" if summary.binary else f"the mean of {asked.column}",
        lower_is_better=asked.lower_is_better(minimize),
        values=np.zeros(0),
    )


def _of_log(log: Log, asked: Outcome, minimize: bool) -> Measurement:
    column = asked.column
    baselines = {name: log.numbers[name] for name in (asked.baseline, asked.baseline_per) if name}
    if column in baselines or asked.per in (column, *baselines):
        raise NeymanError(f"The outcome {asked.text} uses one column twice. Each key needs a column of its own.")
    keyed = asked_for(asked, log.numbers)
    measure = Measurement(
        name=asked.label,
        asked=asked,
        keyed=keyed,
        definition=keyed.definition(asked) if keyed else f"the mean of {column}",
        lower_is_better=asked.lower_is_better(minimize),
        values=log.outcomes[column],
        covariates=log.covariates | baselines,
    )
    return _capped(measure, asked.cap) if asked.cap else measure


def _capped(measure: Measurement, share: float) -> Measurement:
    seen, column = measure.values[~np.isnan(measure.values)], measure.asked.column
    if not len(seen):
        return measure
    if is_binary(seen):
        raise NeymanError(f"cap would have no effect: {column} holds only 0 and 1. Leave it out.")
    cap = float(np.quantile(seen, share))
    if cap == seen.min() < seen.max():
        lowest = f"{np.mean(seen == cap):.2%} of its values are {cap:g}"
        raise NeymanError(f"cap={share:g} would leave {column} the same for every unit: {lowest}. Raise the cap.")
    definition = f"{measure.definition}, with {column} capped at {cap:.6g}, its {share:g} quantile over all arms"
    return replace(measure, values=np.minimum(measure.values, cap), cap=cap, definition=definition)


def _part(measures: Sequence[Measurement], name: str) -> Measurement:
    if measure := named(measures, name):
        return measure
    raise NeymanError(
        f"'{name}' in --index could be several outcomes. Tell them apart with name=, as in {name}:name=raw."
    )


def _standardised_mean(name: str, parts: list[Measurement], log: Log) -> Measurement:
    """Kling, Liebman and Katz's (2007) index. A unit that lacks some parts gets the mean of those that it has."""
    total, count = np.zeros((2, len(log.arm)))
    baselines: dict[str, Floats | Labels] = {}
    for part in parts:
        if not part.is_mean:
            raise NeymanError(f"The index {name} needs one number for each unit, and {part.name} is {part.definition}.")
        seen = ~np.isnan(part.values)
        control = seen & (log.arm == 0)
        values, weights = part.values[control], None if log.weights is None else log.weights[control]
        if len(values) < 2 or values.min() == values.max():
            raise NeymanError(f"The index {name} cannot be standardised: {part.name} does not vary in '{log.arms[0]}'.")
        scale = np.sqrt(np.cov(values, aweights=weights)) * (-1 if part.lower_is_better else 1)
        total[seen] += (part.values[seen] - np.average(values, weights=weights)) / scale
        count += seen
        baselines |= part.covariates
    words = ", ".join(part.name + " (turned round)" * part.lower_is_better for part in parts)
    return Measurement(
        name=name,
        asked=Outcome(name, name=name),
        definition=f"the mean of {words}, each in standard deviations of '{log.arms[0]}'",
        lower_is_better=False,
        values=total / np.where(count > 0, count, np.nan),
        covariates=baselines,
        is_index=True,
    )


def _told_apart(measures: list[Measurement]) -> list[Measurement]:
    """Outcomes of one column that were given no names go by what was typed."""
    uses = Counter(measure.name for measure in measures)
    measures = [
        each if uses[each.name] == 1 or each.asked.name else replace(each, name=each.asked.text) for each in measures
    ]
    name, count = Counter(measure.name for measure in measures).most_common(1)[0]
    if count > 1:
        raise NeymanError(f"Two outcomes are called '{name}'. Give each a name of its own.")
    return measures
