"""Machine instructions that Numba has no spelling for, as LLVM code that kernels can call."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# A kernel calls an intrinsic without its first argument, so the annotations below do not describe the call.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
FAST = ("contract", "reassoc")


def pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _vector_pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(pointer(context, builder, kind, array, index), VECTOR.as_pointer())


def splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT32, LANES), None))


@intrinsic
def blend_lanes(_: Any, keep: Any, y: Any, at: Any, add: Any, x: Any, source: Any) -> Any:
    """y[at:at+16] = keep * y[at:at+16] + add * x[source:source+16]"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        target = _vector_pointer(context, builder, y, given[1], given[2])
        other = _vector_pointer(context, builder, x, given[4], given[5])
        kept = builder.fmul(splat(builder, given[0]), builder.load(target, align=4), flags=FAST)
        added = builder.fmul(splat(builder, given[3]), builder.load(other, align=4), flags=FAST)
        builder.store(builder.fadd(kept, added, flags=FAST), target, align=4)

    return types.void(types.float32, y, types.int64, types.float32, x, types.int64), emit


@intrinsic
def square_lanes(_: Any, x: Any, at: Any) -> Any:
    """The sum of squares of x[at:at+16]."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        lanes = builder.load(_vector_pointer(context, builder, x, *given), align=4)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), VECTOR])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(total, [ir.FloatType()(0), builder.fmul(lanes, lanes)], fastmath=FAST)

    return types.float32(x, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array[index] into the processor's cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = builder.bitcast(pointer(context, builder, array, *given), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, types.int64), emit


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    """The float32 that the 32 bits spell."""
    return types.float32(types.int32), lambda c, builder, s, given: builder.bitcast(given[0], ir.FloatType())


@intrinsic
def atomic_read(_: Any, counters: Any, index: Any) -> Any:
    """counters[index], with everything that its last writer had written before."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load_atomic(pointer(context, builder, counters, *given), "acquire", 8)

    return types.int64(counters, types.int64), emit


@intrinsic
def atomic_increment(_: Any, counters: Any, index: Any) -> Any:
    """Add one to counters[index], publishing this thread's writes."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.atomic_rmw("add", pointer(context, builder, counters, *given), ir.IntType(64)(1), "acq_rel")

    return types.void(counters, types.int64), emit


@intrinsic
def atomic_advance(_: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add one to counters[index] if it still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        counter = pointer(context, builder, counters, *given[:2])
        following = builder.add(given[2], ir.IntType(64)(1))
        return builder.extract_value(builder.cmpxchg(counter, given[2], following, "acq_rel", "acquire"), 1)

    return types.boolean(counters, types.int64, types.int64), emit


@intrinsic
def call_address(_: Any, address: Any) -> Any:
    """Call the C function at `address`, which takes nothing."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.call(builder.inttoptr(given[0], ir.FunctionType(_INT32, []).as_pointer()), [])

    return types.void(types.int64), emit


@intrinsic
def sgemm(
    _: Any,
    address: Any,
    transpose_a: Any,
    transpose_b: Any,
    shape: Any,
    a: Any,
    a_stride: Any,
    b: Any,
    c: Any,
) -> Any:
    """C = A·B by BLAS, on row-major float32 data; `shape` is (rows of C, inner size, columns of C).

    A row of A, as stored, is `a_stride` long. B and C are contiguous. BLAS is column-major, so it is asked
    for Cᵀ = Bᵀ·Aᵀ. Taking its address as an argument keeps the kernel cacheable.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def reference(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        def size(value: Any) -> Any:
            return reference(builder.trunc(value, _INT32))

        def letter(transposed: Any) -> Any:
            return reference(builder.select(transposed, ir.IntType(8)(ord("T")), ir.IntType(8)(ord("N"))))

        def data(kind: Any, array: Any) -> Any:
            return context.make_array(kind)(context, builder, array).data

        rows, inner, columns = cgutils.unpack_tuple(builder, given[3])
        arguments = [
            *(letter(given[2]), letter(given[1]), size(columns), size(rows), size(inner)),
            *(
                reference(ir.FloatType()(1)),
                data(b, given[6]),
                size(builder.select(given[2], inner, columns)),
            ),
            *(
                data(a, given[4]),
                size(given[5]),
                reference(ir.FloatType()(0)),
                data(c, given[7]),
                size(columns),
            ),
        ]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), arguments)

    sizes = types.UniTuple(types.int64, 3)
    return types.void(types.int64, types.boolean, types.boolean, sizes, a, types.int64, b, c), emit
