"""What a model says of its own training: what was chosen and why, the curves, and the held-out score."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from thalweg import __version__
from thalweg._maths.custom import named_loss
from thalweg._maths.losses import LOSSES
from thalweg._maths.table import Custom
from thalweg._model.recipe import FittedRecipe
from thalweg._model.summary import History, TrainingSummary
from thalweg._targets.scale import TargetScale
from thalweg._training.config import presets
from thalweg._training.optimize import loop
from thalweg._training.optimize.stability import stable_limit
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.optimize.validation import Validator
from thalweg._training.progress import Log

_METRICS: dict[str, Any] = {"regression": "r2", "multilabel": "precision_at_1"}
_STEPS_FOR_A_LIMIT = 50_000  # a shorter run at the caller's rate would be slowed by measuring the stable one


def fitted_recipe(run: TrainedRun, refit: TrainedRun | None) -> FittedRecipe:
    scale, refitted = (refit or run).dataset.scale, bool(refit)
    dataset, recipe, state, options = run.dataset, run.problem.recipe, run.state, run.dataset.options
    held, total = int(dataset.split.validation.sum()), dataset.total_rows
    true = dataset.split.training & ~dataset.teacher.pile if dataset.teacher else dataset.split.training
    fraction = held and round(held / (held + int(true.sum())), 4)
    if total and total > len(dataset.rows):
        fraction = float(f"{1 - _trained_rows(run) / total:.2g}")
    outcome: dict[str, Any] = {
        "learning_rate": state.rate,
        "batch_size": "full" if _is_full_batch(run) else recipe.batch_size,
        "epochs": state.epoch,
    }
    if isinstance(recipe.loss, Custom):  # in the target's units again
        outcome["loss"] = named_loss(recipe.loss.given)
    if scale and recipe.loss == "huber":
        outcome["huber_delta"] = tuple(scale.spread.tolist())
    return FittedRecipe(
        **(vars(recipe) | outcome),
        best_epoch=state.best_epoch,
        validation_fraction=(options.validation_fraction or fraction) if held else 0.0,
        roles={c.name: c.role for c in dataset.encoder.columns} if dataset.traits.scaled else "raw",
        embedding=dataset.start.model.recipe.embedding if dataset.start else options.embedding,
        embedding_prompt=dataset.encoder.embedding.source.prompt if dataset.encoder.embedding else None,
        effort="thorough" if options.effort else None,
        calibration=state.inverse_temperature,
        refitted=refitted,
        reasons=_reasons(run, refitted),
    )


def _trained_rows(run: TrainedRun) -> int:
    """How many of the caller's rows each epoch went through."""
    if not run.runner:
        return 0
    return run.runner.read.rows if run.runner.read else int(run.dataset.rows.sum())


def _is_full_batch(run: TrainedRun) -> bool:
    options = run.dataset.options
    return options.batch_size == "full" or (options.batch_size is None and options.textbook)


def _reasons(run: TrainedRun, refitted: bool) -> dict[str, str]:
    dataset, recipe, state, reasons = run.dataset, run.problem.recipe, run.state, {}
    options, traits = dataset.options, dataset.traits
    if options.optimizer is None:
        reasons["optimizer"] = presets.REASONS.get(recipe.optimizer, "")
    if run.rate:
        reasons["learning_rate"] = run.rate.reason
        if state.rate != run.rate.rate:
            what = "started again" if state.restarts else "rolled back"
            reasons["learning_rate"] = (
                f"the loss rose at {run.rate.rate:g} and the run {what}, though {run.rate.reason}"
            )
    elif dataset.start and options.learning_rate is None:
        reasons["learning_rate"] = "the earlier model's"
        if recipe.first_rate and state.rate != recipe.first_rate:
            reasons["learning_rate"] = (
                f"below the first run's {recipe.first_rate:g}, to keep what that learned"
            )
    if options.batch_size is None:
        reasons["batch_size"] = "every row, each step" if _is_full_batch(run) else f"for {traits.rows:,} rows"
    if state.outcome == loop.CALLED_OFF:
        reasons["epochs"] = "the callback stopped the run"
    elif options.epochs is None and recipe.patience:
        reasons["epochs"] = f"{_why_it_ended(state, recipe.patience)}; the best was epoch {state.best_epoch}"
    elif options.epochs is None:
        reasons["epochs"] = f"usual for {traits.rows:,} rows, with no early stopping"
    if recipe.members > 1:
        shape = ",".join(map(str, recipe.hidden))
        reasons["hidden"] = f"{recipe.members} networks of {shape}, trained side by side and averaged"
    if recipe.negatives:
        reasons["negatives"] = (
            f"of {traits.outputs:,} classes, a step computes its batch's own and {recipe.negatives} "
            "drawn at random, and moves them by Adagrad"
        )
    if recipe.gate_rate:
        reasons["gate_rate"] = "a gate on each column learns how much it matters"
    if recipe.linear_units:
        reasons["linear_units"] = "a linear path runs from the inputs to each output, as two ReLUs a layer"
    if traits.floor:
        floor = "the last layer holds predictions at zero or above, as the targets were"
        if dataset.scale and (log := dataset.scale.log):
            floor += ", and is the way back from the log scale"
            reasons["loss"] = (
                f"of log(1 + y / {log.offset:.3g}), which gave this skewed target a lower held-out error"
            )
        reasons["hidden"] = "; ".join(filter(None, [reasons.get("hidden"), floor]))
    if dataset.split.reason:
        sampled = traits.rows > len(dataset.rows) and dataset.split.validation.any()
        sample = f", from a sample of {len(dataset.rows):,} rows" * int(sampled)
        reasons["validation_fraction"] = (
            dataset.split.reason + sample + "; then trained again on all rows" * refitted
        )
    return reasons


