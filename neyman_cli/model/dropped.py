"""Moved to model.data."""

from neyman_cli.model.data import dropped_rows, left_out  # noqa: F401
