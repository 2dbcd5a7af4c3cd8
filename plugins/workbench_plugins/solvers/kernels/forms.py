"""What the likelihood kernels ask of a penalty, which is either its pieces or its table.

The choice is made when a kernel is compiled, so a study compiles only the form that it uses.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.extending import intrinsic

from workbench_plugins.solvers.kernels import descent, pieces, table, table_descent

Function = TypeVar("Function", bound=Callable[..., Any])


def _either(of_pieces: Function, of_table: Function, position: int = 0) -> Function:
    """``position`` is the penalty's among the arguments. Pieces have three axes, and a table two."""

    def call(typing_context: Any, *arguments: Any) -> Any:
        chosen = typing_context.resolve_value_type(of_pieces if arguments[position].ndim == 3 else of_table)
        plain = tuple(map(types.unliteral, arguments))
        inner = typing_context.resolve_function_type(chosen, plain, {})

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [builder.extract_value(values[0], at) for at in range(len(plain))]
            return context.get_function(chosen, inner)(builder, unpacked)

        return inner.return_type(types.StarArgTuple.from_types(inner.args)), generate

    return cast(Function, intrinsic(call))


derivative_at = _either(pieces.derivative_at, table.derivative_at)
value_between = _either(pieces.value_between, table.value_between)
kkt_violation_at = _either(pieces.kkt_violation_at, table.kkt_violation_at)
best_size = _either(pieces.best_size, table.best_size)
descend = _either(descent.descend, table_descent.descend, 6)
