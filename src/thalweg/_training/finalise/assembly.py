"""The last stage: one network that needs nothing else to predict, with the record of its training."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from thalweg._model.model import LabelledData, Model
from thalweg._training.config.warm_start import changed_settings
from thalweg._training.finalise import layers, summary
from thalweg._training.finalise.counting import count_features
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_FOLLOW_THE_ROWS = ("learning_rate", "hidden", "output_activation", "huber_delta")


def finalise(run: TrainedRun, log: Log, refit: TrainedRun | None = None) -> Model:
    """After a `refit`, the weights are its own, and all that is said of them is of `run`.

    It rounds the weights in place, so nothing may use the run's afterwards.
    """
    final = refit or run
    dataset, problem, recipe = final.dataset, final.problem, final.problem.recipe
    described = summary.fitted_recipe(run, refit), summary.history(run), summary.summarise(run, log)
    weights, biases = merged = layers.merged(problem.network, final.state.result())
    layers.fold_calibration(merged, problem.centre, run.state.inverse_temperature)
    if dataset.scale:
        layers.fold_scale(merged, dataset.scale, recipe.output_activation)
    words = run.dataset.traits.is_text and run.dataset.traits.scaled
    if words and weights[0].dtype == np.float32 and not recipe.textbook and recipe.init != "given":
        layers.round_to_bfloat16(weights[0], problem.threads)
    counts = count_features(dataset, max(final.state.epoch, 1)) if final.runner else None
    encoder, surface = dataset.encoder.without_cache(), run.path.surface() if run.path else None
    model = Model(encoder, dataset.labels, recipe.activation, weights, biases, *described, counts, surface)
    return _continuing(dataset.data.start.model, model, run) if dataset.data.start else model


def _continuing(earlier: Model, model: Model, run: TrainedRun) -> Model:
    """`model`, with its record added to that of the one that it started from."""
    history, latest = earlier.history + model.history, model.summary
    settings = changed_settings(run.dataset.data.options)
    settings |= {name: getattr(model.recipe, name) for name in _FOLLOW_THE_ROWS}
    recipe = replace(earlier.recipe, **settings, epochs=len(history.loss), averaging=0.0)
    told = replace(
        earlier.summary,
        rows=earlier.summary.rows + latest.rows,
        score=latest.score,  # the earlier one was of other weights
        baseline=latest.baseline,
        loss=latest.loss,
        baseline_loss=latest.baseline_loss,
        layer_gradients=earlier.summary.layer_gradients + latest.layer_gradients,
        scale=latest.scale,
        parameters=latest.parameters,
    )
    return replace(model, recipe=recipe, history=history, summary=told, surface=earlier.surface)


def held_out_data(run: TrainedRun, log: Log) -> LabelledData | None:
    """The validation rows as they were given, with the model that has not seen them."""
    dataset, data = run.dataset, run.dataset.data
    if not dataset.validation:
        return None
    spare = replace(run, state=replace(run.state, kept=[theta.copy() for theta in run.state.result()]))
    model = replace(finalise(spare, log), encoder=dataset.encoder)  # which has cached any sentence vectors
    if data.inputs.X_val is not None:
        return LabelledData(model, data.inputs.X_val, data.inputs.y_val, held_out=True)
    held = np.flatnonzero(dataset.split.validation)
    X = data.X.take(held) if isinstance(data.X, pa.Table) else data.X[held]
    return LabelledData(model, X, model.labels.decode(data.targets.y[held].toarray()), held_out=True)
