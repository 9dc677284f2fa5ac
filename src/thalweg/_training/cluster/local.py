"""Local descent: each worker takes many steps on its own share of the rows between merges.

In a round, every worker starts from the same θ and returns how far it moved, δₖ. With their mean δ,

    v ← μ·v + δ,    θ ← θ + δ + μ·v

which is Nesterov's momentum. It makes up for the steps that averaging loses. A worker keeps nothing between
rounds, so losing one loses no training.
"""

import math
from dataclasses import dataclass
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from thalweg._compiled.threads import serial_blas
from thalweg._engines.interface import State, step_cost
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._model.recipe import Recipe
from thalweg._model.summary import ClusterUsage
from thalweg._training.cluster.shards import Shard, dealt, near, placed, slots
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Rates, chunk_steps, engine_for

Array = NDArray[Any]

_MOMENTUM = 0.5  # μ with many shares; one needs none
_FEWEST_ROUNDS = 4  # in an epoch
# A share with fewer steps in a round costs accuracy, so small data leaves some workers idle.
_FEWEST_STEPS, _FEWEST_ROWWISE_STEPS = 24, 8
# A round's work, over all the shares, is some ten seconds, and more where the weights take long to send.
_ROUND_COST, _COST_A_PARAMETER = 4e11, 5e5
LINK_BYTES = 4_000_000  # past so many through one worker in a merge, the others take a piece each


@dataclass(frozen=True)
class Round:
    """What the shares are asked. Each member's weights and the optimizer's squares follow as one vector."""

    network: Network
    recipe: Recipe
    shares: int
    rounds: int  # in an epoch
    epoch: int
    number: int
    seeds: list[int]
    steps: int  # that have been taken
    rates: tuple[float, float]  # the first and the last

    @property
    def rowwise(self) -> int:
        """How many inputs have an accumulator of their own."""
        return self.network.widths[0] * OPTIMIZERS[self.recipe.optimizer].rowwise

    def carried(self, state: State) -> list[Array]:
        """The parts of a state that travel. Its momentum does not: a few steps build that up again."""
        dense = state.second[self.rowwise * self.network.widths[1] :]
        return [state.theta, state.second[: self.rowwise], dense]


