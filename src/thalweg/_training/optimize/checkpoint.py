"""Checkpoints, from which a run goes on to the very weights that it would have reached unbroken.

A checkpoint holds each stage's split, encoder and recipe beside its state, so a later release can resume it
whatever its own defaults are. The clock decides when to write, never what is computed.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from thalweg._atomic import sweep
from thalweg._errors import InputError
from thalweg._features.hashing import group_hashes
from thalweg._features.matrices import MatrixFitter, stored_as
from thalweg._messages import Message
from thalweg._model.privacy import for_storage, spelled_by
from thalweg._model.recipe import Recipe
from thalweg._training.data.dataset import Dataset, assemble
from thalweg._training.optimize.checkpoint_file import SavedRun, SavedStage, read_checkpoint, write_checkpoint
from thalweg._training.optimize.checkpoint_migration import (
    as_in_format_1,
    fits_format_1,
    in_order,
    with_roles,
)
from thalweg._training.optimize.loop import TrainState
from thalweg._training.progress import Log, Observer

AFRESH = Message("There is no checkpoint to resume from, so training starts afresh.")
_HELD_OUT = "how rows are held out"
_NOT_SETTINGS = (
    "threads",
    "parameters",
    "for_report",
    "folds",
    "precision",
    "costs",
    "max_size",
    "group",
    "time",
    "weight",
    "tuning",
    "pretrained",
    "original",
)


class Checkpoint:
    """Written every `interval` seconds, or less often if writing would take over a tenth of the time."""

    def __init__(self, path: str | os.PathLike[str], resume: bool, interval: float = 10.0) -> None:
        self.path, self.name, self.resume, self.interval = Path(path), os.fspath(path), resume, interval
        self._run = SavedRun({}, {})
        self._current: tuple[Dataset, Recipe] | None = None
        self._due, self._failed = time.monotonic() + interval, False
        self._unwritten: dict[str, tuple[Dataset, Recipe, TrainState]] = {}

    def begin(self, data: Dataset, times_are_ours: bool, log: Log) -> Dataset:
        """Read any checkpoint to resume from, unless the run has changed. Returns the rows to use."""
        settings, stored = _settings(data), self._read(data, log)
        if not stored:
            self._run = SavedRun(settings, {})
            return data
        if _HELD_OUT not in stored.settings:  # formats 1 and 2 had no such entry, and took no order for time
            del settings[_HELD_OUT]
            if times_are_ours and data.times is not None:
                data = replace(data, times=None, seen=replace(data.seen, held_out="auto", time=None))
        names = stored.settings.keys() | settings.keys()
        if stored.format == 1 and data.total_rows:  # it stored its own choices of these as settings
            names -= {"the number of rows", *({"batch_size", "validation_fraction"} - settings.keys())}
        if changed := sorted(name for name in names if stored.settings.get(name) != settings.get(name)):
            if "the number of rows" in names - (settings.keys() & stored.settings.keys()):
                changed = ["whether the rows are streamed"]
            raise self._changed(", ".join(changed))
        self._run = SavedRun(settings, stored.stages, checksum=stored.checksum)
        return data

    def check_rows(self, checksum: int) -> None:
        """Refuse rows that are not those of the stored run, though their sample is."""
        if self._run.checksum not in (None, checksum):
            raise self._changed("the data")
        self._run = replace(self._run, checksum=checksum)

    def set_aside(self, observer: Observer) -> None:
        """Rename a stopped run's checkpoint, so that a run which starts afresh does not destroy it."""
        with suppress(OSError):
            if self.path.is_file():
                names = (f"{self.name}.{number}" for number in count(1))
                self.path.rename(kept := next(name for name in names if not Path(name).exists()))
                cause = f"An unfinished run left {self.name}, which is now {kept}. To go on with that run "
                cure = "instead, stop this one, give the file its name back, and add --resume."
                observer.warn(Message(cause, cure))

    def restore(
        self, stage: str, dataset: Dataset, recipe: Recipe, log: Log
    ) -> tuple[Dataset, Recipe, TrainState | None]:
        """The stage as it was stored, if it was. Otherwise it is as given, and has no state yet."""
        saved = self._run.stages.get(stage)
        if saved and saved.encoder and saved.recipe and saved.validation is not None:
            then, now = (
                {own.inside or own.name for own in e.columns} for e in (saved.encoder, dataset.encoder)
            )
            if then != now:
                raise self._changed("the columns")
            by_a_column = dataset.groups is not None or dataset.times is not None
            if by_a_column and not np.array_equal(saved.validation, dataset.split.validation):
                raise self._changed(_HELD_OUT)
            if saved.digest != _digest(dataset):
                dataset = self._as_stored(saved, dataset, log)
            recipe = saved.recipe
        elif saved:
            dataset, recipe = as_in_format_1(stage, dataset, recipe, log)
            if not fits_format_1(stage, saved, dataset, recipe):
                raise InputError(
                    f"Cannot resume from {self.name}. An earlier Thalweg wrote it without its encoder, and "
                    "the rows no longer encode as they did: either the data has changed, or this release "
                    "reads it differently. Finish the run with that release, or leave out --resume to start "
                    "afresh."
                )
        self._current = dataset, recipe
        return dataset, recipe, saved.state if saved else None

    def save(self, stage: str, state: TrainState, log: Log, now: bool = False) -> None:
        """Write, if it is time to."""
        assert self._current
        self._unwritten[stage] = (*self._current, state)
        if (started := time.monotonic()) < self._due and not now:
            return
        for name, (dataset, recipe, latest) in self._unwritten.items():
            saved = self._run.stages.get(name)
            digest = saved.digest if saved and saved.encoder else _digest(dataset)
            encoder = for_storage(dataset.encoder.without_cache())
            self._run.stages[name] = SavedStage(
                latest, digest, recipe, encoder, dataset.split.validation, dataset.scale
            )
        with self.tolerating_failure(log.observer):
            self.write()
        ended = time.monotonic()
        self._due = ended + min(max(self.interval, 10 * (ended - started)), 60 * self.interval)

    @contextmanager
    def tolerating_failure(self, observer: Observer) -> Iterator[None]:
        """A failure to write is told once, and the run goes on."""
        try:
            yield
        except (OSError, InputError) as error:
            if not self._failed:
                cause = (
                    f"Cannot write the checkpoint {self.name}: {getattr(error, 'strerror', None) or error}."
                )
                observer.warn(Message(cause, " The run goes on without it."))
            self._failed = True

    def write(self) -> None:
        write_checkpoint(self._run, self.path)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        sweep(self.path)

    def _read(self, data: Dataset, log: Log) -> SavedRun | None:
        if self.resume and not self.path.exists():
            log.note(AFRESH)
        elif self.resume:
            stored = read_checkpoint(self.path)
            if not data.start or _HELD_OUT in stored.settings:
                return stored
            cause = "An earlier Thalweg wrote the checkpoint, and did not record which model it continued."
            log.note(Message(cause, " So training starts afresh."), warning=True)
        self.set_aside(log.observer)
        return None

    def _as_stored(self, saved: SavedStage, dataset: Dataset, log: Log) -> Dataset:
        """The rows as the stored encoder and split have them, where this release's differ."""
        encoder, held = saved.encoder, saved.validation
        if encoder and held is not None and held.shape == dataset.rows.shape:
            if own := encoder.embedding:
                encoder = replace(encoder, embedding=replace(own, source=own.source.through_library()))
            roles = {column.name: column.role for column in encoder.columns}
            dataset = in_order(
                with_roles(dataset, roles), {column.name: column.order for column in encoder.columns}
            )
            split = replace(dataset.split, training=dataset.targets.counted() & ~held, validation=held)
            x = stored_as(
                encoder.transform(dataset.X, dataset.options.threads), sparse.issparse(dataset.examples.x)
            )
            dataset = assemble(
                dataset, split, spelled_by(encoder, dataset.encoder), x, saved.scale, dataset.balance, log
            )
        if saved.digest != _digest(dataset):
            raise self._changed("the data")
        return dataset

    def _changed(self, what: str) -> InputError:
        return InputError(
            f"Cannot resume from {self.name}, because this has changed since it was written: {what}. "
            "Put that back, or leave out --resume to start afresh."
        )


