"""The one way from rows to a model: prepare, split, encode, train, finalise.

Rows in memory, on disk and on a cluster differ only in their `DataSource`. A new model, a refit and a
continued model differ only in where the descent starts.
"""

from dataclasses import dataclass, replace

from thalweg._compiled.ahead import compile_ahead
from thalweg._compiled.threads import serial_blas
from thalweg._errors import InputError, locating_rows
from thalweg._interrupts import Interrupted
from thalweg._messages import Parameter
from thalweg._model.model import LabelledData, Model
from thalweg._training.config.options import Options, checked_folds
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.cross_validation import Folds, as_folds, fold_splits, out_of_fold
from thalweg._training.data.dataset import encode
from thalweg._training.data.parsed import prepare
from thalweg._training.data.source import DataSource
from thalweg._training.data.split import split_rows
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.rule import class_costs, with_rule_alone
from thalweg._training.finalise.trust import with_score_interval, with_trust
from thalweg._training.held_out import labelled_validation, predict_validation
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.trainer import initialise, retrain, train
from thalweg._training.progress import Log, Observer

ENGINE = "thalweg._engines.fused.engine"


@dataclass(frozen=True)
class FitResult:
    model: Model
    held_out: LabelledData | None = None  # if the options asked for a report
    next_start: WarmStart | None = None  # after `partial_fit`, with the optimizer's sums


def fit(
    source: DataSource,
    options: Options,
    observer: Observer,
    checkpoint: Checkpoint | None = None,
    start: WarmStart | None = None,
) -> FitResult:
    """Ctrl-C after the first step raises `Interrupted`, with the best model so far."""
    log, run = Log(observer, source.locate), None
    compile_ahead(ENGINE, options.threads)
    with serial_blas(), locating_rows(source.locate):
        data = prepare(source.inputs, options, log, start)
        class_costs(data.targets.labels, options)
        split = split_rows(data, log)
        folds = fold_splits(data)
        dataset = encode(data, split, log)
        try:
            run = train(source, dataset, log, checkpoint)
            validation = predict_validation(run, log)
            held_out = out_of_fold(source, run, folds, log) if folds else validation
            refit = retrain(source, run, log, checkpoint) if split.refit else None
        except KeyboardInterrupt as stop:
            if best := run or (isinstance(stop, Interrupted) and stop.best):
                raise Interrupted(with_rule_alone(finalise(best, log), data, log)) from None
            raise
        labelled = labelled_validation(run, log) if options.for_report else None
        model = with_score_interval(finalise(run, log, refit), validation)
        return FitResult(with_trust(model, data, held_out, log), labelled)


def cross_validate(source: DataSource, options: Options, observer: Observer, folds: int) -> Folds:
    log = Log(observer, source.locate)
    with serial_blas(), locating_rows(source.locate):
        data = prepare(source.inputs, replace(options, folds=checked_folds(folds)), log)
        splits = fold_splits(data)
        run = train(source, encode(data, split_rows(data, log), log), log)
        return as_folds(run, out_of_fold(source, run, splits, log))


def partial_fit(
    source: DataSource, options: Options, observer: Observer, start: WarmStart | None
) -> FitResult:
    """One epoch with nothing held out. With no `start`, these rows also settle the encoder and the recipe."""
    for name in ("precision", "effort", "max_size"):
        if getattr(options, name):
            cure = " needs all the rows at once. Call fit, or put that parameter back to its default."
            raise InputError("partial_fit cannot be used, since ", Parameter(name), cure, kind="parameter")
    options, log = replace(options, validation_fraction=0.0), Log(observer, source.locate)
    with serial_blas(), locating_rows(source.locate):
        if start is None:
            data = prepare(source.inputs, options, log)
            run = initialise(encode(data, split_rows(data, log), log), log)
            # The epoch is on these same rows, and the run's encoder has cached their sentence vectors.
            start = WarmStart(replace(finalise(run, log), encoder=run.dataset.encoder))
        log = Log(Observer(), source.locate)
        data = prepare(source.inputs, replace(options, epochs=1), log, start)
        try:
            run = train(source, encode(data, split_rows(data, log), log), log)
        except Interrupted:
            raise KeyboardInterrupt from None
        model = with_rule_alone(finalise(run, log), data, log)
    return FitResult(model, next_start=start.advanced(model, run.state.members[0]))
