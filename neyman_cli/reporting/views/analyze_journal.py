"""Analyses as a paper's table: a column for each outcome of each specification, with errors beneath the effects."""

from collections.abc import Mapping

from neyman_cli.core.errors import listing
from neyman_cli.reporting.document import Figure, Table
from neyman_cli.reporting.figures import count, number, p_value
from neyman_cli.reporting.views.analyze_words import LOOKS, Measure, contrast_label, estimator_words, measures
from neyman_cli.results.analyze import AnalyzeResult, EffectRow, SubgroupRow

STARS = (0.1, 0.05, 0.01)
MAX_COVARIATE_ROWS = 4  # more of them are listed in the notes
BLANK = Figure("")

Cells = dict[tuple[str, str], Figure]  # by a row's label and, for the lines beneath an effect, their mark


def journal(results: Mapping[str, AnalyzeResult]) -> Table:
    columns = [(name, result, each) for name, result in results.items() for each in measures(result).values()]
    titles = [outcome.title for *_, outcome in columns]
    headers = [
        f"({place}) {outcome.title}" + f", {name}" * (titles.count(outcome.title) > 1)
        for place, (name, _, outcome) in enumerate(columns, start=1)
    ]
    adjusted, legend = _adjusted_for([(result, outcome) for _, result, outcome in columns])
    effects = _rows([_effects(result, outcome) for _, result, outcome in columns])
    counts = _rows([_counts(result, outcome) for _, result, outcome in columns])
    counts.sort(key=lambda row: not row[0].startswith("Control"))
    controls = listing(dict.fromkeys(f"'{outcome.rows[0].control}'" for *_, outcome in columns))
    return Table(
        f"Effects against {controls}",
        ["", *headers],
        [*effects, *counts, *adjusted],
        " ".join([f"Each effect is against {controls}.", *_notes(results), *legend]),
        rule_before=len(effects),
    )


def _rows(columns: list[Cells]) -> list[list[str]]:
    keys = list(dict.fromkeys(key for column in columns for key in column))
    labels = {label: place for place, label in enumerate(dict.fromkeys(label for label, _ in keys))}
    keys.sort(key=lambda key: labels[key[0]])
    return [["" if mark else label, *(each.get((label, mark), BLANK) for each in columns)] for label, mark in keys]


def _effects(result: AnalyzeResult, outcome: Measure) -> Cells:
    cells: Cells = {}
    for row in outcome.rows:
        label = contrast_label(row)
        cells |= _estimate(label, row)
        if result.method.adjustment and row.p_adjusted is not None:
            cells[label, "["] = Figure(f"[{p_value(row.p_adjusted)}]")
        if row.p_permutation is not None:
            cells[label, "{"] = Figure(f"{{{p_value(row.p_permutation)}}}")
    parts = [part for part in result.subgroups if part.outcome == outcome.name]
    for part in parts:
        cells |= _estimate(f"{part.arm}, {part.by} = {part.level}", part)
    return cells | {(f"{part.arm}, p of a difference by {part.by}", ""): p_value(part.p_difference) for part in parts}


def _estimate(label: str, row: EffectRow | SubgroupRow) -> Cells:
    stars = "*" * sum(row.p_value is not None and row.p_value < level for level in STARS)
    error = row.std_error and row.std_error / 3  # a table in a paper has a digit more than a sentence
    return {
        (label, ""): Figure(number(row.estimate, error) + stars),
        (label, "("): Figure(f"({number(row.std_error, error)})") if error else BLANK,
    }


def _counts(result: AnalyzeResult, outcome: Measure) -> Cells:
    rows = outcome.against_control or outcome.rows
    arms = {row.arm: row for row in result.arms if row.outcome == outcome.name}
    control, error = arms.get(rows[0].control), rows[0].std_error
    estimand = rows[0].estimand
    # Readers check this row against the raw data, so it is not adjusted.
    mean = control.mean if control and estimand != "quantile" else rows[0].control_mean
    cells = {(f"Control {estimand}", ""): number(mean, error and error / 3)}
    cells |= {(f"Take-up, {row.arm}", ""): number(row.take_up, 0.01) for row in outcome.rows if row.take_up is not None}
    whole = control and all(row.arm in arms and row.n in (None, arms[row.arm].n + control.n) for row in rows)
    if whole:
        cells["N", ""] = count(sum(row.n for row in arms.values()))
    else:  # some units had no counterpart in their block, so each contrast has a count of its own
        cells |= {("N" if len(rows) == 1 else f"N, {row.arm}", ""): count(row.n) for row in rows}
    clusters = rows[0].clusters if len(rows) == 1 else result.method.clusters
    if clusters:
        cells["Clusters", ""] = count(clusters)
    if result.method.blocks:
        cells["Within blocks", ""] = Figure("Yes")
    return cells


def _adjusted_for(columns: list[tuple[AnalyzeResult, Measure]]) -> tuple[list[list[str]], list[str]]:
    """A row for each covariate, or one for each set of them that the same columns share; and the notes on those."""
    used = [
        [name for each in result.outcomes if each.outcome == outcome.name for name in each.adjusted_for]
        for result, outcome in columns
    ]
    sets: dict[tuple[bool, ...], list[str]] = {}
    for name in dict.fromkeys(name for names in used for name in names):
        sets.setdefault(tuple(name in names for names in used), []).append(name)
    rows, notes = list[list[str]](), list[str]()
    if len(sets) > MAX_COVARIATE_ROWS:
        notes = [
            f"Column {place} is adjusted for {listing(names, 100)}." for place, names in enumerate(used, 1) if names
        ]
        sets = {tuple(map(bool, used)): ["covariates"]}
    for pattern, names in sets.items():
        label = f"Adjusted for {listing(names)}"
        if len(names) > 2:
            label = f"Covariates {chr(ord('A') + len(notes))}"
            notes.append(f"{label}: {listing(names, 100)}.")
        rows.append([label, *(Figure("Yes" if each else "No") for each in pattern)])
    return rows, notes


def _notes(results: Mapping[str, AnalyzeResult]) -> list[str]:
    every = results.values()
    methods = "; ".join(
        dict.fromkeys(estimator_words(each, row.estimator) for each in every for row in each.estimates if row.primary)
    )
    rules = listing(dict.fromkeys(each.method.adjustment for each in every if each.method.adjustment))
    kept = listing(dict.fromkeys(text for each in every for text in each.options.get("where") or ()))
    permuted = any(row.p_permutation is not None for each in every for row in each.estimates)
    failed = listing(dict.fromkeys(check.name for each in every for check in each.checks if check.status == "fail"))
    notes = [
        f"Method: {methods}. Standard errors are in parentheses.",
        f"Rows kept: {kept}." * bool(kept),
        f"Square brackets hold p-values that allow for all of an analysis's comparisons ({rules})." * bool(rules),
        "Braces hold the p-values of a randomization test." * permuted,
        "* p < 0.1, ** p < 0.05, *** p < 0.01" + ", each for one comparison." * bool(rules) + "." * (not rules),
        *dict.fromkeys(LOOKS[each.method.looks] for each in every),
        f"Failed checks: {failed}." * bool(failed),
    ]
    return list(filter(None, notes))