def _settings(data: Dataset) -> dict[str, str]:
    """What a resumed run must share with the stored one, by the names that a message gives them."""
    options, total = data.options, data.total_rows
    values = {f.name: getattr(options, f.name) for f in fields(options) if f.name not in _NOT_SETTINGS}
    settings = {name: repr(value) for name, value in values.items() if value is not None}
    if options.loss != "quantile":
        del settings["quantile"]
    settings |= {"the number of rows": repr(total)} if total else {}
    groups = None if data.groups is None else group_hashes(data.groups)
    settings[_HELD_OUT] = _hashed("", [groups, data.times, data.new])
    if data.start:
        layers = data.start.model.ensemble.trained_layers()
        settings["the model to continue"] = _hashed("", [own for w, b in layers for own in (*w, *b)])
    return settings


def _digest(dataset: Dataset) -> str:
    """Of the encoded rows, whatever the order of the inputs within each."""
    parts: list[Any] = [dataset.rows]
    for examples in filter(None, (dataset.examples, dataset.validation)):
        parts += [MatrixFitter(part, raw=True).fingerprints() for part in (examples.x, examples.y)]
        parts += [] if examples.weight is None else [examples.weight]
    return _hashed(repr(dataset.labels.classes), parts)


def _hashed(text: str, arrays: list[Any]) -> str:
    digest = hashlib.blake2b(text.encode())
    for array in arrays:
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
