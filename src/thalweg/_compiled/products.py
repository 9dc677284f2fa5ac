"""Matrix products for kernels, on row-major float32 data.

BLAS first copies its operands into a layout of its own, which for a batch of a small layer costs more than
the arithmetic. Such products are instead summed in tiles that stay in the processor's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from thalweg._compiled.instructions import FAST, LANES, VECTOR, intrinsic, pointer, sgemm, splat
from thalweg._compiled.jit import Float32s, helper

MOST_TILED = 1 << 18  # floats in B; a larger one outgrows the second-level cache, and goes to BLAS
_INT = ir.IntType(64)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), LANES)


@helper
def multiply(
    blas: int, shape: tuple[int, int, int], a: Float32s, stride: int, transposed: bool, b: Float32s,
    c: Float32s,
) -> None:  # fmt: skip
    """C = A·B or Aᵀ·B; `shape` is (C's rows, inner size, C's columns). A's rows are `stride` apart."""
    if shape[1] * shape[2] > MOST_TILED:
        sgemm(blas, transposed, False, shape, a, stride, b, c)
    else:
        _tiles(shape, a, (1, stride) if transposed else (stride, 1), b, c)


@helper
def multiply_by_transpose(
    blas: int, shape: tuple[int, int, int], a: Float32s, b: Float32s, c: Float32s, spare: Float32s
) -> None:  # fmt: skip
    """C = A·Bᵀ. Bᵀ is written out in `spare`, if it fits."""
    _, inner, columns = shape
    if inner * columns > len(spare):
        sgemm(blas, False, True, shape, a, inner, b, c)
        return
    for row in range(0, columns & -LANES, LANES):
        for column in range(0, inner & -LANES, LANES):
            _transpose_tile(b, row * inner + column, inner, spare, column * columns + row, columns)
    for row in range(columns):
        for column in range(inner & -LANES if row < columns & -LANES else 0, inner):
            spare[column * columns + row] = b[row * inner + column]
    multiply(blas, shape, a, inner, False, spare, c)


@intrinsic
def _tiles(_: Any, shape: Any, a: Any, strides: Any, b: Any, c: Any) -> Any:
    """C[i, j] = Σₖ A[i × strides[0] + k × strides[1]] × B[k, j]"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        rows, inner, columns = cgutils.unpack_tuple(builder, given[0])
        down, along = cgutils.unpack_tuple(builder, given[2])

        def at(kind: Any, array: Any, row: Any, stride: Any, column: Any) -> Any:
            return pointer(context, builder, kind, array, builder.add(builder.mul(row, stride), column))

        def strip(left: Any, height: int, vectors: int, mask: Any) -> None:
            """All rows of `vectors` × 16 columns. A tile that overhangs the last row repeats it."""
            starts = [builder.add(left, _INT(LANES * v)) for v in range(vectors)]
            with cgutils.for_range_slice(builder, _INT(0), rows, _INT(height)) as (top, _):
                wanted, last = [builder.add(top, _INT(r)) for r in range(height)], builder.sub(rows, _INT(1))
                lines = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in wanted]
                sums = [[cgutils.alloca_once_value(builder, VECTOR(None)) for _ in starts] for _ in lines]
                with cgutils.for_range(builder, inner) as k:
                    factors = [_load(builder, at(b, given[3], k.index, columns, j), mask) for j in starts]
                    for line, totals in zip(lines, sums, strict=True):
                        value = builder.load(at(a, given[1], line, down, builder.mul(k.index, along)))
                        for factor, total in zip(factors, totals, strict=True):
                            product = builder.fmul(splat(builder, value), factor, flags=FAST)
                            builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)
                for line, totals in zip(lines, sums, strict=True):
                    for j, total in zip(starts, totals, strict=True):
                        _store(builder, builder.load(total), at(c, given[4], line, columns, j), mask)

        # AVX-512 has registers for 32 vectors of 16, and other processors for about eight.
        height, vectors, narrow = (4, 4, 8) if "+avx512f" in context.codegen().magic_tuple()[2] else (6, 1, 4)
        whole = builder.and_(columns, _INT(-LANES * vectors))
        with cgutils.for_range_slice(builder, _INT(0), whole, _INT(LANES * vectors)) as (left, _):
            strip(left, height, vectors, None)
        with cgutils.for_range_slice(builder, whole, columns, _INT(LANES)) as (left, _):
            remaining = splat(builder, builder.trunc(builder.sub(columns, left), ir.IntType(32)))
            strip(left, narrow, 1, builder.icmp_signed("<", _LANE_NUMBERS(list(range(LANES))), remaining))

    return types.void(types.UniTuple(types.int64, 3), a, types.UniTuple(types.int64, 2), b, c), emit


@intrinsic
def _transpose_tile(_: Any, x: Any, source: Any, stride: Any, y: Any, at: Any, new_stride: Any) -> Any:
    """Copy a 16 × 16 tile, transposed. Interleaving its upper and lower halves four times does that."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def row(kind: Any, place: list[Any], number: int) -> Any:
            array, start, step = place
            return pointer(context, builder, kind, array, builder.add(start, builder.mul(step, _INT(number))))

        lines, half = [_load(builder, row(x, given[:3], r), None) for r in range(LANES)], LANES // 2
        orders = [[first + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for first in (0, half)]
        for _ in range(4):
            pairs = zip(lines[:half], lines[half:], strict=True)
            lines = [
                builder.shuffle_vector(*pair, _LANE_NUMBERS(order)) for pair in pairs for order in orders
            ]
        for r, line in enumerate(lines):
            _store(builder, line, row(y, given[3:], r), None)

    return types.void(x, types.int64, types.int64, y, types.int64, types.int64), emit


def _load(builder: Any, address: Any, mask: Any) -> Any:
    address = builder.bitcast(address, VECTOR.as_pointer())
    if mask is None:
        return builder.load(address, align=4)
    return _masked(builder, "load", VECTOR, [address, ir.IntType(32)(4), mask, VECTOR(None)])


def _store(builder: Any, value: Any, address: Any, mask: Any) -> None:
    address = builder.bitcast(address, VECTOR.as_pointer())
    if mask is None:
        builder.store(value, address, align=4)
    else:
        _masked(builder, "store", ir.VoidType(), [value, address, ir.IntType(32)(4), mask])


def _masked(builder: Any, verb: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{verb}.v{LANES}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
