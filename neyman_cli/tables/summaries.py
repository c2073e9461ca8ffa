"""Shapes with one row per arm: summaries of outcomes, and beliefs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neyman_cli.core.arrays import Floats, Ints
from neyman_cli.core.errors import listing
from neyman_cli.core.outcomes import Outcome
from neyman_cli.model.data import ArmSummary, BeliefTable, Labels, crossed
from neyman_cli.model.totals import are_running_totals
from neyman_cli.tables.arms import check_arm_count, refuse_totals
from neyman_cli.tables.batches import kind_of_time, read_batches
from neyman_cli.tables.columns import Columns, fixed_columns, flag, matching, missing_column
from neyman_cli.tables.design_columns import given, one_or_list
from neyman_cli.tables.factors import with_control
from neyman_cli.tables.filters import Loading, filtered_columns
from neyman_cli.tables.labels import label_key, read_blocks, read_labels
from neyman_cli.tables.names import (
    Group,
    figure_named,
    group_named,
    may_number_time,
    name_key,
    says_cumulative,
    time_rank,
)
from neyman_cli.tables.numbers import read_complete_numbers, read_numbers
from neyman_cli.tables.sheet import Sheet
from neyman_cli.tables.spellings import MISSING_NUMBERS, NO, YES, is_number, is_totals_label

MAX_COUNT = 1e15
MAX_SUMMARY_COLUMNS = 100  # that are searched for dates and segments
BELIEF_COLUMNS = ("mean", "sd", "noise_sd")
FIGURES = ("n", "successes", "mean", "sd", "variance")


def figure_columns(header: Sequence[str], columns: Columns, figure: str) -> list[str]:
    """By the option, else by the figure's own name, else by the usual ones. Counts of people go before events."""
    if not columns.open(figure):
        return columns.candidates(header, figure)
    free = columns.free(header, ("arm", "batch", "block", *FIGURES))
    asked = [column for column in columns.candidates(header, "outcome") if figure_named(column) == figure != "n"]
    usual = [column for column in free if figure_named(column) == figure]
    events = [column for column in free if figure == "n" and figure_named(column) == "events"]
    return asked or [column for column in usual if name_key(column) == figure] or usual or events


def has_summary_names(header: Sequence[str], columns: Columns) -> bool:
    return all(
        any(figure_columns(header, columns, each) for each in either) for either in (["n"], ["successes", "mean"])
    )


def is_summary(sheet: Sheet, columns: Columns) -> bool:
    """A log can have columns such as `sessions` and `clicks` too, but it has many rows for an arm on a day."""
    header = sheet.header
    if columns.declined(header, "n"):
        return False
    if any(map(columns.named, (*FIGURES, "cumulative"))):
        return True
    sizes, outcomes = figure_columns(header, columns, "n"), columns.candidates(header, "outcome")
    if not sizes or len(columns.candidates(header, "arm")) != 1:
        return False
    if not outcomes or outcomes == [_metric_column(sheet, columns)]:
        if not (columns.open("outcome") or _metric_column(sheet, columns)):
            return False
        if has_summary_names(header, columns) and not columns.ids(header):
            return True
        return _are_large(sheet, sizes[0]) and _row_per_cell(sheet, columns)
    if set(sizes) <= set(outcomes) or any(each.per for each in columns.asked(sheet)):
        return False
    figures = {figure_named(column) for column in outcomes}
    if figures == {"successes"} and figure_named(sizes[0]) == "n" and not columns.ids(header):
        return True
    if not (_are_large(sheet, sizes[0]) or (figure_named(sizes[0]) == "n" and figures == {"mean"})):
        return False
    if not _row_per_cell(sheet, columns):
        return False
    if not figures <= {"successes", "mean"}:
        name, n = outcomes[0], sizes[0]
        raise sheet.error(
            f"each row seems to sum up the units that '{n}' counts. Name the count of those that succeeded with "
            f"--successes, or give --mean and --sd. To take each row as one unit, give --outcome '{name}:per={n}' or "
            "--n none."
        )
    return True


def _are_large(sheet: Sheet, column: str) -> bool:
    """A unit's own visits, or a household's size, are mostly single digits."""
    cells = sheet.first_cells(column)
    return 2 * sum(bool(re.match(r"\s*[1-9][\d,' ]*\d|\s*\d\.\d{3}", cell)) for cell in cells) > len(cells)


