"""The one training loop: run legs, average the weights, judge each epoch, and keep the best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import HITS, LOSS, SQUARES, State
from thalweg._training.calibration import Judgement
from thalweg._training.problem import Problem
from thalweg._training.runners import Runner

HISTORY = ("loss", "score", "validation_loss", "validation_score", "learning_rate", "gradient_norm")
BLOWN_UP = 1e6  # times the loss at the start
_MOST_ROLLBACKS = 12
_BLOCK = 1 << 16


@dataclass
class Descent:
    """A run's whole state, which is all that a checkpoint needs. Lists have an entry for each member."""

    states: list[State]
    rate: float
    ceiling: float  # a loss above this has blown up
    averages: list[NDArray[Any]] = field(default_factory=list)
    kept: list[NDArray[Any]] = field(default_factory=list)  # the best weights, or the last sound ones
    epoch: int = 0
    leg: int = 0
    averaged: int = 0  # how many points the averages hold
    totals: list[float] = field(default_factory=list)  # the engines' sums over this epoch so far
    history: dict[str, list[Any]] = field(default_factory=lambda: {name: [] for name in HISTORY})
    layer_gradients: list[list[float]] = field(default_factory=list)  # each epoch's norm for each layer
    best: Judgement | None = None
    best_epoch: int = 0
    progress_epoch: int = 0  # the last epoch that clearly improved on the best
    rollbacks: list[int] = field(default_factory=list)  # the epochs in which the run turned
    restarts: int = 0  # earlier runs that turned, each at twice the rate of the next
    outcome: str = ""  # "finished", "stopped" (early) or "diverged"; empty while it runs

    @classmethod
    def begin(cls, problem: Problem) -> "Descent":
        recipe = problem.recipe
        states = [State.on(problem.start(member), recipe.seed + member) for member in range(recipe.members)]
        ceiling = BLOWN_UP * max(problem.sample_loss(states[0].theta), problem.constant_loss)
        return cls(states, recipe.learning_rate, ceiling)

    def current(self) -> list[NDArray[Any]]:
        return self.averages or [state.theta for state in self.states]

    def result(self) -> list[NDArray[Any]]:
        """The weights to use. While the run lasts they are its best so far."""
        return self.kept or self.current()


def run(
    descent: Descent,
    problem: Problem,
    runner: Runner,
    may_roll_back: bool = False,
    after_leg: Callable[[Descent, Problem, Runner], None] | None = None,
) -> Descent:
    """Carry `descent` on to its outcome. `after_leg` sees it whenever it could be saved and resumed."""
    recipe = problem.recipe
    while not descent.outcome:
        totals = runner.run_leg(
            descent.states, descent.epoch, descent.leg, partial(_rates, descent, problem, runner)
        )
        descent.leg += 1
        descent.totals = (totals + (descent.totals or 0)).tolist()
        mean_loss = totals[LOSS] * runner.legs / runner.rows
        blown_up = not (np.isfinite(totals).all() and mean_loss <= descent.ceiling)
        if blown_up or (
            descent.leg == runner.legs and may_roll_back and _has_turned(descent, problem, runner)
        ):
            _turn(descent, problem, may_roll_back)
        else:
            if recipe.averaging and (descent.leg % runner.stride == 0 or descent.leg == runner.legs):
                _average(descent, problem)
            if descent.leg == runner.legs:
                _end_epoch(descent, problem, runner, may_roll_back)
        if after_leg:
            after_leg(descent, problem, runner)
    return descent


def _rates(
    descent: Descent, problem: Problem, runner: Runner, steps: NDArray[np.int64]
) -> NDArray[np.float64]:
    if problem.recipe.schedule == "constant":
        return np.full(len(steps), descent.rate)
    return descent.rate * (
        1 - (descent.epoch * runner.steps + steps) / (problem.recipe.epochs * runner.steps)
    )


