"""The descent that one machine would make, step for step. Each step is a round of exchanges.

Every batch draws on every partition in proportion, so how the rows were sorted does not matter. A worker is
sent the weights that its rows of the batch use, and answers with the gradient of those that move, and with
the inputs that its next rows will need. It keeps nothing between rounds, so losing one loses no training:
Dask encodes its partitions again elsewhere.
"""

import math
from typing import Any

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.threads import serial_blas
from thalweg._engines.interface import Examples, State
from thalweg._maths.network import Network
from thalweg._model.recipe import Recipe
from thalweg._model.summary import ClusterUsage
from thalweg._training.cluster.shards import Shard, near
from thalweg._training.data.partitions import RowWeights
from thalweg._training.data.reservoir import stacked
from thalweg._training.optimize import accumulation
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Rates, RowsRead, chunk_steps, plan_chunks

_CHUNK_STEPS = 16
_LONE_PARTITIONS = 8  # up to here each has a task to itself, so that not even rounding depends on its place

Stretch = tuple[int, int, int]  # in an epoch's order of a partition, the rows from one place to another
Inputs = NDArray[np.int32]


def _take(shard: Shard, stretch: Stretch, recipe: Recipe) -> Examples:
    """A stretch of a shard's rows. Those were shuffled once, and each epoch has a new start and stride."""
    assert shard.examples
    epoch, start, stop = stretch
    rows, count = np.arange(start, stop), len(shard.examples)
    if recipe.shuffle:
        stride, first = np.random.default_rng([recipe.seed, 7, shard.number, epoch]).integers(count, size=2)
        while math.gcd(stride, count) != 1:
            stride += 1
        rows = (first + stride * rows) % count
    return shard.examples.take(rows)


class Request:
    """What a worker is asked in one round. `thetas` are excerpts, one for each member."""

    def __init__(
        self, setting: tuple[Network, Recipe], now: list[Stretch], then: list[Stretch], thetas: list[Any],
        seeds: list[int], steps: int,
    ) -> None:  # fmt: skip
        self.setting, self.now, self.then = setting, now, then
        self.thetas, self.seeds, self.steps = thetas, seeds, steps


def answer(
    request: Request, row_weights: RowWeights, *shards: Shard
) -> tuple[list[accumulation.PartialGradient], Inputs | None]:
    network, recipe = request.setting

    def piece(stretches: list[Stretch]) -> Examples | None:
        pairs = zip(shards, stretches, strict=True)
        runs = [_take(shard, stretch, recipe) for shard, stretch in pairs if stretch[2] > stretch[1]]
        return stacked(runs) if runs else None

    gradients = []
    if request.thetas and (rows := piece(request.now)):
        rows = row_weights.applied(rows)
        with serial_blas():
            for theta, seed in zip(request.thetas, request.seeds, strict=True):
                gradients.append(
                    accumulation.partial_gradient(network, recipe, rows, theta, seed, request.steps)
                )
    coming = piece(request.then)
    return gradients, accumulation.inputs_in(coming.x) if coming else None


