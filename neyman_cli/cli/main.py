"""The `neyman` command. Each subcommand is a thin file: parse, call the library, return its result."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Linear algebra here is on small matrices, where starting a thread pool costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it has freed, which adds a sixth to the peak on a large file.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Hunting for cycles among the libraries' long-lived objects, at import and at exit, is a fifth of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Output for a file or a program is UTF-8 in any locale, so that labels and ids survive.
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    from neyman_cli.cli.app import COMMANDS, build_app

    # Building only the command that was typed keeps start-up short.
    build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(prog_name="neyman")