def _average(descent: Descent, problem: Problem) -> None:
    """A running mean that leans on the latest share of the run, however long that turns out to be.

    It calms the noise of the steps as a decaying rate would, without knowing the end in advance.
    """
    lean = 1 / problem.recipe.averaging
    keep = 1 - lean / (descent.averaged + lean)
    descent.averaged += 1
    if not descent.averages:
        descent.averages = [np.empty_like(state.theta) for state in descent.states]
    _blend(descent.averages, keep, [state.theta for state in descent.states], problem.threads)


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


def _has_turned(descent: Descent, problem: Problem, runner: Runner) -> bool:
    """Dropout makes a short epoch's loss jump about, so the loss without it must have risen too."""
    limit = 1.5 * min(descent.history["loss"], default=math.inf) + 0.1 * problem.constant_loss
    if descent.totals[LOSS] / runner.rows <= limit:
        return False
    return any(not problem.sample_loss(state.theta) <= limit for state in descent.states)


def _turn(descent: Descent, problem: Problem, may_roll_back: bool) -> None:
    """Go back to the last sound weights, with a third of the rate and no momentum."""
    if not may_roll_back or len(descent.rollbacks) >= _MOST_ROLLBACKS:
        descent.outcome = "diverged"
        return
    sound = [theta.copy() for theta in descent.kept] or map(problem.start, range(len(descent.states)))
    descent.states = [State.on(theta, old.seed) for theta, old in zip(sound, descent.states, strict=True)]
    descent.rate /= 3
    descent.rollbacks.append(descent.epoch + 1)
    descent.averages, descent.averaged, descent.leg, descent.totals = [], 0, 0, []


def _end_epoch(descent: Descent, problem: Problem, runner: Runner, may_roll_back: bool) -> None:
    recipe, totals = problem.recipe, descent.totals
    loss = totals[LOSS] / runner.rows
    judged = judge(descent.current(), problem, descent.best.sharpness if descent.best else 1.0)
    entries = (
        loss,
        1 - loss / problem.constant_loss
        if problem.network.head == "identity"
        else totals[HITS] / runner.rows,
        *(judged[:2] if judged else (None, None)),
        float(_rates(descent, problem, runner, np.zeros(1, np.int64))[0]),
        math.sqrt(sum(totals[SQUARES:]) / runner.steps),
    )
    for name, entry in zip(HISTORY, entries, strict=True):
        descent.history[name].append(entry)
    descent.layer_gradients.append([math.sqrt(squares / runner.steps) for squares in totals[SQUARES:]])
    descent.epoch, descent.leg, descent.totals = descent.epoch + 1, 0, []

    to_beat = descent.best.loss if descent.best and recipe.patience else math.inf
    if judged and judged.loss < to_beat * (1 - recipe.progress):
        descent.progress_epoch = descent.epoch
    if descent.epoch == recipe.epochs:
        descent.outcome = "finished"
    elif recipe.patience and descent.epoch - descent.progress_epoch >= max(
        recipe.patience, descent.epoch // 4
    ):
        descent.outcome = "stopped"
    if not recipe.patience or (judged and judged.loss < to_beat):
        descent.best, descent.best_epoch = judged, descent.epoch
        if descent.outcome:
            descent.kept = descent.current()
        elif recipe.patience or may_roll_back:
            descent.kept = descent.kept or [np.empty_like(theta) for theta in descent.current()]
            _blend(descent.kept, 0, descent.current(), problem.threads)


def judge(members: list[NDArray[Any]], problem: Problem, sharpness: float = 1.0) -> Judgement | None:
    """How the members together do on the held-out rows."""
    return problem.judge(held_out_sums(members, problem), sharpness) if problem.judge else None


def held_out_sums(members: list[NDArray[Any]], problem: Problem) -> NDArray[Any]:
    """The mean of the members' last sums Z on the held-out rows."""
    assert problem.judge
    x = problem.judge.x

    def last_sums(theta: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            return problem.network.forward(theta, x)[0][-1]

    sums = in_parallel(last_sums, members, problem.threads if x.size > 20_000 else 1)
    return sum(sums[1:], sums[0]) / len(members)
