"""Out-of-fold predictions: each fold is predicted by an encoder and a network that were fitted on the others.

The rows are parsed and tokenised once. The folds share the recipe and the temperature that the first run
settled on, as a refit does, so none needs a validation set of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._messages import Message, Row
from thalweg._metrics.suspects import find_suspects
from thalweg._model.trust.profile import Floats
from thalweg._model.trust.rule import DecisionRule, as_labels, choose, class_probabilities
from thalweg._targets.encoded import Targets
from thalweg._training.costs import costs_rule
from thalweg._training.data.dataset import Dataset, Split
from thalweg._training.data.holdout import deal_folds, time_folds
from thalweg._training.data.source import DataSource
from thalweg._training.held_out import HeldOut, finished, learned_logits, unknown_terms
from thalweg._training.optimize.trainer import TrainedRun, train_fold
from thalweg._training.progress import Log, Observer
from thalweg._wording import counted

USUAL_FOLDS = 5
_PERIODS, _CHECKS = 7, 3  # that the training rows are cut into after the first, and of those, the latest
_CHECKED_ROWS, _FEWEST_CHECKED = 20_000, 10


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """What `cross_validate` found. Rows are in X's order.

    A row that no fold predicted, since it has no weight or is among the earliest, has None or NaN.
    """

    scores: list[float]  # each fold's accuracy, precision at 1 or R²
    _outputs: Floats
    _targets: Targets
    _fingerprints: NDArray[np.uint64]
    _rule: DecisionRule | None

    @property
    def probabilities(self) -> Floats | None:
        """A column for each class, in sorted order. A regression has none."""
        task = self._targets.labels.task
        return None if task == "regression" else class_probabilities(self._outputs, task)

    @property
    def predictions(self) -> Any:
        labels, missing = self._targets.labels, np.isnan(self._outputs[:, 0])
        predictions = as_labels(labels, choose(labels.task, self._outputs, self._rule))
        if labels.task in ("binary", "multiclass") and missing.any():
            return np.where(missing, None, predictions.astype(object))
        if labels.form == "lists":
            return [None if gap else own for gap, own in zip(missing, predictions, strict=True)]
        return predictions

    @cached_property
    def suspects(self) -> list[dict[str, Any]]:
        """Records with `row` (from 0), `label` and `suggestion`, the likeliest mislabelled first."""
        return find_suspects(self._targets.labels, self._outputs, self._targets.y)

    def __repr__(self) -> str:
        return f"Folds(scores=[{', '.join(f'{score:.4f}' for score in self.scores)}])"


def as_folds(run: TrainedRun, held: HeldOut) -> Folds:
    data = run.dataset
    outputs = np.full(data.targets.y.shape, np.nan)
    outputs[held.rows] = run.problem.recipe.objective.output(held.logits)
    return Folds(
        held.fold_scores(data, outputs[held.rows]),
        outputs,
        data.targets,
        data.fingerprints,
        costs_rule(data),
    )


def fold_splits(data: Dataset) -> list[Split]:
    """The folds that the options call for, if any. Duplicates and groups stay in one.

    With times, a fold is predicted from the rows before it. A precision is promised on given validation rows,
    or on those of a sample, which are many. A continued model is scored only on rows that are new to it.
    """
    options, usable = data.options, data.targets.counted()
    sampled = (data.total_rows or 0) > len(usable)
    count = options.folds or USUAL_FOLDS * bool(
        options.effort or (options.precision and data.X_val is None and not sampled)
    )
    if not count or options.tuning:
        return []
    fold, new = np.full(len(usable), -1), usable & data.new if data.start and data.new is not None else usable
    if data.times is not None:
        fold[new] = time_folds(data.times[new], count)
        starts = (data.times[fold == own].min(initial=np.inf) for own in range(count))
        splits = [Split(usable & (data.times < start), fold == own) for own, start in enumerate(starts)]
    else:
        fold = deal_folds(
            data.fingerprints, data.targets.strata(), usable, count, data.options.seed, data.groups
        )
        splits = [Split(usable & (fold != own), new & (fold == own)) for own in range(count)]
    usable_splits = [split for split in splits if split.training.any() and split.validation.any()]
    if len(usable_splits) < count and options.folds:
        what = "times" if data.times is not None else "rows" if data.groups is None else "groups"
        raise InputError(f"There are too few distinct {what} for {count} folds. Ask for fewer.")
    return usable_splits


def out_of_fold(source: DataSource, run: TrainedRun, splits: list[Split], log: Log) -> HeldOut:
    if (run.dataset.total_rows or 0) > len(run.dataset.rows):
        log.note(
            Message(f"The folds are of a sample of {len(run.dataset.rows):,} rows, which fits in memory.")
        )
    log.observer.stage("Folds")
    return _predict_folds(source, run, splits, log)


def rolling_checks(source: DataSource, run: TrainedRun, log: Log) -> HeldOut | None:
    """For a regression in time: the periods before the held-out one, each predicted from the rows before it.

    They show how far the errors of one period can exceed another's. Each has a single member, and at most a
    sample of the rows, so that together they take about as long as the run did.
    """
    data = run.dataset
    if data.times is None or not data.regression or data.start or not data.split.validation.any():
        return None
    kept = (
        np.random.default_rng([data.options.seed, 7]).random(len(data.rows)) < _CHECKED_ROWS / data.rows.sum()
    )
    usable, period = data.rows & kept, np.full(len(data.rows), -1)
    period[usable] = time_folds(data.times[usable], _PERIODS)
    splits = [Split(usable & (period < own), period == own) for own in range(_PERIODS - _CHECKS, _PERIODS)]
    splits = [own for own in splits if min(own.training.sum(), own.validation.sum()) >= _FEWEST_CHECKED]
    if not splits:
        return None
    log.observer.stage("Checking")
    single = replace(run.problem, recipe=replace(run.problem.recipe, members=1))
    return _predict_folds(source, replace(run, problem=single), splits, log)


def _predict_folds(source: DataSource, run: TrainedRun, splits: list[Split], log: Log) -> HeldOut:
    data = run.dataset
    log.observer.advance(0, len(splits), "")
    task, parts = partial(_predict_fold, replace(run, runner=None, path=None)), []
    for part in source.map(task, splits, data.options.threads):
        parts.append(part)
        log.observer.advance(len(parts), len(splits), f"{len(parts)} of {counted(len(splits), 'fold')}")
    logits, unknown, learned = zip(*parts, strict=True)
    rows = np.concatenate([np.flatnonzero(split.validation) for split in splits])
    order, targets = np.argsort(rows), data.targets
    weight = None if targets.row_weight is None else targets.row_weight[rows[order]]
    fields = np.concatenate(logits)[order], targets.y[rows[order]], weight, np.concatenate(unknown)[order]
    return HeldOut(
        data.X,
        rows[order],
        *fields,
        np.array(learned),
        tuple(split.validation[rows[order]] for split in splits),
    )


def _predict_fold(run: TrainedRun, split: Split, threads: int, observer: Observer) -> tuple[Floats, ...]:
    data, log, rows = run.dataset, Log(observer, Row), np.flatnonzero(split.validation)
    fold = train_fold(DataSource(data.X, None, data.regression), run, split, threads, log)
    logits, unknown = finished(run, threads, fold), unknown_terms(fold.dataset.encoder, data.X, rows)
    return logits(fold.dataset.examples.x[rows]), unknown, learned_logits(logits, fold.dataset)
