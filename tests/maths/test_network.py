import math
from dataclasses import replace

import numpy as np
import pytest
from objectives import HEADS, each_objective
from scipy import sparse

from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network


def problem(activation="tanh", head="softmax", hidden=(4,), rows=7):
    random = np.random.default_rng(1)
    network = Network((5, *hidden, 3), activation, HEADS[head])
    x = random.normal(size=(rows, 5)) * (random.random((rows, 5)) < 0.7)
    return network, random.normal(size=network.n_parameters), x, random.dirichlet(np.ones(3), rows)


def nudged(loss, theta, h=1e-6):
    return np.array(
        [(loss(theta + h * axis) - loss(theta - h * axis)) / (2 * h) for axis in np.eye(theta.size)]
    )


@pytest.mark.parametrize(("widths", "count"), [((8, 4, 1), 41), ((20_000, 128, 1), 2_560_257)])
def test_parameter_counts(widths, count):
    assert Network(widths, "relu", HEADS["sigmoid"]).n_parameters == count


def test_split_gives_views_in_layer_order_and_join_undoes_it():
    network, theta = Network((2, 2, 1), "relu", HEADS["sigmoid"]), np.arange(9.0)
    weights, biases = network.split(theta)
    assert [w.tolist() for w in weights] == [[[0, 1], [2, 3]], [[6], [7]]]
    assert [b.tolist() for b in biases] == [[4, 5], [8]]
    assert all(np.shares_memory(part, theta) for part in weights + biases)
    assert network.join(weights, biases).tolist() == theta.tolist()


@pytest.mark.parametrize("hidden", [(), (4,), (4, 3), (3, 4, 2)])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_nudging_each_parameter_changes_the_loss_as_its_partial_derivative_says(activation, head, hidden):
    network, theta, x, y = problem(activation, head, hidden)
    weight = np.linspace(0, 3, len(y))
    loss, gradient, _ = network.backward(theta, x, y, weight)
    assert loss == network.loss(theta, x, y, weight)
    expected = nudged(lambda theta: network.loss(theta, x, y, weight), theta)
    np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-7 * max(loss, 1))


@each_objective
def test_every_loss_has_the_gradient_that_nudging_gives(objective):
    network, theta, x, y = problem()
    network = replace(network, objective=replace(objective, huber_delta=(0.2, 1.0, 3.0)))
    expected = nudged(lambda theta: network.loss(theta, x, y), theta)
    np.testing.assert_allclose(network.backward(theta, x, y)[1], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (Objective("squared_error", "linear"), (9 + 0.25) / 2),
        (Objective("absolute_error", "linear"), 3 + 0.5),
        (Objective("huber", "linear", huber_delta=(2.0,)), 2 * (3 - 1) + 0.125),
        (Objective("quantile", "linear", 0.9), 0.9 * 3 + 0.1 * 0.5),
        (Objective("poisson", "exp"), 1 - 3 + 3 * math.log(3) + math.exp(0.5)),
    ],
)
def test_losses_have_their_values_by_hand(objective, expected):
    assert objective.value(np.array([[0, 0.5]]), np.array([[3.0, 0]])) == pytest.approx([expected])


@pytest.mark.parametrize("hidden", [(), (4,), (4, 3)])
def test_gates_and_a_linear_path_have_their_gradient_and_fold_into_a_plain_network(hidden):
    network, _, x, y = problem("relu", hidden=hidden)
    network = replace(network, gates=(2, 3), linear_units=2)
    theta = np.random.default_rng(0).normal(size=network.n_parameters)
    loss, gradient, z = network.backward(theta, x, y)
    np.testing.assert_allclose(
        gradient, nudged(lambda theta: network.loss(theta, x, y), theta), atol=1e-7 * loss
    )
    np.testing.assert_allclose(network.plain.forward(network.folded(theta), x)[0][-1], z)