class ExactRunner:
    """Runs the exact descent. `rounds` and `bytes` count the exchanges so far, and the arrays in them."""

    read: RowsRead | None = None

    def __init__(
        self, client: Client, shards: list[Future], sizes: list[int], row_weights: Future, problem: Problem
    ) -> None:
        self.client, self.shards, self.sizes, self.row_weights = client, shards, sizes, row_weights
        self.problem, self.is_sparse, self.rows = problem, sparse.issparse(problem.examples.x), sum(sizes)
        self.batch = min(problem.recipe.batch_size, self.rows)
        self.steps = -(-self.rows // self.batch)
        self.chunks, self.stride = plan_chunks(self.steps, _CHUNK_STEPS, problem.recipe.averaging)
        self.rounds = self.bytes = self.workers = 0
        self._accumulators: list[accumulation.GradientAccumulator] = []
        self._teams: list[list[int]] = []
        self._ready: tuple[int, int] | None = None  # the epoch and step that `_inputs` are for

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        steps = chunk_steps(self, chunk)
        first = steps.start
        network, recipe = self.problem.network, self.problem.recipe
        self._accumulators = self._accumulators or [
            accumulation.GradientAccumulator(network, recipe, s.theta.dtype, self.is_sparse) for s in states
        ]
        self._find_shards()
        if self._ready != (epoch, first):
            self._exchange([], (epoch, first), (epoch, first))
        totals = []
        for step, rate in zip(steps, rates(np.array(steps)), strict=True):
            self._exchange(states, (epoch, step), (epoch + (step + 1) // self.steps, (step + 1) % self.steps))
            totals += [
                accumulator.step(state, rate)
                for accumulator, state in zip(self._accumulators, states, strict=True)
            ]
            self.rounds += 1
        return np.sum(totals, axis=0) / len(states)

    @property
    def usage(self) -> ClusterUsage:
        return ClusterUsage(self.workers, len(self.shards), self.rounds, self.bytes // max(self.rounds, 1))

    def _find_shards(self) -> None:
        """Group the shards by worker. Those of a worker that has died are made again by the next round."""
        holders = self.client.who_has(self.shards)
        self._homes = [min(holders.get(shard.key) or [""]) for shard in self.shards]
        self.workers = max(self.workers, len(set(self._homes) - {""}))
        teams: dict[int | str, list[int]] = {}
        for number, home in enumerate(self._homes):
            teams.setdefault(home if home and len(self.shards) > _LONE_PARTITIONS else number, []).append(
                number
            )
        if list(teams.values()) != self._teams:
            self._teams, self._ready = list(teams.values()), None
            self._inputs: list[Inputs | None] = [None] * len(teams)

    def _exchange(self, states: list[State], now: tuple[int, int], then: tuple[int, int]) -> None:
        """Accumulate the gradients of the batch `now`, and learn which inputs the batch `then` has."""
        network, (present, coming) = self.problem.network, map(self._stretches, (now, then))
        asked = []
        for team, inputs in zip(self._teams, self._inputs, strict=True):
            thetas = (
                [] if inputs is None else [accumulation.excerpt(network, s.theta, inputs) for s in states]
            )
            request = Request(
                *((network, self.problem.recipe), [present[n] for n in team], [coming[n] for n in team]),
                *(thetas, [s.seed + 7919 * team[0] for s in states], states[0].steps if states else 0),
            )
            shards, home = (self.shards[n] for n in team), self._homes[team[0]]
            asked.append(self.client.submit(answer, request, self.row_weights, *shards, **near(home)))
            self.bytes += sum(theta.nbytes for theta in thetas)
        batch_rows = sum(stop - start for _, start, stop in present)
        for place, (gradients, next_inputs) in enumerate(self.client.gather(asked, direct=True)):
            if (inputs := self._inputs[place]) is not None:
                for accumulator, gradient in zip(self._accumulators, gradients, strict=False):
                    accumulator.add(inputs, gradient, batch_rows)
            self._inputs[place] = next_inputs
            self.bytes += sum(part.nbytes for part in (*gradients, next_inputs) if part is not None)
        self._ready = then

    def _stretches(self, moment: tuple[int, int]) -> list[Stretch]:
        epoch, step = moment
        ends = (self._used(min(end * self.batch, self.rows)) for end in (step, step + 1))
        return [(epoch, start, stop) for start, stop in zip(*ends, strict=True)]

    def _used(self, rows: int) -> list[int]:
        """How many of an epoch's first `rows` come from each shard. No count falls as `rows` grows."""
        counts, left = [], self.rows
        for size in self.sizes:
            counts.append(rows * size // max(left, 1) if self.problem.recipe.shuffle else min(rows, size))
            rows, left = rows - counts[-1], left - size
        return counts
