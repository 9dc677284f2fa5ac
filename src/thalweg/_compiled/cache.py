"""Where compiled kernels are kept.

Numba's own cache misses edits to a helper in another file, and will not read a folder that it cannot write,
which is what a container image is. This one reads from every candidate folder and writes to the first
that allows it. With none, kernels are compiled in memory.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

_config: Any = numba.config  # its settings appear at run time
_DAMAGED = (EOFError, pickle.UnpicklingError)  # as a power cut can leave a file


def cache_folders() -> list[Path]:
    """The folders to try, in order."""
    if _config.CACHE_DIR:
        return [Path(_config.CACHE_DIR) / "thalweg"]
    personal = Path(AppDirs("thalweg", False).user_cache_dir)
    # For a user with no home folder, "~" is left as it is, and would be made in the working folder.
    return [Path(__file__).parent / "__pycache__", *[personal] * personal.is_absolute()]


# The folder of each kernel that this process has loaded or compiled, or None if it could not be kept.
kept_in: dict[str, Path | None] = {}


class KernelCache(NullCache):
    """The stored machine code of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        checked = ".checked" if _config.BOUNDSCHECK else ""
        stamp = _stamp(Path(inspect.getfile(function)))
        # With the stamp in the name, releases can share a folder, and a new index never meets old code.
        kernel = f"{function.__module__}.{function.__name__}"
        name = f"{kernel}.{stamp.hex()[:12]}{checked}.{sys.implementation.cache_tag}"
        self._name = name
        self._files = {
            folder: IndexDataCacheFile(os.fspath(folder), name, stamp) for folder in cache_folders()
        }

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder, file in self._files.items():
            with suppress(OSError, *_DAMAGED):
                if stored := file.load(target_context.codegen().magic_tuple()):
                    kept_in[self._name] = folder
                    # Setting up Numba's runtime takes longer than loading all kernels, so only on need.
                    if b"NRT_" in pickle.dumps(stored[0]):
                        target_context.refresh()
                    return CompileResult._rebuild(target_context, *stored)
        _announce()
        target_context.refresh()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        kept_in[self._name] = None
        for folder, file in self._files.items():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    file.save(cres.codegen.magic_tuple(), cres._reduce())
                except _DAMAGED:
                    file.flush()
                    file.save(cres.codegen.magic_tuple(), cres._reduce())
                kept_in[self._name] = folder
                return


@cache
def _stamp(source: Path) -> bytes:
    """A digest of a kernel's file, and of all that it imports from this package."""
    text = source.read_bytes()
    root = Path(__file__).parents[1]
    files = []
    for module, name in re.findall(r"^from thalweg\.(\S+) import (\w*)", text.decode(), re.MULTILINE):
        path = root.joinpath(*module.split("."))
        files.append((path / name if path.is_dir() else path).with_suffix(".py"))
    return hashlib.sha256(b"".join([text, *map(_stamp, files)])).digest()


@cache
def _announce() -> None:
    print("Compiling Thalweg's kernels for this processor. This happens once.", file=sys.stderr, flush=True)
