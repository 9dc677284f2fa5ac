"""`descend`'s outcomes, held against what the same descents do over many more steps."""

import math
import pickle

import numpy as np
import pytest
from verdicts import contradicts

from thalweg import descend

LONG = 4000
# Each surface takes a point, or a column for each of many.
SURFACES = {
    "parabola": (lambda p: p[0] ** 2, lambda p: 2 * p, [1.0], [0.12, 0.9, 1, 1.02, 1.7, 1.9, 2.5]),
    "ravine": (
        lambda p: p[0] ** 2 + 20 * p[1] ** 2,
        lambda p: np.array([2 * p[0], 40 * p[1]]),
        [-2.6, 0.85],
        [0.004, 0.047, 0.05, 0.052, 0.085, 0.09, 0.4],
    ),
    "valleys": (
        lambda p: (p[0] ** 2 - 1) ** 2 + p[1] ** 2,
        lambda p: np.array([4 * p[0] * (p[0] ** 2 - 1), 2 * p[1]]),
        [0.1, 1.1],
        [0.05, 0.24, 0.28, 0.35, 0.38, 0.4, 0.42, 0.45, 0.48, 0.55, 0.7],
    ),
}
VALLEYS = SURFACES["valleys"][:3]


def long_runs(gradient, start, rates, optimizer, beta):
    """(steps, coordinates, rates), by the update rules written out afresh."""
    points = [np.outer(start, np.ones(len(rates)))]
    m = v = 0
    with np.errstate(all="ignore"):
        for t in range(1, LONG + 1):
            d = g = gradient(points[-1])
            if optimizer == "momentum":
                d = m = beta * m + g
            elif optimizer == "adam":
                m, v = beta * m + (1 - beta) * g, 0.999 * v + (1 - 0.999) * g**2
                d = m / (1 - beta**t) / ((v / (1 - 0.999**t)) ** 0.5 + 1e-8)
            elif optimizer == "adagrad":
                v = v + g**2
                d = g / (v**0.5 + 1e-8)
            points.append(points[-1] - np.array(rates) * d)
    return np.array(points)


def allowed(run, steps, optimizer):
    """The outcomes that a long run does not contradict, for a path that is no higher than it started."""
    if not np.abs(run[-1]).max() < 1e6:
        return (
            {"diverged"} if not np.abs(run[steps]).max() < 100 else {"diverged", "oscillating", "descending"}
        )
    moves = np.diff(run, axis=0)
    widths = np.ptp(np.lib.stride_tricks.sliding_window_view(run, 33, axis=0), axis=2).max(axis=1)
    if widths[steps] < 1e-7:
        return {"converged"}
    resting = {"converged"} if widths[steps] < 1e-4 else set()
    swinging = (moves[-200:-1] * moves[-199:] < 0).any() and widths[-500:].max() > 1e-4
    if not swinging:
        return {"descending"} | resting
    turned = (moves[1:steps] * moves[: steps - 1] < 0).any()
    # Adam often comes to rest before its lengthening steps shake it loose.
    rests_first = optimizer == "adam" and widths[steps:].min() < 1e-4 < widths[: max(steps - 40, 1)].min()
    return {"oscillating"} | resting | ({"descending"} if rests_first or not turned else set())


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize(
    ("optimizer", "beta"), [("sgd", 0), ("momentum", 0.7), ("momentum", 0.9), ("adam", 0.7), ("adagrad", 0)]
)
def test_no_outcome_is_contradicted_by_a_long_run(name, optimizer, beta):
    loss, gradient, start, rates = SURFACES[name]
    runs = long_runs(gradient, start, rates, optimizer, beta)
    for k, rate in enumerate(rates):
        for steps in (1, 9, 47, 150):
            path = descend(loss, gradient, start, rate, steps, optimizer=optimizer, momentum=beta)
            if path.losses[-1] > path.losses[0] and path.outcome == "oscillating":
                continue
            # Adam's swings come in bursts, so a long run says nothing of whether this one is dying down.
            if optimizer == "adam" and path.outcome == "descending":
                assert not contradicts(path.losses, path.outcome), (rate, steps)
                continue
            assert path.outcome in allowed(runs[:, :, k], steps, optimizer), (rate, steps)


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adagrad", "rmsprop"])
def test_no_outcome_is_contradicted_by_the_steps_taken(name, optimizer):
    loss, gradient, start, rates = SURFACES[name]
    random = np.random.default_rng(0)
    for _ in range(40 if optimizer == "adam" else 8):
        rate, beta = random.uniform(0, 3 if optimizer == "adam" else 1) * rates[-1], random.uniform(0, 0.9)
        steps = int(random.integers(1, 150))
        path = descend(loss, gradient, start, rate, steps, optimizer=optimizer, momentum=beta)
        assert not contradicts(path.losses, path.outcome), (rate, beta, steps)


def test_adam_is_named_for_what_it_has_just_done_and_not_for_what_it_will_do():
    thrown = descend(*VALLEYS, 1, 91, optimizer="adam", momentum=0.7)
    assert (thrown.outcome, round(thrown.losses[-1])) == ("oscillating", 14)
    for steps in (10, 25, 40, 61):
        assert descend(*VALLEYS, 1.2, steps, optimizer="adam", momentum=0.7).outcome == "descending"


@pytest.mark.parametrize("rate", [0.35, 0.4, 0.44, 0.48])
def test_a_bounded_path_that_never_settles_is_oscillating(rate):
    assert {descend(*VALLEYS, rate, steps).outcome for steps in range(140, 151)} == {"oscillating"}


def test_what_has_converged_stays_so():
    parabola = SURFACES["parabola"][:3]
    outcomes = [
        descend(*parabola, 0.12, n, optimizer="momentum", momentum=0.7).outcome for n in range(40, 70)
    ]
    assert outcomes == sorted(outcomes, reverse=True)
    assert (outcomes[0], outcomes[-1]) == ("descending", "converged")


def test_heavy_momentums_slow_swings_are_seen_to_die_down():
    path = descend(*SURFACES["parabola"][:3], 0.01, 100, optimizer="momentum", momentum=0.99)
    assert path.outcome == "descending"


def test_a_smooth_descent_costs_one_more_step_and_no_more():
    asked = []
    descend(lambda w: w**2, lambda w: asked.append(w) or 2 * w, 1.0, 0.1, 5)
    assert len(asked) == 7


def test_a_function_that_fails_beyond_the_steps_asked_for_does_no_harm():
    noise = iter([0.3, -0.3] * 4)
    assert descend(lambda w: w**2, lambda w: 2 * w + next(noise), 0.1, 0.4, 5).outcome == "descending"
    assert len(descend(lambda w: w * w + math.sqrt(9 - w * w) * 0, lambda w: 2 * w, 1, 1.1, 3).points) == 4


def test_a_path_of_lambdas_can_be_pickled():
    path = descend(*VALLEYS, 0.1, 5)
    assert pickle.loads(pickle.dumps(path)).points.tolist() == path.points.tolist()
