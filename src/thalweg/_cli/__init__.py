"""The command. Each subcommand has a file, and imports the engine only once it runs."""

import errno
import gc
import os
import sys
from collections.abc import Sequence

from thalweg._errors import DivergenceError, InputError

MISTAKE = 2
INTERRUPTED = 130
CLOSED_PIPE = 141

_CURES = {
    errno.ENOSPC: "Free some space, or write elsewhere. Earlier files are unharmed.",
    errno.EDQUOT: "Free some space, or write elsewhere. Earlier files are unharmed.",
    errno.EFBIG: "Raise the limit on file size, or write elsewhere. Earlier files are unharmed.",
    errno.EACCES: "Change its permissions, or choose another path.",
    errno.ENOENT: "Check its name and folder.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        # Imports make many objects and no garbage, and looking for it would take a fifth of the start-up.
        gc.set_threshold(100_000)
    try:
        from thalweg._cli.app import run

        status = run(sys.argv[1:] if arguments is None else list(arguments))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return CLOSED_PIPE
    except (InputError, DivergenceError) as error:
        message = str(error)
    except MemoryError:
        message = "There is not enough memory. Train with --stream, fewer columns or a smaller --hidden."
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        message = (
            f"{f'{error.filename}: ' if error.filename else ''}{cause}. {_CURES.get(error.errno or 0, '')}"
        )
    from thalweg._cli.terminal import complain

    complain(message.strip())
    try:
        sys.stdout.flush()
    except OSError:
        _abandon_output()
    return MISTAKE


def _abandon_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
