"""The automatic rate: the curvature centres a race between rates, each run from the same start."""

import math
from dataclasses import dataclass, replace

import numpy as np

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import step_cost
from thalweg._training import loop
from thalweg._training.loop import Descent
from thalweg._training.problem import Problem
from thalweg._training.runners import THREAD_COST, MemoryRunner
from thalweg._training.stability import stable_limit

_LAP_COST = 1.5e10  # the most work in one lap of an open race, unless that is too few steps to judge by
_MOST_LAPS = 30


@dataclass(frozen=True)
class Race:
    rate: float
    limit: float  # the stable rate that was measured; infinite where nothing curved upwards
    steps: int  # in each lap
    laps: dict[float, float]  # each rate's loss; infinite if it blew up
    reason: str


def choose_rate(problem: Problem, usual_is_good: bool) -> Race:
    """With inputs that we scaled, under an optimizer that we chose, the usual rate only needs checking."""
    return _check(problem) if usual_is_good else _open_race(problem)


class _Track:
    """A shortened copy of the problem, on which rates run laps."""

    def __init__(self, problem: Problem, steps: int) -> None:
        recipe = problem.recipe
        per_epoch = -(-len(problem.rows) // recipe.batch_size)
        rows = problem.spread(steps * recipe.batch_size)
        recipe = replace(recipe, members=1, patience=0, epochs=max(steps // per_epoch, 1))
        self.whole = problem
        self.problem = replace(problem, recipe=recipe, rows=rows, judge=None, threads=1)
        self.steps = recipe.epochs * min(steps, per_epoch)
        self.threads = problem.threads if self.steps * _step_cost(problem) > THREAD_COST else 1
        self.laps: dict[float, float] = {}

    def descend(self, rate: float) -> Descent:
        problem = replace(self.problem, recipe=replace(self.problem.recipe, learning_rate=rate))
        return loop.run(Descent.begin(problem), problem, MemoryRunner(problem))

    def loss(self, descent: Descent) -> float:
        if descent.outcome == "diverged":
            return math.inf
        judged = None if self.problem.recipe.textbook else loop.judge(descent.result(), self.whole)
        if judged:
            loss = judged.loss
        elif self.problem.recipe.epochs > 1 and len(self.problem.rows) > len(self.problem.sample):
            loss = float(np.max(descent.history["loss"][-2:]))
        else:
            # The last step may be the one that throws the run out, so the loss after it counts as well.
            loss = float(
                np.max([self.problem.sample_loss(descent.result()[0]), *descent.history["loss"][1:][-1:]])
            )
        return loss if math.isfinite(loss) else math.inf

    def race(self, rates: list[float]) -> None:
        losses = in_parallel(lambda rate: self.loss(self.descend(rate)), rates, self.threads)
        self.laps.update(zip(rates, losses, strict=True))

    def result(self, rate: float, limit: float, reason: str) -> Race:
        measured = (
            f"the measured stable limit is {limit:.3g}" if limit < math.inf else "no stable limit was found"
        )
        return Race(rate, limit, self.steps, dict(sorted(self.laps.items())), f"{reason}; {measured}")


def _step_cost(problem: Problem) -> float:
    recipe = problem.recipe
    cost = step_cost(problem.network, problem.examples, min(recipe.batch_size, len(problem.rows)))
    return cost if recipe.engine == "fused" else 4 * cost + 5e6 + 200 * problem.network.n_parameters


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")


def _check(problem: Problem) -> Race:
    """Race the usual rate against a third of it and three times it.

    A short race flatters a fast start, so a rival must win clearly, and a faster one by far.
    """
    usual, track = problem.recipe.learning_rate, _Track(problem, 48)

    def run_usual() -> float:
        descent = track.descend(usual)
        track.laps[usual] = track.loss(descent)
        return (
            math.nan
            if descent.outcome == "diverged"
            else stable_limit(problem, descent.states[0], products=5)
        )

    def run_rivals() -> float:
        for rate in (_rounded(usual / 3), _rounded(usual * 3)):
            track.laps[rate] = track.loss(track.descend(rate))
        return math.nan

    limit = in_parallel(lambda part: part(), [run_usual, run_rivals], track.threads)[0]
    if not limit > usual / 30:
        return _open_race(problem)
    slower, _, faster = sorted(track.laps)
    if track.laps[slower] < 0.9 * track.laps[usual] and limit < usual:
        return track.result(
            slower, limit, f"it clearly beat the usual {usual:g} in a race of {track.steps} steps"
        )
    return track.result(usual, limit, f"the usual rate held up in a race against {slower:g} and {faster:g}")


def _open_race(problem: Problem) -> Race:
    """Race rates a factor of two apart, spreading out from the stable limit until both ends clearly lose.

    A small problem runs whole laps, so that a rate that only fits the mean quickly cannot win.
    """
    recipe = problem.recipe
    per_epoch = -(-len(problem.rows) // recipe.batch_size)
    planned = per_epoch * (min(recipe.epochs, max(3, 300 // per_epoch)) if recipe.patience else recipe.epochs)
    affordable = int(_LAP_COST / _step_cost(problem) / (1 if recipe.textbook else 10))
    track = _Track(problem, min(planned, max(affordable, planned // 10, 30)))
    if recipe.optimizer in ("sgd", "momentum"):
        limit = stable_limit(problem, Descent.begin(track.problem).states[0])
        centre = limit / 2 if 0 < limit < math.inf else 0.1
    else:
        warm = _Track(problem, 10).descend(recipe.learning_rate / 100)
        limit = math.nan if warm.outcome == "diverged" else stable_limit(problem, warm.states[0], products=10)
        centre = min(limit / 2, recipe.learning_rate) if limit > 0 else recipe.learning_rate
    track.race([_rounded(centre * factor) for factor in (0.5, 1, 2, 4)])

    while len(track.laps) < _MOST_LAPS:
        rates = sorted(track.laps)
        losses = [track.laps[rate] for rate in rates]
        best = min(losses)
        lower = best == math.inf or best in losses[:2]
        higher = min(losses[-2:]) < best + 0.1 * problem.constant_loss
        if not (lower or higher):
            break
        step = 16 if best == math.inf else 2
        track.race([_rounded(rates[0] / step)] * lower + [_rounded(rates[-1] * 2)] * higher)

    whole = track.steps >= planned and not recipe.patience
    if whole:  # the laps are the run itself, so a finer step is worth trying
        leader = min(track.laps, key=track.laps.__getitem__)
        track.race([_rounded(leader * 2**power) for power in (-0.5, 0.5)])
    best = min(track.laps.values())
    # After a shortened race, the slowest of the leaders is the likeliest to last.
    slack = 0 if whole else 0.01 * min(best, problem.constant_loss)
    rate = min(rate for rate, loss in track.laps.items() if loss <= best + slack)
    limit = limit if limit > 0 else math.inf
    return track.result(
        rate, limit, f"it won a race of {track.steps:,} steps between {len(track.laps)} rates"
    )
