import math

import numpy as np
import pytest
from scipy import sparse

from thalweg import check_gradient
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.checking import gradient_error
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network


def problem(widths, activation="relu", size=1.0):
    random = np.random.default_rng(0)
    network = Network(widths, activation, Objective("cross_entropy", "sigmoid"))
    x = size * sparse.random_array((40, widths[0]), density=min(20 / widths[0], 0.8), rng=random).tocsr()
    y = random.integers(2, size=(40, 1)).astype(float)
    theta = 0.3 * random.normal(size=network.n_parameters)
    return network, theta, lambda at: network.loss(at, x, y), lambda at: network.backward(at, x, y)[1]


@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_right_gradient_passes(activation, size):
    _, theta, loss, gradient = problem((8, 6, 5, 1), activation, size)
    assert gradient_error(loss, gradient(theta), theta) < 1e-6
    assert gradient_error(loss, gradient, theta) < 1e-6


@pytest.mark.parametrize("factor", [0, 1.1])
@pytest.mark.parametrize("part", range(6))
def test_a_fault_in_any_one_layer_of_a_large_network_is_caught(part, factor):
    network, theta, loss, gradient = problem((2000, 16, 8, 1))
    claimed = gradient(theta)
    weights, biases = network.split(claimed)
    (weights + biases)[part][...] *= factor
    assert gradient_error(loss, claimed, theta) > 1e-3


def test_units_exactly_on_their_kink_raise_no_false_alarm():
    _, theta, loss, gradient = problem((500, 16, 1))
    theta[: 501 * 16] = 0
    assert gradient_error(loss, gradient(theta), theta) < 1e-6
    assert gradient_error(loss, gradient, theta) < 1e-6


def test_a_gradient_function_is_checked_even_behind_a_kink():
    _, theta, loss, gradient = problem((500, 16, 1))
    theta[: 501 * 16] = 0
    fault = np.where(np.arange(theta.size) < 500 * 16, 1.1, 1)
    assert gradient_error(loss, lambda at: fault * gradient(at), theta) > 0.01


def test_a_gradient_of_nan_fails():
    assert gradient_error(lambda at: at @ at, np.array([2, np.nan]), np.ones(2)) == np.inf


@pytest.mark.parametrize(
    ("f", "gradient", "point"),
    [
        (math.sin, math.cos, 0.3),
        (math.log, lambda w: 1 / w, 1e-7),
        (np.sqrt, lambda w: 0.5 / np.sqrt(w), 1e-7),
        (lambda w: w**2, lambda w: 2 * w, 3e12),
        (lambda p: p[0] ** 2 + 3 * p[1] ** 2, lambda p: [2 * p[0], 6 * p[1]], [1, 2]),
        (lambda m: np.sum(m @ m), lambda m: m.sum(axis=0)[:, None] + m.sum(axis=1), [[1, 2], [0, -4]]),
    ],
)
def test_any_function_can_be_checked(f, gradient, point):
    assert check_gradient(f, gradient, point) < 1e-6
    assert check_gradient(f=f, gradient=lambda p: 1.1 * np.array(gradient(p)), point=point) > 0.01


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("w**2", abs, 1), "given a str first"),
        ((abs, [1], 1), "gradient must be a function"),
        ((abs, abs, [1, 2]), "one number"),
        ((np.log, abs, -1), "not finite"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        check_gradient(*arguments)
