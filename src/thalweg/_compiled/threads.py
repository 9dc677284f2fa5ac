"""Running kernels side by side.

Threads live for one call, so a forked child inherits none. Work is always divided by the data, and
threads only decide who does which part, so that results do not depend on their number.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._messages import Parameter

T = TypeVar("T")
R = TypeVar("R")


def thread_count(n_jobs: Any) -> int:
    """As joblib counts `n_jobs`, but None is every core. More threads than cores would only wait."""
    jobs = -1 if n_jobs is None or (isinstance(n_jobs, str) and n_jobs == "auto") else n_jobs
    if not isinstance(jobs, Integral) or jobs == 0:
        cause = f" cannot be {jobs!r}. Give a number of cores, or -1 for all of them."
        raise InputError(Parameter("n_jobs"), cause)
    if jobs == 1:
        return 1
    cores = _cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    return min(int(jobs), cores) if int(jobs) > 0 else max(cores + 1 + int(jobs), 1)


@cache
def _cores(allowed: int) -> int:
    """Counted again only when the number `allowed` changes, since reading a container's quota is slow.

    joblib's `cpu_count` does the same, but importing it adds a twentieth to the time of a prediction.
    """
    cores = allowed or os.cpu_count() or 1
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # an unlimited quota is "max" or -1
            quota, period = map(
                int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names).split()
            )
            cores = min(cores, -(-quota // period)) if quota > 0 else cores
    return cores


def in_parallel(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`function` of each item, in order. If several fail, the earliest one's error is raised.

    The caller is one of the threads, since it can reuse its freed memory where a new one takes fresh pages.
    """
    if threads <= 1 or len(items) <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(min(threads, len(items)) - 1)
    try:
        futures = [pool.submit(function, item) for item in items[1:]]
        first = function(items[0])
        for place, item in enumerate(items[1:]):
            if futures[place].cancel():  # no other thread has begun it
                futures[place] = Future()
                try:
                    futures[place].set_result(function(item))
                except Exception as error:
                    futures[place].set_exception(error)
        return [first, *(future.result() for future in futures)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which is None. A thread makes each while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def row_spans(offsets: NDArray[Any], threads: int, least: int = 100_000) -> list[tuple[int, int]]:
    """Up to `threads` runs of rows of about equal size, each at least `least` long in `offsets`' units."""
    rows, size = len(offsets) - 1, int(offsets[-1] - offsets[0])
    parts = min(threads, size // least)
    if parts <= 1:
        return [(0, rows)]
    cuts = np.searchsorted(offsets, offsets[0] + np.arange(1, parts) * (size // parts))
    return list(pairwise(sorted({0, *cuts.tolist(), rows})))


_blas_lock = threading.Lock()
_blas_users: list[None] = []
_blas_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its own threads change the rounding. The last user out restores it."""
    with _blas_lock:
        if not _blas_users:
            _hold()
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.close()


def hold_new_blas() -> None:
    """Extend `serial_blas`, if it is in force, to a BLAS that has been loaded since it began."""
    with _blas_lock:
        if _blas_users:
            _hold()


def _hold() -> None:
    _blas_limit.enter_context(_controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"))


@cache
def _controller(with_scipy: bool) -> Any:
    """It finds only the libraries that are loaded, and SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
