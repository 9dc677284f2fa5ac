"""Writing a file so that a failure at any moment leaves the earlier one whole."""

import glob
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

_NAME_LENGTH = 56  # characters of up to four bytes, which leaves the scratch name within 255


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty scratch file beside `path`, which takes its place once the block has ended well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not an ordinary file")
    sweep(target)
    scratch = target.with_name(f".{target.name[:_NAME_LENGTH]}.{uuid.uuid4().hex[:8]}.part")
    try:
        with scratch.open("xb") as held:
            with suppress(OSError):
                _lock(held)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            if sys.platform == "win32":  # an open file cannot be renamed there
                held.close()
            scratch.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_writable(folder: str | Path) -> None:
    """Not by `tempfile`, which on Windows before Python 3.13 retries a refusal for hours."""
    trial = Path(folder, f".thalweg-{uuid.uuid4().hex}")
    try:
        with trial.open("xb", buffering=0) as file:
            file.write(b"\0")
    finally:
        with suppress(OSError):
            trial.unlink()


def sweep(path: str | os.PathLike[str]) -> None:
    """Remove what killed writers of `path` left behind. One that still runs holds a lock on its scratch."""
    target = Path(path).resolve()
    for scratch in target.parent.glob(f".{glob.escape(target.name[:_NAME_LENGTH])}.{'[0-9a-f]' * 8}.part"):
        with suppress(OSError):
            with scratch.open("rb+") as left:
                _lock(left)
            scratch.unlink()


def _lock(file: IO[bytes]) -> None:
    """Raises if another holds the lock. Windows needs none, since it will not delete an open file."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
