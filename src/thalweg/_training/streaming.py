"""Training on one machine from rows that are encoded once, into a file, and read back a leg at a time."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import Examples, State, step_cost
from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._training import pooling
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.feed import Feed, Tally, stacked
from thalweg._training.options import Options
from thalweg._training.pilot import Supply
from thalweg._training.piloted import PilotedFit, plan_legs
from thalweg._training.problem import Problem
from thalweg._training.progress import Observer
from thalweg._training.runners import THREAD_COST, Rates, engine_for

WINDOW_BYTES = 32_000_000  # of encoded rows in memory at once
_BLOCKS = 128  # in a window
_LEG_COST = 2e10  # about half a second, so that Ctrl-C is answered
_GOLDEN = 0.6180339887498949


class StreamedFit:
    """As `Fit`. `partitions` is gone through twice, and the cache is made in `folder`."""

    def __init__(
        self,
        supply: Supply,
        partitions: Iterable[Any],
        options: Options,
        observer: Observer,
        checkpoint: Checkpoint | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self.supply, self.partitions, self.options = supply, partitions, options
        self.observer, self.checkpoint, self.folder = observer, checkpoint, folder or tempfile.gettempdir()
        self.model: Model | None = None

    def run(self) -> Model:
        self.observer.stage("Sampling")
        pilot = self.supply.sample([])
        for number, partition in enumerate(self.partitions):
            pilot = self.supply.merge(pilot, self.supply.survey(partition, number))
        pa.default_memory_pool().release_unused()
        # The file has no name, so the system takes it back however the process ends.
        with tempfile.TemporaryFile(prefix="thalweg-", dir=self.folder, buffering=0) as file:

            def runner_for(feed: Feed, problem: Problem) -> StreamRunner:
                return StreamRunner(self._filled(Cache(file), feed, pilot.rows), feed, problem)

            fit = PilotedFit(self.supply, pilot, self.options, self.observer, self.checkpoint, runner_for)
            try:
                return fit.run()
            finally:
                self.model = fit.model

    def _filled(self, cache: "Cache", feed: Feed, rows: int) -> "Cache":
        for number, partition in enumerate(self.partitions):
            for examples in feed.encode(partition, number, self.options.threads):
                try:
                    cache.append(examples, feed.tally(examples))
                except OSError as error:
                    raise InputError(
                        f"Cannot write the cache of encoded rows in {self.folder}: {error.strerror}. "
                        "Free some space there, or set TMPDIR to another folder."
                    ) from None
                self.observer.advance(cache.tally.rows, rows, f"{cache.tally.size / 1e6:,.0f} MB cached")
        pa.default_memory_pool().release_unused()
        return cache


class Cache:
    """Runs of rows, each cut into small blocks. It is read, not mapped, so it takes no resident memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.tally = file, Tally()
        self.runs: list[int] = []  # how many blocks each has
        self.rows: list[int] = []  # of each block
        self.offsets = [0]

    def append(self, examples: Examples, tally: Tally) -> None:
        blocks = min(-(-tally.size * _BLOCKS // WINDOW_BYTES), len(examples))
        for start, stop in pairwise(len(examples) * cut // blocks for cut in range(blocks + 1)):
            data = memoryview(pickle.dumps(_between(examples, start, stop), pickle.HIGHEST_PROTOCOL))
            self.offsets.append(self.offsets[-1] + len(data))
            self.rows.append(stop - start)
            while data:
                data = data[self.file.write(data) :]
        self.runs.append(blocks)
        self.tally += tally

    def read(self, block: int) -> Examples:
        self.file.seek(self.offsets[block])
        return pickle.loads(self.file.read(self.offsets[block + 1] - self.offsets[block]))

    def shuffled(self, random: np.random.Generator) -> NDArray[np.intp]:
        """An order of the blocks in which every stretch draws evenly on the whole of the data.

        Each run's blocks are spaced evenly through it. Golden-ratio phases keep neighbouring runs apart.
        """
        phases = (random.random() + _GOLDEN * np.arange(len(self.runs))) % 1
        times = [(random.permutation(n) + phase) / n for n, phase in zip(self.runs, phases, strict=True)]
        return np.argsort(np.concatenate(times), kind="stable")


def _between(examples: Examples, start: int, stop: int) -> Examples:
    rows: Any = slice(start, stop)
    return examples if stop - start == len(examples) else examples.take(rows)


class StreamRunner:
    """Each leg reads a window of blocks and shuffles its rows. A larger batch is pooled over several."""

    def __init__(self, cache: Cache, feed: Feed, problem: Problem) -> None:
        recipe = problem.recipe
        self.cache, self.problem, self.is_sparse = cache, problem, feed.is_sparse
        self.weighing, self.rows = feed.weighing(cache.tally), cache.tally.rows
        self.batch = min(recipe.batch_size, self.rows)
        self.steps = -(-self.rows // self.batch)
        self.window = max(WINDOW_BYTES * self.rows // cache.tally.size, 1)
        self.cost = step_cost(problem.network, problem.examples, self.batch)
        slowness = 1 if recipe.engine == "fused" else 10 + 200 * problem.network.n_parameters / self.cost
        most_steps = min(self.window // self.batch, _LEG_COST / self.cost / slowness)
        self.legs, self.stride = plan_legs(self.steps, most_steps, recipe.averaging)
        self._epoch = -1

    def run_leg(self, states: list[State], epoch: int, leg: int, rates: Rates) -> NDArray[np.float64]:
        first, last = (self.steps * end // self.legs for end in (leg, leg + 1))
        problem, recipe, leg_rates = self.problem, self.problem.recipe, rates(np.arange(first, last))
        if self.batch > self.window:
            steps = zip(range(first, last), leg_rates, strict=True)
            return np.sum([self._pooled_step(states, epoch, step, rate) for step, rate in steps], axis=0)
        examples = self._read(epoch, first * self.batch, last * self.batch)

        def run(member: int) -> NDArray[np.float64]:
            own, order = problem.threads if len(states) == 1 else 0, np.arange(len(examples))
            if recipe.shuffle:
                np.random.default_rng([recipe.seed, 3, member, epoch, leg]).shuffle(order)
            engine = engine_for(recipe)(problem.network, recipe.method(), examples, own)
            return engine.run(states[member], order, leg_rates)

        threads = problem.threads if (last - first) * self.cost > THREAD_COST else 1
        return np.mean(in_parallel(run, range(len(states)), threads), axis=0)

    def _pooled_step(self, states: list[State], epoch: int, step: int, rate: float) -> NDArray[np.float64]:
        network, recipe = self.problem.network, self.problem.recipe
        pools = [pooling.Pool(network, recipe, state.theta.dtype, self.is_sparse) for state in states]
        start, stop = step * self.batch, min((step + 1) * self.batch, self.rows)
        for low in range(start, stop, self.window):
            piece = self._read(epoch, low, min(low + self.window, stop))
            inputs = pooling.inputs_in(piece.x)
            for pool, state in zip(pools, states, strict=True):
                theta = pooling.excerpt(network, state.theta, inputs)
                slope = pooling.slope(network, recipe, piece, theta, state.seed + low - start, state.steps)
                pool.add(inputs, slope, stop - start)
        return np.mean([pool.step(state, rate) for pool, state in zip(pools, states, strict=True)], axis=0)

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
        return self.weighing.applied(stacked(list(self._blocks(start, min(stop, self.rows)))))

    def _blocks(self, start: int, stop: int) -> Iterator[Examples]:
        for place in range(
            np.searchsorted(self._starts, start, "right") - 1, np.searchsorted(self._starts, stop)
        ):
            block, low = self.cache.read(self._order[place]), self._starts[place]
            yield _between(block, max(start - low, 0), min(stop - low, len(block)))
