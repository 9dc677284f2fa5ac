"""The five rules that hold for every model."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit, softmax

import thalweg
from thalweg._compiled import threads


def by_hand(model, X):
    a = model.encode(X).astype(float)
    for weights, biases in zip(model.weights_[:-1], model.biases_[:-1], strict=True):
        z = a @ weights + biases
        a = np.tanh(z) if model.recipe_["activation"] == "tanh" else np.maximum(z, 0)
    return a @ model.weights_[-1] + model.biases_[-1]


class TestWhatIsSetIsObeyed:
    def test_every_setting_comes_back_in_the_recipe(self, reviews):
        settings = {
            "hidden": (7, 5), "activation": "tanh", "optimizer": "momentum", "learning_rate": 0.03,
            "batch_size": 17, "epochs": 4, "schedule": "linear", "dropout": 0.1, "input_dropout": 0.2,
            "weight_decay": 0.01, "validation_fraction": 0.25, "momentum": 0.5, "shuffle": False,
            "engine": "reference",
        }  # fmt: skip
        model = thalweg.Classifier(**settings).fit(*reviews(200))
        assert {name: model.recipe_[name] for name in settings} == settings
        assert [w.shape[1] for w in model.weights_] == [7, 5, 1]
        assert model.history_["learning_rate"] == pytest.approx([0.03, 0.0225, 0.015, 0.0075])
        assert not model.recipe_["refitted"]

    def test_every_auto_is_resolved(self, customers):
        model = thalweg.Regressor().fit(*customers(300))
        automatic = {name for name, value in model.get_params().items() if value == "auto"}
        automatic -= {"decimal", "date_order"}  # these are settled column by column
        assert automatic <= model.recipe_.keys()
        assert not any(model.recipe_[name] == "auto" for name in automatic)
        assert "stable limit" in model.recipe_["reasons"]["learning_rate"]

    @pytest.mark.parametrize("engine", ["reference", "fused"])
    def test_given_weights_take_exactly_one_step(self, engine):
        random = np.random.default_rng(0)
        X, y, w = random.normal(size=(30, 3)), random.normal(size=30) + 5, random.normal(size=(3, 1))
        model = thalweg.Regressor(
            init=([w], [np.zeros(1)]), roles="raw", optimizer="sgd", learning_rate=0.1, batch_size="full",
            epochs=1, validation_fraction=0, engine=engine,
        ).fit(X, y)  # fmt: skip
        np.testing.assert_allclose(model.weights_[0], w - 0.1 * X.T @ (X @ w - y[:, None]) / 30, rtol=1e-5)


class TestTextbook:
    def test_one_neuron_follows_the_equations_to_the_last_digit(self, reviews):
        texts, labels = reviews(60)
        model = thalweg.Classifier(recipe="textbook", hidden=(), init="zeros", learning_rate=0.5, epochs=20)
        x, y = model.fit(texts, labels).encode(texts).toarray().astype(float), (labels == "fine")[:, None]
        assert (x.sum(axis=1) == 8).all()
        w, b, losses = np.zeros((x.shape[1], 1)), 0.0, []
        for _ in range(20):
            p = expit(x @ w + b)
            losses.append(-np.mean(np.log(np.where(y, p, 1 - p))))
            w, b = w - 0.5 * x.T @ (p - y) / 60, b - 0.5 * np.mean(p - y)
        np.testing.assert_allclose(model.weights_[0], w, atol=1e-14)
        np.testing.assert_allclose(model.history_["loss"], losses, rtol=1e-13)
        np.testing.assert_allclose(
            model.gradient(texts, labels)[0][0], x.T @ (expit(x @ w + b) - y) / 60, atol=1e-14
        )

    def test_nothing_is_added_to_the_equations(self):
        X = np.random.default_rng(0).normal(size=(300, 8)) * 7 + 3
        model = thalweg.Classifier(recipe="textbook", hidden=(4,), epochs=30).fit(X, X[:, 0] > 3)
        off = ("dropout", "input_dropout", "weight_decay", "validation_fraction", "averaging")
        assert not any(model.recipe_[name] for name in off)
        assert [model.recipe_[name] for name in ("optimizer", "batch_size", "calibration")] == [
            "sgd",
            "full",
            1,
        ]
        assert len(set(model.history_["learning_rate"])) == 1
        assert model.n_parameters_ == 41
        np.testing.assert_array_equal(model.encode(X), X)

    @pytest.mark.parametrize("activation", ["linear", "sigmoid", "relu", "tanh"])
    def test_backpropagation_agrees_with_finite_differences(self, activation, reviews):
        texts, labels = reviews(40, kinds=("a", "b", "c"))
        model = thalweg.Classifier(hidden=(5, 4), activation=activation, epochs=2).fit(texts, labels)
        assert thalweg.check_gradient(model, texts, labels) < 1e-6


class TestAModelIsOneNetwork:
    def test_merged_and_calibrated_layers_reproduce_the_probabilities(self, reviews):
        texts, labels = reviews(500, kinds=("a", "b", "c"))
        model = thalweg.Classifier(random_state=0).fit(texts, labels)
        assert model.recipe_["members"] > 1
        assert model.recipe_["calibration"] != 1
        np.testing.assert_allclose(
            model.predict_proba(texts), softmax(by_hand(model, texts), axis=1), atol=1e-12
        )

    def test_layers_give_a_target_in_its_own_units(self, customers):
        X, y = customers(800)
        X, y = X.drop(columns="notes"), 1e9 + y
        model = thalweg.Regressor(random_state=0).fit(X, y)
        assert all(a.shape[1] == len(b) for a, b in pairwise(model.weights_))
        np.testing.assert_allclose(model.predict(X), by_hand(model, X)[:, 0], rtol=1e-14)
        assert model.score(X, y) > 0.6

    def test_no_training_row_is_kept(self, reviews):
        texts, labels = reviews(300)
        stored = pickle.dumps(thalweg.Classifier().fit(texts, labels))
        assert not any(text.encode() in stored for text in texts)


class TestASeedDecidesEverything:
    @pytest.mark.parametrize("settings", [{}, {"hidden": (300,), "batch_size": 128, "epochs": 2}])
    def test_weights_do_not_depend_on_the_cores(self, customers, settings, monkeypatch):
        monkeypatch.setattr(threads, "_cores", lambda _: 3)
        X, y = customers(6000)
        one, three, other = (
            thalweg.Regressor(random_state=seed, n_jobs=jobs, **settings).fit(X, y)
            for seed, jobs in ((0, 1), (0, 3), (1, 1))
        )
        for a, b in zip(one.weights_, three.weights_, strict=True):
            np.testing.assert_array_equal(a, b)
        assert not np.array_equal(one.weights_[0], other.weights_[0])


class TestHeldOutRowsAreUnseen:
    def test_the_score_is_at_chance_on_shuffled_labels_even_with_duplicates(self, reviews):
        texts, labels = reviews(1500)
        labels = np.random.default_rng(1).permutation(labels)
        model = thalweg.Classifier(random_state=0, epochs=10).fit(texts * 3, np.tile(labels, 3))
        assert model.history_["score"][-1] > 0.75
        assert model._model.summary.score < 0.62

    def test_the_encoder_does_not_learn_their_words(self):
        texts, labels = [f"only{n} {'up' if n % 2 else 'down'}" for n in range(200)], np.arange(200) % 2
        model = thalweg.Classifier(recipe="textbook", validation_fraction=0.25, epochs=1).fit(texts, labels)
        assert len(model.weights_[0]) == 152

    def test_a_class_keeps_its_last_row(self, reviews):
        texts, labels = reviews(200)
        model = thalweg.Classifier(recipe="textbook", validation_fraction=0.9, epochs=1, random_state=0)
        assert model.fit([*texts, "lonely"], [*labels, "rare"]).encode(["lonely"]).nnz == 1

    def test_too_few_distinct_rows_skip_the_hold_out_and_say_so(self, reviews, capsys):
        texts, labels = reviews(20)
        model = thalweg.Classifier(verbose=1).fit(texts * 30, np.tile(labels, 30))
        assert (model.recipe_["validation_fraction"], model.recipe_["calibration"]) == (0, 1)
        assert "20 distinct rows are too few" in capsys.readouterr().err

    def test_groups_stay_together(self):
        random = np.random.default_rng(0)
        groups = np.repeat(np.arange(300), 6)
        texts, labels = (
            [f"user{g} w{random.integers(9999)}" for g in groups],
            random.integers(2, size=300)[groups],
        )
        scores = [
            thalweg.Classifier(random_state=0).fit(texts, labels, groups=given)._model.summary.score
            for given in (None, groups)
        ]
        assert scores[0] > 0.9 > 0.75 > scores[1]

    def test_given_validation_rows_are_scored_and_not_trained_on(self, reviews):
        (texts, labels), (others, truth) = reviews(300), reviews(100, seed=1)
        model = thalweg.Classifier(random_state=0).fit(texts, labels, X_val=others, y_val=truth)
        assert model._model.summary.score == pytest.approx(model.score(others, truth), abs=0.011)
        assert not model.recipe_["refitted"]
