"""A fit whose encoder, held-out rows and rate come from a sample, and whose descent is over all rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from thalweg._encoding.labels import MAX_CLASSES
from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.feed import Feed
from thalweg._training.fit import Fit
from thalweg._training.material import Given, Material
from thalweg._training.options import Options
from thalweg._training.pilot import Pilot, Supply
from thalweg._training.problem import Problem
from thalweg._training.progress import Observer
from thalweg._training.runners import Runner

_HELD_OUT_ROWS = 10_000


class PilotedFit(Fit):
    """`runner_for` encodes all the rows with the feed that it is given, and returns their runner."""

    def __init__(
        self,
        supply: Supply,
        pilot: Pilot,
        options: Options,
        observer: Observer,
        checkpoint: Checkpoint | None,
        runner_for: Callable[[Feed, Problem], Runner],
    ) -> None:
        self.supply, self.sample, validation = supply.settle(pilot, observer)
        sample, regression = self.sample, self.supply.regression
        if not (regression or pilot.tracks_classes):
            raise InputError(
                f"The target has more than {MAX_CLASSES:,} classes, which is the limit. "
                "Merge rare classes or, to predict a number, use Regressor (--task regression)."
            )
        self.all_rows, self.size, self.runner_for = pilot.rows, pilot.size, runner_for
        self.sampled, self.asked = len(sample) < pilot.rows, options.validation_fraction
        self.caller, self.trained = observer, 0
        by_row = sample.groups is None and sample.times is None and not validation
        if self.asked is None and by_row and not options.textbook and pilot.rows > 4 * len(sample):
            # Rows are plentiful, so more of the sample can go to a steadier score.
            options = replace(options, validation_fraction=min(0.2, _HELD_OUT_ROWS / len(sample)))
        given = Given(
            sample.X, sample.y, regression, sample.sample_weight, groups=sample.groups, times=sample.times
        )
        placing = _Placing(observer, self._renumbered)
        super().__init__(replace(given, **validation), options, placing, checkpoint, self._runner, pilot.rows)

    def run(self) -> Model:
        try:
            with self.supply.counting(self.sample.ids):
                return super().run()
        finally:
            self.caller.trial = self.observer.trial
            if self.model:
                self._amend(self.model)

    def _runner(self, material: Material, problem: Problem) -> Runner:
        feed = Feed.of(self.supply, self.sample, material, self.options.class_weight, problem.recipe.shuffle)
        self.observer.stage("Encoding")
        runner = self.runner_for(feed, problem)
        self.observer.stage("Training")
        self.trained = runner.rows
        return runner

    def _identity(self, material: Material) -> dict[str, Any]:
        return super()._identity(material) | {"the data's size": self.size}

    def _renumbered(self, text: str) -> str:
        return self.supply.renumbered(text, self.sample.ids)

    def _amend(self, model: Model) -> None:
        """The account was written of the sample. Make it true of all the rows."""
        summary, recipe = model.summary, model.recipe
        summary |= {"rows": self.all_rows, "sample_rows": len(self.sample), "trained_rows": self.trained}
        summary["notes"] = [self._renumbered(text) for text in summary["notes"]]
        if self.sampled and recipe["validation_fraction"]:
            recipe["reasons"]["validation_fraction"] += f", from a sample of {len(self.sample):,} rows"
            if self.asked is None:
                recipe["validation_fraction"] = float(f"{1 - self.trained / self.all_rows:.2g}")


class _Placing(Observer):
    """Passes everything on, with the rows that notes name counted in the data and not in the sample."""

    def __init__(self, observer: Observer, renumbered: Callable[[str], str]) -> None:
        vars(self).update({name: getattr(observer, name) for name in vars(Observer) if name[0] != "_"})
        vars(self)["note"] = lambda text: observer.note(renumbered(text))
        vars(self)["warn"] = lambda text: observer.warn(renumbered(text))


def plan_legs(steps: int, most_steps: float, averaging: float) -> tuple[int, int]:
    """A runner's `legs` and `stride`, so that weights are averaged up to eight times an epoch."""
    averages = min(max(steps // 8, 1), 8) if averaging else 1
    stride = min(math.ceil(steps / max(most_steps, 1) / averages), steps // averages)
    return stride * averages, stride
