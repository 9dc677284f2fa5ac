"""`effort="thorough"`: unlike networks, weighed by their out-of-fold loss and merged into one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from thalweg._interrupts import Interrupted
from thalweg._model.model import Model
from thalweg._training.cross_validation import out_of_fold
from thalweg._training.data.dataset import Split
from thalweg._training.data.source import DataSource
from thalweg._training.finalise import layers
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.summary import fitted_recipe
from thalweg._training.finalise.trust import with_score, with_trust
from thalweg._training.held_out import HeldOut, labelled_validation, predict_validation
from thalweg._training.optimize.trainer import TrainedRun, retrain, train
from thalweg._training.progress import Log
from thalweg._training.result import FitResult

_PICKS = 12  # of greedy selection, with replacement. Few keep it from fitting the folds' noise


@dataclass(frozen=True)
class _Candidate:
    name: str
    run: TrainedRun
    held_out: HeldOut


def train_ensemble(source: DataSource, first: TrainedRun, folds: list[Split], log: Log) -> FitResult:
    """Ctrl-C raises `Interrupted`, with a model of the candidates that have been through their folds."""
    data = first.dataset
    variations = data.variations()
    candidates: list[_Candidate] = []
    try:
        for number, (name, varied) in enumerate(variations.items()):
            part = log.within(f"{number + 1} of {len(variations)}, {name}")
            reseeded = replace(data.options, seed=data.options.seed + 64 * number)
            run = train(source, replace(varied, options=reseeded), part) if number else first
            candidates.append(_Candidate(name, run, out_of_fold(source, run, folds, part)))
        chosen, shares = _select(candidates)
        refits = [retrain(source, own.run, log.within(own.name)) for own in chosen if data.split.refit]
    except KeyboardInterrupt:
        if not candidates:
            raise KeyboardInterrupt from None
        raise Interrupted(_merged_model(*_select(candidates), [], log)) from None

    labelled = labelled_validation(chosen[0].run, log) if data.options.for_report else None
    if labelled:
        weights, biases = _merged_layers(chosen, shares, [])
        labelled = replace(labelled, model=replace(labelled.model, weights=weights, biases=biases))
    validation = _mixed([predict_validation(own.run) for own in chosen], shares)
    model = with_score(_merged_model(chosen, shares, refits, log), data, validation)
    return FitResult(with_trust(model, data, _mixed([own.held_out for own in chosen], shares), log), labelled)


def _select(candidates: list[_Candidate]) -> tuple[list[_Candidate], NDArray[np.float64]]:
    """Those with a share of the logits, the largest first. Each pick is the one that lowers the loss most."""
    held, dataset = candidates[0].held_out, candidates[0].run.dataset
    weight, y = dataset.targets.weight, held.y.toarray()
    objective = fitted_recipe(candidates[0].run, None).objective
    picks, total = np.zeros(len(candidates)), np.zeros_like(held.logits)
    for count in range(1, _PICKS + 1):
        each = (objective.value((total + own.held_out.logits) / count, y) for own in candidates)
        best = np.argmin(
            [np.average(losses, 0, None if weight is None else weight[held.rows]) for losses in each]
        )
        picks[best] += 1
        total += candidates[best].held_out.logits
    order = np.argsort(-picks, kind="stable")[: np.count_nonzero(picks)]
    return [candidates[place] for place in order], picks[order] / _PICKS


def _mixed(parts: list[Any], shares: NDArray[np.float64]) -> HeldOut | None:
    return parts[0] and replace(parts[0], logits=np.average([own.logits for own in parts], 0, shares))


def _merged_layers(
    chosen: list[_Candidate], shares: NDArray[np.float64], refits: list[TrainedRun]
) -> layers.Layers:
    """One wider network, whose logits are the weighted mean of the candidates'."""
    finals, networks = refits or [own.run for own in chosen], []
    for own, final in zip(chosen, finals, strict=True):
        networks.append(layers.merged(final.problem.network, final.state.result()))
        layers.fold_calibration(networks[-1], final.problem.centre, own.run.state.inverse_temperature)
    (*lower, last), (*lower_biases, last_biases) = (
        zip(*part, strict=True) for part in zip(*networks, strict=True)
    )
    weights = [block_diag(*ws) if layer else np.hstack(ws) for layer, ws in enumerate(lower)]
    weighed = [w * w.dtype.type(share) for w, share in zip(last, shares, strict=True)]
    weights.append(np.vstack(weighed) if lower else sum(weighed[1:], weighed[0]))
    merged = weights, [*map(np.concatenate, lower_biases), np.average(last_biases, 0, shares)]
    if scale := finals[0].dataset.scale:
        layers.fold_scale(merged, scale, finals[0].problem.recipe.output_activation)
    if finals[0].dataset.traits.is_text and weights[0].dtype == np.float32 and lower:
        layers.round_to_bfloat16(weights[0])
    return merged


def _merged_model(
    chosen: list[_Candidate], shares: NDArray[np.float64], refits: list[TrainedRun], log: Log
) -> Model:
    """Its history and recipe are those of the candidate with the largest share."""
    weights, biases = _merged_layers(chosen, shares, refits)
    model = finalise(chosen[0].run, log, refits[0] if refits else None)
    members = sum(own.run.problem.recipe.members for own in chosen)
    mix = ", ".join(f"{share:.0%} {own.name}" for own, share in zip(chosen, shares, strict=True))
    reasons = model.recipe.reasons | {
        "hidden": f"{members} networks, weighed by their out-of-fold loss: {mix}"
    }
    recipe = replace(model.recipe, hidden=tuple(map(len, biases[:-1])), members=members, reasons=reasons)
    return replace(model, weights=weights, biases=biases, recipe=recipe)
