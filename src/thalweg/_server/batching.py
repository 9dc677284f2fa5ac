"""Answering the requests that wait at the same moment in one pass, since a pass costs more than a row."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_INLINE_BYTES = 256_000  # less work than this is done before a thread could take it up
_BATCH_BYTES = 1_000_000
_LANE_RATIO = 16  # of the sizes in one lane to those in the one before


@dataclass
class _Batch(Generic[T]):
    items: list[T] = field(default_factory=list)
    futures: list[asyncio.Future[Any]] = field(default_factory=list)
    cost: int = 0
    slow: bool = False


class Batcher(Generic[T]):
    """No request waits for others to come: a batch is what arrived while the last one was at work.

    Items of about one size share a lane, which runs one batch at a time. So a light item never waits behind a
    heavy one, and heavy ones do not add up in memory. `function` gives a result for each of some items.
    """

    def __init__(self, function: Callable[[list[T]], list[Any]]) -> None:
        self._function = function
        self._open: dict[Hashable, _Batch[T]] = {}
        self._lanes: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[None]] = set()

    async def submit(self, item: T, key: Hashable, cost: int, slow: bool) -> Any:
        """Only items of one `key` share a batch. `cost` is about its bytes. A `slow` one gets a thread."""
        lane = math.ceil(math.log(max(cost / _INLINE_BYTES, 1), _LANE_RATIO))
        batch = self._open.get(key := (key, lane))
        if batch is None or batch.cost + cost > _BATCH_BYTES:
            batch = self._open[key] = _Batch(slow=slow)
            self._tasks.add(task := asyncio.create_task(self._run(batch, key, lane)))
            task.add_done_callback(self._tasks.discard)
        batch.items.append(item)
        batch.futures.append(future := asyncio.get_running_loop().create_future())
        batch.cost += cost
        result = await future
        if isinstance(result, Exception):
            raise result
        return result

    async def _run(self, batch: _Batch[T], key: Hashable, lane: int) -> None:
        await asyncio.sleep(0)  # for the requests that the loop has already read
        async with self._lanes[lane]:
            if self._open.get(key) is batch:
                del self._open[key]
            if batch.cost < _INLINE_BYTES and not batch.slow:
                results = self._results(batch.items)
            else:
                results = await asyncio.to_thread(self._results, batch.items)
        for future, result in zip(batch.futures, results, strict=True):
            if not future.done():
                future.set_result(result)

    def _results(self, items: list[T]) -> list[Any]:
        """If the batch fails, it is halved until each error reaches only the item that caused it."""
        try:
            return self._function(items)
        except Exception as error:
            if len(items) == 1:
                return [error]
        return self._results(items[: len(items) // 2]) + self._results(items[len(items) // 2 :])