def _metric_column(sheet: Sheet, columns: Columns) -> str | None:
    """A column called `outcome` can name each row's metric too."""
    outcomes = matching(sheet.header, "outcome") if has_summary_names(sheet.header, columns) else []
    plain = {*YES, *NO, *MISSING_NUMBERS}
    words = (
        each
        for each in outcomes
        for cell in sheet.first_cells(each)[:1]
        if not (is_number(cell) or cell.lower() in plain)
    )
    return columns.find(sheet, "metric") or next(words, None)


def _row_per_cell(sheet: Sheet, columns: Columns) -> bool:
    """Whether the first rows hold each arm once for each date, block, metric or segment, and the arms share these."""
    arm = sheet.first_cells(columns.require(sheet, "arm"))
    known = [*filter(None, [_batch_column(sheet, columns)]), *_block_columns(sheet, columns)]
    known += [*filter(None, [_metric_column(sheet, columns)]), *filtered_columns(sheet, columns)]
    others = len(arm) - max(Counter(arm).values(), default=0)
    for keys in known, known + _segments(sheet, columns, known):
        cells = list(zip(arm, *map(sheet.first_cells, keys), strict=False))
        if len(set(cells)) < len(cells):
            continue
        if others:
            return len(cells) - len({cell[1:] for cell in cells}) >= others / 2
        # Sorted by arm, the first rows of a log differ too: by their ids, or their times of day.
        return keys is known and not columns.ids(sheet.header) and not re.search(r":|\d{10}", str(cells[-1:]))
    return False


def _segments(sheet: Sheet, columns: Columns, known: list[str]) -> list[str]:
    """Columns of words that repeat, such as a country."""
    used = {*known, columns.require(sheet, "arm")}
    others = [column for column in sheet.header if column not in used]
    firsts = {column: sheet.first_cells(column) for column in others[:MAX_SUMMARY_COLUMNS]}
    return [
        name for name, cells in firsts.items() if 1 < len(set(cells)) < len(cells) and not any(map(is_number, cells))
    ]


def _batch_column(sheet: Sheet, columns: Columns) -> str | None:
    if (batch := columns.find(sheet, "batch")) or not columns.open("batch"):
        return batch
    free = [column for column in columns.free(sheet.header)[:MAX_SUMMARY_COLUMNS] if not figure_named(column)]
    dated = [column for column in free if may_number_time(column) or kind_of_time(sheet, column) == "times"]
    varying = [column for column in dated if len(set(sheet.first_cells(column))) > 1] or dated
    return min(varying, key=lambda column: (time_rank(column) is None, time_rank(column)), default=None)


def _block_columns(sheet: Sheet, columns: Columns) -> list[str]:
    if columns.open("block"):
        return [column for column in sheet.header if group_named(column) is Group.BLOCK]
    return columns.find_all(sheet, "block")


def parse_summary(sheet: Sheet, columns: Columns, min_arms: int) -> ArmSummary:
    arm_column, figures = columns.require(sheet, "arm"), _figures(sheet, columns)
    batch_column, block_columns = _batch_column(sheet, columns), _block_columns(sheet, columns)
    metric_column = _metric_column(sheet, columns)
    loading = Loading(sheet, columns)
    loading.want("numbers", figures.values())
    loading.want("labels", [arm_column, batch_column, metric_column, *block_columns])
    dropped = loading.load()
    asked = _asked(sheet, metric_column, columns, figures)
    groups = {column: read_blocks(sheet, column) for column in block_columns}
    groups |= {batch_column: read_batches(sheet, batch_column)} if batch_column else {}
    for column, labels in groups.items():
        sheet.refuse_where(labels.codes < 0, column, lambda row: "the value is missing, and every row needs one.")
        for code, name in enumerate(labels.names):
            if len(labels.names) > 1 and (is_totals_label(name) or name.casefold() in ("all", "(all)")):
                cause = f"'{name}' seems to sum up the other rows, so its units would count twice."
                raise sheet.error(
                    f"{cause} Give --where '{column}!={name}'.", int(np.argmax(labels.codes == code)), column
                )
    batch, blocks = groups.get(batch_column or ""), [groups[column] for column in block_columns]
    cell = crossed([*filter(None, [batch]), *blocks]) if groups else None
    arm = _read_arms(sheet, arm_column, min_arms)
    segment = ",".join(_segments(sheet, columns, [*groups, metric_column or ""])[:3])
    way_out = (
        f"A summary has one row for each arm{' and ' + listing(groups) if groups else ''}. If such rows hold different "
        f"units, name what tells them apart, as with --block {segment or 'COLUMN'}; or choose some with --where. If "
        "each row is one unit, give --n none."
    )
    _refuse_repeats(sheet, arm, arm_column, crossed([arm, cell]).codes if cell else arm.codes, way_out)
    arm, known, _ = with_control(sheet, arm, arm_column, columns.control, {})
    n, (word, column) = _read_counts(sheet, figures["n"]), list(figures.items())[-1]
    binary = word == "successes"
    mean, sd = _from_successes(sheet, n, column) if binary else _from_moments(sheet, n, figures["mean"], column, word)
    unusual = {figure: column for figure, column in figures.items() if name_key(column) != figure}
    if unusual:
        sheet.notes.append(
            f"Read as a summary, with {listing(f'{name!r} as {figure}' for figure, name in unusual.items())}."
        )
    outcome = [each.text for each in asked if metric_column or columns.outcome]
    used = {
        "control": known and arm.names[0],
        "block": one_or_list(columns.find_all(sheet, "block")),
        "outcome": outcome,
    }
    summary = ArmSummary(
        source=sheet.name,
        notes=sheet.notes,
        columns={"arm": arm_column, "batch": batch_column} | given(used),
        dropped=dropped,
        control_known=known,
        arms=tuple(arm.names),
        arm=arm.codes,
        n=n,
        mean=np.where(n > 0, mean, np.nan),
        sd=np.where(n > 1, sd, 0.0),
        binary=binary,
        asked=asked,
        batch=cell,
    )
    if batch is None or len(batch.names) < 2:
        columns.refuse("cumulative", because=f"{sheet.name} has no batches or dates")
        return summary
    block = crossed(blocks) if blocks else None
    stated = (
        columns.cumulative if columns.cumulative is not None else any(map(says_cumulative, figures.values())) or None
    )
    return _without_earlier_totals(sheet, summary, batch, block, stated)


