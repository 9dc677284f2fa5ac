"""Showing a run to the caller's callback after each epoch, and ending it there if asked."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from thalweg._model.model import Model
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.rule import with_rule_alone
from thalweg._training.optimize import loop
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Callback, Log, Silent


def call_back(callback: Callback, log: Log, run: TrainedRun) -> None:
    """The model is made only if it is asked for, which may be after the run has moved on."""
    state = run.state
    then = replace(state, kept=[theta.copy() for theta in state.current()], outcome="")
    loss = state.history.loss[-1] * run.dataset.loss_unit
    if callback(state.epoch, loss, partial(_model, replace(run, state=then, path=None), log)):
        state.kept, state.outcome = then.kept, loop.CALLED_OFF
        _as_best(run)


def _as_best(run: TrainedRun) -> None:
    """Make the latest epoch the one that the model is of, whether or not an earlier one did better."""
    state = run.state
    if state.best_epoch != state.epoch:
        state.best = loop.validate(state.kept, run.problem, state.inverse_temperature)
        state.best_epoch = state.epoch


def _model(run: TrainedRun, log: Log) -> Model:
    state = run.state
    state.history = deepcopy(state.history)
    for series in vars(state.history).values():
        del series[state.epoch :]
    state.layer_gradients, state.idle_units = (
        state.layer_gradients[: state.epoch],
        state.idle_units[: state.epoch],
    )
    _as_best(run)
    quiet = Log(Silent(), log.locate)
    return with_rule_alone(finalise(run, quiet), run.dataset, quiet)
