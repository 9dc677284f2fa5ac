"""Training on one machine from rows that are encoded once, into a file, and read back a chunk at a time."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import Examples, State, step_cost
from thalweg._errors import InputError
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.partitions import (
    PartitionedSource,
    PartitionEncoder,
    RowTotals,
    settled,
    unchanged,
)
from thalweg._training.data.rehearsal import rehearsal_rows
from thalweg._training.data.reservoir import PartitionReader
from thalweg._training.optimize import accumulation
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import (
    THREAD_COST,
    Rates,
    RowsRead,
    Runner,
    chunk_steps,
    engine_for,
    plan_chunks,
)
from thalweg._training.progress import Observer

WINDOW_BYTES = 32_000_000  # of encoded rows in memory at once
_BLOCKS = 128  # in a window
_CHUNK_COST = 2e10  # about half a second, so that Ctrl-C is answered
_GOLDEN = 0.6180339887498949


OnePass = Callable[[Callable[[Any, int], None]], None]  # calls its argument on each partition and its number


@dataclass(frozen=True, kw_only=True)
class DiskSource(PartitionedSource):
    one_pass: OnePass
    file: IO[bytes]
    folder: str

    def runner(self, dataset: Dataset, problem: Problem, observer: Observer) -> Runner:
        encoder, cache, total = self.partition_encoder(dataset), Cache(self.file), self.total_rows or 0

        def store(examples: Examples, totals: RowTotals) -> None:
            try:
                cache.append(examples, totals)
            except OSError as error:
                raise InputError(
                    f"Cannot write the cache of encoded rows in {self.folder}: {error.strerror}. "
                    "Free some space there, or set TMPDIR to another folder."
                ) from None
            observer.advance(cache.totals.read, total, f"{cache.totals.size / 1e6:,.0f} MB cached")

        def store_partition(partition: Any, number: int) -> None:
            for batch in filter(len, self.reader.batches(partition, number)):
                store(*encoder.encode(batch, problem.threads, problem.recipe.shuffle))

        observer.stage("Encoding")
        with unchanged(self.reader):
            self.one_pass(store_partition)
        read = self.checked(encoder, cache.totals)
        for turn in range(round(total / len(dataset.rows))):  # each turn makes a sample's worth
            if not (
                made_up := rehearsal_rows(dataset, dataset.targets.row_weight, problem.recipe.seed + turn)
            ):
                break
            store(
                made_up,
                RowTotals(rows=len(made_up), size=cache.totals.size * len(made_up) // cache.totals.rows),
            )
        pa.default_memory_pool().release_unused()
        return DiskRunner(cache, encoder, problem, read)


@contextmanager
def open_on_disk(
    reader: PartitionReader, one_pass: OnePass, observer: Observer, folder: str | None = None
) -> Iterator[DiskSource]:
    """A source of more rows than memory holds. One pass samples them, and one caches them in `folder`."""
    observer.stage("Sampling")
    sample, folder = reader.sample_of([]), folder or tempfile.gettempdir()

    def survey(partition: Any, number: int) -> None:
        nonlocal sample
        sample = reader.merge(sample, reader.survey(partition, number))

    with unchanged(reader):
        one_pass(survey)
    pa.default_memory_pool().release_unused()
    # The file has no name, so the system takes it back however the process ends.
    with tempfile.TemporaryFile(prefix="thalweg-", dir=folder, buffering=0) as file:
        yield DiskSource(**settled(reader, sample, observer), one_pass=one_pass, file=file, folder=folder)


class Cache:
    """Runs of rows, each cut into small blocks. It is read, not mapped, so it takes no resident memory.

    A block is its arrays' bytes end to end, so that many blocks are read straight into one window's arrays.
    """

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)  # over the rows of any earlier run
        self.file, self.totals = file, RowTotals()
        self.runs: list[int] = []  # how many blocks each has
        self.rows: list[int] = []  # of each block
        self.lengths: list[list[int]] = []  # of each block's arrays
        self.offsets = [0]

    def append(self, examples: Examples, totals: RowTotals) -> None:
        self.totals += totals
        if not len(examples):
            return
        if not self.runs:
            self.like = examples.take(np.arange(0))
            self.dtypes = [array.dtype for array in _arrays(examples, 0, 0)]
        blocks = min(-(-totals.size * _BLOCKS // WINDOW_BYTES), len(examples))
        for start, stop in pairwise(len(examples) * cut // blocks for cut in range(blocks + 1)):
            arrays = list(map(np.ascontiguousarray, _arrays(examples, start, stop), self.dtypes))
            for data in (array.view(np.uint8).data for array in arrays):
                while data:
                    data = data[self.file.write(data) :]
            self.offsets.append(self.file.tell())
            self.lengths.append(list(map(len, arrays)))
            self.rows.append(stop - start)
        self.runs.append(blocks)

    def read(self, blocks: NDArray[np.intp], start: int, stop: int) -> Examples:
        """The rows from `start` to `stop` of these blocks, end to end."""
        ends = np.cumsum([self.lengths[block] for block in blocks], axis=0).tolist()
        arrays = list(map(np.empty, ends[-1], self.dtypes))
        for block, highs in zip(blocks, ends, strict=True):
            self.file.seek(self.offsets[block])
            for array, length, high in zip(arrays, self.lengths[block], highs, strict=True):
                self.file.readinto(array[high - length : high].view(np.uint8))  # type: ignore[attr-defined]
        parts = iter(arrays)
        return Examples(*(_rebuilt(like, parts, start, stop) for like in vars(self.like).values()))

    def shuffled(self, random: np.random.Generator) -> NDArray[np.intp]:
        """An order of the blocks in which every stretch draws evenly on the whole of the data.

        Each run's blocks are spaced evenly through it. Golden-ratio phases keep neighbouring runs apart.
        """
        phases = (random.random() + _GOLDEN * np.arange(len(self.runs))) % 1
        times = [(random.permutation(n) + phase) / n for n, phase in zip(self.runs, phases, strict=True)]
        return np.argsort(np.concatenate(times), kind="stable")


def _arrays(examples: Examples, start: int, stop: int) -> Iterator[NDArray[Any]]:
    """Some rows as flat arrays. A sparse matrix gives its rows' lengths, its columns and its values."""
    for matrix in vars(examples).values():
        if sparse.issparse(matrix):
            entries = slice(matrix.indptr[start], matrix.indptr[stop])
            yield from (
                np.diff(matrix.indptr[start : stop + 1]),
                matrix.indices[entries],
                matrix.data[entries],
            )
        elif matrix is not None:
            yield matrix[start:stop].ravel()