def _figures(sheet: Sheet, columns: Columns) -> dict[str, str]:
    """The columns of n and successes, or of n, the mean, and the sd or variance."""
    if columns.successes:
        columns.refuse("mean", "sd", "variance", because="--successes gives the outcome")
    if columns.sd:
        columns.refuse("variance", because="--sd gives the spread")
    asked = [figure_named(column) for column in columns.candidates(sheet.header, "outcome")]
    of_means = any(map(columns.named, ("mean", "sd", "variance"))) or "mean" in asked
    successes = [] if of_means else figure_columns(sheet.header, columns, "successes")
    plain_mean = matching(sheet.header, "mean") and not matching(sheet.header, "successes") and "successes" not in asked
    if columns.successes or (successes and not plain_mean):
        wanted = ["n", "successes"]
    else:
        has_sd = columns.sd or (not columns.variance and figure_columns(sheet.header, columns, "sd"))
        wanted = ["n", "mean", "sd" if has_sd or not figure_columns(sheet.header, columns, "variance") else "variance"]
    figures: dict[str, str] = {}
    for figure in wanted:
        found = columns.find_all(sheet, figure) or figure_columns(sheet.header, columns, figure)
        if len(found) > 1 and "mean" in figures:  # of sd_revenue and sd_orders, the one that goes with mean_revenue
            found = [column for column in found if _subject(column) == _subject(figures["mean"])] or found
        if len(found) > 1:
            raise sheet.error(
                f"the columns {listing(found)} could each be its {figure}. Choose one with {flag(figure)}."
            )
        if not found:
            other = ", or give --successes" if figure == "mean" else ""
            raise missing_column(sheet, f"there is no '{figure}' column", f" Name it with {flag(figure)}{other}.")
        figures[figure] = found[0]
    return figures


def _subject(column: str) -> list[str]:
    return [word for word in name_key(column).split("_") if figure_named(word) not in ("mean", "sd", "variance")]


def _asked(sheet: Sheet, metric: str | None, columns: Columns, figures: dict[str, str]) -> list[Outcome]:
    """The summary's one outcome. Where a column names each row's metric, the other metrics' rows are passed over."""
    asked, figure = columns.outcomes_in(sheet.header), figures.get("successes") or figures["mean"]
    if len(asked) > 1:
        raise sheet.error("a summary is analysed one outcome at a time. Give one --outcome.")
    own = [replace(each, column=figure) for each in asked if matching([figure], each.column)]
    if metric is None:
        if asked and not own:
            raise sheet.error(f"it is a summary of '{figure}', and --outcome names '{asked[0].column}'.")
        return own or ([] if name_key(figure) in FIGURES else [Outcome(figure)])
    metrics = read_labels(sheet, metric)
    keys = [label_key(name) for name in metrics.names]
    wanted = keys if own or not asked else [label_key(asked[0].column)]
    if len(wanted) != 1 or wanted[0] not in keys:
        raise sheet.error(f"choose one of its metrics with --outcome: {listing(metrics.names)}.", column=metric)
    code = keys.index(wanted[0])
    sheet.keep(metrics.codes == code)
    return [replace(asked[0] if asked else Outcome(figure), column=metrics.names[code])]


