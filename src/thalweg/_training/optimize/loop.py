"""The one training loop: run chunks, average the weights, validate each epoch, and keep the best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import LOSS, SQUARES, State
from thalweg._engines.reference import project
from thalweg._model.summary import History
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Runner
from thalweg._training.optimize.validation import Validation

BLOWN_UP = 1e6  # times the loss at the start
CALLED_OFF = "stopped by the callback"
_MOST_ROLLBACKS = 12
# Of the constant guess's loss. Where classes are separable, the loss falls by a steady share for ever.
_NEGLIGIBLE = 2e-4
_BLOCK = 1 << 16


@dataclass
class TrainState:
    """A run's whole state, which is all that a checkpoint needs. Lists have an entry for each member."""

    members: list[State]
    rate: float
    ceiling: float  # a loss above this has blown up
    averages: list[NDArray[Any]] = field(default_factory=list)
    kept: list[NDArray[Any]] = field(default_factory=list)  # the best weights, or the last sound ones
    epoch: int = 0
    chunk: int = 0
    averaged: int = 0  # how many points the averages hold
    totals: list[float] = field(default_factory=list)  # the engines' sums over this epoch so far
    history: History = field(default_factory=History)
    layer_gradients: list[list[float]] = field(default_factory=list)  # each epoch's norm for each layer
    idle_units: list[list[float]] = field(default_factory=list)  # as in the summary
    best: Validation | None = None
    best_epoch: int = 0
    progress_epoch: int = 0  # the last epoch that clearly improved on the best
    rollbacks: list[int] = field(default_factory=list)  # the epochs in which the run rolled back
    restarts: int = 0  # earlier runs that diverged, each at twice the rate of the next
    outcome: str = ""  # "finished", "stopped" (early), CALLED_OFF or "diverged"; empty while it runs

    @classmethod
    def begin(cls, problem: Problem) -> "TrainState":
        recipe = problem.recipe
        members = [problem.initial_state(member) for member in range(recipe.members)]
        ceiling = BLOWN_UP * max(problem.sample_loss(members[0].theta), problem.constant_loss)
        return cls(members, recipe.learning_rate, ceiling, outcome="" if recipe.epochs else "finished")

    @property
    def inverse_temperature(self) -> float:
        return self.best.inverse_temperature if self.best else 1.0

    def current(self) -> list[NDArray[Any]]:
        return self.averages or [member.theta for member in self.members]

    def result(self) -> list[NDArray[Any]]:
        """The weights to use. While the run lasts they are its best so far."""
        return self.kept or self.current()


def descend(
    state: TrainState,
    problem: Problem,
    runner: Runner,
    may_roll_back: bool = False,
    after_chunk: Callable[[TrainState], bool] | None = None,
) -> TrainState:
    """Carry `state` on to its outcome. `after_chunk` sees it whenever it could be saved, and may stop it."""
    recipe = problem.recipe
    while not state.outcome:
        totals = runner.run_chunk(
            state.members, state.epoch, state.chunk, partial(_rates, state, problem, runner)
        )
        # A runner that merges several descents may have overshot.
        for member in state.members if problem.network.monotone else ():
            project(problem.network, member.theta)
        state.chunk += 1
        state.totals = (totals + (state.totals or 0)).tolist()
        mean_loss = totals[LOSS] * runner.chunks / runner.rows
        blown_up = not (np.isfinite(totals).all() and mean_loss <= state.ceiling)
        if blown_up or (
            state.chunk == runner.chunks and may_roll_back and _has_risen(state, problem, runner)
        ):
            _roll_back(state, problem, may_roll_back)
        else:
            if recipe.averaging and (state.chunk % runner.stride == 0 or state.chunk == runner.chunks):
                _average(state, problem)
            if state.chunk == runner.chunks:
                _end_epoch(state, problem, runner, may_roll_back)
        if after_chunk and after_chunk(state):
            break
    return state


def _rates(
    state: TrainState, problem: Problem, runner: Runner, steps: NDArray[np.int64]
) -> NDArray[np.float64]:
    if problem.recipe.schedule == "constant":
        return np.full(len(steps), state.rate)
    return state.rate * (1 - (state.epoch * runner.steps + steps) / (problem.recipe.epochs * runner.steps))


def _average(state: TrainState, problem: Problem) -> None:
    """A running mean that leans on the latest share of the run, however long that turns out to be.

    It smooths the noise of the steps as a decaying rate would, without knowing the end in advance.
    """
    lean = 1 / problem.recipe.averaging
    keep = 1 - lean / (state.averaged + lean)
    state.averaged += 1
    if not state.averages:
        state.averages = [np.empty_like(member.theta) for member in state.members]
    _blend(state.averages, keep, [member.theta for member in state.members], problem.threads)


