"""The blocks, clusters, covariates and weights of any table that has a row for each unit."""

from dataclasses import replace
from typing import Any

import numpy as np

from neyman_cli.core.arrays import Floats
from neyman_cli.model.data import Units, crossed
from neyman_cli.model.nesting import with_blank_label
from neyman_cli.tables.columns import Columns
from neyman_cli.tables.filters import Loading
from neyman_cli.tables.labels import read_blocks, read_labels
from neyman_cli.tables.names import Group, group_named
from neyman_cli.tables.numbers import read_covariate, read_numbers
from neyman_cli.tables.sheet import Sheet


class UnitColumns:
    """What options say of each unit. It asks `loading` for their columns, and reads them once that has loaded."""

    def __init__(self, loading: Loading, columns: Columns) -> None:
        sheet = self.sheet = loading.sheet
        self.blocks, self.cluster = columns.find_all(sheet, "block"), columns.find(sheet, "cluster")
        self.covariates, self.balance = (columns.categories(sheet, part) for part in ("covariates", "balance"))
        self.by, self.weights = columns.find_all(sheet, "by"), columns.find(sheet, "weights")
        loading.want("labels", [*self.blocks, self.cluster, *self.by])
        loading.want("numbers", [self.weights])
        for column, category in *self.covariates.items(), *self.balance.items():
            loading.want("labels" if category else "numbers", [column])
        self.options = {
            "block": one_or_list(self.blocks),
            "cluster": self.cluster,
            "covariates": _as_typed(sheet, self.covariates),
            "balance": _as_typed(sheet, self.balance),
            "by": self.by,
            "weights": self.weights,
        }

    def read(self) -> dict[str, Any]:
        """Fields of `Units`."""
        sheet = self.sheet
        blocks = [read_blocks(sheet, column) for column in self.blocks]
        return {
            "source": sheet.name,
            "notes": sheet.notes,
            "titles": sheet.titles,
            "block": crossed(blocks) if blocks else None,
            "cluster": read_labels(sheet, self.cluster, exact=True) if self.cluster else None,
            "covariates": {name: read_covariate(sheet, name, category) for name, category in self.covariates.items()},
            "balance": {name: read_covariate(sheet, name, category) for name, category in self.balance.items()},
            "by": {column: read_labels(sheet, column) for column in self.by},
            "weights": _read_weights(sheet, self.weights) if self.weights else None,
        }


def read_design(sheet: Sheet, columns: Columns) -> Units:
    """For a table without arms, such as a roster: its blocks, clusters and covariates."""
    return read_without_arms(Loading(sheet, columns), columns)


def read_without_arms(loading: Loading, columns: Columns) -> Units:
    """No arms can show what a column is, so its name decides. Every row needs the groups that options name."""
    sheet, named = loading.sheet, UnitColumns(loading, columns)
    free = columns.free(sheet.header)
    blocks = [column for column in free if columns.open("block") and group_named(column) is Group.BLOCK]
    clusters = [column for column in free if columns.open("cluster") and group_named(column) is Group.CLUSTER]
    if len(clusters) > 1:
        raise sheet.error(f"the columns {', '.join(clusters)} could each be the cluster. Choose one with --cluster.")
    named.cluster = named.cluster or next(iter(clusters), None)
    loading.want("labels", blocks + clusters)
    dropped = loading.load()
    units = Units(**named.read(), columns=given(named.options), dropped=dropped)
    for part, labels, column in ("block", units.block, named.blocks), ("cluster", units.cluster, [named.cluster]):
        if labels and labels.codes.min() < 0:
            row, named_once = int(labels.codes.argmin()), column[0] if len(column) == 1 else None
            raise sheet.error(f"the {part} is missing, and every row needs one.", row, named_once)
    if blocks:
        units = replace(units, block=crossed([with_blank_label(read_blocks(sheet, column)) for column in blocks]))
    found = {part: ",".join(names) for part, names in (("block", blocks), ("cluster", clusters)) if names}
    sheet.notes += [f"Took '{names}' as the {part}. If it is not, give --{part} none." for part, names in found.items()]
    return replace(units, found=found)


def one_or_list(names: list[str]) -> str | list[str] | None:
    return names if len(names) > 1 else next(iter(names), None)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}


def _as_typed(sheet: Sheet, covariates: dict[str, bool]) -> list[str]:
    asked = {name for name, category in covariates.items() if category and not sheet.holds_categories(name)}
    return [f"{name}:as=category" if name in asked else name for name in covariates]


def _read_weights(sheet: Sheet, column: str) -> Floats:
    weights = read_numbers(sheet, column)
    sheet.refuse_where(weights < 0, column, lambda row: f"a weight cannot be negative, as {weights[row]:g} is.")
    if not np.any(weights > 0):
        raise sheet.error("no row has a weight above 0.", column=column)
    return weights
