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
    from thalweg._compiled import cache, jit
    from thalweg._compiled.ahead import compile_ahead
    from thalweg._compiled.threads import thread_count

    compile_ahead("thalweg._engines.fused.engine", thread_count(None))
    root = Path(__file__).parents[2]
    for source in sorted(root.rglob("*.py")):
        if b"\n@kernel" in source.read_bytes():
            import_module(".".join(source.relative_to(root.parent).with_suffix("").parts))
    stored = sorted((kernel.stored for kernel in jit.kernels), key=lambda code: bool(code.compiler))
    for code in stored:
        code.fetch()
    if not all(code.folder for code in stored):
        raise InputError(
            f"The kernels cannot be kept in {' or '.join(map(str, cache.cache_folders()))}. "
            "Set NUMBA_CACHE_DIR to a folder that can be written, now and when Thalweg runs."
        )
    _compile_bytecode()
    folders = " and ".join(sorted({str(code.folder) for code in stored}))
    entry(console(), "Ready", f"{counted(len(stored), 'kernel')} for this processor, in {folders}")


def _compile_bytecode() -> None:
    """Some installers leave it out, and where Python may not write it, every start takes seconds longer."""
    for name in ("_estimators", "_jobs.train", "_jobs.predict", "_model.predictor", "_cli.output.writers"):
        import_module(f"thalweg.{name}")
    for module in list(sys.modules.values()):
        if source := getattr(module, "__dict__", {}).get("__file__"):
            compileall.compile_file(source, quiet=2)
