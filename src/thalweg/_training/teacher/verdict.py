"""Whether the pile helped, by the held-out true labels, and what a model then says of its teacher."""

from dataclasses import replace

import numpy as np

from thalweg._messages import Either, Message, Parameter
from thalweg._training.cross_validation import fold_splits
from thalweg._training.data.dataset import Dataset, Split, encode
from thalweg._training.data.source import DataSource
from thalweg._training.held_out import predict_validation
from thalweg._training.optimize.trainer import TrainedRun, train
from thalweg._training.progress import Log


def with_usable_teacher(data: Dataset, split: Split, log: Log) -> Dataset:
    """With no held-out rows, a model's own guesses are too risky, and a teacher's worth is unknown."""
    if not data.teacher or split.validation.any() or data.X_val is not None:
        return data
    if not data.teacher.sentences:
        cause = "The unlabelled rows are left out, since no held-out rows could show that they help."
        log.note(Message(cause, _advice(data)), warning=True)
        return replace(data, teacher=None)
    if fold_splits(data):
        return data
    cure = Either("call evaluate", "run thalweg evaluate")
    note = Message(
        "The accuracy is unknown, since every true label was needed for teaching. "
        if data.teacher.known.any()
        else "The accuracy is unknown, since no row has a true label. ",
        *("To learn it to within 14 points, label 50 new rows, drawn at random, and ", cure, " on them."),
    )
    log.note(note, warning=True)
    return data


def taught_or_alone(source: DataSource, data: Dataset, split: Split, run: TrainedRun, log: Log) -> TrainedRun:
    """`run`, or one on the true labels alone.

    The teacher is dropped only if it is behind by a standard error, and a model's own guesses are kept only
    if they are that far ahead. Taking the higher of two scores that differ by chance would inflate it.
    """
    if not (data.teacher and run.dataset.validation and split.training.any()):
        return run
    alone = train(source, encode(replace(data, teacher=None), split, log), log, stage="Labels alone")
    ahead = _right(run) - _right(alone)
    margin = ahead.std() / np.sqrt(len(ahead))
    kept = ahead.mean() >= -margin if data.teacher.sentences else ahead.mean() > margin
    text = f"The held-out score is {_right(run).mean():.1%} with the unlabelled rows, and "
    text += f"{_right(alone).mean():.1%} without them" + ("." if kept else ", so they are left out.")
    log.note(Message(text, "" if kept else _advice(data)), warning=not kept)
    return run if kept else alone


def _advice(data: Dataset) -> Message:
    teacher = Parameter("teacher", "intfloat/e5-small-v2")
    return (
        Message()
        if data.options.teacher
        else Message(" For a teacher that knows what words mean, add ", teacher, ".")
    )


def _right(run: TrainedRun) -> np.ndarray:
    """For each held-out row, whether its likeliest label is a true one, scaled by the row's weight."""
    held = predict_validation(run)
    assert held
    y, logits = held.y.toarray(), held.logits
    binary = run.dataset.labels.task == "binary"
    right = (logits[:, 0] > 0) == y[:, 0] if binary else y[np.arange(len(y)), logits.argmax(axis=1)]
    return right * (1.0 if held.weight is None else held.weight / held.weight.mean())
