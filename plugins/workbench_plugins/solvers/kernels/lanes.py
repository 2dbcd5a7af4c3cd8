"""Products of vectors, with their order of summation spelt out.

A compiler vectorises a sum only if it may reorder it, and then the last bits depend on how each copy of the
loop happened to be optimised: on whether a kernel came from the cache, say. These are fast and always equal.
Each multiplication is fused with its addition, on processors that can.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

INDEX = ir.IntType(32)
INTEGER_LANES = 16
PANEL = 4
REALS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}


class _Lanes:
    """Writes instructions on vectors of ``width`` numbers."""

    def __init__(self, builder: Any, dtype: Any, width: int) -> None:
        self.builder, self.width = builder, width
        self.kind, self._suffix = ir.VectorType(REALS[dtype], width), f"v{width}f{dtype.bitwidth}"
        self.zeros = self.kind([0.0] * width)

    def _call(self, name: str, *arguments: Any, void: bool = False) -> Any:
        signature = ir.FunctionType(ir.VoidType() if void else self.kind, [each.type for each in arguments])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, signature, name), arguments
        )

    def _pick(self, vector: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(lanes))(lanes))

    def _address(self, start: Any, at: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(start, [at]), self.kind.as_pointer())

    @contextmanager
    def loop(self, start: Any, end: Any, step: int = 0) -> Iterator[Any]:
        """A vector at a time. The compiler may not unroll it, which is slow to compile and gains nothing."""
        module = self.builder.module
        with cgutils.for_range_slice(self.builder, start, end, end.type(step or self.width)) as (at, _):
            yield at
            last = self.builder.block
        plain, hints = (
            module.add_metadata(["llvm.loop.unroll.disable"]),
            ir.MDValue(module, [], str(len(module.metadata))),
        )
        # LLVM asks that a loop's hints begin with themselves.
        hints.operands = (hints, plain)
        last.terminator.set_metadata("llvm.loop", hints)

    def repeated(self, number: Any) -> Any:
        one = self.builder.insert_element(ir.VectorType(number.type, 1)(None), number, INDEX(0))
        return self._pick(one, [0] * self.width)

    def first(self, count: Any) -> Any:
        """The mask of the first ``count`` lanes."""
        lanes = ir.VectorType(count.type, self.width)(list(range(self.width)))
        return self.builder.icmp_signed("<", lanes, self.repeated(count))

    def load(self, start: Any, at: Any, mask: Any = None) -> Any:
        """Lanes outside the mask are not read, and hold 0. Single precision is widened if need be."""
        if start.type.pointee != self.kind.element:
            narrow = _Lanes(self.builder, types.float32, self.width).load(start, at, mask)
            return self.builder.fpext(narrow, self.kind)
        if mask is None:
            return self.builder.load(self._address(start, at), align=4)
        return self._call(
            f"llvm.masked.load.{self._suffix}.p0", self._address(start, at), INDEX(4), mask, self.zeros
        )

    def load_integers(self, start: Any, at: Any) -> Any:
        kind = ir.VectorType(start.type.pointee, self.width)
        address = self.builder.bitcast(self.builder.gep(start, [at]), kind.as_pointer())
        return self.builder.sitofp(self.builder.load(address, align=2), self.kind)

    def prefetch(self, start: Any, at: Any, again: bool = False) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        address = self.builder.bitcast(self.builder.gep(start, [at]), cgutils.voidptr_t)
        # To be read as data: once, or again later, for which the caches should keep it.
        self.builder.call(function, [address, INDEX(0), INDEX(3 * again), INDEX(1)])

    def store(self, vector: Any, start: Any, at: Any, mask: Any = None) -> None:
        address = self._address(start, at)
        if mask is None:
            self.builder.store(vector, address, align=4)
        else:
            self._call(f"llvm.masked.store.{self._suffix}.p0", vector, address, INDEX(4), mask, void=True)

    def cover(self, length: Any, visit: Callable[..., None]) -> None:
        """Visit whole vectors, and then what is left under a mask."""
        whole = self.builder.and_(length, length.type(-self.width))
        with self.loop(length.type(0), whole) as at:
            visit(at)
        with self.builder.if_then(self.builder.icmp_signed("<", whole, length)):
            visit(whole, self.first(self.builder.sub(length, whole)))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self._call(f"llvm.fmuladd.{self._suffix}", a, b, c)

    def total(self, vector: Any) -> Any:
        while half := vector.type.count // 2:
            low, high = (self._pick(vector, list(range(start, start + half))) for start in (0, half))
            vector = self.builder.fadd(low, high)
        return self.builder.extract_element(vector, INDEX(0))


def _arrays(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Of a tuple of arrays, or of one."""
    if isinstance(kind, types.Array):
        return [context.make_array(kind)(context, builder, value)]
    members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    return [context.make_array(member)(context, builder, array) for member, array in members]


