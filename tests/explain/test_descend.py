import math

import numpy as np
import pytest

from thalweg import descend
from thalweg._errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

PARABOLA = (lambda w: w**2, lambda w: 2 * w)
VALLEYS = (lambda p: (p[0] ** 2 - 1) ** 2 + p[1] ** 2, lambda p: [4 * p[0] * (p[0] ** 2 - 1), 2 * p[1]])


def ravine(angle=0.0):
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    half = turn @ np.diag([1.0, 20]) @ turn.T
    return lambda p: p @ half @ p, lambda p: 2 * half @ p


def test_the_parabola_follows_its_known_values():
    def run(rate):
        return descend(*PARABOLA, 1, learning_rate=rate, steps=5)

    assert run(0.1).points[5] == pytest.approx(0.32768)
    assert run(0.4).points[2] == pytest.approx(0.04)
    assert run(0.5).points.tolist() == [1, 0, 0, 0, 0, 0]
    assert run(0.75).points.tolist() == [(-0.5) ** t for t in range(6)]
    assert run(1).points.tolist() == [1, -1] * 3
    assert np.sign(run(1.05).points).tolist() == [1, -1] * 3
    assert run(1.05).losses[5] == pytest.approx(1.1**10)


@pytest.mark.parametrize("start", [1, [1.0], -30, 1e-8, np.ones((2, 2))])
@pytest.mark.parametrize("a", [1, 1e-12, 1e12])
@pytest.mark.parametrize(
    ("rate", "steps", "outcome"),
    [
        (0.1, 0, "descending"),
        (0.1, 5, "descending"),
        (1e-9, 5, "descending"),
        (0.1, 100, "converged"),
        (0.1, 4000, "converged"),
        (0.5, 1, "converged"),
        (0.75, 5, "descending"),
        (0.75, 50, "converged"),
        (0.999, 50, "descending"),
        (1, 1, "oscillating"),
        (1, 50, "oscillating"),
        (1.001, 50, "diverged"),
        (1.05, 1, "diverged"),
        (1.05, 5, "diverged"),
        (100, 500, "diverged"),
    ],
)
def test_the_parabolas_outcome_holds_in_any_units(rate, steps, outcome, a, start):
    path = descend(lambda w: a * np.sum(w**2), lambda w: 2 * a * w, start, rate / a, steps)
    assert path.outcome == outcome
    assert path.points.shape == (steps + 1, *np.shape(start))
    assert path.losses.shape == (steps + 1,)


@pytest.mark.parametrize("steps", [5, 20, 500])
@pytest.mark.parametrize("angle", [0, 0.6])
def test_at_its_stable_rate_the_ravine_oscillates_although_the_loss_falls(angle, steps):
    path = descend(*ravine(angle), [-4, 1], 0.05, steps)
    assert path.outcome == "oscillating"
    assert path.losses[-1] < path.losses[0]


@pytest.mark.parametrize(
    ("start", "rate", "steps", "outcome"),
    [
        ([-4, 1], 0.049, 20, "descending"),
        ([-4, 1], 0.049, 500, "converged"),
        ([-4, 0], 0.05, 20, "descending"),
        ([-4, 1e-6], 0.05, 500, "oscillating"),
        ([-4, 0.01], 0.051, 10, "oscillating"),
        ([-4, 0.01], 0.051, 60, "diverged"),
    ],
)
def test_the_ravine_near_its_limit(start, rate, steps, outcome):
    assert descend(*ravine(), start, rate, steps).outcome == outcome


@pytest.mark.parametrize(
    ("x", "end", "outcome"), [(0.1, 1, "converged"), (-0.1, -1, "converged"), (0, 0, "saddle")]
)
def test_the_start_decides_the_valley(x, end, outcome):
    path = descend(*VALLEYS, [x, 1], 0.1, 100)
    assert path.points[-1] == pytest.approx([end, 0], abs=1e-6)
    assert path.outcome == outcome


def test_on_the_saddle_the_descent_stays_put():
    path = descend(*VALLEYS, [0, 0], 0.1, 5)
    assert not path.points.any()
    assert path.outcome == "saddle"


@pytest.mark.parametrize("rate", [0.27, 0.3, 0.32])
def test_bouncing_for_ever_inside_a_valley_is_oscillating(rate):
    assert {descend(*VALLEYS, [0.8, 0.5], rate, steps).outcome for steps in range(200, 220)} == {
        "oscillating"
    }


