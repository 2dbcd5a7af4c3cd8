"""One block's update of the residuals and the next block's products with them, in a single pass.

The next block's rows then arrive from memory while the arithmetic goes on.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from workbench_plugins.blocks.kernels.vectors import Single

WIDTH = 8
VECTOR, INDEX = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)


def _subtract_then_dots(typing_context: Any, x: Any, factors: Any, earlier: Any, rows: Any) -> Any:
    if any(array.layout != "C" or array.dtype != types.float32 for array in (x, *earlier, *rows)):
        return None
    result = types.UniTuple(types.float32, len(rows))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def starts(kinds: Any, value: Any) -> list[Any]:
            members = zip(kinds, cgutils.unpack_tuple(builder, value), strict=True)
            return [context.make_array(kind)(context, builder, array).data for kind, array in members]

        def address(start: Any) -> Any:
            return builder.bitcast(builder.gep(start, [at]), VECTOR.as_pointer())

        def pick(vector: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(lanes))(lanes))

        def add_product(a: Any, start: Any, total: Any) -> Any:
            kind = ir.FunctionType(VECTOR, [VECTOR] * 3)
            fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
            return builder.call(fused, [a, builder.load(address(start), align=4), total])

        target, sources = context.make_array(x)(context, builder, arguments[0]), starts(earlier, arguments[2])
        negated = [
            pick(builder.insert_element(VECTOR(None), builder.fneg(number), INDEX(0)), [0] * WIDTH)
            for number in cgutils.unpack_tuple(builder, arguments[1])
        ]
        following, index = starts(rows, arguments[3]), target.nitems.type
        totals = [cgutils.alloca_once_value(builder, VECTOR([0.0] * WIDTH)) for _ in rows]
        with cgutils.for_range_slice(builder, index(0), target.nitems, index(WIDTH)) as (at, _):
            cells = builder.load(address(target.data), align=4)
            for factor, source in zip(negated, sources, strict=True):
                cells = add_product(factor, source, cells)
            builder.store(cells, address(target.data), align=4)
            for row, total in zip(following, totals, strict=True):
                builder.store(add_product(cells, row, builder.load(total)), total)
        sums = [builder.load(total) for total in totals]
        for half in (4, 2, 1):
            low, high = list(range(half)), list(range(half, 2 * half))
            sums = [builder.fadd(pick(vector, low), pick(vector, high)) for vector in sums]
        return context.make_tuple(builder, result, [builder.extract_element(one, INDEX(0)) for one in sums])

    return result(x, types.UniTuple(types.float32, len(earlier)), earlier, rows), generate


Rows = tuple[Single, ...]

subtract_then_dots = cast(
    Callable[[Single, tuple[Any, ...], Rows, Rows], tuple[float, ...]], intrinsic(_subtract_then_dots)
)
"""``subtract_then_dots(x, factors, earlier, rows)`` in compiled code, for a length that is ``padded``.

It takes each factor times its earlier row from x, and returns the products of the ``rows`` with the result.
"""
