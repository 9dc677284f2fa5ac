"""A descent whose rows stay on the workers that encoded them. One step is one round.

Every batch draws on every partition in proportion, so how the rows were sorted does not matter. A worker is
sent the weights that its rows of the batch use, and answers with the gradient of those that move, and with
the inputs that its next rows will need. It keeps nothing between rounds, so losing one loses no training:
Dask encodes its partitions again elsewhere.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from thalweg._compiled.threads import serial_blas
from thalweg._engines.interface import Examples, State
from thalweg._maths.network import Network
from thalweg._training import pooling
from thalweg._training.feed import Feed, Tally, Weighing, stacked
from thalweg._training.piloted import plan_legs
from thalweg._training.problem import Problem
from thalweg._training.recipe import Recipe
from thalweg._training.runners import Rates

_LEG_STEPS = 16
_LONE_PARTITIONS = 8  # up to here each has a task to itself, so that not even rounding depends on its place

Stretch = tuple[int, int, int]  # in an epoch's order of a partition, the rows from one place to another
Inputs = NDArray[np.int32]


@dataclass(frozen=True)
class Shard:
    """A partition's training rows, encoded."""

    number: int
    examples: Examples | None
    tally: Tally

    def __sizeof__(self) -> int:
        """Dask goes by this to leave it where it is, and to spill it to disk."""
        return self.tally.size

    def take(self, stretch: Stretch, recipe: Recipe) -> Examples:
        """Its rows were shuffled once. Each epoch steps through them with a new start and stride."""
        assert self.examples
        epoch, start, stop = stretch
        rows, count = np.arange(start, stop), len(self.examples)
        if recipe.shuffle:
            stride, first = np.random.default_rng([recipe.seed, 7, self.number, epoch]).integers(
                count, size=2
            )
            while math.gcd(stride, count) != 1:
                stride += 1
            rows = (first + stride * rows) % count
        return self.examples.take(rows)


def encode(feed: Feed, partition: Any, number: int) -> Shard:
    runs = list(feed.encode(partition, number, 1))
    examples = stacked(runs) if runs else None
    if examples and feed.shuffle and len(runs) > 1:
        examples = examples.take(
            np.random.default_rng([feed.supply.seed, 8, number]).permutation(len(examples))
        )
    return Shard(number, examples, feed.tally(examples) if examples else Tally())


class Request:
    """What a worker is asked in one round. `thetas` are excerpts, one for each member."""

    def __init__(
        self, setting: tuple[Network, Recipe], now: list[Stretch], then: list[Stretch], thetas: list[Any],
        seeds: list[int], steps: int,
    ) -> None:  # fmt: skip
        self.setting, self.now, self.then = setting, now, then
        self.thetas, self.seeds, self.steps = thetas, seeds, steps


def answer(request: Request, weighing: Weighing, *shards: Shard) -> tuple[list[pooling.Slope], Inputs | None]:
    network, recipe = request.setting

    def piece(stretches: list[Stretch]) -> Examples | None:
        pairs = zip(shards, stretches, strict=True)
        runs = [shard.take(stretch, recipe) for shard, stretch in pairs if stretch[2] > stretch[1]]
        return stacked(runs) if runs else None

    slopes = []
    if request.thetas and (rows := piece(request.now)):
        rows = weighing.applied(rows)
        with serial_blas():
            for theta, seed in zip(request.thetas, request.seeds, strict=True):
                slopes.append(pooling.slope(network, recipe, rows, theta, seed, request.steps))
    coming = piece(request.then)
    return slopes, pooling.inputs_in(coming.x) if coming else None


class RoundRunner:
    """`rounds` and `bytes` count the exchanges so far, and the arrays in them."""

    def __init__(self, client: Client, shards: list[Future], feed: Feed, problem: Problem) -> None:
        tallies = client.gather(client.map(getattr, shards, ["tally"] * len(shards), pure=False))
        self.client, self.shards, self.problem, self.is_sparse = client, shards, problem, feed.is_sparse
        self.weighing = placed(client, feed.weighing(sum(tallies, Tally())))
        self.sizes = [tally.rows for tally in tallies]
        self.rows = sum(self.sizes)
        self.batch = min(problem.recipe.batch_size, self.rows)
        self.steps = -(-self.rows // self.batch)
        self.legs, self.stride = plan_legs(self.steps, _LEG_STEPS, problem.recipe.averaging)
        self.rounds = self.bytes = self.workers = 0
        self._pools: list[pooling.Pool] = []
        self._teams: list[list[int]] = []
        self._ready: tuple[int, int] | None = None  # the epoch and step that `_inputs` are for

    def run_leg(self, states: list[State], epoch: int, leg: int, rates: Rates) -> NDArray[np.float64]:
        first, last = (self.steps * end // self.legs for end in (leg, leg + 1))
        network, recipe = self.problem.network, self.problem.recipe
        self._pools = self._pools or [
            pooling.Pool(network, recipe, s.theta.dtype, self.is_sparse) for s in states
        ]
        self._find_shards()
        if self._ready != (epoch, first):
            self._exchange([], (epoch, first), (epoch, first))
        totals = []
        for step, rate in zip(range(first, last), rates(np.arange(first, last)), strict=True):
            self._exchange(states, (epoch, step), (epoch + (step + 1) // self.steps, (step + 1) % self.steps))
            totals += [pool.step(state, rate) for pool, state in zip(self._pools, states, strict=True)]
            self.rounds += 1
        return np.sum(totals, axis=0) / len(states)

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
        """Pool the gradients of the batch `now`, and learn which inputs the batch `then` has."""
        network, (present, coming) = self.problem.network, map(self._stretches, (now, then))
        asked = []
        for team, inputs in zip(self._teams, self._inputs, strict=True):
            thetas = [] if inputs is None else [pooling.excerpt(network, s.theta, inputs) for s in states]
            request = Request(
                *((network, self.problem.recipe), [present[n] for n in team], [coming[n] for n in team]),
                *(thetas, [s.seed + 7919 * team[0] for s in states], states[0].steps if states else 0),
            )
            shards, home = (self.shards[n] for n in team), self._homes[team[0]]
            near = {"workers": [home], "allow_other_workers": True} if home else {}
            asked.append(self.client.submit(answer, request, self.weighing, *shards, pure=False, **near))
            self.bytes += sum(theta.nbytes for theta in thetas)
        batch_rows = sum(stop - start for _, start, stop in present)
        for place, (slopes, next_inputs) in enumerate(self.client.gather(asked, direct=True)):
            if (inputs := self._inputs[place]) is not None:
                for pool, slope in zip(self._pools, slopes, strict=False):
                    pool.add(inputs, slope, batch_rows)
            self._inputs[place] = next_inputs
            self.bytes += sum(part.nbytes for part in (*slopes, next_inputs) if part is not None)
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


class _Boxed:
    """Dask leaves alone what it cannot see into."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(box: _Boxed) -> Any:
    return box.value


def placed(client: Client, value: Any) -> Future:
    """`value` on the cluster. Unlike scattered data, it outlives the workers that hold it."""
    return client.submit(_same, _Boxed(value), pure=False)
