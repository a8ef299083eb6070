"""Dot products of bytes. One x86 instruction multiplies four times as many bytes as floats."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from speaker_age.models.kernels.simd import FEATURES, intrinsic

TILE, PANEL = 4, 32  # queries and vectors whose products stay in registers
IS_FAST = "+avx2" in FEATURES  # on other processors, nothing here may be compiled
# Unsigned bytes times signed ones, with neighbours added into 16 bits; and how many such sums it gives.
# Processors with AVX-512 run the same instruction.
INSTRUCTION, LANES = "avx2.pmadd.ub.sw", 16


@intrinsic
def multiply_bytes(_: Any, codes: Any, panel: Any, words: Any, first: Any, out: Any) -> Any:
    """out[TILE, PANEL] = the queries words[first : first + TILE] times the vectors codes[panel], modulo 2^16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        index, word = cgutils.intp_t, ir.IntType(32)
        sums, bytes_ = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(ir.IntType(8), 2 * LANES)
        spread = ir.VectorType(word, LANES // 2)
        multiply = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(sums, [bytes_, bytes_]), f"llvm.x86.{INSTRUCTION}"
        )
        arrays = {at: context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 2, 4)}

        def pointer(at: int, kind: Any, *place: Any) -> Any:
            found = cgutils.get_item_pointer(context, builder, signature.args[at], arrays[at], place)
            return builder.bitcast(found, kind.as_pointer())

        lanes = range(0, PANEL, LANES)
        totals = {(q, lane): cgutils.alloca_once_value(builder, sums(None)) for q in range(TILE) for lane in lanes}
        with cgutils.for_range(builder, builder.extract_value(arrays[0].shape, 1)) as pair:
            places = {lane: pointer(0, bytes_, arguments[1], pair.index, index(lane), index(0)) for lane in lanes}
            vectors = {lane: builder.load(place, align=1) for lane, place in places.items()}
            for (q, lane), total in totals.items():
                one = builder.load(pointer(2, word, builder.add(arguments[3], index(q)), pair.index))
                query = builder.shuffle_vector(
                    builder.insert_element(spread(None), one, word(0)), spread(None), spread(None)
                )
                product = builder.call(multiply, [builder.bitcast(query, bytes_), vectors[lane]])
                builder.store(builder.add(builder.load(total), product), total)
        for (q, lane), total in totals.items():
            builder.store(builder.load(total), pointer(4, sums, index(q), index(lane)), align=2)

    return types.void(codes, types.intp, words, types.intp, out), generate
