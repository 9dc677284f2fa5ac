import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import special

import thalweg

X, Y = [[0.05, 0.10]], [[0.01, 0.99]]


def mazur(epochs):
    weights = [np.array([[0.15, 0.25], [0.20, 0.30]]), np.array([[0.40, 0.50], [0.45, 0.55]])]
    return thalweg.Regressor(
        recipe="textbook",
        init=(weights, [np.full(2, 0.35), np.full(2, 0.60)]),
        activation="sigmoid",
        output_activation="sigmoid",
        loss="squared_error",
        learning_rate=0.5,
        epochs=epochs,
    ).fit(X, Y)


def test_mazurs_example_comes_out_to_the_last_digit():
    step = mazur(0).trace(X, Y)
    hidden, output = step.layers
    assert step.loss == pytest.approx(0.298371109, abs=1e-9)
    assert (hidden.z[0, 0], hidden.a[0, 0]) == pytest.approx((0.3775, 0.593269992), abs=1e-9)
    assert 0.40 - 0.5 * output.weight_gradient[0, 0] == pytest.approx(0.35891648, abs=1e-8)
    moved = mazur(1)
    assert (moved.weights_[0][0, 0], moved.weights_[1][0, 0]) == pytest.approx(
        (0.149780716, 0.35891648), abs=1e-9
    )
    assert moved.biases_[1] == pytest.approx(0.60 - 0.5 * output.delta[0])


def redo_by_hand(step):
    """Works out each printed line that is plain arithmetic, and returns how many there were."""
    names = {"sigmoid": special.expit, "relu": lambda z: max(z, 0), "linear": float, "ln": np.log}
    names |= {"tanh": np.tanh, "exp": np.exp}
    spellings = {"−": "-", "×": "*", "½": "0.5*", "²": "**2", r" \[[\d,]+ more\]": ""}
    spellings |= {r"ln ([\d.e-]+)": r"ln(\1)", r"\|(.*?)\|": r"abs(\1)"}
    lines = re.findall(r"^  \S.*? = (?!softmax|huber)(.*) = (\S+)$", repr(step), re.MULTILINE)
    for working, result in lines:
        for written, python in spellings.items():
            working, result = re.sub(written, python, working), re.sub(written, python, result)
        assert eval(working, names) == pytest.approx(float(result), rel=1e-3, abs=2e-5), working
    return len(lines)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(
    ("loss", "output"),
    [
        *[("squared_error", output) for output in ("linear", "sigmoid", "softmax")],
        *[("cross_entropy", output) for output in ("sigmoid", "softmax")],
        *[("absolute_error", "exp"), ("huber", "linear"), ("poisson", "exp"), ("quantile", "linear")],
    ],
)
def test_every_losss_working_adds_up(loss, output, rows):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(rows, 6)), random.dirichlet(np.ones(3), rows)
    settings = {"hidden": (5, 2), "activation": "tanh", "init": "random", "epochs": 0, "random_state": 0}
    model = thalweg.Regressor(recipe="textbook", loss=loss, output_activation=output, **settings).fit(x, y)
    step = model.trace(x, y)
    assert redo_by_hand(step) >= 35
    assert step.layers[-1].a == pytest.approx(model.predict(x))
    for layer, weights, biases in zip(step.layers, *model.gradient(x, y), strict=True):
        assert layer.weight_gradient == pytest.approx(weights)
        assert layer.input.T @ layer.delta == pytest.approx(weights)
        assert layer.bias_gradient == pytest.approx(biases)
    assert thalweg.check_gradient(model=model, X=x, y=y) < 1e-6


def test_a_wide_sparse_network_stays_short_and_still_adds_up():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(500, size=30)) for _ in range(120)]
    labels = np.arange(120) % 20
    model = thalweg.Classifier(epochs=2, random_state=0).fit(texts, labels)
    step = model.trace(texts, labels)
    assert step.layers[-1].a == pytest.approx(model.predict_proba(texts))
    assert redo_by_hand(step) > 10
    assert len(repr(step)) < 7000
    assert len(repr(step.layers)) < 500
    table = ElementTree.fromstring(step._repr_html_())
    assert len(table.findall(".//{*}b")) == repr(step).count("\n  ")

    card = ElementTree.fromstring(model._repr_mimebundle_()["text/html"])
    assert len(card.findall(".//{*}polyline")) == 2
    assert "held-out" in card.itertext()


def test_rows_that_cannot_be_traced_say_why():
    model = mazur(0)
    with pytest.raises(ValueError, match="X has 1 rows but y has 2"):
        model.trace(X, Y * 2)
    with pytest.raises(ValueError, match="row 1 is 3"):
        model.trace(X, [[3, 0]])
