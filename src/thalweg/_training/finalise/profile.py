"""Measuring the training rows, for novelty and drift to compare new rows with."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._model.model import Model
from thalweg._model.trust.groups import Floats
from thalweg._model.trust.profile import (
    Profile,
    count_below,
    flag_predictions,
    measure,
    profiled_columns,
    quantile_edges,
    take,
)
from thalweg._training.data.dataset import Dataset
from thalweg._training.finalise.pooling import earlier_profile
from thalweg._training.held_out import HeldOut, learned_rows

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 5000, 2_000_000, 200
_USUAL = 0.85  # the share of the held-out rows whose novelty is not counted as unusual


class Sample(NamedTuple):
    """Some rows' positions, and a number for each of their cells, as `measure` gives it."""

    rows: NDArray[np.intp]
    values: Floats


def measured(model: Model, data: Dataset, X: Any, rows: NDArray[np.intp]) -> Sample:
    """Texts are left out, since the encoder knows every term of its own training rows."""
    matrix = getattr(data.fitter, "matrix", None)
    if matrix and X is data.X:  # it has parsed a wide table already
        return Sample(rows, measure(replace(model.encoder, columns=[]), matrix.x[rows]))
    return Sample(rows, measure(model.encoder, take(X, rows), ("number", "date", "category")))


def sample_of(model: Model, data: Dataset) -> Sample:
    rows, columns = np.flatnonzero(data.targets.counted()), profiled_columns(model.encoder)
    if all(column.role == "text" for column in columns):
        return Sample(rows[:1], np.full((1, len(columns)), np.nan))
    count = int(np.clip(_SAMPLE_CELLS // len(columns), _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS))
    if count < len(rows):
        rows = np.sort(np.random.default_rng([data.options.seed, 5]).choice(rows, count, replace=False))
    return measured(model, data, data.X, rows)


def profile_of(model: Model, data: Dataset, sample: Sample, held: HeldOut | None, learned: Floats) -> Profile:
    """`learned` is the model's `learned_logits`."""
    columns, task, training = profiled_columns(model.encoder), model.labels.task, sample.values
    roles = np.array([column.role for column in columns], str)
    # A continued model keeps its edges, so that the shares below them can be pooled.
    earlier = earlier_profile(model, data)
    edges = earlier.edges.copy() if earlier else quantile_edges(training[:0])
    texts = roles == "text"
    unknown = held.unknown_terms if held else np.empty((0, texts.sum()))
    rows, gaps, below = np.zeros(len(columns)), np.zeros(len(columns)), np.zeros_like(edges)
    for own, values in ((~texts, training[:, ~texts]), (texts, unknown)):
        rows[own], gaps[own], edges[own], below[own] = _distributions(values, edges[own])

    low, high = np.fmin.reduce(training, axis=0), np.fmax.reduce(training, axis=0)
    matrix = getattr(data.fitter, "matrix", None)
    if matrix and columns and isinstance(matrix.x, np.ndarray):
        low, high = _extremes(np.fmin, matrix.x), _extremes(np.fmax, matrix.x)
    for place, values in data.fitter.numbers().items():
        low[place], high[place] = np.fmin.reduce(values), np.fmax.reduce(values)
    categories = count_categories(model, training)
    if earlier:
        low, high = np.fmin(low, earlier.low), np.fmax(high, earlier.high)
    low[roles == "category"], high[roles == "category"] = 0, [len(counts) for counts in categories]

    output = model.recipe.objective.output
    outputs = output(held.logits) if held else np.empty((0, model.labels.outputs))
    predicted_edges = quantile_edges(outputs[:, :1])[0] if task == "regression" else np.empty(0)
    if earlier and earlier.predicted_rows:
        predicted_edges = earlier.predicted_edges
    predicted, in_training = (
        flag_predictions(own, task, predicted_edges).sum(axis=0) / max(len(own), 1)
        for own in (outputs, output(learned))
    )
    clocks = clocks_of(data, sample, roles == "number")
    profile = Profile(
        rows, gaps, low, high, edges, below, categories, len(outputs), predicted, predicted_edges
    )
    return replace(profile, predicted_in_training=in_training, clocks=clocks)


def count_categories(model: Model, values: Floats) -> list[Floats]:
    """For each category column, how many of these rows have each category."""
    owns: list[Any] = model.encoder.encoders
    return [
        np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(owns[place].keys)).astype(np.float64)
        for place, (column, codes) in enumerate(zip(profiled_columns(model.encoder), values.T, strict=True))
        if column.role == "category"
    ]


def clocks_of(data: Dataset, sample: Sample, among: NDArray[np.bool_]) -> tuple[int, ...]:
    """The columns that never fall as time goes on, such as a year or a count of days."""
    if data.times is None:
        return ()
    values, times = sample.values, data.times[sample.rows]
    steps = {
        place: np.diff(values[np.lexsort((values[:, place], times)), place])
        for place in np.flatnonzero(among)
    }
    return tuple(int(place) for place, own in steps.items() if (own >= 0).all() and own.any())


def with_novel_share(model: Model, data: Dataset, novelty: Floats, learned: Floats) -> Profile:
    """The profile, with how many rows are usually unusual. In time, the held-out rows may be the plainest."""
    profile, limit = model.profile, float(np.quantile(novelty, _USUAL))
    assert profile
    assert model.novelty
    share = float(np.mean(novelty > limit))
    if data.times is not None:
        columns, values = (
            profiled_columns(model.encoder),
            measured(model, data, data.X, learned_rows(data)).values,
        )
        values[:, [column.role == "text" for column in columns]] = 0
        share = max(share, float(np.mean(model.novelty(columns, profile, values, learned) > limit)))
    return replace(profile, novel=(limit, share, len(novelty)))


def _extremes(end: np.ufunc, x: np.ndarray) -> Floats:
    """Of each column. NumPy is slow on short rows, so runs of them are first read as one."""
    run, width = 64 if x.flags.c_contiguous else 1, x.shape[1]
    whole = len(x) - len(x) % run
    folded = end.reduce(x[:whole].reshape(-1, run * width), axis=0, initial=np.nan).reshape(run, width)
    return end.reduce(np.vstack([folded, x[whole:]]), axis=0).astype(np.float64)


def _distributions(values: Floats, edges: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A column whose `edges` are NaN gets its own quantiles."""
    present = np.count_nonzero(~np.isnan(values), axis=0)
    edges = np.where(np.isnan(edges), quantile_edges(values), edges)
    rows = np.full(values.shape[1], float(len(values)))
    return (
        rows,
        1 - present / max(len(values), 1),
        edges,
        count_below(values, edges) / np.maximum(present, 1)[:, None],
    )
