import numpy as np
import pytest

import thalweg
from thalweg._training.optimize import trainer
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.surface import PathRecorder
from thalweg._training.progress import Observer

X = np.random.default_rng(0).normal(size=(30, 4))
Y = X[:, 0] * X[:, 1] > 0


@pytest.mark.parametrize("hidden", [(), (5,), (5, 3)])
def test_the_surface_is_the_real_loss_on_the_paths_best_plane(hidden, monkeypatch):
    thetas = []

    class Keeping(PathRecorder):
        def _add(self, epoch, theta):
            thetas.append(theta.copy())
            super()._add(epoch, theta)

    monkeypatch.setattr(trainer, "PathRecorder", Keeping)
    settings = {"recipe": "textbook", "learning_rate": 0.3, "epochs": 400, "random_state": 0}
    model = thalweg.Classifier(hidden=hidden, **settings).fit(X, Y)._model
    assert 10 < len(thetas) <= 24

    centre, path = np.mean(thetas, axis=0), model.surface.path
    _, sizes, directions = np.linalg.svd(thetas - centre, full_matrices=False)
    plane = directions[:2] * np.sign(directions[:2] @ (thetas[0] - centre) * path[0, 1:3])[:, None]

    def loss(theta):
        return model.network.loss(theta, X, Y[:, None].astype(float))

    across, up = model.surface.axes
    expected = [[loss(centre + [a, b] @ plane) for a in across] for b in up]
    np.testing.assert_allclose(model.surface.losses, expected, rtol=1e-6)
    np.testing.assert_allclose(path[:, 1:3], (thetas - centre) @ plane.T, atol=1e-8)
    np.testing.assert_allclose(path[[0, -1], 3], [model.history.loss[0], loss(model.theta())])
    assert model.surface.share == pytest.approx(sum(sizes[:2] ** 2) / sum(sizes**2))


def test_no_record_grows_with_the_steps():
    def size(epochs):
        model = thalweg.Classifier(recipe="textbook", learning_rate=0.1, epochs=epochs).fit(X, Y)._model
        return sum(array.nbytes for array in (model.surface.path, model.surface.axes, model.surface.losses))

    assert size(1000) - size(50) < 400


def test_a_resumed_run_keeps_its_start_and_its_counts(tmp_path):
    class Impatient(Observer):
        def advance(self, done, total, text):
            if done == 10:
                raise KeyboardInterrupt

    def fit(observer, resume):
        model = thalweg.Classifier(recipe="textbook", learning_rate=0.3, epochs=60, random_state=0)
        checkpoint = Checkpoint(tmp_path / "run", resume, interval=0)
        return model._fit(X, Y, observer=observer, checkpoint=checkpoint)

    whole = fit(Observer(), resume=False)
    (tmp_path / "run").unlink()
    with pytest.raises(KeyboardInterrupt):
        fit(Impatient(), resume=False)
    resumed = fit(Observer(), resume=True)
    assert resumed.explain() == whole.explain()
    paths = [model._model.surface.path for model in (whole, resumed)]
    assert len(paths[1]) < len(paths[0])
    np.testing.assert_allclose(*(path[[0, -1]][:, [0, 3]] for path in paths))
