"""Compiling a large kernel in a second process, since Numba compiles one function at a time in each."""

import atexit
import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

from thalweg._compiled import jit
from thalweg._compiled.cache import StoredCode, announce, sealed


def compile_ahead(module: str, threads: int) -> None:
    """Start on those of a module's kernels that are not cached. The first call of one waits for it."""
    if threads < 2 or getattr(sys, "frozen", False) or not sys.executable:
        return
    for stored in _kernels_of(module):
        if not (stored.code or stored.compiler or stored.read()):
            announce()
            with suppress(OSError):  # the first call will then compile it
                stored.compiler = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, module, stored.function.__name__],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
                atexit.register(stored.compiler.kill)


def _kernels_of(module: str) -> list[StoredCode]:
    import_module(module)
    return [kernel.stored for kernel in jit.kernels if kernel.function.__module__ == module]


if __name__ == "__main__":
    (wanted,) = (stored for stored in _kernels_of(sys.argv[1]) if stored.function.__name__ == sys.argv[2])
    sys.stdout.buffer.write(sealed(wanted.fetch()))
    sys.stdout.flush()
    os._exit(0)  # the caller is waiting, and freeing the compiler's objects takes half a second
