"""Moved to model.groups."""

from neyman_cli.model.groups import GroupCounts, own_shares  # noqa: F401
