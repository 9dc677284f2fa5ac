"""The tensor engine follows the reference engine: on CPU tensors, and on a GPU where there is one."""

import numpy as np
import pyarrow as pa
import pytest
from objectives import HEADS, each_objective
from scipy import sparse

import thalweg
from thalweg._engines.interface import Examples, Method, State
from thalweg._engines.reference import ReferenceEngine
from thalweg._errors import InputError
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import Objective
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS, Rule

torch = pytest.importorskip("torch")
from thalweg._engines import tensors  # noqa: E402


@pytest.fixture(params=["cpu", "cuda"][: 1 + torch.cuda.is_available()])
def device(request, monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(tensors, "gpu", lambda: torch.device(request.param))


def assert_agrees(network, method, is_sparse):
    random, outputs = np.random.default_rng(0), network.widths[-1]
    x = random.normal(size=(45, 30)) * (random.random((45, 30)) < 0.1)
    y = sparse.csr_array(np.eye(max(outputs, 2))[random.integers(max(outputs, 2), size=45), :outputs])
    examples = Examples(sparse.csr_array(x) if is_sparse else x, y, random.uniform(0.5, 1.5, 45))
    start, order = random.normal(scale=0.3, size=network.n_parameters), random.permutation(45)
    ends = []
    for kind in (tensors.TensorEngine, ReferenceEngine):
        engine, state = kind(network, method, examples), State.at(start, 5)
        totals = [engine.run(state, leg, np.full(3, 0.03)) for leg in (order[:24], order[24:])]
        ends.append((state.theta, state.first, state.second, state.steps, totals))
    for ours, theirs in zip(*ends, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)
    assert not np.allclose(ends[0][0], start)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_head_and_depth_agrees(device, activation, head):
    for widths in [(30, 3), (30, 9, 5, 3), (30, 4, 2 if head == "softmax" else 1)]:
        assert_agrees(Network(widths, activation, HEADS[head]), Method(Rule("sgd"), 8), is_sparse=False)


def test_gates_and_a_linear_path_agree(device):
    network = Network((30, 9, 5, 3), "relu", HEADS["softmax"], gates=(1, 20, 9), linear_units=3)
    assert_agrees(network, Method(Rule("sgd"), 8, 0.2, gate_rate=3, gate_shrinkage=0.1), is_sparse=True)


@each_objective
def test_every_loss_and_output_activation_agrees(device, objective):
    assert_agrees(Network((30, 9, 3), "tanh", objective), Method(Rule("sgd"), 8), is_sparse=False)


@pytest.mark.parametrize(("is_sparse", "lazy"), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize("optimizer", list(OPTIMIZERS))
def test_every_optimizer_agrees_with_the_same_dropout_coins(device, optimizer, is_sparse, lazy):
    method = Method(Rule(optimizer, epsilon=1e-4), 8, 0.3, 0.2, weight_decay=0.1, lazy=lazy, head_rate=0.5)
    assert_agrees(Network((30, 9, 5, 3), "tanh", HEADS["softmax"]), method, is_sparse)


@pytest.mark.parametrize("as_table", [False, True])
def test_fit_ends_where_the_reference_does_without_autograd(device, monkeypatch, tmp_path, as_table):
    monkeypatch.setattr(torch.Tensor, "backward", None)
    x = np.random.default_rng(0).normal(size=(200, 3))
    X, y = pa.table(dict(zip("abc", x.T, strict=True))) if as_table else x, x[:, 0] > x[:, 1]
    settings = {"hidden": (8,), "activation": "tanh", "epochs": 3, "learning_rate": 0.01, "random_state": 0}
    settings["roles"] = "auto" if as_table else "raw"
    thalweg.Classifier(device="cuda", **settings).fit(X, y).save(tmp_path / "m")
    model, reference = (
        thalweg.load(tmp_path / "m"),
        thalweg.Classifier(engine="reference", **settings).fit(X, y),
    )
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-3)
    assert model.recipe_["device"] == "cuda"


def test_the_rate_is_found_on_the_device(device):
    x = np.random.default_rng(0).normal(size=(60, 3))
    model = thalweg.Classifier(
        device="cuda", hidden=(8,), epochs=20, batch_size=20, roles="raw", random_state=0
    )
    assert model.fit(x, x[:, 0] > 0).score(x, x[:, 0] > 0) > 0.9


def test_sparse_batches_too_wide_to_make_dense_are_refused(device):
    examples = Examples(sparse.csr_array((512, 2**20)), sparse.csr_array((512, 1)))
    with pytest.raises(InputError, match="smaller batch_size"):
        tensors.TensorEngine(
            Network((2**20, 1), "relu", HEADS["sigmoid"]), Method(Rule("sgd"), 512), examples
        )


def test_the_gpu_is_named_by_its_index(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    assert tensors.gpu() == torch.device("cuda:3")


def test_asking_for_a_gpu_that_is_not_there_is_a_clear_error_before_any_work(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="needs a GPU"):
        thalweg.Classifier(device="cuda").fit("rows that are never read", None)


@pytest.mark.parametrize("optimizer", ["adam", "hybrid"])
def test_steps_neither_wait_for_the_device_nor_send_to_it_and_a_state_stays_there(
    device, optimizer, monkeypatch
):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Transfers(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            name, keywords = operator.overloadpacket.__name__, keywords or {}
            indices = arguments[1] if name.startswith("index") else ()
            if (
                name in ("_local_scalar_dense", "nonzero", "lift_fresh", "masked_select")
                or (name == "repeat_interleave" and "output_size" not in keywords)
                or any(index is not None and index.dtype == torch.bool for index in indices)
            ):
                seen.append(name)
            return operator(*arguments, **keywords)

    network = Network((30, 9, 1), "relu", Objective("huber", "linear"), (1, 20, 9), 1, monotone=((0, 1),))
    method, random = Method(Rule(optimizer, epsilon=1e-4), 8, 0.2, 0.1, 0.1), np.random.default_rng(0)
    x, y = (
        sparse.random_array((48, 30), density=0.1, rng=0).tocsr(),
        sparse.csr_array(random.normal(size=(48, 1))),
    )
    start, examples = random.uniform(0.1, 0.5, network.n_parameters), Examples(x, y)
    engine, state, expected = (
        tensors.TensorEngine(network, method, examples, resident=True),
        State.at(start, 0),
        State.at(start, 0),
    )
    for chunk in np.split(np.arange(48), 2):
        seen, copies = [], []
        monkeypatch.setattr(torch.Tensor, "cpu", lambda own: copies.append(len(own)) or own.to("cpu"))  # noqa: B023
        with Transfers():
            engine.run(state, chunk, np.full(3, 0.03))
        ReferenceEngine(network, method, examples).run(expected, chunk, np.full(3, 0.03))
    assert (seen, copies) == (["lift_fresh"], [4])  # the rows' order goes there, and the totals come back
    for name in ("theta", "first", "second"):
        np.testing.assert_allclose(getattr(state, name), getattr(expected, name), rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("library", [np, torch])
def test_a_small_gates_gradient_is_not_lost_beside_a_large_ones_in_float32(library):
    network, random = Network((40, 1), "linear", HEADS["identity"], gates=(30, 10)), np.random.default_rng(0)
    x, y = random.normal(size=(16, 40)) * np.repeat([1e3, 1e-2], [30, 10]), np.zeros((16, 1))
    theta = random.uniform(0.5, 1, network.n_parameters)
    single = network.backward(*(library.asarray(own.astype(np.float32)) for own in (theta, x, y)))[1]
    np.testing.assert_allclose(np.asarray(single[-2:]), network.backward(theta, x, y)[1][-2:], rtol=1e-5)
