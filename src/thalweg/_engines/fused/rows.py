"""The product of a sparse vector and a dense matrix, summed in the processor's registers.

It gives a row of Z = X·W from the row's entries, and a row of ∂L/∂W = XᵀΔ from an input's entries.
"""

from typing import Any

from llvmlite import ir

from thalweg._compiled.instructions import (
    FAST,
    INT32,
    INT64,
    LANES,
    VECTOR,
    call_intrinsic,
    load_lanes,
    splat,
    store_lanes,
    variable,
)
from thalweg._compiled.jit import instruction
from thalweg._compiled.products import LANE_NUMBERS, loop

AHEAD = 12  # entries, whose rows are fetched early. `rows` must have so many to spare


@instruction
def sum_rows(
    builder: Any, matrix: Any, width: int, rows: Any, factors: Any, first: int, last: int, out: Any, at: int
) -> None:
    """out[at : at + width] = Σₖ factors[k] × matrix[rows[k]], for k from `first` up to `last`."""

    def start_of(k: Any) -> Any:
        return builder.mul(builder.zext(builder.load(builder.gep(rows, [k])), INT64), width)

    def strip(left: Any, vectors: int, mask: Any) -> None:
        sums = [
            (builder.add(left, INT64(LANES * v)), variable(builder, VECTOR(None))) for v in range(vectors)
        ]
        with loop(builder, first, last, 1) as k:
            factor = splat(builder, builder.load(builder.gep(factors, [k])))
            row, coming = start_of(k), start_of(builder.add(k, INT64(AHEAD)))
            for j, total in sums:
                address = builder.bitcast(
                    builder.gep(matrix, [builder.add(coming, j)]), ir.IntType(8).as_pointer()
                )
                call_intrinsic(
                    builder, "llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)]
                )
                product = builder.fmul(
                    factor, load_lanes(builder, matrix, builder.add(row, j), mask), flags=FAST
                )
                builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)
        for j, total in sums:
            store_lanes(builder, builder.load(total), out, builder.add(at, j), mask)

    done = INT64(0)
    for vectors in (4, 2, 1):
        whole = builder.and_(width, INT64(-LANES * vectors))
        with loop(builder, done, whole, LANES * vectors) as left:
            strip(left, vectors, None)
        done = whole
    with loop(builder, done, width, LANES) as left:
        remaining = splat(builder, builder.trunc(builder.sub(width, left), INT32))
        strip(left, 1, builder.icmp_signed("<", LANE_NUMBERS(list(range(LANES))), remaining))
