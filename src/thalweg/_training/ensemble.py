"""`effort="thorough"`: unlike networks, weighed by their out-of-fold loss and mixed in one ensemble."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._interrupts import Interrupted
from thalweg._model.ensemble import Ensemble
from thalweg._model.model import Model
from thalweg._training.cross_validation import out_of_fold
from thalweg._training.data.dataset import Split
from thalweg._training.data.source import DataSource
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.members import ensemble_of, mixture
from thalweg._training.finalise.summary import fitted_recipe
from thalweg._training.finalise.trust import with_score, with_trust
from thalweg._training.held_out import HeldOut, labelled_validation, predict_validation
from thalweg._training.optimize.trainer import TrainedRun, retrain, train
from thalweg._training.progress import Log
from thalweg._training.result import FitResult
from thalweg._wording import counted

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
        raise Interrupted(_merged_model(candidates, *_select(candidates), [], log)) from None

    labelled = labelled_validation(chosen[0].run, log) if data.options.for_report else None
    if labelled:
        labelled = replace(labelled, model=replace(labelled.model, ensemble=_ensemble(chosen, shares, [])))
    validation = _mixed([predict_validation(own.run) for own in chosen], shares)
    model = with_score(_merged_model(candidates, chosen, shares, refits, log), data, validation)
    final, held_out = (refits or [chosen[0].run])[0].dataset, _mixed([own.held_out for own in chosen], shares)
    return FitResult(with_trust(model, final, held_out, log), labelled)


def _select(candidates: list[_Candidate]) -> tuple[list[_Candidate], NDArray[np.float64]]:
    """Those with a share of the logits, the largest first. Each pick is the one that lowers the loss most.

    The first gives the model its history, so it is one that was trained on the real rows.
    """
    taught = np.array([bool(own.run.problem.recipe.tree_rows) for own in candidates])
    held, dataset = candidates[0].held_out, candidates[0].run.dataset
    weight, y = dataset.targets.weight, held.y.toarray()
    objective = fitted_recipe(candidates[0].run, None).objective
    picks, total = np.zeros(len(candidates)), np.zeros_like(held.logits)
    for count in range(1, _PICKS + 1):
        each = (objective.value((total + own.held_out.logits) / count, y) for own in candidates)
        means = [np.average(losses, 0, None if weight is None else weight[held.rows]) for losses in each]
        best = np.argmin(np.where(taught & (count == 1), np.inf, means))
        picks[best] += 1
        total += candidates[best].held_out.logits
    order = np.lexsort((-picks, taught, picks == 0))[: np.count_nonzero(picks)]
    return [candidates[place] for place in order], picks[order] / _PICKS


def _mixed(parts: list[Any], shares: NDArray[np.float64]) -> HeldOut | None:
    if not parts[0]:
        return None
    mixed = {
        name: np.average([getattr(own, name) for own in parts], 0, shares) for name in ("logits", "learned")
    }
    return replace(parts[0], **mixed)


def _ensemble(chosen: list[_Candidate], shares: NDArray[np.float64], refits: list[TrainedRun]) -> Ensemble:
    return mixture([ensemble_of(*runs) for runs in zip_longest((own.run for own in chosen), refits)], shares)


def _merged_model(
    candidates: list[_Candidate],
    chosen: list[_Candidate],
    shares: NDArray[np.float64],
    refits: list[TrainedRun],
    log: Log,
) -> Model:
    """Its history and recipe are those of the candidate with the largest share."""
    model = finalise(chosen[0].run, log, refits[0] if refits else None, _ensemble(chosen, shares, refits))
    members = sum(own.run.problem.recipe.members for own in chosen)
    mix = ", ".join(f"{share:.0%} {own.name}" for own, share in zip(chosen, shares, strict=True))
    rates = [f"{rate:g}" for rate in sorted({own.run.state.rate for own in candidates})]
    tried = f"{counted(len(candidates), 'candidate')} ran, at the rate{'s' * (len(rates) > 1)} "
    tried += ", ".join(rates)
    reasons = model.recipe.reasons | {
        "hidden": f"{members} networks, weighed by their out-of-fold loss: {mix}",
        "effort": f"{tried}; the rate, epochs and curves are those of {chosen[0].name!r}, "
        "which has the largest share",
    }
    return replace(model, recipe=replace(model.recipe, members=members, reasons=reasons))