def _are_readable(arrays: tuple[Any, ...], dtype: Any) -> bool:
    return all(array.layout == "C" and array.dtype in (dtype, types.float32) for array in arrays)


def _dots(typing_context: Any, rows: Any, x: Any) -> Any:
    return _products(rows, x, rising=False)


def _moments(typing_context: Any, rows: Any, x: Any) -> Any:
    return _products(rows, x, rising=True)


def _products(rows: Any, x: Any, rising: bool) -> Any:
    vectors = (x,) if isinstance(x, types.Array) else tuple(x)
    dtype = vectors[0].dtype
    if not _are_readable((*rows, *vectors), dtype):
        return None
    result = types.UniTuple(dtype, len(rows) * len(vectors))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Eight running sums keep the processor busy, and it has registers for twelve.
        lanes = _Lanes(builder, dtype, (512 if len(result) <= 4 else 256) // dtype.bitwidth)
        left, right = (
            _arrays(context, builder, x, arguments[1]),
            _arrays(context, builder, rows, arguments[0]),
        )
        totals = [cgutils.alloca_once_value(builder, lanes.zeros) for _ in result]

        def add(at: Any, mask: Any = None) -> None:
            factors = [lanes.load(array.data, at, mask) for array in left]
            for row, array in enumerate(right):
                power = cells = lanes.load(array.data, at, mask)
                for factor, total in zip(factors, totals[row :: len(right)], strict=True):
                    builder.store(lanes.multiply_add(power, factor, builder.load(total)), total)
                    power = builder.fmul(power, cells) if rising else cells

        lanes.cover(left[0].nitems, add)
        return context.make_tuple(builder, result, [lanes.total(builder.load(total)) for total in totals])

    return result(rows, x), generate


def _add_multiples(typing_context: Any, out: Any, factors: Any, rows: Any) -> Any:
    if not _are_readable((out, *rows), out.dtype):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (target,) = _arrays(context, builder, out, arguments[0])
        numbers, sources = (
            cgutils.unpack_tuple(builder, arguments[1]),
            _arrays(context, builder, rows, arguments[2]),
        )
        index, done = target.nitems.type, target.nitems.type(0)
        for width in (256 // out.dtype.bitwidth, 1):
            lanes, end = _Lanes(builder, out.dtype, width), builder.and_(target.nitems, index(-width))
            repeated = [lanes.repeated(number) for number in numbers]
            with lanes.loop(done, end) as at:
                total = lanes.load(target.data, at)
                for factor, source in zip(repeated, sources, strict=True):
                    total = lanes.multiply_add(lanes.load(source.data, at), factor, total)
                lanes.store(total, target.data, at)
            done = end
        return context.get_dummy_value()

    return types.none(out, types.UniTuple(out.dtype, len(rows)), rows), generate


def _eliminate(typing_context: Any, R: Any, first: Any, size: Any) -> Any:
    if R.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (matrix,), (first, size) = _arrays(context, builder, R, arguments[0]), arguments[1:]
        lanes, index = _Lanes(builder, R.dtype, 512 // R.dtype.bitwidth), first.type

        def row(number: Any) -> Any:
            start = builder.mul(number, builder.extract_value(matrix.shape, 1))
            return builder.gep(matrix.data, [builder.add(start, first)])

        def update(at: Any, mask: Any = None) -> None:
            targets = [row(builder.add(first, index(k))) for k in range(PANEL)]
            totals = [cgutils.alloca_once_value(builder, lanes.load(each, at, mask)) for each in targets]
            with lanes.loop(index(0), first, step=1) as above:
                source = row(above)
                cells = builder.fneg(lanes.load(source, at, mask))
                for k, total in enumerate(totals):
                    factor = lanes.repeated(builder.load(builder.gep(source, [index(k)])))
                    builder.store(lanes.multiply_add(cells, factor, builder.load(total)), total)
            for target, total in zip(targets, totals, strict=True):
                lanes.store(builder.load(total), target, at, mask)

        lanes.cover(builder.sub(size, first), update)
        return context.get_dummy_value()

    return types.none(R, types.intp, types.intp), generate


def _prefetch(typing_context: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (cells,) = _arrays(context, builder, array, arguments[0])
        _Lanes(builder, array.dtype, 1).prefetch(cells.data, arguments[1], again=True)
        return context.get_dummy_value()

    return types.none(array, at), generate


def _integer_dots(typing_context: Any, rows: Any, x: Any, later: Any) -> Any:
    if any(array.layout != "C" or array.dtype != types.int16 for array in (*rows, *later)):
        return None
    result = types.UniTuple(x.dtype, len(rows))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own, (vector,), ahead = (
            _arrays(context, builder, *pair) for pair in zip(signature.args, arguments, strict=True)
        )
        lanes = _Lanes(builder, x.dtype, INTEGER_LANES)
        totals = [cgutils.alloca_once_value(builder, lanes.zeros) for _ in own]
        with lanes.loop(vector.nitems.type(0), vector.nitems) as at:
            factor = lanes.load(vector.data, at)
            for array, total in zip(own, totals, strict=True):
                builder.store(
                    lanes.multiply_add(lanes.load_integers(array.data, at), factor, builder.load(total)),
                    total,
                )
            for array in ahead:
                lanes.prefetch(array.data, at)
        return context.make_tuple(builder, result, [lanes.total(builder.load(total)) for total in totals])

    return result(rows, x, later), generate


Rows = tuple[NDArray[Any], ...]

dots = cast(Callable[[Rows, NDArray[Any] | Rows], tuple[float, ...]], intrinsic(_dots))
"""``dots(rows, x)`` in compiled code: each row's product with x, in its precision. Rows may be longer.

If x is a tuple too, all the products with its first array come first.
"""

moments = cast(Callable[[Rows, Rows], tuple[float, ...]], intrinsic(_moments))
"""As ``dots(rows, (u, v))``, but the products with v are of the rows' squares."""

add_multiples = cast(Callable[[NDArray[Any], tuple[float, ...], Rows], None], intrinsic(_add_multiples))
"""``add_multiples(out, factors, rows)`` in compiled code: adds each factor times its row, as long as out."""

eliminate = cast(Callable[[NDArray[Any], int, int], None], intrinsic(_eliminate))
"""``eliminate(R, first, size)`` in compiled code: takes the rows above ``first`` out of the next ``PANEL``.

With ``A = R[:first, first:size]``, they lose ``A[:, :PANEL].T @ A``.
"""

prefetch = cast(Callable[[NDArray[Any], int], None], intrinsic(_prefetch))
"""``prefetch(array, at)`` in compiled code: a hint that the cell at this flat position will soon be read."""

integer_dots = cast(Callable[[Rows, NDArray[Any], Rows], tuple[float, ...]], intrinsic(_integer_dots))
"""``dots(rows, x)`` for rows of 16-bit integers, while the rows that are needed ``later`` are fetched.

The length of x is a multiple of ``INTEGER_LANES``.
"""
