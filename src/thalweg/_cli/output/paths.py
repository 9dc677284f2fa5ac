"""Making sure, before any work, that a result can be written and will harm no input."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from thalweg._atomic import check_writable
from thalweg._errors import InputError


def check_output(
    output: str | Path, inputs: Iterable[str] = (), streams: bool = False, flag: str = "-o"
) -> Path:
    """`inputs` are paths, folders or `-`. With `streams`, a device or a named pipe will do as the output."""
    path = Path(output)
    if path.is_dir() or str(output).endswith(("/", os.sep)):
        raise InputError(f"The output {output} is a folder. Give {flag} the name of a file.")
    if path.exists():
        for name in inputs:
            if _is_input(path, name):
                raise InputError(
                    f"The output {output} would overwrite the input {name}. Give {flag} another name."
                )
        if not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {output}: it is read-only. Give {flag} another name.")
        if not path.is_file():
            if streams:
                return path
            raise InputError(f"Cannot write {output}: it is not an ordinary file. Give {flag} another name.")
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {output}: the folder {folder} does not exist. Make it first.")
    try:
        with suppress(FileNotFoundError):
            path.stat()  # unlike `exists`, it tells of a name that is too long
        check_writable(folder)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Give {flag} another path.") from None
    return path


def _is_input(output: Path, name: str) -> bool:
    if name == "-":
        with suppress(OSError, ValueError):
            return output.is_file() and os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        return False
    inputs = Path(name).rglob("*") if Path(name).is_dir() else [Path(name)]
    return any(path.is_file() and path.samefile(output) for path in inputs)
