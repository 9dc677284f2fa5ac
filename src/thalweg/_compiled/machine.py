"""The processor that kernels are compiled for, and putting their machine code into this process."""

import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

ENTRY = "entry"  # the one function that a kernel's object file exports
_lock = threading.Lock()


class Processor(NamedTuple):
    triple: str
    name: str
    features: str


@cache
def llvm() -> Any:
    """It takes 60 MB, which a process that calls no kernel is spared."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def processor() -> Processor:
    """This machine's, unless Numba's variables name another."""
    name, features = os.environ.get("NUMBA_CPU_NAME") or llvm().get_host_cpu_name(), ""
    if name != "generic":
        with suppress(RuntimeError):  # LLVM cannot list them on every system
            features = llvm().get_host_cpu_features().flatten()
    return Processor(llvm().get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features))


def checks_bounds() -> bool:
    return os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"


def target_machine() -> Any:
    triple, name, features = processor()
    relocation = (
        "static" if triple.startswith("x86") else "pic" if triple.startswith("powerpc") else "default"
    )
    target = llvm().Target.from_triple(triple)
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


def link(code: bytes) -> tuple[object, int]:
    """What owns the memory that an object file is loaded into, and the address of its entry."""
    with _lock:
        engine = llvm().create_mcjit_compiler(llvm().parse_assembly(""), target_machine())
        engine.add_object_file(llvm().ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine, engine.get_function_address(ENTRY)
