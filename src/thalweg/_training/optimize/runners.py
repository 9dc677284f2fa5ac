"""Runners take the members of a descent through its rows, one chunk of an epoch at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._engines.fused.engine import FusedEngine
from thalweg._engines.interface import Engine, State, step_cost
from thalweg._engines.reference import ReferenceEngine
from thalweg._model.recipe import Recipe
from thalweg._model.seen import SeenRows
from thalweg._training.optimize.problem import Problem

THREAD_COST = 2e7  # less work than this is not worth starting a thread for
_CHUNK_COST = 4e9  # about a tenth of a second, so that Ctrl-C is answered

Rates = Callable[[NDArray[np.int64]], NDArray[np.float64]]


class RowsRead(NamedTuple):
    """What a pass over rows that are not in memory found."""

    seen: SeenRows  # with the training rows added
    rows: int  # to train on
    checksum: int  # of every row, held out or not


class Runner(Protocol):
    """The loop may stop, and later resume, between any two chunks."""

    rows: int  # each of these is for one epoch
    steps: int
    chunks: int
    stride: int  # weights are averaged after every so many chunks, and after the last
    read: RowsRead | None  # unless the dataset has all the rows

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        """Advance each state, and return the engines' sums averaged over the members.

        `rates` gives the rate for steps that are numbered from the start of the epoch.
        """
        ...


def engine_for(recipe: Recipe, resident: bool = False) -> Callable[..., Engine]:
    """`resident` lets states stay on a GPU between runs, for a caller that never writes to them."""
    if recipe.device == "cuda":
        from thalweg._engines.tensors import TensorEngine

        return partial(TensorEngine, resident=resident)
    return FusedEngine if recipe.engine == "fused" else ReferenceEngine


def plan_chunks(steps: int, most_steps: float, averaging: float) -> tuple[int, int]:
    """`chunks` and `stride` for rows that are not in memory: weights are averaged up to 8 times an epoch."""
    averages = min(max(steps // 8, 1), 8) if averaging else 1
    stride = min(math.ceil(steps / max(most_steps, 1) / averages), steps // averages)
    return stride * averages, stride


def chunk_steps(runner: Runner, chunk: int) -> range:
    """The steps of an epoch that a chunk takes."""
    return range(runner.steps * chunk // runner.chunks, runner.steps * (chunk + 1) // runner.chunks)


class MemoryRunner:
    """Runs rows that are in memory. Members run side by side, or a lone member's threads share each batch."""

    read: RowsRead | None = None

    def __init__(self, problem: Problem) -> None:
        recipe, network = problem.recipe, problem.network
        self.problem, self.rows = problem, len(problem.rows)
        self.steps = -(-self.rows // recipe.batch_size)
        cost = self.steps * step_cost(network, problem.examples, min(recipe.batch_size, self.rows))
        # Averaging reads every parameter, so a large network is averaged less often.
        averages = int(np.clip(cost / (500 * network.n_parameters), 1, 4)) if recipe.averaging else 1
        averages = min(averages, max(self.steps // 8, 1))
        slowness = 1.0
        if recipe.device == "cuda":  # launching a step costs more than its arithmetic
            slowness = 0.02 + self.steps * 3e7 / cost
        elif recipe.engine == "reference":
            slowness = 10 + self.steps * (1e7 + 200 * network.n_parameters) / cost
        self.stride = int(np.clip(-(-cost * slowness // (averages * _CHUNK_COST)), 1, self.steps // averages))
        self.chunks = self.stride * averages
        self.threads = problem.threads if cost / self.chunks > THREAD_COST else 1
        own = problem.threads if recipe.members == 1 else 0
        make = engine_for(recipe, resident=True)
        self.engines = [make(network, recipe.method(), problem.examples, own) for _ in range(recipe.members)]
        self._orders: dict[int, tuple[int, NDArray[Any]]] = {}

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        steps = chunk_steps(self, chunk)
        size, chunk_rates = self.problem.recipe.batch_size, rates(np.array(steps))

        def run(member: int) -> NDArray[np.float64]:
            order = self._order(member, epoch)[steps.start * size : steps.stop * size]
            return self.engines[member].run(states[member], order, chunk_rates)

        return np.sum(in_parallel(run, range(len(states)), self.threads), axis=0) / len(states)

    def _order(self, member: int, epoch: int) -> NDArray[Any]:
        recipe, rows = self.problem.recipe, self.problem.rows
        if not recipe.shuffle:
            return rows
        if member not in self._orders or self._orders[member][0] != epoch:
            self._orders[member] = (
                epoch,
                np.random.default_rng([recipe.seed, 3, member, epoch]).permutation(rows),
            )
        return self._orders[member][1]
