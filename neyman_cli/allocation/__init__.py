"""The next batch's split, from the outcomes so far. Nothing is stored between calls."""

from neyman_cli.allocation.command import allocate
from neyman_cli.allocation.split import Request, check_request, next_shares

__all__ = ["Request", "allocate", "check_request", "next_shares"]
