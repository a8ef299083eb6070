"""Whole-row operations for kernels. The compiler leaves loops as short as one frame scalar; these are 4x faster.

Matrices are C-contiguous float32 with rows of `len(lanes)` numbers. LLVM maps the vectors onto the CPU at hand.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config

FAST = ("fast",)
CHOSEN_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
FEATURES = codegen.get_host_cpu_features() if CHOSEN_FEATURES is None else CHOSEN_FEATURES
# A tile of a product is ten registers: enough to keep the multipliers busy, and few enough for AVX2.
TILE_ROWS, PANEL = 5, 32 if "+avx512f" in FEATURES else 16
intrinsic: Any = extending.intrinsic  # its stub counts the typing context as an argument of every call


def _row_pointers(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Vector pointers for the one or two pairs of (matrix, row) that the arguments start with."""
    vector = ir.VectorType(ir.FloatType(), len(signature.args[-1]))
    pointers = []
    for at in range(0, min(len(arguments) - 1, 4), 2):
        data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
        row = context.cast(builder, arguments[at + 1], signature.args[at + 1], types.intp)
        pointers.append(
            builder.bitcast(builder.gep(data, [builder.mul(row, row.type(vector.count))]), vector.as_pointer())
        )
    return pointers


def _splat(builder: Any, number: Any, vector: Any) -> Any:
    index = ir.IntType(32)
    first_lane = builder.insert_element(vector(None), number, index(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(index, vector.count)(None))


@intrinsic
def dot_rows(_: Any, left: Any, left_row: Any, right: Any, right_row: Any, lanes: Any) -> Any:
    """left[left_row] @ right[right_row]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [builder.load(pointer, align=4) for pointer in _row_pointers(context, builder, signature, arguments)]
        product, scalar = builder.fmul(rows[0], rows[1], flags=FAST), ir.FloatType()
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(scalar, [scalar, product.type]), f"llvm.vector.reduce.fadd.v{len(lanes)}f32"
        )
        return builder.call(add_up, [scalar(0), product], fastmath=FAST)

    return types.float32(left, left_row, right, right_row, lanes), generate


@intrinsic
def add_scaled_row(_: Any, total: Any, total_row: Any, term: Any, term_row: Any, factor: Any, lanes: Any) -> Any:
    """total[total_row] += factor * term[term_row]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = _row_pointers(context, builder, signature, arguments)
        before, added = (builder.load(pointer, align=4) for pointer in pointers)
        factors = _splat(builder, arguments[4], added.type)
        builder.store(builder.fadd(before, builder.fmul(factors, added, flags=FAST), flags=FAST), pointers[0], align=4)

    return types.void(total, total_row, term, term_row, types.float32, lanes), generate


@intrinsic
def multiply_tile(_: Any, left: Any, left_rows: Any, columns: Any, panel: Any, out: Any, out_rows: Any) -> Any:
    """out[out_rows] = left[left_rows][:, columns[:K]] @ panel, for a panel [K, PANEL], tuples of rows, and any strides.

    `columns` of None are the first K.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), PANEL)
        arrays = {at: context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 3, 4)}

        def pointer(at: int, row: Any, column: Any, kind: Any) -> Any:
            found = cgutils.get_item_pointer(context, builder, signature.args[at], arrays[at], [row, column])
            return builder.bitcast(found, kind.as_pointer())

        zero, rows = cgutils.intp_t(0), cgutils.unpack_tuple(builder, arguments[1])
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[3].shape, 0)) as loop:
            right, column = builder.load(pointer(3, loop.index, zero, vector), align=4), loop.index
            if columns != types.none:
                listed = context.make_array(columns)(context, builder, arguments[2]).data
                column = builder.load(builder.gep(listed, [column]))
            for row, total in zip(rows, sums, strict=True):
                factors = _splat(builder, builder.load(pointer(0, row, column, vector.element)), vector)
                product = builder.fmul(factors, right, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
        for row, total in zip(cgutils.unpack_tuple(builder, arguments[5]), sums, strict=True):
            builder.store(builder.load(total), pointer(4, row, zero, vector), align=4)

    rows = types.UniTuple(types.intp, len(left_rows))
    return types.void(left, rows, columns, panel, out, rows), generate


@intrinsic
def lower_row(_: Any, out: Any, out_row: Any, matrix: Any, row: Any, by: Any, least: Any, lanes: Any) -> Any:
    """out[out_row] = matrix[row] - by; returns whether any of it reaches `least`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, source = _row_pointers(context, builder, signature, arguments)
        values = builder.load(source, align=4)
        lowered = builder.fsub(values, _splat(builder, arguments[4], values.type))
        builder.store(lowered, target, align=4)
        reached = builder.fcmp_ordered(">=", lowered, _splat(builder, arguments[5], values.type))
        bits = builder.bitcast(reached, ir.IntType(len(lanes)))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(out, out_row, matrix, row, types.float32, types.float32, lanes), generate


@intrinsic
def row_maximum(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    """matrix[row].max()"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, scalar = builder.load(_row_pointers(context, builder, signature, arguments)[0], align=4), ir.FloatType()
        largest = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(scalar, [values.type]), f"llvm.vector.reduce.fmax.v{len(lanes)}f32"
        )
        return builder.call(largest, [values], fastmath=FAST)

    return types.float32(matrix, row, lanes), generate
