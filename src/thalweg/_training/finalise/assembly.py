"""The last stage: one network that needs nothing else to predict, with the record of its training."""

from dataclasses import replace

import numpy as np

from thalweg._model.model import Model
from thalweg._training.config.warm_start import changed_settings
from thalweg._training.finalise import layers, summary
from thalweg._training.finalise.counting import count_features
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_FOLLOW_THE_ROWS = ("learning_rate", "hidden", "output_activation", "huber_delta")


def finished_layers(run: TrainedRun, refit: TrainedRun | None = None) -> layers.Layers:
    """A plain network's weights and biases, in the target's units. They may be views of the run's own."""
    final = refit or run
    merged = layers.merged(final.problem.network, final.state.result())
    layers.fold_calibration(merged, final.problem.centre, run.state.inverse_temperature)
    if final.dataset.scale:
        layers.fold_scale(merged, final.dataset.scale, final.problem.recipe.output_activation)
    return merged


def finalise(run: TrainedRun, log: Log, refit: TrainedRun | None = None) -> Model:
    """After a `refit`, the weights are its own, and all that is said of them is of `run`.

    It rounds the weights in place, so nothing may use the run's afterwards.
    """
    final = refit or run
    dataset, problem, recipe = final.dataset, final.problem, final.problem.recipe
    weights, biases = finished_layers(run, refit)
    fitted = replace(summary.fitted_recipe(run, refit), hidden=tuple(map(len, biases[:-1])))
    described = fitted, summary.history(run), summary.summarise(run, log)
    words = run.dataset.traits.is_text and run.dataset.traits.scaled
    if words and weights[0].dtype == np.float32 and not recipe.textbook and recipe.init != "given":
        layers.round_to_bfloat16(weights[0], problem.threads)
    counts = count_features(dataset, max(final.state.epoch, 1)) if final.runner else None
    encoder, surface = dataset.encoder.without_cache(), run.path.surface() if run.path else None
    model = Model(encoder, dataset.labels, recipe.activation, weights, biases, *described, counts, surface)
    return _continuing(dataset.start.model, model, run) if dataset.start else model


def _continuing(earlier: Model, model: Model, run: TrainedRun) -> Model:
    """`model`, with its record added to that of the one that it started from."""
    history, latest = earlier.history + model.history, model.summary
    settings = changed_settings(run.dataset.options)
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
        held_out_rows=latest.held_out_rows,
        notes=latest.notes if latest.held_out_rows else earlier.summary.notes,
        scale=latest.scale,
        parameters=latest.parameters,
    )
    return replace(model, recipe=recipe, history=history, summary=told, surface=earlier.surface)
