"""Give every unit of a roster its arm, in one draw."""

import os
import secrets
import shlex
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from neyman_cli.analysis.balance import arm_sizes, balance_table
from neyman_cli.commands.command import command
from neyman_cli.core.arrays import Floats
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.specs import split_list
from neyman_cli.designs.lottery import Lottery, id_order
from neyman_cli.designs.redrawing import DrawnUnits
from neyman_cli.live.arms import check_arms, control_first
from neyman_cli.model.data import Labels, Units
from neyman_cli.model.randomization import Randomization, shares_of
from neyman_cli.options.randomize import RandomizeOptions
from neyman_cli.results.randomize import RandomizeResult
from neyman_cli.tables.buffers import arrow_texts
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.design_columns import read_design
from neyman_cli.tables.rosters import Roster, read_roster
from neyman_cli.tables.writing import TABLE_SUFFIXES

FRESH_SEEDS = 10**15  # a spreadsheet or a JSON reader keeps so many digits


@command(RandomizeOptions)
def randomize(options: RandomizeOptions) -> RandomizeResult:
    """Draw the arms of a whole roster. `to_frame()` is the roster with `arm` and each arm's probability.

    Example:
        neyman.randomize("baseline.csv", arms=["control", "cash"], cluster="village", seed=1).to_frame()
    """
    if len(options.arms) == 1 and str(options.arms[0]).isdigit():
        raise NeymanError("Here --arms takes the arms' labels, not their number, as in --arms control,cash,training.")
    labels, notes = check_arms(options.arms), list[str]()
    saved = [os.fspath(path) for path in options.output if str(path).lower().endswith(TABLE_SUFFIXES)]  # type: ignore[union-attr]
    if options.seed is None and (there := next(filter(os.path.exists, saved), None)):
        raise NeymanError(f"{there} exists, and a fresh draw would replace it for good. Delete it, or give --seed.")
    arms, shares = _arms(labels, options, notes)
    roster, units = _read(options)
    design = Randomization(
        arms=arms, rows=roster.rows, shares=shares, block=units.block, cluster=units.cluster, balance=units.balance
    )
    _check(design, roster)
    seed = secrets.randbelow(FRESH_SEEDS) if options.seed is None else options.seed
    arm = Lottery.of(design, order=None if roster.ids is None else id_order(roster.ids)).draw(seed)
    design = replace(design, arm=arm)
    chances = {f"p_{name}": np.full(roster.rows, share) for name, share in zip(arms, shares, strict=True)}
    table = roster.with_columns({"arm": Labels(arm, arms), **chances})
    used = options.recorded() | units.columns | units.found | {"seed": seed, "unit": roster.unit}
    counts = DrawnUnits.of(design).counts(len(arms))
    counts = counts[counts.any(axis=1)]
    analysis = _analysis(saved[0] if saved else "FILE", used, design, roster)
    return RandomizeResult(
        options=used,
        notes=[*roster.notes, *notes, *_cautions(design, counts), *[f"The seed is {seed}."] * (not saved)],
        arms=arm_sizes(design),
        blocks=len(counts) if design.block else None,
        balance=balance_table(design, units.balance | units.covariates),
        analysis=analysis,
        titles={name: units.titles[name] for name in units.balance | units.covariates if name in units.titles},
    ).holding(table)


def _arms(labels: list[str], options: RandomizeOptions, notes: list[str]) -> tuple[tuple[str, ...], Floats]:
    """The control first, and their shares. An arm without a share cannot be the control, and comes last."""
    shares = shares_of(options.split or [1] * len(labels), labels)
    used, unused = np.flatnonzero(shares), np.flatnonzero(shares == 0)
    if options.control in [labels[index] for index in unused]:
        raise NeymanError(f"The control, '{options.control}', has a share of 0. Choose another, or change --split.")
    order = [*used[control_first([labels[index] for index in used], options.control, notes)], *unused]
    return tuple(labels[index] for index in order), shares[order]


def _read(options: RandomizeOptions) -> tuple[Roster, Units]:
    named = [*options.block, *options.balance, *options.covariates, *filter(None, [options.cluster])]
    needs = [name.partition(":as=")[0] for text in named for name in split_list(text) if name != "none"]
    roster = read_roster(options.data, options.unit, needs)
    units = read_design(roster.sheet, replace(Columns.of(options), control=None))
    cluster = (units.columns | units.found).get("cluster")
    if roster.unit and roster.unit != cluster:
        if cluster and 2 * pc.count_distinct(roster.ids).as_py() <= roster.rows:  # it numbers each cluster's members
            joined = pc.binary_join_element_wise(roster.texts(cluster), roster.ids, arrow_texts(["/"])[0])
            roster = replace(roster, ids=joined)
        try:
            roster.refuse_repeats()
        except NeymanError as error:
            way_out = "If this is not the id, name that with --unit. For rows that must share an arm, give --cluster."
            raise NeymanError(f"{error} {way_out}") from None
    return roster, units


def _check(design: Randomization, roster: Roster) -> None:
    assert design.shares is not None
    if design.block and (cluster := design.straddler(design.block.codes)):
        raise roster.sheet.error(
            f"the cluster '{cluster}' lies in two blocks, but it can get only one arm. If two clusters share that "
            "name, tell them apart; else mend its block, or give that column to --balance instead."
        )
    count, what = (len(design.cluster.names), "clusters") if design.cluster else (design.rows, "units")
    smallest = int(np.where(design.shares > 0, design.shares, 1).argmin())
    if count * design.shares[smallest] < 1 - 1e-9:
        raise roster.sheet.error(
            f"it has too few {what}: with {count:,}, the arm '{design.arms[smallest]}' could be left empty. "
            "Use fewer arms, or a more even --split."
        )
    for name, column in design.balance.items():
        values = column.codes if isinstance(column, Labels) else column
        if np.array_equal(values, np.full_like(values, values[0]), equal_nan=True):
            raise roster.sheet.error("it is the same on every row, so --balance would have no effect.", column=name)


def _cautions(design: Randomization, counts: np.ndarray) -> list[str]:
    assert design.shares is not None
    notes = []
    if lacking := int(np.count_nonzero((counts[:, design.shares > 0] == 0).any(axis=1))):
        notes.append(
            f"{lacking:,} of the {len(counts):,} blocks are too small to hold every arm, which weakens the comparison "
            "within blocks. A column with many values does better in --balance."
        )
    if 2 * len(design.balance) > counts.sum():
        notes.append(
            f"So few units cannot be balanced well on {len(design.balance):,} columns, nor adjusted for them all. "
            "Keep those that best predict the outcome."
        )
    return notes


def _analysis(file: str, used: dict[str, Any], design: Randomization, roster: Roster) -> str:
    """The command that fits the design, once the file has its outcome."""
    words = ["neyman", "analyze", file, "--outcome", "OUTCOME", "--control", design.arms[0]]
    words += ["--arm", "arm"] * bool(Columns().candidates(roster.header, "arm"))
    for part in ("block", "cluster", "balance", "covariates"):
        names = [used[part]] if isinstance(used[part], str) else used[part] or []
        texts = names if any(set(name) & set(",:") for name in names) else filter(None, [",".join(names)])
        words += [word for text in texts for word in (f"--{part}", text)]
    return shlex.join(words)
