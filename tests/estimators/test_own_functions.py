"""A caller's own activation, loss and optimizer."""

import math
import pickle

import numpy as np
import pytest

import thalweg

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = np.sin(X[:, 0]) + X[:, 1] / 2
TEXTBOOK = {"recipe": "textbook", "roles": "raw", "random_state": 0}


def log_cosh(output, y):
    return np.log(np.cosh(output - y))


def log_cosh_derivative(output, y):
    return np.tanh(output - y)


def nesterov(theta, gradient, rate, state):
    state["v"] = 0.9 * state.get("v", 0) + gradient
    return theta - rate * (gradient + 0.9 * state["v"])


SINE, NESTEROV = thalweg.Activation(np.sin, np.cos), thalweg.Optimizer(nesterov)
LOG_COSH = thalweg.Loss(log_cosh, log_cosh_derivative)
FOCAL = thalweg.Loss(
    lambda p, y: -y * (1 - p) ** 2 * np.log(p), lambda p, y: y * (1 - p) * (2 * np.log(p) - (1 - p) / p)
)


@pytest.mark.parametrize("case", ["own", "classes", "named"])
def test_the_textbook_takes_the_steps_of_autograd(case):
    torch = pytest.importorskip("torch")
    outputs, y = (3, np.digitize(Y, [-0.5, 0.5])) if case == "classes" else (1, Y)
    start = [RANDOM.normal(size=shape) for shape in [(3, 5), (5, outputs), 5, outputs]]
    own = {"activation": SINE, "optimizer": NESTEROV, "loss": FOCAL if case == "classes" else LOG_COSH}
    settings = {"activation": "leaky_relu", "optimizer": "rmsprop"} if case == "named" else own
    kind = thalweg.Classifier if case == "classes" else thalweg.Regressor
    steps = {"learning_rate": 0.02, "epochs": 10, "batch_size": 20, "shuffle": False}
    model = kind(init=(start[:2], start[2:]), **TEXTBOOK, **settings, **steps).fit(X, y)

    w1, w2, b1, b2 = theirs = [torch.tensor(part, requires_grad=True) for part in start]
    if case == "named":
        activation, optimizer = torch.nn.functional.leaky_relu, torch.optim.RMSprop(theirs, 0.02)
    else:
        activation, optimizer = torch.sin, torch.optim.SGD(theirs, 0.02, 0.9, nesterov=True)
    for rows in np.split(np.tile(np.arange(60), 10), 30):
        z, truth = activation(torch.tensor(X[rows]) @ w1 + b1) @ w2 + b2, torch.tensor(y[rows])
        if case == "classes":
            p = z.softmax(1)[range(20), truth]
            loss = -((1 - p) ** 2) * p.log()
        else:
            loss = (z[:, 0] - truth).cosh().log() if case == "own" else (z[:, 0] - truth) ** 2 / 2
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
    for ours, expected in zip(model.weights_ + model.biases_, theirs, strict=True):
        np.testing.assert_allclose(ours, expected.detach(), rtol=0, atol=1e-10)


