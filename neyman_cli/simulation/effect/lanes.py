"""Many runs' named tuples in one array, field by field, so that a loop over runs vectorises.

numba has no loop over a tuple's fields that it reliably unrolls, so these two write out one access per field.
"""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from neyman_cli.core.arrays import Floats

# Not a power of two: the fields of a run would then compete for the same few cache sets.
LANES = 248
CACHE_LINE = 64


def aligned_store(fields: int) -> Floats:
    """A fields x lanes array that starts on a cache line, so that no vector of lanes straddles two."""
    spare = np.empty(fields * LANES + CACHE_LINE // 8)
    start = -spare.ctypes.data % CACHE_LINE // 8
    return spare[start : start + fields * LANES].reshape(fields, LANES)


@intrinsic
def load(typing_context: Any, store: Any, lane: Any, template: Any) -> Any:
    """The lane's values, as a tuple of the template's type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = _places(context, builder, signature, arguments)
        return context.make_tuple(builder, template, [builder.load(place) for place in places])

    return template(store, lane, template), generate


@intrinsic
def save(typing_context: Any, store: Any, lane: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for field, place in enumerate(_places(context, builder, signature, arguments)):
            builder.store(builder.extract_value(arguments[2], field), place)

    return types.void(store, lane, values), generate


def _places(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    store, lane, _ = arguments
    first = builder.gep(context.make_array(signature.args[0])(context, builder, store).data, [lane], inbounds=True)
    return [builder.gep(first, [lane.type(field * LANES)], inbounds=True) for field in range(len(signature.args[2]))]
