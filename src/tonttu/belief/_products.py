"""Products of vectors and matrices for kernels, written as Numba intrinsics.

Numba's loop vectoriser stores the running sums after every row, and leaves up to half of a short
row to scalar code. These hold two blocks of columns in registers instead, on any processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tonttu.core.kernels import Compiler

_WIDTHS = (16, 8, 4, 2, 1)  # Columns in a block. The widest that fits the matrix is used.
_DEPTH = 32  # Rows taken across the whole matrix at a time, so that memory is read in order.

_REORDERING = {"reassoc", "contract"}  # Sums may be reordered, but infinities keep their meaning.
kernel = Compiler(fastmath=_REORDERING)
helper = Compiler(fastmath=_REORDERING, forceinline=True, no_cpython_wrapper=True)  # Kernels' own.


def splat(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def lanes_at(builder: Any, array: Any, offset: Any, width: int) -> Any:
    lanes = ir.VectorType(ir.DoubleType(), width)
    return builder.bitcast(builder.gep(array.data, [offset]), lanes.as_pointer())


def _add_product(builder: Any, total: Any, weight: Any, entries: Any) -> Any:
    fused = ("contract",)
    return builder.fadd(total, builder.fmul(weight, entries, flags=fused), flags=fused)


def _max_sum(builder: Any, best: Any, weight: Any, entries: Any) -> Any:
    candidate = builder.fadd(weight, entries)
    return builder.select(builder.fcmp_ordered(">", best, candidate), best, candidate)


def _product(fold: Callable[..., Any], neutral: float) -> Any:
    """Make `f(weights, matrix, out)`, which folds the first `len(weights)` rows into `out`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, matrix, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        rows, columns = weights.nitems, out.nitems
        index = rows.type

        def weight_at(row: Any) -> Any:
            get_item_pointer: Any = cgutils.get_item_pointer
            return get_item_pointer(context, builder, signature.args[0], weights, [row])

        def blocks(width: int, starts: list[Any], top: Any, bottom: Any) -> None:
            """Fold the rows from `top` to `bottom`, in `width` columns from each of `starts`."""
            lanes = ir.VectorType(ir.DoubleType(), width)

            def at(array: Any, offset: Any) -> Any:
                return lanes_at(builder, array, offset, width)

            with builder.goto_entry_block():
                totals = [(column, builder.alloca(lanes)) for column in starts]
            for column, total in totals:
                builder.store(lanes([neutral] * width), total)
                with builder.if_then(builder.icmp_signed(">", top, index(0))):
                    builder.store(builder.load(at(out, column), align=8), total)
            with cgutils.for_range(builder, bottom, start=top) as row:
                weight = splat(builder, builder.load(weight_at(row.index)), width)
                for column, total in totals:
                    offset = builder.add(builder.mul(row.index, columns), column)
                    entries = builder.load(at(matrix, offset), align=8)
                    builder.store(fold(builder, builder.load(total), weight, entries), total)
            for column, total in totals:
                builder.store(builder.load(total), at(out, column), align=8)

        widest, pair = _WIDTHS[0], index(2 * _WIDTHS[0])
        rest = builder.sub(columns, pair)
        with cgutils.for_range_slice(builder, index(0), rows, index(_DEPTH)) as (top, _):
            bottom = builder.add(top, index(_DEPTH))
            bottom = builder.select(builder.icmp_signed("<", bottom, rows), bottom, rows)
            with cgutils.for_range_slice(builder, index(0), rest, pair) as (left, _):
                blocks(widest, [left, builder.add(left, index(widest))], top, bottom)

        # The last two blocks start afresh, so they may overlap each other and those before them.
        left = builder.select(builder.icmp_signed(">", rest, index(0)), rest, index(0))
        done = builder.append_basic_block()
        for width in _WIDTHS:
            with builder.if_then(builder.icmp_signed(">=", columns, index(width))):
                blocks(width, [left, builder.sub(columns, index(width))], index(0), rows)
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)

    def product(typing_context: Any, weights: Any, matrix: Any, out: Any) -> Any:
        arrays = weights, matrix, out
        if matrix.layout == out.layout == "C" and all(a.dtype == types.float64 for a in arrays):
            return types.void(*arrays), generate
        return None

    return intrinsic(product)


sum_product = _product(_add_product, 0.0)  # out[j] = sum over i of weights[i] * matrix[i, j]
max_plus = _product(_max_sum, -float("inf"))  # out[j] = max over i of weights[i] + matrix[i, j]


def _view(typing_context: Any, flat: Any, rows: Any, columns: Any) -> Any:
    """See the start of `flat` as a matrix. Numba's own `reshape` calls into C each time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(signature.args[0])(context, builder, arguments[0])
        matrix = context.make_array(signature.return_type)(context, builder)
        size = source.itemsize
        layout = {"shape": list(arguments[1:]), "strides": [builder.mul(arguments[2], size), size]}
        context.populate_array(matrix, data=source.data, itemsize=size, meminfo=None, **layout)
        return matrix._getvalue()

    return types.float64[:, ::1](flat, types.intp, types.intp), generate


view: Any = intrinsic(_view)
