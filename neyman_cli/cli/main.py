"""The start of the `neyman` process."""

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
    # Output for a file or a program is UTF-8 in any locale, so that labels and ids survive. It is always buffered,
    # since an unbuffered stream loses the rest of a short write in silence.
    if not sys.stdout.isatty():
        sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from neyman_cli.cli.app import build_app
    from neyman_cli.options.registry import COMMANDS

    # Building only the command that was typed keeps start-up short.
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    app(prog_name="neyman", windows_expand_args=False)  # an id may hold $, ~ or *
