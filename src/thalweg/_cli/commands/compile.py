"""thalweg compile"""

import compileall
import sys
from importlib import import_module
from pathlib import Path

from thalweg._cli.output.terminal import console, entry
from thalweg._errors import InputError
from thalweg._wording import counted


def compile_kernels() -> None:
    """Fill the kernel cache now, so that no later run waits for the compiler."""
    from thalweg._compiled.cache import cache_folders, kept_in
    from thalweg._compiled.jit import load_imported_kernels

    root = Path(__file__).parents[2]
    for source in sorted(root.rglob("*.py")):
        if b"\n@kernel" in source.read_bytes():
            import_module(".".join(source.relative_to(root.parent).with_suffix("").parts))
    count = load_imported_kernels()
    if None in kept_in.values():
        raise InputError(
            f"The kernels cannot be kept in {' or '.join(map(str, cache_folders()))}. "
            "Set NUMBA_CACHE_DIR to a folder that can be written, now and when Thalweg runs."
        )
    _compile_bytecode()
    folders = " and ".join(sorted({str(folder) for folder in kept_in.values()}))
    entry(console(), "Ready", f"{counted(count, 'kernel')} for this processor, in {folders}")


def _compile_bytecode() -> None:
    """Some installers leave it out, and where Python may not write it, every start takes seconds longer."""
    for name in ("_estimators", "_cli.applying", "_cli.output.answers", "_cli.output.writers"):
        import_module(f"thalweg.{name}")
    for module in list(sys.modules.values()):
        if source := getattr(module, "__dict__", {}).get("__file__"):
            compileall.compile_file(source, quiet=2)
