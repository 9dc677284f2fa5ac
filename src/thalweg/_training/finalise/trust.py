"""Fitting what tells when to trust a model: its profile, novelty, conformal scores and decision rule."""

from dataclasses import replace

import numpy as np

from thalweg._metrics.intervals import score_interval
from thalweg._model.model import Model
from thalweg._model.trust.conformal import IntervalModel, ScoreQuantiles
from thalweg._model.trust.novelty import NoveltyModel
from thalweg._model.trust.prediction import class_probabilities
from thalweg._model.trust.profile import (
    Floats,
    Profile,
    count_below,
    count_predictions,
    measure,
    profiled_columns,
    quantile_edges,
    take,
)
from thalweg._targets.encoded import membership
from thalweg._training.data.dataset import Dataset
from thalweg._training.finalise.rule import fit_rule, with_rule_alone
from thalweg._training.held_out import HeldOut, measured_rows
from thalweg._training.progress import Log

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 5000, 2_000_000, 200


def with_trust(model: Model, data: Dataset, held: HeldOut | None, log: Log) -> Model:
    """With no held-out rows there is only a profile of the columns, and perhaps a rule of costs."""
    training, novelty = _sample(model, data), None
    if held is None:
        return with_rule_alone(replace(model, profile=_profile(model, data, training, None)), data, log)

    outputs, task = model.recipe.objective.output(held.logits), model.labels.task
    profile, columns = _profile(model, data, training, held), profiled_columns(model.encoder)
    measured = measured_rows(data, len(held.rows))
    values, logits = _measured(model, data, held.X, held.rows[measured]), held.logits[measured]
    values[:, [column.role == "text" for column in columns]] = held.unknown_terms
    model = replace(model, profile=profile, fold_scores=tuple(held.fold_scores(model.labels, outputs)))
    if task != "regression" or any(column.role != "date" for column in columns):
        fitted = NoveltyModel.fit(columns, profile, training, values, logits, task)
        model, novelty = replace(model, novelty=fitted), fitted(columns, profile, values, logits)

    if task == "regression":
        columns_of = (part.T for part in (outputs, held.y.toarray(), data.targets.y.toarray()))
        model = replace(model, intervals=tuple(map(IntervalModel.fit, *columns_of)))
    else:
        truth = membership(model.labels, held.y).toarray() > 0
        least = np.where(truth, class_probabilities(outputs, task), 1.0).min(axis=1)
        model = replace(model, sets=ScoreQuantiles.of(-least))
    rule = fit_rule(model, data, held, novelty, log)
    return replace(
        model,
        rule=rule,
        summary=replace(model.summary, notes=list(dict.fromkeys(model.summary.notes + log.notes))),
    )


def with_score(model: Model, data: Dataset, validation: HeldOut | None) -> Model:
    """With the score's interval. Rounding or mixing networks changes the score that the run recorded too."""
    if not validation:
        return model
    outputs = model.recipe.objective.output(validation.logits)
    if data.options.shrinkage or data.options.effort:
        loss = np.average(
            model.recipe.objective.value(validation.logits, validation.y.toarray()), 0, validation.weight
        )
        own = validation.score(model.labels, outputs)
        model = replace(model, summary=replace(model.summary, score=own, loss=float(loss)))
    ends = score_interval(model.labels, outputs, validation.y, validation.weight)
    interval = (ends[0], ends[1]) if ends else None
    return replace(model, score_interval=interval, weighted=validation.weight is not None)


def _measured(model: Model, data: Dataset, X: object, rows: np.ndarray) -> Floats:
    """Texts are left out, since the encoder knows every term of its own training rows."""
    matrix = getattr(data.fitter, "matrix", None)
    if matrix and X is data.X:  # it has parsed a wide table already
        return measure(replace(model.encoder, columns=[]), matrix.x[rows])
    return measure(model.encoder, take(X, rows), ("number", "date", "category"))


def _sample(model: Model, data: Dataset) -> Floats:
    rows, width = np.flatnonzero(data.targets.counted()), len(profiled_columns(model.encoder))
    count = int(np.clip(_SAMPLE_CELLS // max(width, 1), _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS))
    if all(column.role == "text" for column in profiled_columns(model.encoder)):
        return np.full((1, width), np.nan)
    if count < len(rows):
        rows = np.sort(np.random.default_rng([data.options.seed, 5]).choice(rows, count, replace=False))
    return _measured(model, data, data.X, rows)


def _profile(model: Model, data: Dataset, training: Floats, held: HeldOut | None) -> Profile:
    columns, task = profiled_columns(model.encoder), model.labels.task
    roles = np.array([column.role for column in columns], str)
    rows, gaps, edges, below = _distributions(training)
    texts = roles == "text"
    unknown = held.unknown_terms if held else np.empty((0, texts.sum()))
    rows[texts], gaps[texts], edges[texts], below[texts] = _distributions(unknown)

    low, high = np.fmin.reduce(training, axis=0), np.fmax.reduce(training, axis=0)
    matrix = getattr(data.fitter, "matrix", None)
    if matrix and columns and isinstance(matrix.x, np.ndarray):
        low, high = _extremes(np.fmin, matrix.x), _extremes(np.fmax, matrix.x)
    for place, values in data.fitter.numbers().items():
        low[place], high[place] = np.fmin.reduce(values), np.fmax.reduce(values)
    categories = []
    for place in np.flatnonzero(roles == "category").tolist():
        codes, count = training[:, place], len(model.encoder.encoders[place].keys)  # type: ignore[attr-defined]
        categories.append(np.bincount(codes[codes >= 0].astype(np.intp), minlength=count).astype(np.float64))
        low[place], high[place] = 0, count

    outputs = model.recipe.objective.output(held.logits) if held else np.empty((0, model.labels.outputs))
    predicted_edges = quantile_edges(outputs[:, :1])[0] if task == "regression" else np.empty(0)
    predicted = count_predictions(outputs, task, predicted_edges) / max(len(outputs), 1)
    return Profile(rows, gaps, low, high, edges, below, categories, len(outputs), predicted, predicted_edges)


def _extremes(end: np.ufunc, x: np.ndarray) -> Floats:
    """Of each column. NumPy is slow on short rows, so runs of them are first read as one."""
    run, width = 64 if x.flags.c_contiguous else 1, x.shape[1]
    whole = len(x) - len(x) % run
    folded = end.reduce(x[:whole].reshape(-1, run * width), axis=0, initial=np.nan).reshape(run, width)
    return end.reduce(np.vstack([folded, x[whole:]]), axis=0).astype(np.float64)


def _distributions(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    present, edges = np.count_nonzero(~np.isnan(values), axis=0), quantile_edges(values)
    rows = np.full(values.shape[1], float(len(values)))
    return (
        rows,
        1 - present / max(len(values), 1),
        edges,
        count_below(values, edges) / np.maximum(present, 1)[:, None],
    )