def _why_it_ended(state: loop.TrainState, patience: int) -> str:
    """Early stopping also ends a run whose held-out loss still falls, if it falls too slowly."""
    if state.outcome != "stopped":
        return "the limit for data of this size" if state.outcome else "it was interrupted"
    if state.epoch - state.best_epoch >= patience:
        return "the held-out loss had stopped falling"
    since = max(state.progress_epoch, 1)
    then, best = (state.history.validation_loss[epoch - 1] or 0.0 for epoch in (since, state.best_epoch))
    if not then or best >= then:
        return "the held-out loss had stopped falling"
    return f"the held-out loss had fallen by only {100 * (then - best) / abs(then):.2g}% since epoch {since}"


def history(run: TrainedRun) -> History:
    """With a regression's losses in the target's units, or on the log scale that it was trained on."""
    recorded, unit = run.state.history, run.dataset.loss_unit
    held = [None if loss is None else loss * unit for loss in recorded.validation_loss]
    return replace(recorded, loss=[loss * unit for loss in recorded.loss], validation_loss=held)


def summarise(run: TrainedRun, log: Log) -> TrainingSummary:
    dataset, state = run.dataset, run.state
    total, trained = dataset.total_rows, _trained_rows(run)
    earlier = dataset.start.model.summary if dataset.start else None
    return TrainingSummary(
        kind=dataset.traits.kind,
        metric=_METRICS.get(dataset.labels.task, "accuracy"),
        **held_out_scores(run),
        rows=total or trained + int(dataset.split.validation.sum()),
        earlier_rows=dataset.earlier_rows,
        held_out_rows=len(dataset.validation or ()),
        notes=list(log.notes),
        version=__version__,
        outcome=state.outcome or "interrupted",
        rollbacks=list(state.rollbacks),
        layer_gradients=list(state.layer_gradients),
        idle_units=list(state.idle_units),
        loss_unit=run.dataset.loss_unit,
        rate_search=run.rate.search if run.rate else None,
        final_limit=_final_limit(run),
        parameters=dataset.options.parameters,
        sample_rows=total and len(dataset.rows),
        trained_rows=total and trained,
        teaching=dataset.teacher.record(dataset.rows) if dataset.teacher else None,
        earlier_teaching=(earlier.teaching or earlier.earlier_teaching) if earlier else None,
        cluster=getattr(run.runner, "usage", None),
    )


def held_out_scores(run: TrainedRun) -> dict[str, Any]:
    """Classes' weights steer the descent, but the score counts each row as the caller weighed it."""
    dataset, problem, weight = run.dataset, run.problem, run.dataset.targets.row_weight
    if not dataset.validation:
        return {"score": None, "baseline": None}
    held = dataset.split.validation
    plain = replace(dataset.validation, weight=weight[held] if weight is not None and held.any() else None)
    objective, scale, centre = problem.recipe.objective, dataset.scale, problem.centre
    z = centre + run.state.inverse_temperature * (
        loop.validation_logits(run.state.result(), problem) - centre
    )
    if scale and scale.log:
        trained, held_y = (scale.undone(own.y.toarray()) for own in (dataset.examples, plain))
        centre = np.average(
            trained, 0, dataset.rows * (1 if dataset.examples.weight is None else dataset.examples.weight)
        )
        # In units of the mean, to stay within float32.
        plain, z = replace(plain, y=sparse.csr_array(held_y / centre)), scale.predicted(z) / centre
        scale, centre = TargetScale(np.zeros(1), centre), np.ones(1)
    validator = Validator(objective, problem.regression, plain, centre, calibrate=False, scale=scale)
    guess = np.broadcast_to(centre, z.shape)
    with np.errstate(all="ignore"):
        unit = scale.spread ** LOSSES[objective.loss].degree if scale else 1.0
        loss, baseline_loss = (validator.loss(logits, unit) for logits in (z, guess))
    return {
        "score": validator.score(z),
        "baseline": validator.score(guess),
        "loss": loss,
        "baseline_loss": baseline_loss,
    }


def _final_limit(run: TrainedRun) -> float | None:
    """The stable rate where the run ended, if the caller set the rate and measuring it repays its time."""
    options, member = run.dataset.options, run.state.members[0]
    repaid = options.textbook or options.for_report or member.steps >= _STEPS_FOR_A_LIMIT
    if run.rate or run.dataset.start or "optimizer" in options.custom or not (repaid and run.state.outcome):
        return None
    with np.errstate(all="ignore"):
        return stable_limit(run.problem, member, products=10)
