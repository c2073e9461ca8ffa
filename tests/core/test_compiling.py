"""The disk cache of compiled kernels."""

import numba
import pytest
from numba.core import caching

from neyman_cli.core.compiling import compile_kernel


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Each call runs a kernel as a new process would, and tells whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def double(value):
            return 2 * value

        kernel = compile_kernel(double, [])
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    return make


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_heals(fresh_kernel, tmp_path, pattern, kept):
    assert [fresh_kernel(), fresh_kernel()] == [False, True]
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:kept])
    assert [fresh_kernel(), fresh_kernel()] == [False, True]


def test_a_cache_that_cannot_be_written_is_done_without(fresh_kernel, monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert [fresh_kernel(), fresh_kernel()] == [False, False]


def test_the_callers_own_numba_code_compiles_in_silence(capsys):
    @numba.experimental.jitclass([("size", numba.int64)])
    class Box:
        def __init__(self, size):
            self.size = size

    assert Box(3).size == 3
    assert not capsys.readouterr().err
