"""Arm labels that the table reader gives back unchanged from an exported log."""

from collections.abc import Sequence

from neyman_cli.core.errors import NeymanError, check_range
from neyman_cli.live.inputs import check_text
from neyman_cli.live.plan import MAX_ARMS
from neyman_cli.tables import arms as table_arms
from neyman_cli.tables.columns import name_key
from neyman_cli.tables.spellings import MISSING_LABELS, tidy_label

MAX_LABEL_LENGTH = 200


def check_arms(arms: Sequence[str]) -> list[str]:
    labels = list(arms)
    check_range("The number of arms", len(labels), 2, MAX_ARMS)
    seen: dict[str, str] = {}
    for label in labels:
        check_text("An arm's label", label, MAX_LABEL_LENGTH)
        if tidy_label(label) in MISSING_LABELS:
            raise NeymanError(f"An arm cannot be called '{label}', which marks a missing value. Choose another label.")
        if tidy_label(label) != label:
            raise NeymanError(f"The label '{label}' would be read back from a file as '{tidy_label(label)}'. Use that.")
        if (column := name_key(f"p_{label}")) in seen:
            raise NeymanError(f"The arms '{seen[column]}' and '{label}' would be read as one. Make them differ more.")
        seen[column] = label
    return labels


def control_first(labels: list[str], control: str | None, notes: list[str]) -> list[int]:
    """The order in which the arms are stored."""
    index = table_arms.named_control(labels) if control is None else table_arms.given_control(labels, control)
    if index is None:
        notes.append(f"Took '{labels[0]}' as the control, the first arm given. Choose another with --control.")
    return table_arms.control_first(len(labels), index or 0)
