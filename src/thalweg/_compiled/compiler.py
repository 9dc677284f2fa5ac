"""From a kernel's Python to an object file. No other module imports Numba, or uses its private interfaces.

Left to itself, Numba optimises each helper and makes machine code of it, then does both again in every
caller. Here it only translates, and LLVM optimises the whole kernel once.
"""

import gc
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, get_args

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, compiler, cpu_options, registry
from numba.core.compiler_lock import global_compiler_lock

from thalweg._compiled.declarations import Helper, Vector, annotations
from thalweg._compiled.machine import ENTRY, checks_bounds, llvm, target_machine

_config: Any = numba.config  # its settings appear at run time
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}  # all but the flags that assume there is no NaN
_WORD = ir.IntType(64)
# Where a NumPy array keeps the addresses of its data and of its shape, in words. Both are in NumPy's ABI.
_DATA = object.__basicsize__ // 8
_SHAPE = _DATA + 2


def compile_kernel(function: Callable[..., Any]) -> bytes:
    hints = annotations(function)
    del hints["return"]
    with global_compiler_lock, _compiling():
        translated = _translate(function, tuple(map(_numba_type, hints.values())), inline=True)
        module = llvm().parse_assembly(str(_entry(translated)))
        module.link_in(translated.library._get_module_for_linking(), preserve=True)
        return _machine_code(module)


@contextmanager
def _compiling() -> Iterator[None]:
    """Kernels cannot run as Python, so NUMBA_DISABLE_JIT is left to the user's own functions.

    Looking for garbage among the compiler's objects would take a quarter of the time.
    """
    disabled, collecting = _config.DISABLE_JIT, gc.isenabled()
    _config.DISABLE_JIT = 0
    gc.disable()
    try:
        yield
    finally:
        _config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()


def _machine_code(module: Any) -> bytes:
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY:
            symbol.linkage = "internal"
    machine, tuning = target_machine(), llvm().create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    tuning.loop_interleaving = False  # it only makes more code, since the loops are short or wait for memory
    passes = llvm().create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    needed = [
        symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration
    ]
    if foreign := [name for name in needed if name.startswith(("numba", "NRT", "Py", "_Py"))]:
        raise TypeError(f"A kernel must run without Numba and Python, but this one needs {foreign}.")
    return machine.emit_object(module)


class _Unoptimised(codegen.AOTCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _translate(function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool) -> Any:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False  # no reference counts: threads would contend for them on every slice
    flags.error_model = "numpy"
    flags.fastmath = cpu_options.FastMathOptions("exact" not in vars(function) and _FAST_MATH)
    flags.forceinline, flags.boundscheck = inline, checks_bounds()
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    library = _Unoptimised(target.codegen(), function.__name__)
    translated = compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)
    if not inline:  # LLVM takes twice as long over one large function
        library.get_function(translated.fndesc.mangled_name).add_function_attribute("noinline")
    return translated


def _entry(translated: Any) -> ir.Module:
    """A C function of the kernel's arrays and numbers, then of room for its results. It returns 0 if well."""
    context, signature = translated.target_context, translated.signature
    fields = [field for kind in signature.args for field in _spread(kind)]
    c_types = [
        _WORD.as_pointer() if isinstance(kind, types.Array) else context.get_data_type(kind)
        for kind in fields
    ]
    module = context.create_module(ENTRY)
    entry = ir.Function(module, ir.FunctionType(ir.IntType(32), [*c_types, _WORD.as_pointer()]), ENTRY)
    builder, given = ir.IRBuilder(entry.append_basic_block()), iter(entry.args)

    def argument(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [argument(field) for field in _spread(kind)])
        if isinstance(kind, types.Array):
            return _array(context, builder, kind, next(given))
        return context.data_model_manager[kind].from_data(builder, next(given))

    values = [argument(kind) for kind in signature.args]
    status, returned = context.call_internal_no_propagate(builder, translated.fndesc, signature, values)
    if (kind := signature.return_type) != types.none:
        results = cgutils.unpack_tuple(builder, returned) if isinstance(kind, types.BaseTuple) else [returned]
        for place, (result, own) in enumerate(zip(results, _spread(kind), strict=True)):
            builder.store(
                context.cast(builder, result, own, types.int64), builder.gep(entry.args[-1], [_WORD(place)])
            )
    builder.ret(builder.zext(status.is_error, ir.IntType(32)))
    return module


def _spread(kind: Any) -> list[Any]:
    return list(getattr(kind, "types", [kind]))


def _array(context: Any, builder: Any, kind: Any, header: Any) -> Any:
    def address(place: int, of: Any) -> Any:
        return builder.inttoptr(builder.load(builder.gep(header, [_WORD(place)])), of.as_pointer())

    array, size = context.make_array(kind)(context, builder), _WORD(kind.dtype.bitwidth // 8)
    data, length = address(_DATA, context.get_data_type(kind.dtype)), builder.load(address(_SHAPE, _WORD))
    context.populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


def _numba_type(hint: Any) -> Any:
    if isinstance(hint, Vector):
        return types.Array(numba.from_dtype(hint.dtype), 1, "C", readonly=not hint.writable)
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types([_numba_type(field) for field in annotations(hint).values()], hint)
    if fields := get_args(hint):
        return types.BaseTuple.from_types([_numba_type(field) for field in fields])
    return types.none if hint is type(None) else numba.from_dtype(np.dtype(hint))


@extending.typeof_impl.register(Helper)
def _type_of_helper(helper: Helper, _: Any) -> Any:
    return _as_intrinsic(helper)


@cache
def _as_intrinsic(helper: Helper) -> Any:
    def resolve(_: Any, *arguments: Any) -> Any:
        resolver = _instruction if helper.form == "instruction" else _call
        return resolver(helper, tuple(map(types.unliteral, arguments)))

    parameters = [*inspect.signature(helper.function).parameters.values()][helper.form == "instruction" :]
    first = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(resolve)["__signature__"] = inspect.Signature([first, *parameters])
    resolve.__name__ = helper.function.__name__
    intrinsic, typing = extending.intrinsic(resolve), registry.cpu_target.typing_context
    typing.refresh()
    return typing.resolve_value_type(intrinsic)


def _call(helper: Helper, arguments: tuple[Any, ...]) -> tuple[Any, Callable[..., Any]]:
    translated = _translate(helper.function, arguments, inline=helper.form == "inlined")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, translated.signature, values)

    return translated.signature, emit


def _instruction(helper: Helper, arguments: tuple[Any, ...]) -> tuple[Any, Callable[..., Any]]:
    _, *hints, returned = annotations(helper.function).values()
    kinds = [kind if hint is Any else _numba_type(hint) for hint, kind in zip(hints, arguments, strict=True)]

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return cgutils.unpack_tuple(builder, value) if isinstance(kind, types.BaseTuple) else value

        return helper.function(builder, *map(plain, kinds, values))

    return _numba_type(returned)(*kinds), emit