def test_they_work_with_the_automatic_rate_a_trace_the_check_the_report_and_pickle(tmp_path):
    model = thalweg.Regressor(activation=SINE, loss=LOG_COSH, optimizer=NESTEROV, epochs=60, **TEXTBOOK).fit(
        X, Y
    )
    assert model.score(X, Y) > 0.9
    assert (model.recipe_["activation"], model.recipe_["engine"]) == (SINE, "reference")
    assert thalweg.check_gradient(model, X, Y) < 1e-6
    trace = model.trace(X, Y)
    assert trace.loss == pytest.approx(log_cosh(model.predict(X), Y).mean())
    assert "custom′(z)" in repr(trace)
    model.report(tmp_path / "page.html", X, Y)
    assert "custom loss" in (tmp_path / "page.html").read_text("utf-8")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    for write in (model.save, model.export):
        with pytest.raises(ValueError, match=r"activation of your own.*pickle"):
            write(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_standard_recipe_shows_a_loss_the_targets_own_units():
    """Errors within 1,000 of the target cost nothing, which they all would if the loss saw scaled ones."""
    x = np.linspace(0, 1, 300)[:, None]
    y = 5e4 + 1e5 * x[:, 0]
    beyond = thalweg.Loss(
        lambda out, y: np.maximum(abs(out - y) - 1000, 0),
        lambda out, y: np.sign(out - y) * (abs(out - y) > 1000),
    )
    model = thalweg.Regressor(loss=beyond, hidden=(8,), epochs=15, random_state=0).fit(x, y)
    assert model.score(x, y) > 0.98
    assert model.evaluate(x, y)["loss"] == pytest.approx(beyond.function(model.predict(x), y).mean())
    assert model.history_["loss"][0] > 100


def test_a_loss_below_zero_trains():
    overlap = thalweg.Loss(lambda p, y: -p * y - (1 - p) * (1 - y) - 5, lambda p, y: 1 - 2 * y)
    x = RANDOM.normal(size=(300, 2))
    model = thalweg.Classifier(loss=overlap, hidden=(4,), epochs=15, random_state=0).fit(
        x, y := x.sum(axis=1) > 0
    )
    assert model.score(x, y) > 0.95
    assert model.history_["score"][-1] > 0.9
    assert model.recipe_["learning_rate"] == model.history_["learning_rate"][0]


def test_a_model_with_its_own_loss_and_optimizer_is_saved_without_them(tmp_path):
    settings = {"loss": LOG_COSH, "optimizer": NESTEROV}
    model = thalweg.Regressor(learning_rate=0.05, epochs=20, **settings, **TEXTBOOK).fit(X, Y)
    model.save(tmp_path / "m")
    loaded = thalweg.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert (loaded.recipe_["loss"], loaded.evaluate(X, Y)["loss_name"]) == ("custom", "squared_error")
    loaded.report(tmp_path / "page.html", X, Y)
    for call in (loaded.trace, loaded.partial_fit, loaded.fit):
        with pytest.raises(ValueError, match="no code"):
            call(X, Y)
    loaded.set_params(**settings).partial_fit(X, Y)
    np.testing.assert_allclose(loaded.predict(X), model.partial_fit(X, Y).predict(X))


def test_an_optimizer_remembers_from_one_partial_fit_to_the_next():
    whole, parts = (
        thalweg.Regressor(optimizer=NESTEROV, learning_rate=0.05, epochs=3, **TEXTBOOK) for _ in range(2)
    )
    for _ in range(3):
        parts.partial_fit(X, Y)
    np.testing.assert_allclose(parts.predict(X), whole.fit(X, Y).predict(X))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("rate", ["auto", 0.01])
def test_a_loss_that_overflows_at_the_start_is_blamed_and_not_the_rate(rate):
    loss = thalweg.Loss(log_cosh, log_cosh_derivative)
    with pytest.raises(ValueError, match="not finite at the starting weights"):
        thalweg.Regressor(loss=loss, hidden=(), epochs=2, learning_rate=rate).fit(X, 1e4 * Y)


def test_descend_takes_an_optimizer():
    plain = thalweg.Optimizer(lambda theta, gradient, rate, state: theta - rate * gradient)
    own, named = (
        thalweg.descend(lambda p: p @ p, lambda p: 2 * p, [1, 2], optimizer=rule) for rule in (plain, "sgd")
    )
    np.testing.assert_allclose(own.points, named.points)
    assert own.outcome == named.outcome == "converged"


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        (
            thalweg.Activation(np.sin, np.sin),
            r"derivative is wrong\. At z = \S+ it gives \S+, .* slope of \S+",
        ),
        (thalweg.Activation(np.tanh, lambda z: 1 - z**2), "derivative is wrong"),
        (thalweg.Activation(lambda z: np.clip(z, 0, 6), lambda z: z > 0), r"wrong\. At z = 6"),
        (thalweg.Activation(np.sin, lambda z: 1.002 * np.cos(z)), "derivative is wrong"),
        (thalweg.Activation(math.sin, math.cos), "NumPy arrays"),
        (thalweg.Activation(lambda z: max(z, 0), lambda z: z > 0), "np.where for an if"),
        (thalweg.Loss(lambda o, y: np.mean((o - y) ** 2), lambda o, y: 2 * (o - y)), "not one sum or mean"),
        (thalweg.Activation(np.sqrt, lambda z: 0.5 / np.sqrt(z)), "not finite at z = -"),
        (thalweg.Loss(lambda o, y: (o - y) ** 2, lambda o, y: o - y), r"loss's derivative is wrong.* y = "),
        (
            thalweg.Loss(lambda o, y: ((o - y) ** 2).sum(axis=1), lambda o, y: 2 * (o - y)),
            "a number for each",
        ),
        (thalweg.Optimizer(lambda theta, gradient, rate, state: None), "step must return.*None"),
    ],
)
def test_a_faulty_function_is_named_before_any_step(own, cause):
    with pytest.raises(ValueError, match=cause):
        thalweg.Regressor(**{type(own).__name__.lower(): own}).fit(X, Y, callback=pytest.fail)


@pytest.mark.parametrize(
    "own",
    [
        thalweg.Activation(lambda z: np.maximum(z, 0, out=z), lambda z: z > 0),
        thalweg.Activation(lambda z: z, lambda z: 1),
        thalweg.Activation(lambda z: abs(z.round(1) - z) + z, lambda z: np.sign(z - z.round(1)) + 1),
        thalweg.Activation(lambda z: np.logaddexp(0, z), lambda z: 1 / (1 + np.exp(-z))),
        thalweg.Loss(lambda o, y: abs(o - y), lambda o, y: np.sign(o - y)),
        thalweg.Loss(
            lambda o, y: (np.log(o + 9) - np.log(y + 9)) ** 2,
            lambda o, y: 2 * np.log((o + 9) / (y + 9)) / (o + 9),
        ),
    ],
)
def test_a_kink_or_a_bounded_domain_is_no_fault(own):
    model = thalweg.Regressor(learning_rate=0.01, epochs=5, **TEXTBOOK, **{type(own).__name__.lower(): own})
    losses = model.fit(X, Y).history_["loss"]
    assert losses[-1] < losses[0]


def test_a_kernel_is_never_asked_to_call_them():
    with pytest.raises(ValueError, match='engine="fused" cannot call your own activation'):
        thalweg.Regressor(activation=SINE, engine="fused").fit(X, Y)
