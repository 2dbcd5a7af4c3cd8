"""Dot products with their order of summation spelt out.

A compiler vectorises a sum only if it may reorder it, and then the last bits depend on how each copy of the
loop happened to be optimised: on whether a kernel came from the cache, say. These are fast and always equal.
This is the only plugin file that uses numba's internals.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray


def _dots(typing_context: Any, rows: Any, x: Any) -> Any:
    if any(array.layout != "C" or array.dtype != x.dtype for array in (*rows, x)):
        return None
    result = types.UniTuple(x.dtype, len(rows))
    real = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}[x.dtype]
    width = (512 if len(rows) == 1 else 256) // x.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = zip(rows, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        starts = [context.make_array(kind)(context, builder, value).data for kind, value in values]
        shared = context.make_array(x)(context, builder, arguments[1])
        zero, length = shared.nitems.type(0), shared.nitems
        whole = builder.and_(length, length.type(-width))

        def add_up(kind: Any, first: Any, end: Any, step: int, initial: list[Any]) -> list[Any]:
            def load(start: Any, at: Any) -> Any:
                return builder.load(builder.bitcast(builder.gep(start, [at]), kind.as_pointer()), align=8)

            totals = [cgutils.alloca_once_value(builder, value) for value in initial]
            with cgutils.for_range_slice(builder, first, end, length.type(step)) as (at, _):
                factor = load(shared.data, at)
                for start, total in zip(starts, totals, strict=True):
                    product = builder.fmul(load(start, at), factor)
                    builder.store(builder.fadd(builder.load(total), product), total)
            return [builder.load(total) for total in totals]

        vector = ir.VectorType(real, width)
        sums = []
        for total in add_up(vector, zero, whole, width, [vector([0.0] * width)] * len(rows)):
            lanes = [builder.extract_element(total, ir.IntType(32)(lane)) for lane in range(width)]
            while len(lanes) > 1:
                lanes = [*lanes[2:], builder.fadd(lanes[0], lanes[1])]
            sums += lanes
        return context.make_tuple(builder, result, add_up(real, whole, length, 1, sums))

    return result(rows, x), generate


dots = cast(Callable[[tuple[NDArray[Any], ...], NDArray[Any]], tuple[float, ...]], intrinsic(_dots))
"""``dots(rows, x)`` in compiled code: each row's product with x, in their precision. Rows may be longer."""