def _blend(targets: list[NDArray[Any]], keep: float, sources: list[NDArray[Any]], threads: int) -> None:
    """target ← keep × target + (1 − keep) × source, in blocks that fit the cache."""
    size = len(targets[0])
    threads = threads if size > 8 * _BLOCK else 1

    def blend_share(share: int) -> None:
        blocks = range(0, size, _BLOCK)
        for start in blocks[len(blocks) * share // threads : len(blocks) * (share + 1) // threads]:
            for whole, other in zip(targets, sources, strict=True):
                target, source = whole[start : start + _BLOCK], other[start : start + _BLOCK]
                if keep:
                    target -= source
                    target *= keep
                    target += source
                else:
                    target[:] = source

    in_parallel(blend_share, range(threads), threads)


def _has_risen(state: TrainState, problem: Problem, runner: Runner) -> bool:
    """Whether the loss has clearly risen. Dropout makes it jump about, so the loss without it must agree."""
    lowest = min(state.history.loss, default=math.inf)
    limit = lowest + abs(lowest) / 2 + 0.1 * problem.constant_loss
    if state.totals[LOSS] / runner.rows <= limit:
        return False
    return any(not problem.sample_loss(member.theta) <= limit for member in state.members)


def _roll_back(state: TrainState, problem: Problem, may_roll_back: bool) -> None:
    """Go back to the last sound weights, with a third of the rate and no momentum."""
    if not may_roll_back or len(state.rollbacks) >= _MOST_ROLLBACKS:
        state.outcome = "diverged"
        return
    sound = [theta.copy() for theta in state.kept] or [
        problem.initial_state(member).theta for member in range(len(state.members))
    ]
    state.members = [State.on(theta, old.seed) for theta, old in zip(sound, state.members, strict=True)]
    state.rate /= 3
    state.rollbacks.append(state.epoch + 1)
    state.averages, state.averaged, state.chunk, state.totals = [], 0, 0, []


def _end_epoch(state: TrainState, problem: Problem, runner: Runner, may_roll_back: bool) -> None:
    recipe, totals = problem.recipe, state.totals
    means = np.array(totals) / runner.rows
    if problem.network.sampling:
        means = problem.sample_means(state.members[0].theta)
    validation = validate(state.current(), problem, state.inverse_temperature)
    entries = (
        float(means[LOSS]),
        problem.score(means),
        *((validation.loss, validation.score) if validation else (None, None)),
        float(_rates(state, problem, runner, np.zeros(1, np.int64))[0]),
        math.sqrt(sum(totals[SQUARES:]) / runner.steps),
    )
    for series, entry in zip(vars(state.history).values(), entries, strict=True):
        series.append(entry)
    state.layer_gradients.append([math.sqrt(squares / runner.steps) for squares in totals[SQUARES:]])
    state.epoch, state.chunk, state.totals = state.epoch + 1, 0, []

    to_beat = state.best.loss if state.best and recipe.patience else math.inf
    negligible = 0.0 if problem.regression else _NEGLIGIBLE * problem.constant_loss
    if validation and validation.loss < to_beat * (1 - math.copysign(recipe.progress, to_beat)) - negligible:
        state.progress_epoch = state.epoch
    if state.epoch == recipe.epochs:
        state.outcome = "finished"
    elif recipe.patience and state.epoch - state.progress_epoch >= max(recipe.patience, state.epoch // 4):
        state.outcome = "stopped"
    if not recipe.patience or (validation and validation.loss < to_beat):
        state.best, state.best_epoch = validation, state.epoch
        if state.outcome:
            state.kept = state.current()
        elif recipe.patience or may_roll_back:
            state.kept = state.kept or [np.empty_like(theta) for theta in state.current()]
            _blend(state.kept, 0, state.current(), problem.threads)


def validate(
    members: list[NDArray[Any]], problem: Problem, inverse_temperature: float = 1.0
) -> Validation | None:
    """How the members together do on the validation set."""
    return (
        problem.validator(validation_logits(members, problem), inverse_temperature)
        if problem.validator
        else None
    )


def validation_logits(members: list[NDArray[Any]], problem: Problem) -> NDArray[Any]:
    """The mean of the members' logits on the validation set."""
    assert problem.validator
    x = problem.validator.x

    def logits(theta: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return problem.network.forward(theta, x)[0][-1]

    each = in_parallel(logits, members, problem.threads if x.size > 20_000 else 1)
    return sum(each[1:], each[0]) / len(members)
