"""The former name of `core.streams`, until its callers have moved."""

import sys

from neyman_cli.core import streams
from neyman_cli.core.streams import child_key, run_keys, uniform, uniform_pair  # noqa: F401

sys.modules[__name__] = streams
