"""Compile plain Python rules with numba, behind a disk cache that notices edits."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from neyman_cli.core.progress import announce

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compile_kernel(function: Kernel, rules: Sequence[ModuleType], inline: bool = False) -> Kernel:
    """Compile `function`, which may call any plain function of the `rules` modules. Call this once per kernel.

    `inline` forces the rules into their callers, as a loop needs in order to be vectorised.
    """
    for module in rules:
        _register(module, inline)
    files = [inspect.getfile(function), *map(inspect.getfile, rules)]
    fingerprint = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()[:16]
    # numba names its cache files after the function and overlooks edits in other files, so the name carries them.
    function.__qualname__ = f"{function.__name__}_{fingerprint}"
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable: compile in memory
        kernel.enable_caching()
    return cast(Kernel, kernel)


@cache
def _register(module: ModuleType, inline: bool) -> None:
    for function in list(vars(module).values()):
        if isinstance(function, FunctionType) and function.__module__ == module.__name__:
            register_jitable(error_model="numpy", forceinline=inline)(function)


class _CompileNotice(event.Listener):
    """Explains the wait, once. numba sends no compile event for a kernel that it finds in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("neyman_cli."):
            self.given = True
            announce("Compiling for this machine; later runs start at once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
