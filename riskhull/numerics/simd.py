"""A SIMD intrinsic for short float32 vectors, which numba does not vectorize automatically.

Arrays must be C-contiguous, and indices count whole vectors.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8

# Callers omit the typing context that a definition takes.
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


@_intrinsic
def add_scaled_lanes(context: Any, sums: Any, i: Any, terms: Any, j: Any, factor: Any) -> Any:
    """`sums[i] += factor * terms[j]`, for vectors of length `LANES`."""
    vector = ir.VectorType(ir.FloatType(), LANES)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def get_address(index: int) -> Any:
            array = context.make_array(signature.args[index])(context, builder, arguments[index])
            start = builder.bitcast(array.data, vector.as_pointer())
            return builder.gep(start, [arguments[index + 1]])

        target, factors = get_address(0), ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        term = builder.fmul(builder.load(get_address(2), align=4), factors)
        builder.store(builder.fadd(builder.load(target, align=4), term), target, align=4)

    return types.void(sums, types.uint64, terms, types.uint64, types.float32), generate_code
