"""A skewed target is trained on a log scale too, and the held-out error chooses between the two runs."""

from dataclasses import replace

import numpy as np

from thalweg._training.data.source import DataSource
from thalweg._training.finalise.summary import held_out_scores
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.optimize.trainer import TrainedRun, train
from thalweg._training.progress import Log

_SKEWED = 2.0  # an exponential distribution's skewness. Below it a log scale has not been seen to help
_MOST_ROWS = 200_000  # past which a second run is a long wait
_SHIFT_ROWS, _WIDEST_SHIFT = 20_000, 8.0


def on_better_scale(
    source: DataSource, run: TrainedRun, log: Log, checkpoint: Checkpoint | None = None
) -> TrainedRun:
    """`run`, or one on a log scale whose error in the target's own units is lower."""
    if not _is_worth_trying(run):
        return run
    other = _keeping_the_mean(train(source, run.dataset.on_log_scale(), log, checkpoint, "Log scale"))
    return other if held_out_scores(other)["loss"] < held_out_scores(run)["loss"] else run


def _is_worth_trying(run: TrainedRun) -> bool:
    """The way back is a layer of ReLUs, so it is added only where a floor at zero would be."""
    dataset, traits = run.dataset, run.dataset.traits
    ours = run.rate and run.problem.recipe.patience and not dataset.start
    if not (ours and traits.floor and traits.outputs == 1 and traits.rows <= _MOST_ROWS):
        return False
    return bool(np.mean(dataset.examples.y.toarray()[dataset.rows] ** 3) > _SKEWED)


def _keeping_the_mean(run: TrainedRun) -> TrainedRun:
    """With the shift at which the training rows' predictions have their targets' mean, found by bisection."""
    problem, scale = run.problem, run.dataset.scale
    assert scale
    assert scale.log
    rows = problem.examples.take(problem.spread(_SHIFT_ROWS))
    z = np.mean([problem.network.forward(theta, rows.x)[0][-1] for theta in run.state.result()], axis=0)
    wanted, log = np.average(scale.undone(rows.y.toarray()), 0, rows.weight), scale.log
    for step in _WIDEST_SHIFT / 2 ** np.arange(1, 15):
        too_low = np.average(replace(scale, log=log).predicted(z), 0, rows.weight) < wanted
        log = replace(log, shift=log.shift + float(step if too_low else -step))
    return replace(run, dataset=replace(run.dataset, scale=replace(scale, log=log)))
