"""Machine instructions that Numba has no spelling for, as LLVM code that kernels can call."""

from typing import Any

import numpy as np
from llvmlite import ir

from thalweg._compiled.jit import instruction

LANES = 16
FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(FLOAT, LANES)
FAST = ("contract", "reassoc")


def splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(INT32, LANES), None))


def variable(builder: Any, value: Any) -> Any:
    """The address of a new local variable that holds `value`."""
    with builder.goto_block(builder.function.entry_basic_block):
        builder.position_at_start(builder.block)
        address = builder.alloca(value.type)
    builder.store(value, address)
    return address


def load_lanes(builder: Any, array: Any, at: Any, mask: Any = None) -> Any:
    address = builder.bitcast(builder.gep(array, [at]), VECTOR.as_pointer())
    if mask is None:
        return builder.load(address, align=4)
    return call_intrinsic(
        builder, f"llvm.masked.load.v{LANES}f32.p0", VECTOR, [address, INT32(4), mask, VECTOR(None)]
    )


def store_lanes(builder: Any, lanes: Any, array: Any, at: Any, mask: Any = None) -> None:
    address = builder.bitcast(builder.gep(array, [at]), VECTOR.as_pointer())
    if mask is None:
        builder.store(lanes, address, align=4)
    else:
        call_intrinsic(
            builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), [lanes, address, INT32(4), mask]
        )


def call_intrinsic(builder: Any, name: str, result: Any, arguments: list[Any], **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments, **options)


@instruction
def blend_lanes(
    builder: Any, keep: np.float32, y: Any, at: int, add: np.float32, x: Any, source: int
) -> None:
    """y[at:at+16] = keep * y[at:at+16] + add * x[source:source+16]"""
    kept = builder.fmul(splat(builder, keep), load_lanes(builder, y, at), flags=FAST)
    added = builder.fmul(splat(builder, add), load_lanes(builder, x, source), flags=FAST)
    store_lanes(builder, builder.fadd(kept, added, flags=FAST), y, at)


@instruction
def square_lanes(builder: Any, x: Any, at: int) -> np.float32:
    """The sum of squares of x[at:at+16]."""
    lanes = load_lanes(builder, x, at)
    terms = [FLOAT(0), builder.fmul(lanes, lanes)]
    return call_intrinsic(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", FLOAT, terms, fastmath=FAST)


@instruction
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start fetching array[index] into the processor's cache. Any index is safe."""
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    call_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)])


@instruction
def float_from_bits(builder: Any, bits: np.int32) -> np.float32:
    """The float32 that the 32 bits spell."""
    return builder.bitcast(bits, FLOAT)


@instruction
def atomic_read(builder: Any, counters: Any, index: int) -> int:
    """counters[index], with everything that its last writer had written before."""
    return builder.load_atomic(builder.gep(counters, [index]), "acquire", 8)


@instruction
def atomic_increment(builder: Any, counters: Any, index: int) -> None:
    """Add one to counters[index], publishing this thread's writes."""
    builder.atomic_rmw("add", builder.gep(counters, [index]), INT64(1), "acq_rel")


@instruction
def atomic_advance(builder: Any, counters: Any, index: int, expected: int) -> bool:
    """Add one to counters[index] if it still holds `expected`, and say whether it did."""
    counter, following = builder.gep(counters, [index]), builder.add(expected, INT64(1))
    return builder.extract_value(builder.cmpxchg(counter, expected, following, "acq_rel", "acquire"), 1)


@instruction
def call_address(builder: Any, address: int) -> None:
    """Call the C function at `address`, which takes nothing."""
    builder.call(builder.inttoptr(address, ir.FunctionType(INT32, []).as_pointer()), [])
