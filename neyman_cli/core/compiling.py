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
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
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
    kernel._cache = _ForgivingCache(function)  # where `enable_caching` puts numba's own
    return cast(Kernel, kernel)


@cache
def _register(module: ModuleType, inline: bool) -> None:
    for function in list(vars(module).values()):
        if isinstance(function, FunctionType) and function.__module__ == module.__name__:
            register_jitable(error_model="numpy", forceinline=inline)(function)


class _ForgivingCache(NullCache):
    """numba's disk cache, but a damaged file is compiled again, and one that cannot be written is done without."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._disk: Any = None
        with suppress(RuntimeError):  # no folder is writable
            self._disk = FunctionCache(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own method first imports all that compiling could need, for half a second. Running needs only this.
        rtsys.initialize(context)
        try:
            compiled = self._disk and self._disk._load_overload(signature, context)
        except Exception:  # unpickling a damaged file raises errors of nearly every type
            compiled = None
            with suppress(OSError):
                self._disk.flush()
        if compiled is None:
            _explain_the_wait()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            if self._disk:
                self._disk.save_overload(signature, compiled)


@cache
def _explain_the_wait() -> None:
    announce("Compiling for this machine; later runs start at once.")
