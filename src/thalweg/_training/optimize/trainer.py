"""Seeing a descent through, with progress, checkpoints, Ctrl-C and divergence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from thalweg._errors import DivergenceError, InputError
from thalweg._interrupts import Interrupted, deferred_interrupts
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._maths.table import Custom
from thalweg._model.recipe import Recipe
from thalweg._training.config import presets
from thalweg._training.config.resolve import resolve
from thalweg._training.data.dataset import Dataset, Split, encode
from thalweg._training.data.source import DataSource
from thalweg._training.optimize import loop
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.loop import TrainState
from thalweg._training.optimize.problem import Problem, set_up
from thalweg._training.optimize.rate import ChosenRate, choose_rate
from thalweg._training.optimize.runners import Runner
from thalweg._training.optimize.stability import stable_limit
from thalweg._training.optimize.surface import PathRecorder
from thalweg._training.progress import Log

_MOST_RESTARTS = 30


@dataclass(frozen=True, eq=False)
class TrainedRun:
    """A descent, with the rows that it was on and the state that it has reached."""

    dataset: Dataset
    problem: Problem
    state: TrainState
    rate: ChosenRate | None = None  # unless the caller set it, or it was inherited
    runner: Runner | None = None
    path: PathRecorder | None = None


def train(
    source: DataSource,
    dataset: Dataset,
    log: Log,
    checkpoint: Checkpoint | None = None,
    stage: str = "Training",
    after_epoch: Callable[[TrainedRun], None] | None = None,
) -> TrainedRun:
    """Settle the recipe and the rate, and descend. Ctrl-C raises `Interrupted`, with the run so far."""
    options, start, traits = dataset.options, dataset.start, dataset.traits
    recipe = start.recipe(options, traits, len(dataset.column_widths)) if start else resolve(options, traits)
    if options.shrinkage:
        recipe = options.shrinkage.recipe(recipe)
    state = None
    if checkpoint:
        dataset, recipe, state = checkpoint.restore(stage, dataset, recipe, log)
    problem, rate = _with_rate(dataset, set_up(dataset, recipe), log)
    begun = TrainedRun(dataset, problem, state or TrainState.begin(problem), rate)
    record_path = not ((start and start.incremental) or problem.network.sampling)
    return _descend(stage, source, begun, log, checkpoint, record_path, after_epoch)


def retrain(
    source: DataSource, run: TrainedRun, log: Log, checkpoint: Checkpoint | None = None
) -> TrainedRun:
    """The refit: a descent from the start on the held-out rows too, for as many epochs as were best."""
    first = run.dataset
    everything = replace(first.split, training=first.targets.counted(), validation=np.zeros_like(first.rows))
    dataset = encode(first, everything, log, first.balance)
    longer = _for_copies(first) if run.problem.recipe.patience else 1
    return _repeat(source, run, dataset, round(run.state.best_epoch * longer), log, checkpoint)


def _for_copies(data: Dataset) -> float:
    """How many times as long a table's regression should train, where many rows are copies of others.

    New rows will be copies as often, and the held-out rows, which never are, give no credit for remembering.
    Rows that are alike by chance differ in their targets. Probabilities would lose their calibration.
    """
    if not data.regression or data.traits.is_text or data.groups is not None or data.times is not None:
        return 1
    prints, y = data.fingerprints[data.rows], data.targets.y[np.flatnonzero(data.rows)].toarray()
    _, firsts, places = np.unique(prints, return_index=True, return_inverse=True)
    alike, unlike = len(y) - len(firsts), np.count_nonzero((y != y[firsts[places]]).any(axis=1))
    many = alike >= presets.MANY_COPIES * len(y) and unlike <= 0.1 * alike
    return min(1 + 10 * alike / len(y), presets.LONGEST_REFIT) if many else 1


def train_fold(source: DataSource, run: TrainedRun, split: Split, threads: int, log: Log) -> TrainedRun:
    """As `retrain`, on a fold's training rows. Where those are fewer, it takes a few more epochs."""
    first, epochs = run.dataset, run.state.best_epoch
    options = replace(first.options, threads=threads)
    data = replace(first, options=options, X_val=None, y_val=None, total_rows=None)
    dataset = encode(data, Split(split.training, np.zeros_like(split.training)), log)
    if data.options.epochs is None and not data.options.textbook:
        epochs = round(epochs * (first.traits.rows / dataset.traits.rows) ** 0.5)
    return _repeat(source, run, dataset, epochs, log)


def _repeat(
    source: DataSource, run: TrainedRun, dataset: Dataset, epochs: int, log: Log,
    checkpoint: Checkpoint | None = None,
) -> TrainedRun:  # fmt: skip
    recipe, state = replace(run.problem.recipe, epochs=epochs, patience=0, learning_rate=run.state.rate), None
    if dataset.options.batch_size == "full":
        recipe = replace(recipe, batch_size=dataset.traits.rows)
    if checkpoint:
        dataset, recipe, state = checkpoint.restore("Refitting", dataset, recipe, log)
    problem = set_up(dataset, recipe)
    begun = TrainedRun(dataset, problem, state or TrainState.begin(problem))
    return _descend("Refitting", source, begun, log, checkpoint)


def initialise(dataset: Dataset, log: Log) -> TrainedRun:
    """A run that has taken no step, for rows that are only the first of many.

    They may not show the classes' true shares, so biases start level and are free to move.
    """
    recipe: Recipe = replace(resolve(dataset.options, dataset.traits), fixed_biases=False)
    problem, rate = _with_rate(
        dataset, set_up(dataset, recipe, level=dataset.labels.task != "regression"), log
    )
    return TrainedRun(dataset, problem, replace(TrainState.begin(problem), outcome="finished"), rate)


