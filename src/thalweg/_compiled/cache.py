"""Where compiled kernels are kept.

A file's name says all that its code depends on, so unlike machines and releases can share a folder, and no
file is ever updated. Every candidate folder is read, even one that cannot be written, as in a container
image, and the first that allows it is written to. With none, kernels are compiled in memory.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite

from thalweg._compiled.machine import checks_bounds, processor


def cache_folders() -> list[Path]:
    """The folders to try, in order."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "thalweg"]
    folders = [Path(__file__).parent / "__pycache__"]
    with suppress(RuntimeError):  # a user with no home folder
        personal = (
            os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
        )
        folders.append(Path(personal, "thalweg"))
    return folders


class StoredCode:
    """The object file of one kernel. Once fetched, it is in `folder`, or that is None."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.code = function, b""
        self.folder: Path | None = None
        self.compiler: Any = None  # a process that was started on it, and will print it

    @cached_property
    def name(self) -> str:
        sources = (
            _stamp(Path(self.function.__code__.co_filename)),
            _stamp(Path(__file__).with_name("compiler.py")),
        )
        facts = sources, processor(), checks_bounds(), object.__basicsize__, llvmlite.__version__
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        kernel = f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"
        return f"{kernel}.{digest}.{processor().name}.numba-{_numba_version()}.kernel"

    def fetch(self) -> bytes:
        handed = self.compiler.communicate()[0] if self.compiler and self.compiler.returncode is None else b""
        self.code = self.code or self.read() or _unsealed(handed) or self._compile()
        return self.code

    def read(self) -> bytes:
        """Empty if no folder has a sound file."""
        for folder in cache_folders():
            with suppress(OSError):
                if code := _unsealed((folder / self.name).read_bytes()):
                    self.folder = folder
                    return code
        return b""

    def _compile(self) -> bytes:
        """Of several processes that write the file at once, each puts a whole one in place."""
        announce()
        from thalweg._atomic import replacing
        from thalweg._compiled.compiler import compile_kernel

        code = compile_kernel(self.function)
        for folder in cache_folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / self.name) as scratch:
                    scratch.write_bytes(sealed(code))
                self.folder = folder
                break
        return code


def sealed(code: bytes) -> bytes:
    """With a digest in front, since damaged machine code would crash the process that loads it."""
    return hashlib.sha256(code).digest() + code


def _unsealed(stored: bytes) -> bytes:
    return stored[32:] if sealed(stored[32:]) == stored else b""


@cache
def announce() -> None:
    with suppress(OSError):
        print(
            "Compiling Thalweg's kernels for this processor. This happens once.", file=sys.stderr, flush=True
        )


@cache
def _numba_version() -> str:
    """As Numba records it. `importlib.metadata` would add a twentieth to the time of a first prediction."""
    package: Any = find_spec("numba")
    recorded = re.search(r"\d+\.\d+\.\w+", Path(package.origin).with_name("_version.py").read_text("utf-8"))
    return recorded[0] if recorded else "unknown"


@cache
def _stamp(source: Path) -> bytes:
    """A digest of a file. If it has compiled code, that is also of what it imports from this package."""
    text, files = source.read_bytes(), []
    if source.parent == Path(__file__).parent or b"thalweg._compiled.jit" in text:
        for module, name in re.findall(r"\nfrom thalweg\.(\S+) import (\w*)", text.decode()):
            path = Path(__file__).parents[1].joinpath(*module.split("."))
            files.append((path / name if path.is_dir() else path).with_suffix(".py"))
    return hashlib.sha256(b"".join([text, *map(_stamp, files)])).digest()
