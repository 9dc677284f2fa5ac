"""The fused engine follows the reference engine step for step."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from objectives import HEADS, each_objective
from scipy import sparse

from thalweg._compiled.threads import serial_blas
from thalweg._engines.fused.engine import FusedEngine
from thalweg._engines.interface import Examples, Method, State
from thalweg._engines.reference import ReferenceEngine
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS, Objective
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS, Rule

RULES = list(OPTIMIZERS)


def problem(network, is_sparse, rows=50, seed=0):
    random = np.random.default_rng(seed)
    inputs, outputs = network.widths[0], network.widths[-1]
    x = (random.normal(size=(rows, inputs)) * (random.random((rows, inputs)) < 0.15)).astype(np.float32)
    y = {
        "sigmoid": random.random((rows, outputs)) < 0.4,
        "softmax": np.eye(outputs)[random.integers(outputs, size=rows)],
        "linear": random.normal(size=(rows, outputs)),
        "exp": random.poisson(1.5, (rows, outputs)),
    }[network.objective.output_activation]
    examples = Examples(
        sparse.csr_array(x) if is_sparse else x,
        sparse.csr_array(y.astype(float)),
        random.uniform(0.5, 1.5, rows),
    )
    theta = random.normal(scale=0.2, size=network.n_parameters).astype(np.float32)
    network.gate_values(theta)[:] += 0.6
    return examples, theta


def assert_engines_agree(network, method, is_sparse, seed=0, rows=50):
    examples, theta = problem(network, is_sparse, rows, seed)
    fused, reference = State.at(theta, seed), State.at(theta.astype(float), seed)
    engines = FusedEngine(network, method, examples, 2), ReferenceEngine(network, method, examples)
    order, rate = (
        np.random.default_rng(seed).permutation(rows),
        np.array([0.02 * min(method.batch_size / 16, 1)]),
    )
    for start in range(0, rows, method.batch_size):
        batch = order[start : start + method.batch_size]
        totals = engines[0].run(fused, batch, rate), engines[1].run(reference, batch, rate)
        if start and totals[1][0] > 1e4:  # a run that has blown up outgrows float32
            break
        np.testing.assert_allclose(*totals, rtol=2e-3, atol=1e-6)
        np.testing.assert_allclose(fused.theta, reference.theta, rtol=1e-4, atol=3e-5)
        reference.theta[:] = fused.theta  # an unstable run would magnify the rounding
    assert not np.array_equal(fused.theta, theta)
    return engines[0]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("optimizer", RULES)
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_head_optimizer_and_depth_agrees(activation, head, optimizer, is_sparse):
    for hidden in [(), (19,), (32, 5, 7)]:
        network = Network((40, *hidden, 3), activation, HEADS[head])
        assert_engines_agree(network, Method(Rule(optimizer, epsilon=1e-5), 16), is_sparse)


@each_objective
@pytest.mark.parametrize("outputs", [1, 19])
def test_every_loss_and_output_activation_agrees(objective, outputs):
    outputs += objective.output_activation == "softmax"
    network = Network((40, 9, outputs), "tanh", objective)
    assert_engines_agree(network, Method(Rule("sgd"), 16), is_sparse=True)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("optimizer", RULES)
def test_gates_and_a_linear_path_agree(optimizer, is_sparse):
    network = Network((40, 115, 20, 3), "relu", HEADS["softmax"], gates=(1, 30, 9), linear_units=3)
    gates = {"gate_rate": 5, "gate_decay": 0.3, "gate_shrinkage": 2}
    method = Method(Rule(optimizer, epsilon=1e-4), 16, 0.2, 0.1, weight_decay=0.1, head_rate=0.5, **gates)
    assert_engines_agree(network, method, is_sparse)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    widths=st.lists(st.integers(1, 40), min_size=2, max_size=5),
    activation=st.sampled_from(list(ACTIVATIONS)),
    head=st.sampled_from(["sigmoid", "identity"]),
    method=st.builds(
        Method,
        rule=st.builds(
            Rule, st.sampled_from(RULES), epsilon=st.just(1e-4), accumulator=st.sampled_from([0, 0.1])
        ),
        batch_size=st.integers(1, 60),
        dropout=st.sampled_from([0, 0.3]),
        input_dropout=st.sampled_from([0, 0.4]),
        weight_decay=st.sampled_from([0, 0.5]),
        lazy=st.booleans(),
        head_rate=st.just(0.3),
        fixed_biases=st.booleans(),
    ),
    is_sparse=st.booleans(),
    seed=st.integers(0, 2**31),
)
def test_random_networks_agree_with_dropout_and_decay(widths, activation, head, method, is_sparse, seed):
    assert_engines_agree(Network(tuple(widths), activation, HEADS[head]), method, is_sparse, seed)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("optimizer", ["momentum", "hybrid"])
def test_batches_split_into_shares_agree_and_do_not_depend_on_threads(optimizer, is_sparse, lazy):
    network = Network((700, 210, 33, 4), "tanh", HEADS["softmax"])
    method = Method(Rule(optimizer, epsilon=1e-4), 99, dropout=0.1, input_dropout=0.2, lazy=lazy)
    assert assert_engines_agree(network, method, is_sparse, rows=199).shares > 1

    examples, theta = problem(network, is_sparse, rows=990)
    states = [State.at(theta, 0) for _ in range(2)]
    with serial_blas():
        for threads, state in enumerate(states, 1):
            FusedEngine(network, method, examples, threads).run(state, np.arange(990), np.full(10, 0.01))
    np.testing.assert_array_equal(states[0].theta, states[1].theta)


@pytest.mark.parametrize("engine", [FusedEngine, ReferenceEngine])
def test_a_lazy_step_leaves_an_absent_word_alone_and_an_exact_one_carries_it_on(engine):
    network = Network((2, 1), "linear", HEADS["identity"])
    examples = Examples(sparse.csr_array(np.eye(2)), sparse.csr_array(np.ones((2, 1))))
    for lazy, expected in [(True, 0.1), (False, 0.1 + 0.9 * 0.1)]:
        state = State.at(np.zeros(3, np.float32), 0)
        engine(network, Method(Rule("momentum"), 1, lazy=lazy), examples).run(
            state, np.arange(2), np.full(2, 0.1)
        )
        assert state.theta[0] == pytest.approx(expected)


@pytest.mark.parametrize("code", ["activation", "output_activation", "loss", "optimizer"])
def test_a_code_with_no_branch_in_the_kernel_is_an_error(code, monkeypatch):
    for table, name in [
        (ACTIVATIONS, "tanh"),
        (OUTPUT_ACTIVATIONS, "exp"),
        (LOSSES, "huber"),
        (OPTIMIZERS, "adam"),
    ]:
        monkeypatch.setitem(table, "new", table[name])
    names = {
        "activation": "relu",
        "output_activation": "linear",
        "loss": "huber",
        "optimizer": "sgd",
        code: "new",
    }
    network = Network((40, 5, 1), names["activation"], Objective(names["loss"], names["output_activation"]))
    examples, theta = problem(Network((40, 5, 1), "relu", HEADS["identity"]), is_sparse=False)
    engine = FusedEngine(network, Method(Rule(names["optimizer"]), 50), examples)
    with pytest.raises(IndexError, match="no branch"):
        engine.run(State.at(theta, 0), np.arange(50), np.ones(1))
