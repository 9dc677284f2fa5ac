"""The one way from rows to a model: prepare, split, encode, train, finalise.

Rows in memory, on disk and on a cluster differ only in their `DataSource`. A new model, a refit and a
continued model differ only in where the descent starts.
"""

from dataclasses import replace
from functools import partial

from thalweg._compiled.ahead import compile_ahead
from thalweg._compiled.threads import serial_blas
from thalweg._errors import InputError, locating_rows, noting
from thalweg._features.fitter import TableFitter
from thalweg._interrupts import Interrupted
from thalweg._messages import Parameter
from thalweg._model.model import Model
from thalweg._training.callback import call_back
from thalweg._training.config.options import Options, checked_folds
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.costs import costs_rule
from thalweg._training.cross_validation import Folds, as_folds, fold_splits, out_of_fold, rolling_checks
from thalweg._training.data.dataset import Dataset, Split, encode
from thalweg._training.data.leaks import repeated_validation
from thalweg._training.data.parsed import prepare
from thalweg._training.data.source import DataSource
from thalweg._training.data.split import split_rows
from thalweg._training.ensemble import train_ensemble
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.monotone import note_directions
from thalweg._training.finalise.rule import with_rule_alone
from thalweg._training.finalise.trust import with_score, with_trust
from thalweg._training.held_out import labelled_validation, predict_validation
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.loop import CALLED_OFF
from thalweg._training.optimize.trainer import initialise, retrain, train
from thalweg._training.progress import Callback, Log, Observer
from thalweg._training.result import FitResult
from thalweg._training.shrinking import shrink
from thalweg._training.target_scale import on_better_scale
from thalweg._training.teacher.verdict import taught_or_alone, with_usable_teacher
from thalweg._training.tuning import learn_tuned

ENGINE = "thalweg._engines.fused.engine"


def fit(
    source: DataSource,
    options: Options,
    observer: Observer,
    checkpoint: Checkpoint | None = None,
    start: WarmStart | None = None,
) -> FitResult:
    """Ctrl-C after the first step raises `Interrupted`, with the best model so far."""
    log = Log(observer, source.locate)
    compile_ahead(ENGINE, options.threads)
    with serial_blas(), noting(log.warn), locating_rows(source.locate):
        data = prepare(source, options, log, start)
        if start:
            from thalweg._training.continuation import among_earlier_rows

            data = among_earlier_rows(source, data, start, log)
        costs_rule(data)  # which refuses a senseless rule before any training
        if checkpoint:
            data = checkpoint.begin(data, source.times is None, log)
        split = split_rows(data, log)
        data = with_usable_teacher(data, split, log)
        again = partial(_learn, source, split=split, log=log, checkpoint=None)
        first = partial(again, checkpoint=checkpoint, callback=observer.callback)
        data, result = learn_tuned(data, split, first, again, log)
        if repeats := repeated_validation(result.model, data):
            log.warn(repeats)
        return shrink(result, data, again, log)


def _learn(
    source: DataSource,
    data: Dataset,
    split: Split,
    log: Log,
    checkpoint: Checkpoint | None,
    callback: Callback | None = None,
) -> FitResult:
    folds, dataset, run = fold_splits(data), encode(data, split, log), None
    encodes_again = folds or split.refit or data.options.max_size or data.options.teacher
    if isinstance(data.fitter, TableFitter) and not encodes_again:
        data.fitter.release()
    try:
        run = train(
            source, dataset, log, checkpoint, after_epoch=callback and partial(call_back, callback, log)
        )
        if run.state.outcome == CALLED_OFF:  # nothing more is trained
            folds, split = [], replace(split, refit=False)
        else:
            run = on_better_scale(source, run, log, checkpoint)
            run = taught_or_alone(source, data, split, run, log)
        note_directions(run, log)
        if data.options.effort and folds:
            return train_ensemble(source, run, folds, log)
        validation = predict_validation(run)
        held_out = out_of_fold(source, run, folds, log) if folds else validation
        checks = None if folds else rolling_checks(source, run, log)
        refit = retrain(source, run, log, checkpoint) if split.refit else None
    except KeyboardInterrupt as stop:
        best = stop.best if isinstance(stop, Interrupted) else None
        if best := best if isinstance(best, Model) else run or best:
            model = best if isinstance(best, Model) else finalise(best, log)
            raise Interrupted(with_rule_alone(model, data, log)) from None
        raise
    labelled = labelled_validation(run, log) if data.options.for_report else None
    model = with_score(finalise(run, log, refit), data, validation)
    return FitResult(with_trust(model, (refit or run).dataset, held_out, log, checks), labelled)


def cross_validate(source: DataSource, options: Options, observer: Observer, folds: int) -> Folds:
    log = Log(observer, source.locate)
    with serial_blas(), noting(log.warn), locating_rows(source.locate):
        data = prepare(source, replace(options, folds=checked_folds(folds)), log)
        splits = fold_splits(data)
        run = on_better_scale(source, train(source, encode(data, split_rows(data, log), log), log), log)
        return as_folds(run, out_of_fold(source, run, splits, log))


def partial_fit(
    source: DataSource, options: Options, observer: Observer, start: WarmStart | None
) -> FitResult:
    """One epoch with nothing held out. With no `start`, these rows also settle the encoder and the recipe."""
    for name in ("precision", "max_size"):
        if getattr(options, name):
            cure = " needs all the rows at once. Call fit, or set it to None."
            raise InputError("partial_fit cannot be used, since ", Parameter(name), cure)
    options, log = replace(options, validation_fraction=0.0), Log(observer, source.locate)
    with serial_blas(), noting(log.warn), locating_rows(source.locate):
        if start is None:
            data = prepare(source, options, log)
            run = initialise(encode(data, split_rows(data, log), log), log)
            # The epoch is on these same rows, and the run's encoder has cached their sentence vectors.
            start = WarmStart(replace(finalise(run, log), encoder=run.dataset.encoder), incremental=True)
        log = Log(Observer(), source.locate)
        data = prepare(source, replace(options, epochs=1), log, start)
        try:
            run = train(source, encode(data, split_rows(data, log), log), log)
        except Interrupted:
            raise KeyboardInterrupt from None
        model = with_rule_alone(finalise(run, log), data, log)
    return FitResult(model, next_start=start.advanced(model, run.problem.network, run.state.members))
