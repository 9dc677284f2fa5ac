"""The last stage: a model that needs nothing else to predict, with the record of its training."""

from dataclasses import replace

import numpy as np

from thalweg._features.hashing import group_hashes, row_hashes
from thalweg._model.ensemble import Ensemble
from thalweg._model.model import Model
from thalweg._model.seen import SeenRows
from thalweg._training.config.warm_start import changed_settings
from thalweg._training.finalise import summary
from thalweg._training.finalise.counting import count_features
from thalweg._training.finalise.members import ensemble_of, in_bfloat16
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_FOLLOW_THE_ROWS = (
    "learning_rate",
    "first_rate",
    "hidden",
    "members",
    "gate_rate",
    "output_activation",
    "huber_delta",
)


def finalise(
    run: TrainedRun, log: Log, refit: TrainedRun | None = None, ensemble: Ensemble | None = None
) -> Model:
    """The model of a run, with the weights of `ensemble` or `refit` if given, and the record of `run`."""
    final, ensemble = refit or run, ensemble or ensemble_of(run, refit)
    dataset, recipe, first = final.dataset, final.problem.recipe, ensemble.input_weights
    words = run.dataset.traits.is_text and run.dataset.traits.scaled
    # Rounding would show in the digits of a table's predicted numbers, and of their score.
    classes = recipe.linear_units and dataset.labels.task != "regression"
    if (words or classes) and first.dtype == np.float32 and not recipe.textbook and recipe.init != "given":
        ensemble = replace(ensemble, input_weights=in_bfloat16(first, final.problem.threads))
    fitted = replace(summary.fitted_recipe(run, refit), hidden=ensemble.widths[1:-1])
    described = fitted, summary.history(run), summary.summarise(run, log)
    counts = count_features(dataset, max(final.state.epoch, 1)) if final.runner else None
    encoder, surface = dataset.encoder.without_cache(), run.path.surface() if run.path else None
    model = Model(encoder, dataset.labels, ensemble, *described, counts, surface, seen=_seen(final))
    return (
        _one_more_epoch(start.model, model, run) if (start := dataset.start) and start.incremental else model
    )


def _seen(run: TrainedRun) -> SeenRows:
    """What the model is to remember of its training rows."""
    dataset, rows = run.dataset, run.dataset.rows
    if not run.runner:  # no step has been taken
        return dataset.seen
    if run.runner.read:
        return run.runner.read.seen
    hashes = row_hashes(dataset.encoder, dataset.X, dataset.fitter.numbers(), dataset.options.threads)[rows]
    groups = None if dataset.groups is None else group_hashes(dataset.groups)[rows]
    latest = [] if dataset.times is None else [float(dataset.times[rows].max())]
    return dataset.seen.with_room(len(hashes)).added(hashes, groups, latest)


def _one_more_epoch(earlier: Model, model: Model, run: TrainedRun) -> Model:
    """`model` after a call of `partial_fit`, with its record added to that of the calls before."""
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
        loss_unit=latest.loss_unit,
        parameters=latest.parameters,
    )
    return replace(model, recipe=recipe, history=history, summary=told, surface=earlier.surface)
