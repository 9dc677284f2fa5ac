"""Encoded rows that stay on the workers. Dask encodes those of a worker that dies again elsewhere."""

from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from distributed import Client, Future
from numpy.typing import NDArray

from thalweg._engines.interface import Examples
from thalweg._training.data.partitions import PartitionEncoder, RowTotals, unchanged
from thalweg._training.data.reservoir import RowBatch, stacked

_BATCH_BYTES = 8_000_000  # of rows that are encoded at once


@dataclass(frozen=True)
class Shard:
    """Some encoded training rows: a partition's, or a block that draws on every partition."""

    number: int
    examples: Examples | None
    totals: RowTotals

    def __sizeof__(self) -> int:
        """Dask goes by this to leave it where it is, and to spill it to disk."""
        return self.totals.size


@dataclass(frozen=True)
class Plan:
    """How a local descent divides its work.

    The rows are cut at random into `shares`, and each share into a block for each of an epoch's `rounds`. The
    members are divided into `teams`. In a round, each team runs one block of each share, on its own thread.
    """

    shares: int
    teams: int
    rounds: int

    @property
    def threads(self) -> int:
        return self.shares * self.teams

    def thread(self, block: Any) -> Any:
        """The thread that encodes a block. A share's teams take turns, and fetch the others' blocks."""
        turn, share = divmod(block, self.shares)
        return share * self.teams + turn % self.teams


def partition_shards(client: Client, encoder: Future, partitions: list[Any], shuffle: bool) -> list[Future]:
    """A shard for each partition."""
    read = enumerate(_read_all(client, encoder, partitions))
    return [client.submit(_encode_partition, encoder, n, shuffle, rows, pure=False) for n, rows in read]


def block_shards(
    client: Client, encoder: Future, partitions: list[Any], plan: Plan, homes: list[str]
) -> list[Future]:
    """A shard for each block, on the worker of its thread. How the partitions were sorted does not matter.

    Rows change workers before they are encoded, since a table's are then many times as large.
    """
    read, gathered = _read_all(client, encoder, partitions), []
    for thread, home in enumerate(homes):
        pieces = [client.submit(_rows_for, encoder, plan, thread, rows, pure=False) for rows in read]
        gathered.append(client.submit(_joined, *pieces, **near(home)))
    threads = ((block, plan.thread(block)) for block in range(plan.shares * plan.rounds))
    return [
        client.submit(_encode_block, encoder, plan, block, gathered[thread], **near(homes[thread]))
        for block, thread in threads
    ]


def _read_all(client: Client, encoder: Future, partitions: list[Any]) -> list[Future]:
    tasks = [dask.delayed(_read)(encoder, partition, number) for number, partition in enumerate(partitions)]
    return client.compute(tasks, optimize_graph=False)


def _read(encoder: PartitionEncoder, partition: Any, number: int) -> RowBatch | None:
    with unchanged(encoder.reader):
        return _joined(*encoder.reader.batches(partition, number))


def _joined(*batches: RowBatch | None) -> RowBatch | None:
    if not (present := list(filter(None, batches))):
        return None
    rows = RowBatch.join(present)
    # Arrow would join a column's chunks again for every selection of rows.
    return replace(rows, X=rows.X.combine_chunks()) if isinstance(rows.X, pa.Table) else rows


def _blocks(encoder: PartitionEncoder, plan: Plan, rows: RowBatch) -> NDArray[np.intp]:
    return (encoder.reader.keys(rows.ids) % np.uint64(plan.shares * plan.rounds)).astype(np.intp)


def _rows_for(encoder: PartitionEncoder, plan: Plan, thread: int, rows: RowBatch | None) -> RowBatch | None:
    return rows and rows.take(plan.thread(_blocks(encoder, plan, rows)) == thread)


def _encode_block(encoder: PartitionEncoder, plan: Plan, block: int, rows: RowBatch | None) -> Shard:
    return _encode(encoder, block, rows and rows.take(_blocks(encoder, plan, rows) == block))


def _encode_partition(encoder: PartitionEncoder, number: int, shuffle: bool, rows: RowBatch | None) -> Shard:
    if rows and shuffle:
        rows = rows.take(np.random.default_rng([encoder.reader.seed, 8, number]).permutation(len(rows)))
    return _encode(encoder, number, rows)


def _encode(encoder: PartitionEncoder, number: int, rows: RowBatch | None) -> Shard:
    if not rows:
        return Shard(number, None, RowTotals())
    batches = np.array_split(np.arange(len(rows)), min(rows.__sizeof__() // _BATCH_BYTES + 1, len(rows)))
    runs, totals = zip(*(encoder.encode(rows.take(own), 1, shuffle=False) for own in batches), strict=True)
    return Shard(number, stacked(runs) or None, sum(totals, RowTotals()))


def slots(client: Client) -> list[str]:
    """A worker's address for each thread of the cluster. Every worker comes once before any comes twice."""
    turns = sorted(
        (turn, address) for address, threads in client.nthreads().items() for turn in range(threads)
    )
    return [address for _, address in turns]


def near(home: str) -> dict[str, Any]:
    """How to submit a task that is to run on `home`, if there is one and it still lives."""
    return {"pure": False} | ({"workers": [home], "allow_other_workers": True} if home else {})


class Boxed:
    """A task's argument that Dask cannot see into, and so leaves alone."""

    def __init__(self, value: Any) -> None:
        self.value = value


def unboxed(box: Boxed) -> Any:
    return box.value


def placed(client: Client, value: Any) -> Future:
    """A future of `value` on the cluster. Unlike scattered data, it outlives the workers that hold it."""
    return client.submit(unboxed, Boxed(value), pure=False)