def descend(asked: Round, share: Shard, *pieces: Array) -> list[Array]:
    """How a share changed each member, in as many pieces as were sent, and then the engines' sums."""
    assert share.examples
    recipe, network, seed = asked.recipe, asked.network, [asked.recipe.seed, 10, share.number, asked.epoch]
    block, size = np.random.default_rng(seed).permutation(asked.rounds)[asked.number], len(share.examples)
    rows = np.arange(size * block // asked.rounds, size * (block + 1) // asked.rounds)
    rates = np.linspace(*asked.rates, -(-len(rows) // recipe.batch_size))
    engine, changes, totals = engine_for(recipe)(network, recipe.method(), share.examples, 0), [], []
    for member, packed in enumerate(np.split(np.concatenate(pieces), len(asked.seeds))):
        state = State.at(packed[: network.n_parameters], asked.seeds[member] + 7919 * share.number)
        state.steps, ends = asked.steps, asked.carried(state)
        starts = _parts(packed, ends)
        ends[1][:], ends[2][:] = starts[1:3]
        with serial_blas(), np.errstate(all="ignore"):
            order = np.random.default_rng([*seed, asked.number, member]).permutation(rows)
            totals.append(engine.run(state, order, rates))
            moved, gathered, squares = (end - start for end, start in zip(ends, starts, strict=False))
            changes += [moved, gathered, squares, gathered**2]
    return [*np.array_split(np.concatenate(changes), len(pieces)), np.mean(totals, axis=0)]


def merge(asked: Round, state: State, changes: Array) -> None:
    """Move `state` by the sum of the shares' `changes`. Its `first` holds the velocity v."""
    carried = theta, accumulators, second = asked.carried(state)
    moved, gathered, squares, spread = _parts(changes, carried)
    moved /= asked.shares
    if asked.rowwise:
        # A word is averaged over the shares that had it: (Σg)²/Σg² of them, where g is what each gathered.
        having = np.clip(gathered**2 / np.maximum(spread, np.float32(1e-37)), 1, asked.shares)
        asked.network.split(moved)[0][0][:] *= (asked.shares / having)[:, None]
    accumulators += gathered
    second += squares if OPTIMIZERS[asked.recipe.optimizer].squares == "sum" else squares / asked.shares
    np.maximum(second, 0, out=second)  # a mean of squares that fell to nothing can round to less
    momentum = _MOMENTUM * (1 - 1 / asked.shares)
    state.first *= momentum
    state.first += moved
    theta += moved + momentum * state.first


def _parts(packed: Array, like: list[Array]) -> list[Array]:
    """Views as long as each of `like`, and then the rest."""
    return np.split(packed, np.cumsum([len(part) for part in like]))


def _total(*parts: Array) -> Array:
    with np.errstate(all="ignore"):
        return sum(parts[1:], parts[0])


class LocalRunner:
    """A chunk is one round. Their number depends on the data alone, so a run can resume on other workers."""

    stride = 1

    def __init__(
        self, client: Client, shards: list[Future], sizes: list[int], row_weights: Future, problem: Problem,
        threads: int,
    ) -> None:  # fmt: skip
        recipe, network = problem.recipe, problem.network
        self.client, self.problem, self.rows, self.partitions = client, problem, sum(sizes), len(shards)
        self.steps = -(-self.rows // recipe.batch_size)
        cost = self.steps * step_cost(network, problem.examples, recipe.batch_size)
        wanted = int(cost / max(_ROUND_COST / recipe.members, _COST_A_PARAMETER * network.n_parameters))
        turns = self.steps // (
            _FEWEST_ROWWISE_STEPS if OPTIMIZERS[recipe.optimizer].rowwise else _FEWEST_STEPS
        )
        self.chunks = max(min(max(wanted, _FEWEST_ROUNDS), turns // 2), 1)
        count = max(min(threads, turns // self.chunks), 1)
        homes = slots(client) or [""]
        homes = [homes[number % len(homes)] for number in range(count)]
        self.shares = dealt(client, shards, sizes, row_weights, homes, recipe.seed)
        self.rounds = self.bytes = self.workers = 0

    @property
    def usage(self) -> ClusterUsage:
        return ClusterUsage(self.workers, self.partitions, self.rounds, self.bytes // max(self.rounds, 1))

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        steps, count, recipe = chunk_steps(self, chunk), len(self.shares), self.problem.recipe
        optimizer = OPTIMIZERS[recipe.optimizer]
        # As for a larger batch, Adam's rate grows with the square root of the rows that stand behind a step.
        # Two shares average too little noise away to gain from that.
        boost = max(count - 1, 1) ** 0.5 if optimizer.squares == "mean" and not optimizer.rowwise else 1
        first, last = boost * rates(np.array([steps[0], steps[-1]]))
        asked = Round(
            *(self.problem.network, recipe, count, self.chunks, epoch, chunk),
            *([state.seed for state in states], states[0].steps, (first, last)),
        )
        packed = np.concatenate([part for state in states for part in asked.carried(state)])
        *pieces, totals = self._exchange(asked, packed)
        changes = np.concatenate(pieces)
        with np.errstate(all="ignore"):
            for state, own in zip(states, np.split(changes, len(states)), strict=True):
                merge(asked, state, own)
                state.steps += -(-len(steps) // count)
        self.rounds, self.bytes = self.rounds + 1, self.bytes + count * (packed.nbytes + changes.nbytes)
        return totals

    def _exchange(self, asked: Round, packed: Array) -> list[Array]:
        """The sums of what the shares answer.

        Large weights travel in pieces, each handed out and summed by another worker, so that the traffic on
        a link does not grow with the cluster.
        """
        client, homes = self.client, self._homes()
        count = min(math.ceil(len(homes) * packed.nbytes / LINK_BYTES), len(homes))
        pieces = [placed(client, *pair) for pair in zip(np.array_split(packed, count), homes, strict=False)]
        answers = [
            client.submit(descend, asked, share, *pieces, **near(home))
            for share, home in zip(self.shares, homes, strict=True)
        ]
        sums = [
            client.submit(_total, *client.map(getitem, answers, [place] * len(answers)), **near(home))
            for place, home in enumerate([*homes[:count], homes[0]])
        ]
        return client.gather(sums, direct=True)

    def _homes(self) -> list[str]:
        """Where each share is to run: where it lies, unless that is crowded while another worker is free."""
        holders, free, homes = self.client.who_has(self.shares), slots(self.client), []
        for share in self.shares:
            homes.append(next((address for address in holders.get(share.key, ()) if address in free), ""))
            if homes[-1]:
                free.remove(homes[-1])
        homes = [home or (free.pop(0) if free else "") for home in homes]
        self.workers = max(self.workers, len(set(homes) - {""}))
        return homes
