"""Moved to model.inferring."""

from neyman_cli.model.inferring import pooled as balanced_over_batches  # noqa: F401
