"""What a model says of its own training: what was chosen and why, the curves, and the held-out score."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from thalweg._training import loop
from thalweg._training.calibration import Judge
from thalweg._training.loop import Descent
from thalweg._training.material import Material, Study
from thalweg._training.options import Options
from thalweg._training.problem import Problem
from thalweg._training.rate import Race
from thalweg._training.recipe import Traits

_METRICS = {"regression": "r2", "multilabel": "precision_at_1"}
_OPTIMIZERS = {
    "hybrid": "Adagrad gives each word its own pace, and Adam steps the layers above",
    "adam": "it suits inputs that every row has",
    "sgd": "the textbook's plain descent",
}


@dataclass(frozen=True)
class Account:
    options: Options
    study: Study
    material: Material
    traits: Traits
    problem: Problem
    race: Race | None
    descent: Descent
    refitted: bool = False

    @property
    def sharpness(self) -> float:
        return self.descent.best.sharpness if self.descent.best else 1.0

    def describe(self) -> tuple[dict[str, Any], dict[str, list[Any]], dict[str, Any]]:
        """A model's recipe, history and summary."""
        return self._recipe(), self._history(), self._summary()

    def _recipe(self) -> dict[str, Any]:
        options, recipe, encoder = self.options, self.problem.recipe, self.material.encoder
        raw = encoder.matrix is not None and encoder.matrix.form == "raw"
        roles = {column.name: column.role for column in encoder.columns}
        held = int(self.study.held.sum())
        return asdict(recipe) | {
            "hidden": tuple(width * recipe.members for width in recipe.hidden),
            "learning_rate": self.descent.rate,
            "batch_size": "full" if self._full_batch else recipe.batch_size,
            "epochs": self.descent.epoch,
            "best_epoch": self.descent.best_epoch,
            "validation_fraction": held
            and (options.validation_fraction or round(held / len(self.study.held), 4)),
            "roles": "raw" if raw else roles,
            "embedding": options.embedding,
            "calibration": self.sharpness,
            "refitted": self.refitted,
            "reasons": self._reasons(),
        }

    @property
    def _full_batch(self) -> bool:
        return self.options.batch_size == "full" or (
            self.options.batch_size is None and self.options.textbook
        )

    def _reasons(self) -> dict[str, str]:
        options, recipe, descent, reasons = self.options, self.problem.recipe, self.descent, {}
        if options.optimizer is None:
            reasons["optimizer"] = _OPTIMIZERS[recipe.optimizer]
        if self.race:
            reasons["learning_rate"] = self.race.reason
            if descent.rate != self.race.rate:
                what = "started again" if descent.restarts else "rolled back"
                reasons["learning_rate"] = (
                    f"the run turned at {self.race.rate:g} and {what}, though {self.race.reason}"
                )
        if options.batch_size is None:
            reasons["batch_size"] = (
                "every row, each step" if self._full_batch else f"for {self.traits.rows:,} rows"
            )
        if options.epochs is None and recipe.patience:
            ending = (
                "the held-out loss had stopped falling"
                if descent.outcome == "stopped"
                else "the limit for data of this size"
            )
            reasons["epochs"] = f"{ending}; the best was epoch {descent.best_epoch}"
        elif options.epochs is None:
            reasons["epochs"] = f"usual for {self.traits.rows:,} rows, with no early stopping"
        if recipe.members > 1:
            shape = ",".join(map(str, recipe.hidden))
            reasons["hidden"] = f"{recipe.members} networks of {shape}, trained side by side and merged"
        if self.study.split_reason:
            refit = "; then trained again on all rows" * self.refitted
            reasons["validation_fraction"] = self.study.split_reason + refit
        return reasons

    def _history(self) -> dict[str, list[Any]]:
        history, scale = dict(self.descent.history), self.material.scale
        with np.errstate(over="ignore"):
            unit = float(np.mean(scale.spread**2)) if scale else 1.0
        for name in ("loss", "validation_loss"):
            history[name] = [None if loss is None else float(loss * unit) for loss in history[name]]
        return history

    def _summary(self) -> dict[str, Any]:
        material, problem, race, scale = self.material, self.problem, self.race, self.material.scale
        summary: dict[str, Any] = {
            "kind": self.traits.kind,
            "metric": _METRICS.get(material.labels.task, "accuracy"),
            "score": None,
            "baseline": None,
            "rows": self.traits.rows + int(self.study.held.sum()),
            "held_out_rows": len(material.held) if material.held else 0,
            "notes": list(self.study.notes),
            "outcome": self.descent.outcome or "interrupted",
            "rollbacks": list(self.descent.rollbacks),
            "layer_gradients": list(self.descent.layer_gradients),
            "scale": scale and scale.stored(),
            "race": race and {"steps": race.steps, "limit": _finite(race.limit), "laps": _laps(race)},
        }
        if material.held:
            # Classes' weights steer the descent, but the score counts each row as the caller weighed it.
            plain = replace(material.held, weight=material.held_row_weight)
            judge = Judge(problem.network.head, plain, problem.centre, calibrate=False)
            z = loop.held_out_sums(self.descent.result(), problem)
            summary["score"] = judge.score(problem.centre + self.sharpness * (z - problem.centre))
            summary["baseline"] = judge.baseline()
        return summary


def _laps(race: Race) -> list[list[float | None]]:
    return [[rate, _finite(loss)] for rate, loss in race.laps.items()]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