def _without_earlier_totals(
    sheet: Sheet, summary: ArmSummary, batch: Labels, block: Labels | None, stated: bool | None
) -> ArmSummary:
    """Running totals hold every unit in their last rows, so only those count."""
    column = summary.columns["batch"]
    totals = (
        are_running_totals(summary, batch.codes, block.codes if block else 0 * batch.codes)
        if stated is None
        else stated
    )
    if totals is None:
        raise sheet.error(
            "n grows from each batch to the next, so the rows may be running totals that each hold the earlier ones. "
            "Give --cumulative if they are, or --no-cumulative if each batch has its own units.",
            column=column,
        )
    if not totals:
        return summary
    rows = np.bincount(batch.codes)
    last = np.flatnonzero(rows == rows.max())[-1]
    kept = np.flatnonzero(batch.codes == last)
    note = f"The rows are running totals, so only those of '{batch.names[last]}' count."
    sheet.notes.append(note if stated else f"{note} If each batch has its own units, give --no-cumulative.")
    figures = {part: getattr(summary, part)[kept] for part in ("arm", "n", "mean", "sd")}
    return replace(summary, **figures, batch=block and block.take(kept))


def parse_beliefs(sheet: Sheet) -> BeliefTable:
    arm_column = Columns().require(sheet, "arm")
    mean, sd, noise_sd = fixed_columns(sheet, *BELIEF_COLUMNS)
    sheet.load([mean, sd, noise_sd], [arm_column])
    arm = _read_arms(sheet, arm_column, 1)
    _refuse_repeats(sheet, arm, arm_column, arm.codes, "Give one row per arm.")
    noise = read_complete_numbers(sheet, noise_sd, low=0)
    sheet.refuse_where(noise == 0, noise_sd, lambda row: "the spread of single outcomes must be above 0.")
    return BeliefTable(
        source=sheet.name,
        notes=sheet.notes,
        arms=tuple(arm.names[code] for code in arm.codes),
        mean=read_complete_numbers(sheet, mean),
        sd=read_complete_numbers(sheet, sd, low=0),
        noise_sd=noise,
    )


def _read_arms(sheet: Sheet, column: str, min_arms: int) -> Labels:
    arm = read_labels(sheet, column)
    sheet.refuse_where(arm.codes < 0, column, lambda row: "the arm is missing.")
    check_arm_count(sheet, arm.names, min_arms, column)
    refuse_totals(sheet, arm, column, range(len(arm.names)))
    return arm


def _refuse_repeats(sheet: Sheet, arm: Labels, column: str, cells: Ints, way_out: str) -> None:
    repeated = np.ones(len(cells), dtype=bool)
    repeated[np.unique(cells, return_index=True)[1]] = False
    sheet.refuse_where(repeated, column, lambda row: f"'{arm.names[arm.codes[row]]}' repeats. {way_out}")


def _read_counts(sheet: Sheet, column: str) -> Ints:
    values = read_complete_numbers(sheet, column, low=0, whole=True)
    faulty = (values != values.round()) | (values > MAX_COUNT)
    sheet.refuse_where(faulty, column, lambda row: f"{values[row]:g} is not a whole number up to {MAX_COUNT:g}.")
    return values.astype(np.int64)


def _from_successes(sheet: Sheet, n: Ints, column: str) -> tuple[Floats, Floats]:
    successes = _read_counts(sheet, column)
    sheet.refuse_where(successes > n, column, lambda row: f"{successes[row]:,} is more than n, {n[row]:,}.")
    rate = successes / np.maximum(n, 1)
    return rate, np.sqrt(rate * (1 - rate) * n / np.maximum(n - 1, 1))


def _from_moments(sheet: Sheet, n: Ints, mean_column: str, sd_column: str, word: str) -> tuple[Floats, Floats]:
    mean, sd = read_numbers(sheet, mean_column), read_numbers(sheet, sd_column)
    sheet.refuse_where(np.isnan(mean) & (n > 0), mean_column, lambda row: "the mean is missing.")
    sheet.refuse_where(np.isnan(sd) & (n > 1), sd_column, lambda row: f"the {word} is missing.")
    sheet.refuse_where(sd < 0, sd_column, lambda row: f"the {word} cannot be negative, as {sd[row]:g} is.")
    return mean, sd if word == "sd" else np.sqrt(np.abs(sd))