def test_the_gradient_follows_dropout_masks():
    network, theta, x, y = problem(hidden=(4, 3))
    masks = [2.0 * (np.random.default_rng(0).random((len(y), width)) < 0.5) for width in (4, 3)]
    loss, gradient, _ = network.backward(theta, x, y, masks=masks)
    assert loss != network.loss(theta, x, y)
    expected = nudged(lambda theta: network.backward(theta, x, y, masks=masks)[0], theta)
    np.testing.assert_allclose(gradient, expected, atol=1e-8)


def test_a_short_step_drops_the_loss_by_the_squared_gradient_and_no_direction_does_better():
    network, theta, x, y = problem()
    loss, gradient, _ = network.backward(theta, x, y)
    rate = 1e-6
    drop = loss - network.loss(theta - rate * gradient, x, y)
    assert drop == pytest.approx(rate * gradient @ gradient, rel=1e-4)
    for other in gradient + 0.05 * np.random.default_rng(0).normal(size=(100, theta.size)):
        other *= np.linalg.norm(gradient) / np.linalg.norm(other)
        assert loss - network.loss(theta - rate * other, x, y) < drop


def test_zero_weights_lose_log_two_and_get_half_of_balanced_rows_right():
    x, y = np.random.default_rng(0).normal(size=(10, 3)), np.arange(10.0)[:, None] % 2
    loss, _, z = Network((3, 1), "linear", HEADS["sigmoid"]).backward(np.zeros(4), x, y)
    assert loss == pytest.approx(math.log(2))
    assert ((z > 0) == y).sum() == 5


def test_one_neuron_has_the_textbook_gradient_and_none_for_an_absent_word():
    x, y = np.array([[1.0, 0, 2], [0, 0, 1]]), np.array([[1.0], [0]])
    theta = np.array([0.5, 7, -0.25, 0.1])
    _, gradient, _ = Network((3, 1), "linear", HEADS["sigmoid"]).backward(theta, sparse.csr_array(x), y)
    error = 1 / (1 + np.exp(-(x @ theta[:3] + theta[3]))) - y[:, 0]
    np.testing.assert_allclose(gradient, [*(x.T @ error / 2), error.mean()])
    assert gradient[1] == 0


def test_a_relu_layer_that_starts_at_zero_has_a_gradient():
    network, theta, x, y = problem("relu")
    theta[: 6 * 4] = 0
    assert network.split(network.backward(theta, x, y)[1])[0][0].all()


def test_a_weight_of_two_counts_a_row_twice_without_renormalising():
    network, theta, x, y = problem(rows=2)
    weighted = network.backward(theta, x, y, np.array([2.0, 1]))[1]
    np.testing.assert_allclose(2 * weighted, 3 * network.backward(theta, x[[0, 0, 1]], y[[0, 0, 1]])[1])


def test_one_sigmoid_equals_a_softmax_over_two_classes():
    z, y = np.array([[-3.0], [0.5]]), np.array([[1.0], [0.2]])
    both = HEADS["softmax"].value(np.hstack([0 * z, z]), np.hstack([1 - y, y]))
    np.testing.assert_allclose(HEADS["sigmoid"].value(z, y), both)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("head", "loss"), [("sigmoid", 2e4), ("softmax", 2e4)])
def test_confident_mistakes_do_not_overflow(head, loss):
    z = np.array([[1e4, -1e4]], dtype=np.float32)
    assert HEADS[head].output(z).tolist() == [[1, 0]]
    assert HEADS[head].value(z, np.array([[0, 1]], dtype=np.float32)).tolist() == [loss]


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_sparse_float32_rows_give_the_same_gradient_in_float32(activation, head):
    network, theta, x, y = problem(activation, head)
    theta32, x32, y32 = (array.astype(np.float32) for array in (theta, x, y))
    _, gradient, z = network.backward(theta32, sparse.csr_array(x32), y32)
    assert gradient.dtype == z.dtype == np.float32
    np.testing.assert_allclose(gradient, network.backward(theta, x, y)[1], atol=1e-4)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_same_code_runs_on_torch_tensors(activation, head):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    network, *arrays = problem(activation, head)
    _, gradient, _ = network.backward(*map(torch.asarray, arrays))
    np.testing.assert_allclose(gradient.numpy(), network.backward(*arrays)[1], atol=1e-12)
