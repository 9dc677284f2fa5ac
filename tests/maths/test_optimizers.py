import numpy as np
import pytest

from thalweg._maths.optimizers import OPTIMIZERS, Rule, rowwise_adagrad, stability_bound, step

# The directions for a gradient of 3 followed by one of 4, worked out from the equations.
DIRECTIONS = [
    (Rule("sgd"), [3, 4]),
    (Rule("momentum"), [3, 6.7]),
    (Rule("momentum", momentum=0.5), [3, 5.5]),
    (Rule("adam"), [1, (0.67 / 0.19) / (0.024991 / 0.001999) ** 0.5]),
    (Rule("adam", momentum=0, beta2=0, epsilon=1), [3 / 4, 4 / 5]),
    (Rule("rmsprop"), [10, 4 / 0.2491**0.5]),
    (Rule("adagrad"), [1, 4 / 5]),
    (Rule("adagrad", accumulator=16), [3 / 5, 4 / 41**0.5]),
]


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(("rule", "expected"), DIRECTIONS)
def test_directions_follow_the_equations_and_leave_their_arguments_alone(rule, expected, library):
    xp = pytest.importorskip(library, reason="PyTorch is not installed")
    first = second = zeros = xp.zeros((2, 3), dtype=xp.float32)
    for t, size in enumerate([3, 4], start=1):
        direction, first, second = OPTIMIZERS[rule.name].update(rule, zeros + size, first, second, t)
        assert direction.dtype == xp.float32
        np.testing.assert_allclose(np.asarray(direction), np.full((2, 3), expected[t - 1]), rtol=1e-5)
    assert not zeros.any()


def test_rowwise_adagrad_shares_one_accumulator_along_a_row():
    gradient = np.array([[1.0, 7], [0, 0]])
    direction, second = rowwise_adagrad(Rule("adagrad", accumulator=1), gradient, np.array([10.0, 3]))
    np.testing.assert_allclose(direction, [[1 / 6, 7 / 6], [0, 0]])
    assert second.tolist() == [35, 3]


def test_weight_decay_is_decoupled_from_the_direction():
    assert step(np.array(2.0), np.array(3.0), rate=0.1, weight_decay=0.5) == pytest.approx(1.6)


def test_stability_bounds():
    assert [stability_bound(Rule(name)) for name in OPTIMIZERS] == pytest.approx([2, 3.8, 38, 2, 38, 2])
