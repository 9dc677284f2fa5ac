"""`max_size`: training again with fewer terms, a narrower network and rounded weights, until it fits."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._features.fitter import TableFitter
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._messages import Message, Parameter
from thalweg._model.counts.feature_counts import StoredCsr
from thalweg._model.io.file import stored_size
from thalweg._model.model import Model
from thalweg._model.summary import History
from thalweg._training.config.shrinkage import NARROWEST, Shrinkage, rounded
from thalweg._training.data.dataset import Dataset
from thalweg._training.progress import Log
from thalweg._training.result import FitResult
from thalweg._wording import sized

_SPARE_BYTES = 600  # for the note on what it cost, and the target's name
_COUNTS_SHARE, _BYTES_A_COUNT = 0.08, 6  # of the file, for the counts that explanations need
_FILTER_SHARE = 0.02  # for the filter of training rows
_FEWEST_TERMS, _MOST_ATTEMPTS = 20, 12


def shrink(result: FitResult, data: Dataset, train: Callable[[Dataset], FitResult], log: Log) -> FitResult:
    """`train` goes through the pipeline again, so the scores and promises are those of the smaller model."""
    limit, whole = data.options.max_size, result.model
    if limit is None or stored_size(whole) <= (room := limit - _SPARE_BYTES):
        return result
    fixed = stored_size(whole.encoder.embedding) if whole.encoder.embedding else 0  # which cannot shrink
    plan: Shrinkage | None = Shrinkage()
    model = _lean(whole, limit - fixed)
    for attempt in range(_MOST_ATTEMPTS):
        if stored_size(model) > room:
            plan = plan and _smaller(plan, model, 0.99 * room + 0.01 * fixed, data)
        elif attempt:
            return replace(result, model=_with_cost(model, whole, log))
        if plan is None:
            break
        fitter = (
            data.fitter.pruned(plan.terms)
            if plan.terms and isinstance(data.fitter, TableFitter)
            else data.fitter
        )
        result = train(replace(data, fitter=fitter, options=replace(data.options, shrinkage=plan)))
        model = _lean(result.model, limit - fixed)
    raise InputError(
        *(Parameter("max_size"), f" asks for {limit:,} bytes, but the smallest model that was found takes "),
        f"{stored_size(model) + _SPARE_BYTES:,}" + f", with the encoder's {fixed:,}" * bool(fixed),
        ". Allow more, or ignore the columns with the most categories.",
    )


def _smaller(plan: Shrinkage, model: Model, room: float, data: Dataset) -> Shrinkage | None:
    """The width is halved in place of losing most terms, if their weights outweigh their keys."""
    texts = [own for own in model.encoder.encoders if isinstance(own, TextEncoder)]
    terms, size = max((own.width for own in texts), default=0), stored_size(model)
    spellings = sum(stored_size(own) for own in texts)
    weights = (
        stored_size([model.ensemble.input_weights]) * sum(own.width for own in texts) / model.encoder.n_inputs
    )
    kept = 1 - (size - room) / max(spellings + weights, 1)
    free = not data.start and data.options.hidden is None and not isinstance(data.options.init, tuple)
    can_narrow = free and any(width > 2 * NARROWEST for width in model.ensemble.hidden)
    can_prune = terms > _FEWEST_TERMS and not data.start
    if can_narrow and (not can_prune or kept <= 0 or (kept < 0.35 and weights > 2 * spellings)):
        return replace(plan, halvings=plan.halvings + 1)
    return replace(plan, terms=max(int(kept * terms), _FEWEST_TERMS)) if can_prune else None


def _lean(model: Model, limit: int) -> Model:
    counts = model.counts and _trimmed(model, int(_COUNTS_SHARE * limit / _BYTES_A_COUNT))
    ensemble = rounded(model.ensemble, model.summary.kind in ("text", "mixed"))
    history = History(**{name: _short(series) for name, series in vars(model.history).items()})
    summary = replace(model.summary, layer_gradients=[], idle_units=[])
    seen = replace(model.seen, filter=model.seen.filter.resized(most_bytes=int(_FILTER_SHARE * limit)))
    return replace(
        model, ensemble=ensemble, counts=counts, surface=None, history=history, summary=summary, seen=seen
    )


def _short(value: Any) -> Any:
    """Four digits, since JSON spells each one out."""
    return list(map(_short, value)) if isinstance(value, list) else value and float(f"{value:.4g}")


def _trimmed(model: Model, room: int) -> Any:
    """The counts of the commonest words and categories alone. `room` is in numbers."""
    counts = model.checked_counts()
    together = counts.together.matrix
    named, order = len(counts.inputs), np.argsort(-counts.totals[: len(counts.inputs)], kind="stable")
    numbers = 2 + np.bincount(together.indices, minlength=len(counts.totals))[order]
    if counts.is_dense(model.encoder):
        return counts
    kept = np.sort(order[np.cumsum(numbers) <= room])
    features = np.concatenate([kept, np.arange(named, len(counts.totals))])
    parts = {"totals": counts.totals[features], "together": StoredCsr.of(together[:, features])}
    return replace(counts, inputs=counts.inputs[kept], sizes=counts.sizes[kept], **parts)


def _with_cost(model: Model, whole: Model, log: Log) -> Model:
    sizes = [(own.encoder.n_inputs, sum(own.network.widths[1:-1])) for own in (model, whole)]
    counts = zip(("inputs", "hidden units"), *sizes, strict=True)
    changes = [f"{now:,} of its {before:,} {what}" for what, now, before in counts if now < before]
    text = f"To go from {sized(stored_size(whole))} to {sized(stored_size(model))}, the model "
    text += f"keeps {' and '.join(changes)}, and " * bool(changes) + "has its weights rounded. "
    if model.summary.score is None or whole.summary.score is None:
        text += "No rows were held out to measure what that cost."
    else:
        text += f"That takes the held-out score from {whole.summary.score:.3f} to {model.summary.score:.3f}."
    log.note(Message(text))
    return replace(model, summary=replace(model.summary, notes=[*model.summary.notes, text]))
