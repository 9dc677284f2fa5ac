import math

import numpy as np
import pytest

from thalweg import stable_rate
from thalweg._errors import InputError
from thalweg._maths.curvature import largest_curvature
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network


@pytest.mark.parametrize("a", [1e-9, 0.5, 1, 20, 1e9])
@pytest.mark.parametrize("point", [0, 1, -1e6, [1e-6]])
def test_a_parabola_is_stable_below_one_over_its_coefficient(a, point):
    assert stable_rate(lambda w: 2 * a * w, point) == pytest.approx(1 / a, rel=1e-8)


@pytest.mark.parametrize(
    ("curvatures", "rate"),
    [([2, 40], 0.05), ([2, 6], 1 / 3), ([2, -500], 1), ([-2, -1], math.inf), ([-2, 0], math.inf)],
)
def test_the_most_positive_curvature_sets_the_rate(curvatures, rate):
    assert stable_rate(lambda p: p * curvatures, [1, 1]) == pytest.approx(rate, rel=1e-8)


@pytest.mark.parametrize("gradient", [lambda w: 3, lambda w: 3 * w**2, lambda w: 4 * w**3])
def test_a_loss_without_curvature_has_no_limit(gradient):
    assert stable_rate(gradient, 0.0) == math.inf


def test_a_distant_minimum_does_not_drown_the_curvature():
    assert stable_rate(lambda w: 2 * (w - 1e9), 0.3) == pytest.approx(1, rel=1e-3)


def test_scale_preconditions_the_hessian():
    random = np.random.default_rng(0)
    half, scale = random.normal(size=(200, 200)), random.uniform(0.1, 10, 200)
    hessian = half + half.T
    expected = np.linalg.eigvalsh(scale[:, None] * hessian * scale)[-1]
    assert largest_curvature(hessian.dot, np.ones(200), scale) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-4), (np.float32, 0.05)])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_one_neuron_matches_its_exact_hessian_at_any_scale_of_input(size, dtype, tolerance):
    random = np.random.default_rng(0)
    x, y = size * random.normal(size=(200, 20)), random.integers(2, size=(200, 1))
    ones = np.column_stack([x, np.ones(200)])
    network, x, y = (
        Network((20, 1), "linear", Objective("cross_entropy", "sigmoid")),
        x.astype(dtype),
        y.astype(dtype),
    )
    found = largest_curvature(lambda theta: network.backward(theta, x, y)[1], np.zeros(21, dtype))
    assert found == pytest.approx(np.linalg.eigvalsh(ones.T @ ones / 800)[-1], rel=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 0.01), (np.float32, 0.25)])
def test_relu_kinks_are_not_mistaken_for_curvature(dtype, tolerance):
    random = np.random.default_rng(0)
    network = Network((10, 32, 1), "relu", Objective("squared_error", "linear"))
    x, y = random.normal(size=(500, 10)), random.normal(size=(500, 1))
    theta = 0.3 * random.normal(size=network.n_parameters)
    # Masks on a linear network give the same function, with every unit held on its side of the kink.
    masks = [1.0 * (network.forward(theta, x)[0][0] >= 0)]
    smooth = Network(network.widths, "linear", Objective("squared_error", "linear"))
    expected = largest_curvature(lambda theta: smooth.backward(theta, x, y, masks=masks)[1], theta)
    theta, x, y = (array.astype(dtype) for array in (theta, x, y))
    found = largest_curvature(lambda theta: network.backward(theta, x, y)[1], theta)
    assert found == pytest.approx(expected, rel=tolerance)

    theta[: 11 * 32] = 0
    assert 0.5 < largest_curvature(lambda theta: network.backward(theta, x, y)[1], theta) < expected


@pytest.mark.parametrize(
    ("gradient", "point", "cause"),
    [
        (lambda p: 1.0, [1, 2], "one number for each"),
        (lambda p: p, "here", "finite number"),
        (lambda p: p * math.nan, 1, "not finite"),
        ([2.0], 1, "must be a function"),
    ],
)
def test_bad_arguments_name_their_cause(gradient, point, cause):
    with pytest.raises(InputError, match=cause):
        stable_rate(gradient, point)
