"""Local descent: each worker takes many steps on its own between exchanges.

An ensemble's members need nothing from each other, so they go to different workers first, which costs no
accuracy. Further workers divide the rows into shares. In a round, every share starts from the same θ and
returns how far it moved, δₖ. With their mean δ,

    v ← μ·v + δ,    θ ← θ + δ + μ·v

which is Nesterov's momentum. It makes up for the steps that averaging loses. A worker keeps nothing but rows
between rounds, so losing one loses no training.
"""

import math
import uuid
from collections import Counter
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from thalweg._compiled.threads import serial_blas
from thalweg._engines.interface import SQUARES, State, step_cost
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._model.recipe import Recipe
from thalweg._model.summary import ClusterUsage
from thalweg._training.cluster.shards import Boxed, Plan, Shard, slots, unboxed
from thalweg._training.data.partitions import RowWeights
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Rates, RowsRead, chunk_steps, engine_for

Array = NDArray[Any]

_MOMENTUM = 0.5  # μ with many shares; one needs none
_FEWEST_ROUNDS = 4  # in an epoch
# A share with fewer steps in a round costs accuracy, so small data leaves some workers idle.
_FEWEST_STEPS, _FEWEST_ROWWISE_STEPS = 24, 8
# A round's work, over all the shares, is some twenty seconds, and more where the weights take long to send.
_ROUND_COST, _COST_A_PARAMETER = 8e11, 5e5
LINK_BYTES = 32_000_000  # past so many through one worker in a merge, the others take a piece each


@dataclass(frozen=True)
class Round:
    """What a team's shares are asked. The members' weights and squared gradients follow as one vector."""

    network: Network
    recipe: Recipe
    shares: int
    epoch: int
    seeds: list[int]  # of the team's members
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


