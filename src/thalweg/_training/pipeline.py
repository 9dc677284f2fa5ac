"""The one way from rows to a model: prepare, split, encode, train, finalise.

Rows in memory, on disk and on a cluster differ only in their `DataSource`. A new model, a refit and a
continued model differ only in where the descent starts.
"""

from dataclasses import dataclass, replace

from thalweg._compiled.threads import serial_blas
from thalweg._errors import locating_rows
from thalweg._interrupts import Interrupted
from thalweg._model.model import LabelledData, Model
from thalweg._training.config.options import Options
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.data.dataset import encode
from thalweg._training.data.parsed import prepare
from thalweg._training.data.source import DataSource
from thalweg._training.data.split import split_rows
from thalweg._training.finalise.assembly import finalise, held_out_data
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.trainer import initialise, retrain, train
from thalweg._training.progress import Log, Observer


@dataclass(frozen=True)
class FitResult:
    model: Model
    held_out: LabelledData | None = None  # if the options asked for a report
    next_start: WarmStart | None = None  # with the optimizer's sums, if this fit had a start


def fit(
    source: DataSource,
    options: Options,
    observer: Observer,
    checkpoint: Checkpoint | None = None,
    start: WarmStart | None = None,
) -> FitResult:
    """Ctrl-C after the first step raises `Interrupted`, with the best model so far."""
    log, run = Log(observer, source.locate), None
    with serial_blas(), locating_rows(source.locate):
        data = prepare(source.inputs, options, log, start)
        split = split_rows(data, log)
        dataset = encode(data, split, log)
        try:
            run = train(source, dataset, log, checkpoint)
            refit = retrain(source, run, log, checkpoint) if split.refit else None
        except KeyboardInterrupt as stop:
            if best := run or (isinstance(stop, Interrupted) and stop.best):
                raise Interrupted(finalise(best, log)) from None
            raise
        held_out = held_out_data(run, log) if options.for_report else None
        model = finalise(run, log, refit)
    return FitResult(model, held_out, start and start.advanced(model, run.state.members[0]))


def partial_fit(
    source: DataSource, options: Options, observer: Observer, start: WarmStart | None
) -> FitResult:
    """One epoch with nothing held out. With no `start`, these rows also settle the encoder and the recipe."""
    options = replace(options, validation_fraction=0.0)
    if start is None:
        log = Log(observer, source.locate)
        with serial_blas():
            data = prepare(source.inputs, options, log)
            run = initialise(encode(data, split_rows(data, log), log), log)
            # The epoch is on these same rows, and the run's encoder has cached their sentence vectors.
            start = WarmStart(replace(finalise(run, log), encoder=run.dataset.encoder))
    return fit(source, options, Observer(), start=start)
