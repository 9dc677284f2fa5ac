"""With very many classes, a step computes a sample of them."""

from dataclasses import replace

import numpy as np
import pytest
from objectives import HEADS
from scipy import sparse

import thalweg
from thalweg._engines import noise
from thalweg._engines.fused.engine import FusedEngine
from thalweg._engines.interface import LOSS, Examples, Method, State
from thalweg._engines.reference import ReferenceEngine
from thalweg._maths.network import Network, Sampling
from thalweg._maths.optimizers import Rule
from thalweg._training.config import presets


@pytest.mark.parametrize(("head", "optimizer"), [("softmax", "hybrid"), ("sigmoid", "adam")])
def test_a_step_is_the_references_on_the_candidates_alone(head, optimizer):
    random, classes = np.random.default_rng(0), 300
    x = sparse.random_array((16, 40), density=0.2, rng=0).tocsr()
    y = np.eye(classes)[random.integers(40, size=16)] + (head == "sigmoid") * np.eye(16, classes, 200)
    sampling = Sampling.of(25, y.mean(axis=0), 16)
    network = Network((40, 9, 21, classes), "tanh", HEADS[head], sampling=sampling)
    method = Method(Rule(optimizer, epsilon=1e-4), 16, 0.2, 0.1, head_rate=0.5, class_rate=3)
    theta = random.normal(scale=0.3, size=network.n_parameters).astype(np.float32)
    state, order, rate = State.at(theta, 7), np.arange(16), np.array([0.01])
    totals = FusedEngine(network, method, Examples(x, sparse.csr_array(y))).run(state, order, rate)

    drawn = noise.draw(np.arange(25), noise.salt(7, 0, 3)).astype(np.int64) * classes >> 32
    kept, (weights, biases) = np.union1d(drawn, y.nonzero()[1]), network.split(theta.astype(float))
    narrow = replace(network, widths=(40, 9, 21, len(kept)), sampling=None)
    start = narrow.join(
        [*weights[:2], weights[2][:, kept]], [*biases[:2], (biases[2] + sampling.offsets)[kept]]
    )
    examples, stepped, plain = (
        Examples(x, sparse.csr_array(y[:, kept])),
        State.at(start, 7),
        State.at(start, 7),
    )
    expected = ReferenceEngine(narrow, method, examples).run(stepped, order, rate)
    ReferenceEngine(narrow, replace(method, rule=Rule("sgd")), examples).run(plain, order, np.ones(1))
    gradient, bias_gradient = (part[2] for part in narrow.split(start - plain.theta))
    pace = 0.03 / (np.sqrt(np.mean(gradient**2, axis=0)) + 1e-4)
    weights[2][:, kept] -= pace * gradient
    biases[2][kept] -= pace * bias_gradient
    lower, lower_biases = (part[:2] for part in narrow.split(stepped.theta))
    np.testing.assert_allclose(
        state.theta, network.join([*lower, weights[2]], [*lower_biases, biases[2]]), atol=2e-5
    )
    np.testing.assert_allclose(np.delete(totals, 1), np.delete(expected, 1), rtol=1e-3)
    assert totals[LOSS] > 0


@pytest.fixture
def few_are_many(monkeypatch):
    monkeypatch.setattr(presets, "MOST_WHOLE_CLASSES", 50)
    monkeypatch.setattr(presets, "NEGATIVES", 10)
    monkeypatch.setattr(presets, "TEXT_CLASS_RATE", 0.5)  # so few classes have a sixth of the rate


def uneven_rows(count, seed):
    """Each text tells one of ten groups. Within it, ten classes have shares from 34% down to 3%."""
    random, shares = np.random.default_rng(seed), 1 / np.arange(1, 11)
    groups, within = random.integers(10, size=count), random.choice(10, count, p=shares / shares.sum())
    texts = [
        f"about {'abcdefghij'[group] * 4} and w{random.integers(30)} w{random.integers(30)}"
        for group in groups
    ]
    return texts, 10 * groups + within, shares / shares.sum()


def test_every_class_gets_its_true_probability_though_common_ones_are_drawn_more_often(few_are_many):
    X, y, shares = uneven_rows(8000, 0)
    model = thalweg.Classifier(hidden=(32,), random_state=0).fit(X, y)
    assert model.recipe_["negatives"] == 10
    new, labels, _ = uneven_rows(500, 1)
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    in_own_group = probabilities.reshape(-1, 10, 10)[np.arange(500), labels // 10]
    np.testing.assert_allclose(in_own_group.mean(axis=0), shares, atol=0.03)
    entropy = -shares @ np.log(shares)
    assert model.history_["loss"][-1] == pytest.approx(
        entropy, rel=0.15
    )  # of all the classes, not the sample


def test_a_sampled_model_is_saved_reported_and_continued_whatever_the_threads(few_are_many, tmp_path):
    X, y, _ = uneven_rows(1500, 0)
    model, other = (thalweg.Classifier(epochs=2, random_state=0, n_jobs=n).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(model.weights_[-1], other.weights_[-1])
    model.report(tmp_path / "page.html")
    model.save(tmp_path / "m")
    continued = thalweg.load(tmp_path / "m").partial_fit(X, y).partial_fit(X, y)
    assert np.mean(continued.predict(X) // 10 == y // 10) > 0.95


@pytest.mark.parametrize(
    "settings", [{"recipe": "textbook"}, {"optimizer": "adam"}, {"engine": "reference"}, {"hidden": ()}]
)
def test_the_whole_softmax_stays_where_the_caller_chose_the_steps(few_are_many, settings):
    X, y, _ = uneven_rows(300, 0)
    assert not thalweg.Classifier(epochs=1, learning_rate=0.01, **settings).fit(X, y).recipe_["negatives"]