@pytest.mark.parametrize(
    ("loss", "gradient", "start", "outcome"),
    [
        (lambda w: -(w**2), lambda w: -2 * w, 0, "saddle"),
        (lambda w: w**3, lambda w: 3 * w**2, 0, "saddle"),
        (lambda w: -(w**4), lambda w: -4 * w**3, 0, "saddle"),
        (lambda w: w**4, lambda w: 4 * w**3, 0, "converged"),
        (math.sin, math.cos, -math.pi / 2, "converged"),
        (math.sin, math.cos, math.pi / 2, "saddle"),
        (lambda p: (p[0] * p[1] - 1) ** 2, lambda p: 2 * (p[0] * p[1] - 1) * p[::-1], [2, 1], "converged"),
        (lambda w: w, lambda w: 1, 0, "descending"),
        (abs, np.sign, 0.25, "oscillating"),
        (lambda w: w**2, lambda w: -2 * w, 1, "diverged"),
        (math.cosh, math.sinh, 10, "diverged"),
    ],
)
def test_outcomes_beyond_quadratics(loss, gradient, start, outcome):
    assert descend(loss, gradient, start, 0.1, 50).outcome == outcome


@pytest.mark.parametrize("rate", [0.01, 0.1, 1, 1.85])
def test_momentums_ringing_is_descending_unless_it_is_above_its_start(rate):
    for steps in range(1, 80):
        path = descend(*PARABOLA, 1, rate, steps, optimizer="momentum")
        assert path.outcome == ("oscillating" if path.losses[-1] > 1 else "descending")


@pytest.mark.parametrize(("rate", "outcome"), [(1.85, "converged"), (1.9, "oscillating"), (1.95, "diverged")])
def test_momentum_is_stable_up_to_its_own_limit(rate, outcome):
    assert descend(*PARABOLA, 1, rate, 400, optimizer="momentum").outcome == outcome


@pytest.mark.parametrize(("optimizer", "limit"), [("sgd", 2), ("momentum", 3.8)])
@pytest.mark.parametrize("seed", range(10))
def test_a_stable_rate_on_any_quadratic_oscillates_only_while_above_its_start(optimizer, limit, seed):
    random = np.random.default_rng(seed)
    turn = np.linalg.qr(random.normal(size=(5, 5)))[0]
    hessian = turn * [1, *random.uniform(0.01, 0.9, 4)] @ turn.T
    for steps in (1, 3, 10, 100, 300):
        path = descend(
            lambda p: p @ hessian @ p / 2, hessian.dot, np.ones(5), 0.97 * limit, steps, optimizer=optimizer
        )
        higher = path.losses[-1] > path.losses[0]
        assert path.outcome in (("oscillating",) if higher else ("descending", "converged"))


def test_adams_ringing_is_not_divergence():
    outcomes = {descend(*ravine(), [-4, 1], 0.1, steps, optimizer="adam").outcome for steps in range(1, 120)}
    assert outcomes == {"descending"}


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adagrad"])
def test_every_optimizer_reaches_the_bottom(optimizer):
    assert descend(*PARABOLA, 1, 0.2, 300, optimizer=optimizer).outcome == "converged"


def test_a_gradient_that_writes_to_its_argument_cannot_spoil_the_path():
    path = descend(lambda p: p @ p, lambda p: np.multiply(p, 2, out=p), [1.0], 0.25, 2)
    assert path.points.tolist() == [[1], [0.5], [0.25]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": "auto"}, "learning_rate"),
        ({"learning_rate": math.nan}, "learning_rate"),
        ({"steps": 2.5}, "steps"),
        ({"steps": -1}, "steps"),
        ({"optimizer": "newton"}, "sgd, momentum, adam, adagrad"),
        ({"momentum": 1}, "momentum"),
        ({"start": []}, "start"),
        ({"start": [1, 2]}, "loss must return one number"),
        ({"loss": 3}, "loss must be a function"),
        ({"loss": lambda w: math.inf}, "not finite at the start"),
        ({"gradient": lambda w: None}, "gradient must return"),
    ],
)
def test_bad_arguments_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        descend(**{"loss": PARABOLA[0], "gradient": PARABOLA[1], "start": 1} | change)