def _rebuilt(like: Any, arrays: Iterator[NDArray[Any]], start: int, stop: int) -> Any:
    """The reverse of `_arrays` for one matrix, of which only the rows from `start` to `stop` are wanted."""
    if not sparse.issparse(like):
        return None if like is None else next(arrays).reshape(-1, *like.shape[1:])[start:stop]
    indptr = np.cumsum(np.append(0, next(arrays)), dtype=np.int32)[start : stop + 1]
    indices, values = (next(arrays)[indptr[0] : indptr[-1]] for _ in range(2))
    return sparse.csr_array((values, indices, indptr - indptr[0]), (stop - start, like.shape[1]))


class DiskRunner:
    """Runs the cached rows. A chunk reads a window of blocks and shuffles it; a large batch spans many."""

    def __init__(self, cache: Cache, encoder: PartitionEncoder, problem: Problem, read: RowsRead) -> None:
        recipe = problem.recipe
        self.read: RowsRead | None = read
        self.cache, self.problem, self.is_sparse = cache, problem, encoder.is_sparse
        self.row_weights, self.rows = encoder.row_weights(cache.totals), cache.totals.rows
        self.batch = min(recipe.batch_size, self.rows)
        self.steps = -(-self.rows // self.batch)
        self.window = max(WINDOW_BYTES * self.rows // cache.totals.size, 1)
        self.cost = step_cost(problem.network, problem.examples, self.batch)
        slowness = 1 if recipe.engine == "fused" else 10 + 200 * problem.network.n_parameters / self.cost
        most_steps = min(self.window // self.batch, _CHUNK_COST / self.cost / slowness)
        self.chunks, self.stride = plan_chunks(self.steps, most_steps, recipe.averaging)
        self._epoch = -1

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        steps = chunk_steps(self, chunk)
        problem, recipe, chunk_rates = self.problem, self.problem.recipe, rates(np.array(steps))
        if self.batch > self.window:
            pairs = zip(steps, chunk_rates, strict=True)
            return np.sum([self._accumulated_step(states, epoch, step, rate) for step, rate in pairs], axis=0)
        examples = self._read(epoch, steps.start * self.batch, steps.stop * self.batch)

        def run(member: int) -> NDArray[np.float64]:
            own, order = problem.threads if len(states) == 1 else 0, np.arange(len(examples))
            if recipe.shuffle:
                np.random.default_rng([recipe.seed, 3, member, epoch, chunk]).shuffle(order)
            engine = engine_for(recipe)(problem.network, recipe.method(), examples, own)
            return engine.run(states[member], order, chunk_rates)

        threads = problem.threads if len(steps) * self.cost > THREAD_COST else 1
        return np.mean(in_parallel(run, range(len(states)), threads), axis=0)

    def _accumulated_step(
        self, states: list[State], epoch: int, step: int, rate: float
    ) -> NDArray[np.float64]:
        network, recipe = self.problem.network, self.problem.recipe
        accumulators = [
            accumulation.GradientAccumulator(network, recipe, state.theta.dtype, self.is_sparse)
            for state in states
        ]
        start, stop = step * self.batch, min((step + 1) * self.batch, self.rows)
        for low in range(start, stop, self.window):
            piece = self._read(epoch, low, min(low + self.window, stop))
            inputs = accumulation.inputs_in(piece.x)
            for accumulator, state in zip(accumulators, states, strict=True):
                theta = accumulation.excerpt(network, state.theta, inputs)
                gradient = accumulation.partial_gradient(
                    network, recipe, piece, theta, state.seed + low - start, state.steps
                )
                accumulator.add(inputs, gradient, stop - start)
        return np.mean(
            [accumulator.step(state, rate) for accumulator, state in zip(accumulators, states, strict=True)],
            axis=0,
        )

    def _read(self, epoch: int, start: int, stop: int) -> Examples:
        """The rows from `start` to `stop` of the epoch's order."""
        if epoch != self._epoch:
            recipe, cache = self.problem.recipe, self.cache
            random = np.random.default_rng([recipe.seed, 6, epoch])
            self._epoch, self._order = (
                epoch,
                cache.shuffled(random) if recipe.shuffle else np.arange(len(cache.rows)),
            )
            self._starts = np.concatenate([[0], np.cumsum(np.take(cache.rows, self._order))])
        stop = min(stop, self.rows)
        first, last = np.searchsorted(self._starts, start, "right") - 1, np.searchsorted(self._starts, stop)
        low = self._starts[first]
        return self.row_weights.applied(self.cache.read(self._order[first:last], start - low, stop - low))