def descend(asked: Round, block: Shard, row_weights: RowWeights, *pieces: Array) -> list[Array]:
    """How a block changes each member, and then the engines' sums, in as many pieces as were sent."""
    recipe, network, rows = asked.recipe, asked.network, block.totals.rows
    rates, changes = np.linspace(*asked.rates, -(-rows // recipe.batch_size)), []
    engine = block.examples and engine_for(recipe)(
        network, recipe.method(), row_weights.applied(block.examples), 0
    )
    totals = np.zeros(SQUARES + len(network.widths) - 1)
    for seed, packed in zip(asked.seeds, np.split(np.concatenate(pieces), len(asked.seeds)), strict=True):
        state = State.at(packed[: network.n_parameters], seed + 7919 * (block.number % asked.shares))
        state.steps, ends = asked.steps, asked.carried(state)
        starts = _parts(packed, ends)
        ends[1][:], ends[2][:] = starts[1:3]
        with serial_blas(), np.errstate(all="ignore"):
            if engine:
                order = np.random.default_rng([seed, 10, block.number, asked.epoch]).permutation(rows)
                totals += engine.run(state, order, rates)
            moved, gathered, squares = (end - start for end, start in zip(ends, starts, strict=False))
            changes += [moved, gathered, squares, gathered**2]
    with np.errstate(over="ignore"):
        return np.array_split(np.concatenate([*changes, totals], dtype=pieces[0].dtype), len(pieces))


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


def _piece(answer: list[Array], place: int) -> list[Array]:
    return [answer[place]]


def _total(*answers: list[Array]) -> Array:
    """The sum of the answers' first pieces."""
    with np.errstate(all="ignore"):
        return sum((answer[0] for answer in answers[1:]), answers[0][0])


def epoch_cost(problem: Problem, rows: int) -> float:
    """The work of all the members in an epoch, in the unit of `step_cost`."""
    batch = min(problem.recipe.batch_size, rows)
    return problem.recipe.members * -(-rows // batch) * step_cost(problem.network, problem.examples, batch)


def plan_descent(problem: Problem, rows: int, threads: int, copies: float) -> Plan:
    """The plan for a cluster's threads, whose memory holds so many `copies` of the encoded rows.

    The rounds depend on the data alone, so a run can resume on other workers.
    """
    recipe = problem.recipe
    round_cost = max(_ROUND_COST, _COST_A_PARAMETER * problem.network.n_parameters * recipe.members)
    fewest = _FEWEST_ROWWISE_STEPS if OPTIMIZERS[recipe.optimizer].rowwise else _FEWEST_STEPS
    turns = -(-rows // recipe.batch_size) // fewest
    rounds = max(min(max(int(epoch_cost(problem, rows) / round_cost), _FEWEST_ROUNDS), turns // 2), 1)
    teams = max(
        (threads // count * count, count)  # as many threads at work as can be, and then the fewest shares
        for count in range(1, min(threads, recipe.members, max(int(copies), 1)) + 1)
        if recipe.members % count == 0
    )[1]
    return Plan(max(min(threads // teams, turns // rounds), 1), teams, rounds)


class LocalRunner:
    """Runs a local descent. A chunk is one round. `homes` has a worker for each of the plan's threads."""

    stride = 1
    read: RowsRead | None = None

    def __init__(
        self, client: Client, blocks: list[Future], rows: int, row_weights: Future, problem: Problem,
        plan: Plan, homes: list[str], partitions: int,
    ) -> None:  # fmt: skip
        self.client, self.blocks, self.row_weights, self.problem = client, blocks, row_weights, problem
        self.plan, self.homes, self.partitions = plan, homes, partitions
        self.rows, self.steps, self.chunks = rows, -(-rows // problem.recipe.batch_size), plan.rounds
        self.rounds = self.bytes = 0
        self.workers = len(set(homes))

    @property
    def usage(self) -> ClusterUsage:
        return ClusterUsage(self.workers, self.partitions, self.rounds, self.bytes // max(self.rounds, 1))

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        steps, plan, network, recipe = (
            chunk_steps(self, chunk),
            self.plan,
            self.problem.network,
            self.problem.recipe,
        )
        optimizer = OPTIMIZERS[recipe.optimizer]
        # As for a larger batch, Adam's rate grows with the square root of the rows that stand behind a step.
        # Two shares average too little noise away to gain from that.
        boost = max(plan.shares - 1, 1) ** 0.5 if optimizer.squares == "mean" and not optimizer.rowwise else 1
        first, last = boost * rates(np.array([steps.start, max(steps.stop - 1, steps.start)]))
        turn = np.random.default_rng([recipe.seed, 10, epoch]).permutation(plan.rounds)[chunk]
        blocks = self.blocks[turn * plan.shares : (turn + 1) * plan.shares]
        self._replace_lost_workers()

        waiting = []
        for team in range(plan.teams):
            members = states[team :: plan.teams]
            seeds = [state.seed for state in members]
            asked = Round(network, recipe, plan.shares, epoch, seeds, states[0].steps, (first, last))
            packed = np.concatenate([part for state in members for part in asked.carried(state)])
            waiting.append(
                (asked, members, self._submit(asked, packed, blocks, self.homes[team :: plan.teams]))
            )
            self.bytes += 2 * plan.shares * packed.nbytes
        totals = np.zeros(SQUARES + len(network.widths) - 1)
        for asked, members, sums in waiting:
            changes, own = np.split(np.concatenate(self.client.gather(sums, direct=True)), [-len(totals)])
            with np.errstate(all="ignore"):
                totals += own
                for state, change in zip(members, np.split(changes, len(members)), strict=True):
                    merge(asked, state, change)
                    state.steps += -(-len(steps) // plan.shares)
        self.rounds += 1
        return totals / len(states)

    def _submit(self, asked: Round, packed: Array, blocks: list[Future], homes: list[str]) -> list[Future]:
        """Start a team's round. Returns the pieces of the sum of its shares' answers.

        Large weights travel in pieces, each handed out and summed by another worker, so that the traffic on
        a link does not grow with the cluster.
        """
        count, name = min(math.ceil(len(homes) * packed.nbytes / LINK_BYTES), len(homes)), uuid.uuid4().hex
        graph: dict[str, Any] = {}
        where: dict[str, list[str]] = {}

        def task(home: str, function: Any, *arguments: Any) -> str:
            key = f"{function.__name__}-{name}-{len(graph)}"
            graph[key], where[key] = (function, *arguments), [home] if home else []
            return key

        parts = zip(np.array_split(packed, count), homes, strict=False)
        pieces, boxed = (
            [task(home, unboxed, Boxed(part)) for part, home in parts],
            task(homes[0], unboxed, Boxed(asked)),
        )
        answers = [
            task(home, descend, boxed, block, self.row_weights, *pieces)
            for block, home in zip(blocks, homes, strict=True)
        ]
        sums = []
        for place, home in enumerate(homes[:count]):
            each = zip(homes, answers, strict=True)
            own = answers if count == 1 else [task(at, _piece, answer, place) for at, answer in each]
            sums.append(task(home, _total, *own))
        # One graph costs the scheduler far less than a submission for each task.
        with dask.annotate(workers=where.get, allow_other_workers=True):
            return list(self.client.get(graph, sums, sync=False))

    def _replace_lost_workers(self) -> None:
        """Give the work of a worker that has gone to one that is idle, if there is any."""
        living = Counter(slots(self.client))
        idle = (living - Counter(self.homes)).elements()
        self.homes = [home if home in living else next(idle, "") for home in self.homes]
