"""Runners take the members of a descent through its rows, one chunk of an epoch at a time."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.fused.engine import FusedEngine
from thalweg._engines.interface import Engine, State
from thalweg._engines.reference import ReferenceEngine
from thalweg._model.recipe import Recipe

THREAD_COST = 2e7  # less work than this is not worth starting a thread for

Rates = Callable[[NDArray[np.int64]], NDArray[np.float64]]


class Runner(Protocol):
    """The loop may stop, and later resume, between any two chunks."""

    rows: int  # each of these is for one epoch
    steps: int
    chunks: int
    stride: int  # weights are averaged after every so many chunks, and after the last

    def run_chunk(self, states: list[State], epoch: int, chunk: int, rates: Rates) -> NDArray[np.float64]:
        """Advance each state, and return the engines' sums averaged over the members.

        `rates` gives the rate for steps that are numbered from the start of the epoch.
        """
        ...


def engine_for(recipe: Recipe) -> type[Engine]:
    if recipe.device == "cuda":
        from thalweg._engines.tensors import TensorEngine

        return TensorEngine
    return FusedEngine if recipe.engine == "fused" else ReferenceEngine


def plan_chunks(steps: int, most_steps: float, averaging: float) -> tuple[int, int]:
    """`chunks` and `stride` for rows that are not in memory: weights are averaged up to 8 times an epoch."""
    averages = min(max(steps // 8, 1), 8) if averaging else 1
    stride = min(math.ceil(steps / max(most_steps, 1) / averages), steps // averages)
    return stride * averages, stride


def chunk_steps(runner: Runner, chunk: int) -> range:
    """The steps of an epoch that a chunk takes."""
    return range(runner.steps * chunk // runner.chunks, runner.steps * (chunk + 1) // runner.chunks)