def _with_rate(dataset: Dataset, problem: Problem, log: Log) -> tuple[Problem, ChosenRate | None]:
    options = dataset.options
    if options.learning_rate is not None or dataset.start:
        return problem, None
    if not problem.recipe.epochs:  # a later partial_fit takes its steps at this rate
        rate = choose_rate(replace(problem, recipe=replace(problem.recipe, epochs=30)), usual_is_good=False)
        return replace(problem, recipe=replace(problem.recipe, learning_rate=rate.rate)), rate
    log.observer.stage("Tuning")
    ours = options.optimizer is None and options.init is None and options.activation is None
    chosen = choose_rate(problem, usual_is_good=ours and dataset.traits.scaled and not options.textbook)
    return replace(problem, recipe=replace(problem.recipe, learning_rate=chosen.rate)), chosen


def _descend(
    stage: str,
    source: DataSource,
    run: TrainedRun,
    log: Log,
    checkpoint: Checkpoint | None,
    record_path: bool = False,
    after_epoch: Callable[[TrainedRun], None] | None = None,
) -> TrainedRun:
    """Carry `run` to its end.

    At a rate of our choosing, a run that diverges rolls back or, if the rate is constant, starts again.
    """
    data, problem = run.dataset, run.problem
    rate_is_ours = data.options.learning_rate is None
    restarts = rate_is_ours and problem.recipe.textbook and not data.start
    runner = source.runner(run.dataset, problem, log.observer)
    if checkpoint and runner.read:
        checkpoint.check_rows(runner.read.checksum)
    unit = run.dataset.loss_unit
    log.observer.stage(stage)
    epochs = run.state.epoch  # that have been looked at

    def after_chunk(state: TrainState) -> bool:
        nonlocal epochs
        if run.path:
            run.path.follow(state)
        if state.epoch > epochs and stage != "Refitting":
            epochs = state.epoch
            state.idle_units.append(problem.idle_shares(state.members[0].theta))
            if after_epoch:
                after_epoch(run)
        log.observer.advance(*_progress(state, problem.recipe, runner.chunks, unit))
        if checkpoint:
            checkpoint.save(stage, state, log, now=bool(signals))
        return bool(signals)

    for _ in range(_MOST_RESTARTS):
        run = replace(
            run, runner=runner, path=PathRecorder(problem, runner.chunks, run.state) if record_path else None
        )
        try:
            with deferred_interrupts(checkpoint is not None) as signals:
                loop.descend(run.state, problem, runner, rate_is_ours and not restarts, after_chunk)
        except KeyboardInterrupt:
            if all(np.isfinite(theta).all() for theta in run.state.result()):
                raise Interrupted(run) from None
            raise
        if not _diverged(run.state, problem, strict=restarts and run.state.outcome != loop.CALLED_OFF):
            return run
        if not rate_is_ours:
            break
        again = replace(TrainState.begin(problem), rate=run.state.rate / 2, restarts=run.state.restarts + 1)
        run, epochs = replace(run, state=again), 0
    start = problem.initial_state(0).theta
    if isinstance(problem.recipe.loss, Custom) and not np.isfinite(problem.sample_loss(start)):
        raise InputError(
            "The loss is not finite at the starting weights, so no rate can help. Its function must take "
            "any output without overflow, or the logarithm or root of a negative number."
        )
    raise DivergenceError(problem.recipe.learning_rate, _stable_rate(problem))


def _progress(state: TrainState, recipe: Recipe, chunks: int, unit: float) -> tuple[float, float, str]:
    """The epochs that are done, about how many there will be, and the latest losses in the target's units."""
    done = state.epoch + state.chunk / chunks
    expected = state.progress_epoch + max(recipe.patience, state.epoch // 3) + 1
    total = min(max(expected, done), recipe.epochs) if recipe.patience else recipe.epochs
    text = f"epoch {state.epoch}, loss {unit * state.history.loss[-1]:.4g}" if state.epoch else ""
    if state.epoch and (held := state.history.validation_loss[-1]) is not None:
        text += f", held-out loss {unit * held:.4g}"
    return done, done if state.outcome else total, text


def _diverged(state: TrainState, problem: Problem, strict: bool) -> bool:
    """Whether a finished run has blown up.

    Saturating units can keep a run that has blown up finite, so how it ended counts too. When `strict`, so
    does ending clearly above the lowest loss on the way.
    """
    if state.outcome == "diverged" or not state.epoch:
        return state.outcome == "diverged"
    losses, constant = state.history.loss, problem.constant_loss
    scale, last = state.ceiling / loop.BLOWN_UP, problem.sample_loss(state.result()[0])
    if not last <= 10 * scale or (max(losses) > 100 * scale and min(last, losses[-1]) > 0.9 * constant):
        return True
    noise = 0.02 if problem.recipe.batch_size >= len(problem.rows) else 0.2
    return (
        strict
        and max(losses[-2:]) > min(losses[:-1] or losses) + noise * constant
        and losses[-1] > min(losses)
    )


def _stable_rate(problem: Problem) -> float:
    """A rate to suggest: the limit at the start or, if the loss only steepened later, a search's choice."""
    rate, limit = problem.recipe.learning_rate, stable_limit(problem, problem.initial_state(0))
    holds = limit < rate and not OPTIMIZERS[problem.recipe.optimizer].step
    return limit if holds else min(choose_rate(problem, usual_is_good=False).rate, rate / 2)
