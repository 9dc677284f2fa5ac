"""Standard input and other pipes, read as their bytes arrive."""

import queue
import select
import threading
import time
from contextlib import suppress
from typing import IO

_READ_BYTES = 2**16  # what a pipe holds
_WAITING_READS = 256
_PATIENCE = 0.1  # seconds


class Pipe:
    """A thread drains it, since a pipe holds too little for a batch, and Windows cannot poll one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.ended = False
        self._reads: queue.Queue[bytes | OSError] = queue.Queue(_WAITING_READS)
        # A thread that waits inside a buffered stream holds a lock that Python needs in order to exit.
        threading.Thread(target=self._drain, args=[getattr(stream, "raw", stream)], daemon=True).start()

    def _drain(self, stream: IO[bytes]) -> None:
        try:
            while (data := stream.read(_READ_BYTES)) != b"":
                if data is None:  # a pause in a pipe that its parent made non-blocking
                    select.select([stream], [], [])
                else:
                    self._reads.put(data)
            self._reads.put(b"")
        except OSError as error:
            self._reads.put(error)

    def read(self, size: int, patient: bool = False) -> bytes:
        """What has arrived, up to about `size` bytes. A `patient` read, or a busy pipe, waits a little."""
        reads = [self._next(None)]
        deadline = time.monotonic() + _PATIENCE * (patient or 2 * len(reads[0]) >= _READ_BYTES)
        with suppress(queue.Empty):
            while (size := size - len(reads[-1])) > 0 and not self.ended:
                reads.append(self._next(max(deadline - time.monotonic(), 0)))
        return b"".join(reads)

    def _next(self, timeout: float | None) -> bytes:
        data = self._reads.get(timeout=timeout)
        if isinstance(data, OSError):
            raise data
        self.ended = not data
        return data
