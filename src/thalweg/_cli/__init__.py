"""The command. Each subcommand has a file, and imports the engine only once it runs."""

import errno
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from thalweg._errors import DivergenceError, InputError, noting

MISTAKE = 2
INTERRUPTED = 130
CLOSED_PIPE = 141
TERMINATED = 143

_CURES = {
    errno.ENOSPC: "Free some space, or write elsewhere. Earlier files are unharmed.",
    errno.EDQUOT: "Free some space, or write elsewhere. Earlier files are unharmed.",
    errno.EFBIG: "Raise the limit on file size, or write elsewhere. Earlier files are unharmed.",
    errno.EACCES: "Change its permissions, or choose another path.",
    errno.ENOENT: "Check its name and folder.",
}
_LESS_MEMORY = {
    "train": "Train with --stream, fewer columns or a smaller --hidden.",
    "audit": "Audit a part of the rows at a time, fewer columns, or with a smaller --hidden.",
    "suggest": "Ask for fewer --rows.",
    **dict.fromkeys(
        ("info", "export", "serve"), "Train a smaller model, as with --max-size, or use a larger machine."
    ),
}
_FEWER_ROWS = "Shorten the longest cells, give a part of the rows at a time, or use a larger machine."


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # it was closed when the process began
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a pipe or a file is UTF-8, whatever the system's encoding
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    if arguments is None:
        # Python's streams drop what a full non-blocking pipe does not take, and some parents hand those down.
        for descriptor in 1, 2:
            with suppress(OSError, AttributeError):  # it is closed, or on Windows no pipe
                os.set_blocking(descriptor, True)
        # Imports make many objects and no garbage, and looking for it would take a fifth of the start-up.
        gc.set_threshold(100_000)
        # Arrow's own allocator keeps what it has freed from NumPy, and is no quicker.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    stopped = INTERRUPTED

    def terminate(*_: object) -> None:
        nonlocal stopped
        stopped = TERMINATED
        raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGTERM, terminate) if in_main else None
    try:
        status = _run(sys.argv[1:] if arguments is None else list(arguments))
    finally:
        if in_main:
            signal.signal(signal.SIGTERM, earlier)
    _flush(sys.stderr)
    if arguments is None:
        gc.freeze()  # the process is ending, so a last search for garbage would gain nothing
    return stopped if status == INTERRUPTED else status


def _run(arguments: list[str]) -> int:
    try:
        from thalweg._cli.app import run

        with noting(lambda _: None):  # a job gathers such notes when it first reads its rows
            run(arguments)
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _flush(sys.stdout)
        return CLOSED_PIPE
    except InputError as error:
        message = error.message.text(command=True)
    except DivergenceError as error:
        message = str(error)
    except MemoryError:
        message = f"There is not enough memory. {_LESS_MEMORY.get(arguments[0], _FEWER_ROWS)}"
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        message = (
            f"{f'{error.filename}: ' if error.filename else ''}{cause}. {_CURES.get(error.errno or 0, '')}"
        )
    from thalweg._cli.output.terminal import complain

    complain(message.strip())
    _flush(sys.stdout)
    return MISTAKE


def _flush(stream: TextIO) -> None:
    """Python flushes it again as it exits, and would then report the same failure."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
