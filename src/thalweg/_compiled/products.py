"""Matrix products for kernels, on row-major float32 data.

BLAS first copies its operands into a layout of its own, which for a batch of a small layer costs more than
the arithmetic. Such products are instead summed in tiles that stay in the processor's registers.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import ir

from thalweg._compiled.instructions import (
    FAST,
    FLOAT,
    INT32,
    INT64,
    LANES,
    VECTOR,
    load_lanes,
    splat,
    store_lanes,
    variable,
)
from thalweg._compiled.jit import Float32s, helper, instruction
from thalweg._compiled.machine import processor
from thalweg._compiled.threads import hold_new_blas

MOST_TILED = 1 << 18  # floats in B; a larger one outgrows the second-level cache, and goes to BLAS
LANE_NUMBERS = ir.VectorType(INT32, LANES)


@cache
def blas_address() -> int:
    """Of SciPy's sgemm. Taking it as an argument keeps a kernel's code the same in every process."""
    from scipy.linalg import cython_blas

    hold_new_blas()
    capsule, api = cython_blas.__pyx_capi__["sgemm"], ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    return int(pointer(capsule, name(capsule)))


@helper
def multiply(
    blas: int, shape: tuple[int, int, int], a: Float32s, stride: int, transposed: bool, b: Float32s,
    c: Float32s,
) -> None:  # fmt: skip
    """C = A·B or Aᵀ·B; `shape` is (C's rows, inner size, C's columns). A's rows are `stride` apart."""
    if shape[1] * shape[2] > MOST_TILED:
        _sgemm(blas, transposed, False, shape, a, stride, b, c)
    else:
        _tiles(shape, a, (1, stride) if transposed else (stride, 1), b, c)


@helper
def multiply_by_transpose(
    blas: int, shape: tuple[int, int, int], a: Float32s, b: Float32s, c: Float32s, spare: Float32s
) -> None:  # fmt: skip
    """C = A·Bᵀ. Bᵀ is written out in `spare`, if it fits."""
    _, inner, columns = shape
    if inner * columns > len(spare):
        _sgemm(blas, False, True, shape, a, inner, b, c)
        return
    for row in range(0, columns & -LANES, LANES):
        for column in range(0, inner & -LANES, LANES):
            _transpose_tile(b, row * inner + column, inner, spare, column * columns + row, columns)
    for row in range(columns):
        for column in range(inner & -LANES if row < columns & -LANES else 0, inner):
            spare[column * columns + row] = b[row * inner + column]
    multiply(blas, shape, a, inner, False, spare, c)


@instruction
def _sgemm(
    builder: Any, address: int, transpose_a: bool, transpose_b: bool, shape: tuple[int, int, int], a: Any,
    a_stride: int, b: Any, c: Any,
) -> None:  # fmt: skip
    """C = A·B by BLAS, which is column-major, and so is asked for Cᵀ = Bᵀ·Aᵀ. B and C are contiguous."""

    def size(value: Any) -> Any:
        return variable(builder, builder.trunc(value, INT32))

    def letter(transposed: Any) -> Any:
        return variable(builder, builder.select(transposed, ir.IntType(8)(ord("T")), ir.IntType(8)(ord("N"))))

    rows, inner, columns = shape
    arguments = [
        *(letter(transpose_b), letter(transpose_a), size(columns), size(rows), size(inner)),
        *(variable(builder, FLOAT(1)), b, size(builder.select(transpose_b, inner, columns))),
        *(a, size(a_stride), variable(builder, FLOAT(0)), c, size(columns)),
    ]
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


@instruction
def _tiles(
    builder: Any, shape: tuple[int, int, int], a: Any, strides: tuple[int, int], b: Any, c: Any
) -> None:
    """C[i, j] = Σₖ A[i × strides[0] + k × strides[1]] × B[k, j]"""
    (rows, inner, columns), (down, along) = shape, strides

    def at(row: Any, stride: Any, column: Any) -> Any:
        return builder.add(builder.mul(row, stride), column)

    def strip(left: Any, height: int, vectors: int, mask: Any) -> None:
        """All rows of `vectors` × 16 columns. A tile that overhangs the last row repeats it."""
        starts = [builder.add(left, INT64(LANES * v)) for v in range(vectors)]
        with loop(builder, INT64(0), rows, height) as top:
            wanted, last = [builder.add(top, INT64(r)) for r in range(height)], builder.sub(rows, INT64(1))
            lines = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in wanted]
            sums = [[variable(builder, VECTOR(None)) for _ in starts] for _ in lines]
            with loop(builder, INT64(0), inner, 1) as k:
                factors = [load_lanes(builder, b, at(k, columns, j), mask) for j in starts]
                for line, totals in zip(lines, sums, strict=True):
                    value = builder.load(builder.gep(a, [at(line, down, builder.mul(k, along))]))
                    for factor, total in zip(factors, totals, strict=True):
                        product = builder.fmul(splat(builder, value), factor, flags=FAST)
                        builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)
            for line, totals in zip(lines, sums, strict=True):
                for j, total in zip(starts, totals, strict=True):
                    store_lanes(builder, builder.load(total), c, at(line, columns, j), mask)

    # AVX-512 has registers for 32 vectors of 16, and other processors for about eight.
    height, vectors, narrow = (4, 4, 8) if "+avx512f" in processor().features else (6, 1, 4)
    whole = builder.and_(columns, INT64(-LANES * vectors))
    with loop(builder, INT64(0), whole, LANES * vectors) as left:
        strip(left, height, vectors, None)
    with loop(builder, whole, columns, LANES) as left:
        remaining = splat(builder, builder.trunc(builder.sub(columns, left), INT32))
        strip(left, narrow, 1, builder.icmp_signed("<", LANE_NUMBERS(list(range(LANES))), remaining))


@instruction
def _transpose_tile(builder: Any, x: Any, source: int, stride: int, y: Any, at: int, new_stride: int) -> None:
    """Copy a 16 × 16 tile, transposed. Interleaving its upper and lower halves four times does that."""
    lines = [load_lanes(builder, x, builder.add(source, builder.mul(stride, INT64(r)))) for r in range(LANES)]
    half = LANES // 2
    orders = [[first + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for first in (0, half)]
    for _ in range(4):
        pairs = zip(lines[:half], lines[half:], strict=True)
        lines = [builder.shuffle_vector(*pair, LANE_NUMBERS(order)) for pair in pairs for order in orders]
    for r, line in enumerate(lines):
        store_lanes(builder, line, y, builder.add(at, builder.mul(new_stride, INT64(r))))


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int) -> Iterator[Any]:
    """The code of `for index in range(start, stop, step)`, around what the block writes."""
    counter = variable(builder, start)
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.load(counter)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, end)
    builder.position_at_end(body)
    yield index
    builder.store(builder.add(index, INT64(step), flags=["nsw"]), counter)
    builder.branch(test)
    builder.position_at_end(end)
