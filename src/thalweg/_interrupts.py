"""Putting off Ctrl-C and SIGTERM until the work in hand can be kept."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Carries the `best` result that the interrupted work had reached."""

    def __init__(self, best: Any) -> None:
        super().__init__()
        self.best = best


@contextmanager
def deferred_interrupts(wanted: bool = True) -> Iterator[list[int]]:
    """The first signal goes into the list, and acts when the block ends. A second acts at once."""
    pending: list[int] = []
    in_main = wanted and threading.current_thread() is threading.main_thread()
    present = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {number: handler for number, handler in present.items() if in_main and callable(handler)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, frame: object) -> None:
        pending.append(number)
        restore()

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield pending
    finally:
        restore()
    if pending:
        handlers[signal.Signals(pending[0])](pending[0], None)
