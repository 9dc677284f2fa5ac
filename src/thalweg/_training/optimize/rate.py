"""The automatic rate: short trials from one start, at rates around what the curvature allows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from thalweg._compiled.threads import in_parallel
from thalweg._engines.interface import step_cost
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._model.summary import RateSearch
from thalweg._training.optimize import loop
from thalweg._training.optimize.loop import TrainState
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import THREAD_COST, MemoryRunner
from thalweg._training.optimize.stability import stable_limit

_TRIAL_COST = 1.5e10  # the most work in one trial of a search, unless that is too few steps to judge by
_MOST_TRIALS = 30


@dataclass(frozen=True)
class ChosenRate:
    rate: float
    reason: str
    search: RateSearch | None


def choose_rate(problem: Problem, usual_is_good: bool) -> ChosenRate:
    """Search for a rate or, if the inputs' scale and the optimizer are ours, only check the usual one."""
    if usual_is_good and problem.network.sampling:  # its curvature would cost every class
        return ChosenRate(problem.recipe.learning_rate, "a fixed rate for such data", None)
    return _check(problem) if usual_is_good else _search(problem)


class _Trials:
    """A shortened copy of the problem, on which rates are tried."""

    def __init__(self, problem: Problem, steps: int) -> None:
        recipe = problem.recipe
        per_epoch = -(-len(problem.rows) // recipe.batch_size)
        rows = problem.spread(steps * recipe.batch_size)
        recipe = replace(recipe, members=1, patience=0, epochs=max(steps // per_epoch, 1))
        self.whole = problem
        self.problem = replace(problem, recipe=recipe, rows=rows, validator=None, threads=1)
        self.steps = recipe.epochs * min(steps, per_epoch)
        self.threads = problem.threads if self.steps * _step_cost(problem) > THREAD_COST else 1
        self.losses: dict[float, float] = {}

    def descend(self, rate: float) -> TrainState:
        problem = replace(self.problem, recipe=replace(self.problem.recipe, learning_rate=rate))
        return loop.descend(TrainState.begin(problem), problem, MemoryRunner(problem))

    def loss(self, state: TrainState) -> float:
        if state.outcome == "diverged":
            return math.inf
        validation = None if self.problem.recipe.textbook else loop.validate(state.result(), self.whole)
        if validation:
            loss = validation.loss
        elif self.problem.recipe.epochs > 1 and len(self.problem.rows) > len(self.problem.sample):
            loss = float(np.max(state.history.loss[-2:]))
        else:
            # The last step may be the one that throws the run out, so the loss after it counts as well.
            loss = float(np.max([self.problem.sample_loss(state.result()[0]), *state.history.loss[1:][-1:]]))
        return loss if math.isfinite(loss) else math.inf

    def attempt(self, rates: list[float]) -> None:
        losses = in_parallel(lambda rate: self.loss(self.descend(rate)), rates, self.threads)
        self.losses.update(zip(rates, losses, strict=True))

    def result(self, rate: float, limit: float, reason: str) -> ChosenRate:
        if OPTIMIZERS[self.problem.recipe.optimizer].step:  # the limit was that of plain descent
            limit = math.inf
        measured = (
            f"the measured stable limit is {limit:.3g}" if limit < math.inf else "no stable limit was found"
        )
        tried = [(rate, _finite(loss)) for rate, loss in sorted(self.losses.items())]
        return ChosenRate(rate, f"{reason}; {measured}", RateSearch(self.steps, _finite(limit), tried))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _step_cost(problem: Problem) -> float:
    recipe = problem.recipe
    cost = step_cost(problem.network, problem.examples, min(recipe.batch_size, len(problem.rows)))
    return cost if recipe.engine == "fused" else 4 * cost + 5e6 + 200 * problem.network.n_parameters


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")


def _check(problem: Problem) -> ChosenRate:
    """Take a few steps at the usual rate, and measure the stable limit there.

    No faster rate is tried, since a short trial flatters a fast start, and cannot show that its lead lasts.
    """
    usual, trials = problem.recipe.learning_rate, _Trials(problem, 48)
    state = trials.descend(usual)
    trials.losses[usual] = trials.loss(state)
    limit = math.nan if state.outcome == "diverged" else stable_limit(problem, state.members[0], products=5)
    if not limit > usual / 30:
        return _search(problem)
    reason = f"a fixed rate for such data, checked for stability over {trials.steps} steps"
    if limit < usual:
        trials.attempt([slower := _rounded(usual / 3)])
        if trials.losses[slower] < 0.9 * trials.losses[usual]:
            return trials.result(
                slower, limit, f"it clearly beat the usual {usual:g} over {trials.steps} steps"
            )
        reason = (
            f"a fixed rate for such data, which {slower:g} did not clearly beat over {trials.steps} steps"
        )
    return trials.result(usual, limit, reason)


def _search(problem: Problem) -> ChosenRate:
    """Try rates a factor of two apart, spreading out from the stable limit until both ends clearly lose.

    A small problem runs whole trials, so that a rate that only fits the mean quickly cannot win.
    """
    recipe = problem.recipe
    per_epoch = -(-len(problem.rows) // recipe.batch_size)
    planned = per_epoch * (min(recipe.epochs, max(3, 300 // per_epoch)) if recipe.patience else recipe.epochs)
    affordable = int(_TRIAL_COST / _step_cost(problem) / (1 if recipe.textbook else 10))
    trials = _Trials(problem, min(planned, max(affordable, planned // 10, 30)))
    if OPTIMIZERS[recipe.optimizer].usual_rate is None:
        limit = stable_limit(problem, problem.initial_state(0))
        centre = limit / 2 if 0 < limit < math.inf else 0.1
    else:
        warm = _Trials(problem, 10).descend(recipe.learning_rate / 100)
        limit = (
            math.nan if warm.outcome == "diverged" else stable_limit(problem, warm.members[0], products=10)
        )
        centre = min(limit / 2, recipe.learning_rate) if limit > 0 else recipe.learning_rate
    trials.attempt([_rounded(centre * factor) for factor in (0.5, 1, 2, 4)])

    while len(trials.losses) < _MOST_TRIALS:
        rates = sorted(trials.losses)
        losses = [trials.losses[rate] for rate in rates]
        best = min(losses)
        lower = best == math.inf or best in losses[:2]
        higher = min(losses[-2:]) < best + 0.1 * problem.constant_loss
        if not (lower or higher):
            break
        step = 16 if best == math.inf else 2
        trials.attempt([_rounded(rates[0] / step)] * lower + [_rounded(rates[-1] * 2)] * higher)

    whole = trials.steps >= planned and not recipe.patience
    if whole:  # the trials are the run itself, so a finer step is worth trying
        leader = min(trials.losses, key=trials.losses.__getitem__)
        trials.attempt([_rounded(leader * 2**power) for power in (-0.5, 0.5)])
    best = min(trials.losses.values())
    # After a shortened trial, the slowest of the leaders is the likeliest to last.
    slack = 0 if whole else 0.01 * min(abs(best), problem.constant_loss)
    rate = min(rate for rate, loss in trials.losses.items() if loss <= best + slack)
    limit = limit if limit > 0 else math.inf
    among = f"{len(trials.losses)} rates in trials of {trials.steps:,} steps"
    place = "did best of" if trials.losses[rate] == best else "was the slowest within 1% of the best of"
    return trials.result(rate, limit, f"it {place} {among}")
