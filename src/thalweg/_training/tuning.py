"""`effort="thorough"` with a sentence encoder: the encoder is tuned on the training rows.

Its vectors then give away those rows' targets, so a fold of them could measure nothing. A tuned model has no
folds, and its score, calibration and promises all come from the validation rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from thalweg._features.embedding import EmbeddingFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.sentences.tuning import tuned
from thalweg._interrupts import Interrupted
from thalweg._messages import Message, Parameter
from thalweg._model.model import Model
from thalweg._targets.encoded import membership
from thalweg._training.data.dataset import Dataset, Split
from thalweg._training.optimize.loop import CALLED_OFF
from thalweg._training.progress import Log, counting, timed_steps
from thalweg._training.result import FitResult
from thalweg._wording import counted

_SIDES: Any = ("left", "right")
Learn = Callable[[Dataset], FitResult]  # the rest of the pipeline


def learn_tuned(
    data: Dataset, split: Split, first: Learn, again: Learn, log: Log
) -> tuple[Dataset, FitResult]:
    """The rows as the better encoder has them, and their model. With nothing to tune, that is `first` alone.

    A model on the published encoder comes first, and Ctrl-C keeps it until the tuned one is whole.
    """
    if not _can_tune(data, split, log):
        return data, first(data)
    better = replace(data, options=replace(data.options, tuning=True))
    frozen = (result := first(better)).model
    if frozen.summary.outcome == CALLED_OFF:
        return better, result
    try:
        better = _with_tuned_encoder(better, split, log)
        result = again(better)
        if _is_clearly_worse(result.model, frozen):
            scores = f"{frozen.summary.score:.3f} to {result.model.summary.score:.3f}"
            log.note(Message(f"Tuning the encoder took the held-out score from {scores}, so it is undone."))
            return data, again(data)
    except KeyboardInterrupt:
        raise Interrupted(frozen) from None
    tuned_on = f"The encoder was tuned on {counted(int(split.training.sum()), 'row')}"
    if frozen.summary.score is not None:
        tuned_on += f", which took the held-out score from {frozen.summary.score:.3f} to "
        tuned_on += f"{result.model.summary.score:.3f}"
    log.note(Message(tuned_on, "."))
    summary = replace(result.model.summary, notes=[*result.model.summary.notes, log.notes[-1]])
    return better, replace(result, model=replace(result.model, summary=summary))


def _can_tune(data: Dataset, split: Split, log: Log) -> bool:
    options, embedding = data.options, isinstance(data.fitter, TableFitter) and data.fitter.embedding
    if not (options.effort and embedding):
        return False
    reason: tuple[Any, ...]
    if not embedding.source.transformer:
        reason = ("only a BERT can be",)
    elif options.folds:
        reason = "every fold would need its own. To tune it, leave out ", Parameter("folds")
    elif options.precision and not split.validation.any() and data.X_val is None:
        reason = Parameter("precision"), " needs rows that it has not seen, and none are held out"
    else:
        return bool((embedding.codes[split.training] >= 0).any())
    log.note(Message("The encoder is not tuned, since ", *reason, "."), warning=True)
    return False


def _with_tuned_encoder(data: Dataset, split: Split, log: Log) -> Dataset:
    options, fitter = data.options, data.fitter
    assert isinstance(fitter, TableFitter)
    embedding = fitter.embedding
    assert embedding
    rows, columns = np.nonzero((embedding.codes >= 0) & split.training[:, None])
    texts = [embedding.texts[code] for code in embedding.codes[rows, columns]]
    log.observer.stage("Tuning")
    steps = timed_steps(log)
    source = tuned(
        embedding.source, texts, _targets(data, rows), options.threads, options.seed, steps, options.original
    )
    log.observer.stage("Embedding")
    embedding = EmbeddingFitter.of(
        source, list(fitter.texts), options.threads, counting(log, "distinct texts")
    )
    return replace(data, fitter=replace(fitter, embedding=embedding))


def _targets(data: Dataset, rows: Any) -> Any:
    """A number stands as a direction, which turns by half a circle from the least to the greatest."""
    if data.targets.labels.task != "regression":
        return sparse.csr_array(membership(data.targets.labels, data.targets.y))[rows]
    values = data.targets.y[rows].toarray().T
    ranks = [sum(np.searchsorted(np.sort(own), own, side) for side in _SIDES) / 2 for own in values]
    angles = np.pi * np.transpose(ranks) / len(rows)
    return np.hstack([np.cos(angles), np.sin(angles)])


def _is_clearly_worse(model: Model, other: Model) -> bool:
    """Taking the higher of two scores that differ by chance would make the printed one too high."""
    score, ends = model.summary.score, other.score_interval
    return score is not None and ends is not None and score < ends[0]
