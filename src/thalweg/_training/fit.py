"""Training a model, from the caller's rows to one network."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from thalweg._compiled.threads import serial_blas
from thalweg._encoding.encoder import read_input
from thalweg._model.model import Model
from thalweg._training import finishing
from thalweg._training.account import Account
from thalweg._training.calibration import Judge
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.counting import count
from thalweg._training.loop import Descent
from thalweg._training.material import Given, Material, Study
from thalweg._training.options import Options
from thalweg._training.problem import Problem, constant_guess, starting_point
from thalweg._training.progress import Observer, Trial
from thalweg._training.rate import Race, choose_rate
from thalweg._training.recipe import Recipe, Traits, resolve
from thalweg._training.runners import MemoryRunner, Runner
from thalweg._training.stability import stable_limit
from thalweg._training.supervision import Supervisor

_STEPS_FOR_A_LIMIT = 50_000  # a shorter run at the caller's rate would be slowed by measuring the stable one


class Fit:
    """One training run. If Ctrl-C ends `run`, `model` is the best so far, or None before the first step.

    Rows that are not in memory train through `make_runner`. `given` is then a sample of them, which the
    encoder, the rate and the held-out score come from, and `rows` counts all that the runner will train on.
    """

    def __init__(
        self,
        given: Given,
        options: Options,
        observer: Observer,
        checkpoint: Checkpoint | None = None,
        make_runner: Callable[[Material, Problem], Runner] | None = None,
        rows: int | None = None,
    ) -> None:
        self.given, self.options, self.observer, self.checkpoint = given, options, observer, checkpoint
        self.make_runner, self.rows = make_runner, rows
        self.model: Model | None = None

    def run(self) -> Model:
        with serial_blas():
            self.model = self._run()
        return self.model

    def _run(self) -> Model:
        options, study = self.options, Study(self.given, self.options, self.observer)
        material = study.material()
        traits = replace(material.traits(), rows=self.rows) if self.rows else material.traits()
        problem = pose(material, resolve(options, traits), options)
        if self.checkpoint and self.checkpoint.resume != self.checkpoint.bind(self._identity(material)):
            study.note("There is no checkpoint to resume from, so training starts afresh.")
        problem, race = with_rate(problem, options, traits, self.observer)

        def make_runner(problem: Problem) -> Runner:
            return self.make_runner(material, problem) if self.make_runner else MemoryRunner(problem)

        def account(descent: Descent) -> Account:
            return Account(options, study, material, traits, problem, race, descent)

        def finish(told: Account, material: Material, problem: Problem, descent: Descent) -> Model:
            records = count(study, material, max(descent.epoch, 1), self.rows) | limit
            records |= supervisor.sketch.records() if supervisor.sketch else {}
            return replace(assemble(told, material, problem, descent), records=records)

        limit: dict[str, Any] = {}
        supervisor = Supervisor(self.observer, self.checkpoint, race is not None, make_runner)
        try:
            descent = supervisor.descend("Training", problem)
        except KeyboardInterrupt:
            if (so_far := supervisor.descent) and all(np.isfinite(theta).all() for theta in so_far.result()):
                self.model = finish(account(so_far), material, problem, so_far)
            raise
        repaid = (
            options.textbook or self.observer.wants_trial or descent.states[0].steps >= _STEPS_FOR_A_LIMIT
        )
        if race is None and repaid:
            with np.errstate(all="ignore"):
                limit["final_limit"] = np.array([stable_limit(problem, descent.states[0], products=10)])
        if self.make_runner or not study.refits:
            model = finish(account(descent), material, problem, descent)
            if self.observer.wants_trial and material.held:
                self.observer.trial = _trial(model, study, material)
            return model

        told = account(descent)
        if self.observer.wants_trial:
            # Finishing rounds weights in place, and the descent's own are still needed.
            spare = replace(descent, kept=[theta.copy() for theta in descent.result()])
            self.observer.trial = _trial(finish(told, material, problem, spare), study, material)
        try:
            whole = study.material(all_rows=True)
            recipe = replace(
                problem.recipe, epochs=descent.best_epoch, patience=0, learning_rate=descent.rate
            )
            if options.batch_size == "full":
                recipe = replace(recipe, batch_size=int(whole.rows.sum()))
            again = pose(whole, recipe, options)
            refit = supervisor.descend("Refitting", again)
        except KeyboardInterrupt:
            self.model = finish(told, material, problem, descent)
            raise
        return finish(replace(told, refitted=True), whole, again, refit)

    def _identity(self, material: Material) -> dict[str, Any]:
        """What a resumed run must share with the one that wrote the checkpoint."""
        digest = hashlib.blake2b(repr((material.labels.classes, self.rows)).encode())
        for examples in filter(None, (material.examples, material.held)):
            parts: list[Any] = [examples.x, examples.y, examples.weight, material.rows]
            for part in parts:
                arrays = (part.indptr, part.indices, part.data) if sparse.issparse(part) else (part,)
                for array in arrays if part is not None else ():
                    digest.update(np.ascontiguousarray(array).data)
        settings = {name: repr(value) for name, value in asdict(self.options).items() if name != "threads"}
        return settings | {"the data": digest.hexdigest()}


def _trial(model: Model, study: Study, material: Material) -> Trial:
    model = replace(model, encoder=material.encoder)  # which remembers these rows' vectors, if it has any
    given, held = study.given, np.flatnonzero(study.held)
    if given.X_val is not None:
        return Trial(model, given.X_val, given.y_val, held_out=True)
    X, y = read_input(given.X), model.labels.decode(study.targets.y[held].toarray())
    return Trial(model, X.take(held) if isinstance(X, pa.Table) else X[held], y, held_out=True)


def pose(material: Material, recipe: Recipe, options: Options, level: bool = False) -> Problem:
    """The descent that `recipe` describes on `material`. If `level`, it starts by favouring no class."""
    examples, head, rows = material.examples, material.labels.head, np.flatnonzero(material.rows)
    network = recipe.network(material.encoder.n_inputs, material.labels.outputs, head)
    centre = constant_guess(head, examples, material.rows)
    sample = examples.x[rows[:: len(rows) // 256 + 1]]
    start = starting_point(
        recipe, network, sample, centre * (not level), options.init, material.traits().kind
    )
    judge = (
        None
        if material.held is None
        else Judge(head, material.held, centre, calibrate=material.steers and not recipe.textbook)
    )
    return Problem(recipe, network, examples, rows, centre, start, judge, options.threads)


def with_rate(
    problem: Problem, options: Options, traits: Traits, observer: Observer
) -> tuple[Problem, Race | None]:
    """The problem with its rate settled, and the race that did so unless the caller had."""
    if options.learning_rate is not None:
        return problem, None
    observer.stage("Racing")
    ours = options.optimizer is None and options.init is None and options.activation is None
    race = choose_rate(problem, usual_is_good=ours and traits.scaled and not options.textbook)
    return replace(problem, recipe=replace(problem.recipe, learning_rate=race.rate)), race


def assemble(account: Account, material: Material, problem: Problem, descent: Descent) -> Model:
    """The model of `descent`'s weights. After a refit, `account` is of the run that had held-out rows."""
    recipe, described = problem.recipe, account.describe()
    layers = finishing.merged(problem.network, descent.result())
    finishing.fold_calibration(layers, problem.centre, account.sharpness)
    if material.scale:
        finishing.fold_scale(layers, material.scale)
    weights, biases = layers
    wordy = account.traits.kind in ("text", "mixed") and account.traits.scaled
    if wordy and weights[0].dtype == np.float32 and not recipe.textbook and recipe.init != "given":
        finishing.shorten(weights[0], problem.threads)
    encoder = material.encoder.forgetful()
    return Model(encoder, material.labels, recipe.activation, weights, biases, *described)
