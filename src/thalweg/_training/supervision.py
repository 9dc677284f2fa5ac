"""Seeing a descent through: progress, checkpoints, Ctrl-C, and what happens when it blows up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from thalweg._errors import DivergenceError
from thalweg._training import loop
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.loop import Descent
from thalweg._training.problem import Problem
from thalweg._training.progress import Observer
from thalweg._training.rate import choose_rate
from thalweg._training.runners import MemoryRunner, Runner
from thalweg._training.sketch import Sketch
from thalweg._training.stability import stable_limit

_MOST_RESTARTS = 30


@dataclass
class Supervisor:
    """`rate_is_ours` allows a run that turns to go on at a lower rate."""

    observer: Observer
    checkpoint: Checkpoint | None
    rate_is_ours: bool
    make_runner: Callable[[Problem], Runner] = MemoryRunner
    descent: Descent | None = None  # the latest, which after Ctrl-C holds the best weights so far
    sketch: Sketch | None = None  # of the first stage's path
    _interrupted: bool = False
    _sketching: bool = False

    def descend(self, stage: str, problem: Problem) -> Descent:
        """Run `problem` to its end, or on from where the checkpoint has this stage."""
        self.observer.stage(stage)
        constant = problem.recipe.textbook
        descent = self.checkpoint and self.checkpoint.descents.get(stage)
        runner, self._sketching = self.make_runner(problem), self.sketch is None
        for _ in range(_MOST_RESTARTS):
            self.descent = descent = descent or Descent.begin(problem)
            if self._sketching:
                self.sketch = Sketch(problem, runner.legs, descent)
            if self.checkpoint:
                self.checkpoint.descents[stage] = descent
            with self._ctrl_c_between_legs():
                loop.run(descent, problem, runner, self.rate_is_ours and not constant, self._after_leg)
            if not _went_wrong(descent, problem, strict=self.rate_is_ours and constant):
                return descent
            if not self.rate_is_ours:
                break
            # A rate that must stay constant cannot roll back, so the run starts again.
            descent = replace(Descent.begin(problem), rate=descent.rate / 2, restarts=descent.restarts + 1)
        self.descent = None
        raise DivergenceError(problem.recipe.learning_rate, _stable_rate(problem))

    def _after_leg(self, descent: Descent, problem: Problem, runner: Runner) -> None:
        if self.sketch and self._sketching:
            self.sketch.follow(descent)
        recipe, done = problem.recipe, descent.epoch + descent.leg / runner.legs
        expected = descent.progress_epoch + max(recipe.patience, descent.epoch // 3) + 1
        total = (
            done
            if descent.outcome
            else min(max(expected, done), recipe.epochs)
            if recipe.patience
            else recipe.epochs
        )
        self.observer.advance(done, total, _status(descent))
        if self.checkpoint and self._interrupted:
            self.checkpoint.write()
            raise KeyboardInterrupt
        if self.checkpoint:
            self.checkpoint.write_if_due()

    @contextmanager
    def _ctrl_c_between_legs(self) -> Iterator[None]:
        """Put off the first Ctrl-C until the leg ends, where the run can be saved. A second acts at once."""
        main = threading.current_thread() is threading.main_thread()
        if not (self.checkpoint and main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
            yield
            return

        def put_off(*_: object) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, put_off)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._interrupted:
            raise KeyboardInterrupt


def _status(descent: Descent) -> str:
    if not descent.epoch:
        return ""
    held = descent.history["validation_loss"][-1]
    text = f"epoch {descent.epoch}, loss {descent.history['loss'][-1]:.4g}"
    return text if held is None else f"{text}, held-out loss {held:.4g}"


def _went_wrong(descent: Descent, problem: Problem, strict: bool) -> bool:
    """Saturating units can keep a run that has blown up finite, so how it ended counts too.

    When `strict`, so does ending clearly above the lowest loss on the way.
    """
    if descent.outcome == "diverged":
        return True
    losses, constant = descent.history["loss"], problem.constant_loss
    scale, last = descent.ceiling / loop.BLOWN_UP, problem.sample_loss(descent.result()[0])
    if not last <= 10 * scale or (max(losses) > 100 * scale and min(last, losses[-1]) > 0.9 * constant):
        return True
    noise = 0.02 if problem.recipe.batch_size >= len(problem.rows) else 0.2
    return (
        strict
        and max(losses[-2:]) > min(losses[:-1] or losses) + noise * constant
        and losses[-1] > min(losses)
    )


def _stable_rate(problem: Problem) -> float:
    """The limit at the start or, where the loss only steepened later, the rate that wins a race."""
    rate = problem.recipe.learning_rate
    limit = stable_limit(problem, Descent.begin(problem).states[0])
    return limit if limit < rate else min(choose_rate(problem, usual_is_good=False).rate, rate / 2)
