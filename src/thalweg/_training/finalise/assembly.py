"""The last stage: a model that needs nothing else to predict, with the record of its training."""

from dataclasses import replace

import numpy as np

from thalweg._model.ensemble import Ensemble
from thalweg._model.model import Model
from thalweg._training.config.warm_start import changed_settings
from thalweg._training.finalise import summary
from thalweg._training.finalise.counting import count_features
from thalweg._training.finalise.members import ensemble_of, in_bfloat16
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_FOLLOW_THE_ROWS = ("learning_rate", "hidden", "output_activation", "huber_delta")


def finalise(
    run: TrainedRun, log: Log, refit: TrainedRun | None = None, ensemble: Ensemble | None = None
) -> Model:
    """The model of a run, with the weights of `ensemble` or `refit` if given, and the record of `run`."""
    final, ensemble = refit or run, ensemble or ensemble_of(run, refit)
    dataset, recipe, first = final.dataset, final.problem.recipe, ensemble.input_weights
    words = run.dataset.traits.is_text and run.dataset.traits.scaled
    if words and first.dtype == np.float32 and not recipe.textbook and recipe.init != "given":
        ensemble = replace(ensemble, input_weights=in_bfloat16(first, final.problem.threads))
    fitted = replace(summary.fitted_recipe(run, refit), hidden=ensemble.widths[1:-1])
    described = fitted, summary.history(run), summary.summarise(run, log)
    counts = count_features(dataset, max(final.state.epoch, 1)) if final.runner else None
    encoder, surface = dataset.encoder.without_cache(), run.path.surface() if run.path else None
    model = Model(encoder, dataset.labels, ensemble, *described, counts, surface)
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
        idle_units=earlier.summary.idle_units + latest.idle_units,
        held_out_rows=latest.held_out_rows,
        notes=latest.notes if latest.held_out_rows else earlier.summary.notes,
        scale=latest.scale,
        parameters=latest.parameters,
    )
    return replace(model, recipe=recipe, history=history, summary=told, surface=earlier.surface)
