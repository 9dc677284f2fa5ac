"""Encoded rows that stay on the workers. Dask encodes those of a worker that dies again elsewhere."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client, Future

from thalweg._engines.interface import Examples
from thalweg._training.data.partitions import PartitionEncoder, RowTotals, RowWeights, stacked


@dataclass(frozen=True)
class Shard:
    """Some training rows: a partition's, or a share of every partition's."""

    number: int
    examples: Examples | None
    totals: RowTotals
    read: int = 0  # rows, with those that are held out

    def __sizeof__(self) -> int:
        """Dask goes by this to leave it where it is, and to spill it to disk."""
        return self.totals.size


def encode(encoder: PartitionEncoder, partition: Any, number: int) -> Shard:
    read = Counter[str]()
    runs = list(encoder.encode(partition, number, 1, read))
    examples = stacked(runs) if runs else None
    if examples and encoder.shuffle and len(runs) > 1:
        examples = _shuffled(examples, [encoder.reader.seed, 8, number])
    return Shard(number, examples, encoder.totals(examples) if examples else RowTotals(), read["rows"])


def dealt(
    client: Client, shards: list[Future], sizes: list[int], row_weights: Future, homes: list[str], seed: int
) -> list[Future]:
    """A share for each of `homes`, dealt like cards, so that the order of the rows does not matter."""
    count, firsts, shares = len(homes), np.cumsum([0, *sizes[:-1]]).tolist(), []
    for number, home in enumerate(homes):
        starts = [(number - first) % count for first in firsts]
        pieces = client.map(_every, shards, starts, step=count, pure=False)
        shares.append(client.submit(_share, number, seed, row_weights, *pieces, **near(home)))
    return shares


def _every(shard: Shard, start: int, step: int) -> Shard:
    rows = np.arange(start, shard.totals.rows, step)
    examples = shard.examples.take(rows) if shard.examples and len(rows) else None
    return Shard(shard.number, examples, RowTotals(len(rows), shard.totals.size // step))


def _share(number: int, seed: int, row_weights: RowWeights, *pieces: Shard) -> Shard:
    examples = _shuffled(stacked([piece.examples for piece in pieces if piece.examples]), [seed, 9, number])
    return Shard(number, row_weights.applied(examples), sum((piece.totals for piece in pieces), RowTotals()))


def _shuffled(examples: Examples, seed: list[int]) -> Examples:
    return examples.take(np.random.default_rng(seed).permutation(len(examples)))


def slots(client: Client) -> list[str]:
    """A worker's address for each thread of the cluster. Every worker comes once before any comes twice."""
    turns = sorted(
        (turn, address) for address, threads in client.nthreads().items() for turn in range(threads)
    )
    return [address for _, address in turns]


def near(home: str) -> dict[str, Any]:
    """How to submit a task that is to run on `home`, if there is one and it still lives."""
    return {"pure": False} | ({"workers": [home], "allow_other_workers": True} if home else {})


class _Boxed:
    """Dask leaves alone what it cannot see into."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(box: _Boxed) -> Any:
    return box.value


def placed(client: Client, value: Any, home: str = "") -> Future:
    """`value` on the cluster. Unlike scattered data, it outlives the workers that hold it."""
    return client.submit(_same, _Boxed(value), **near(home))
