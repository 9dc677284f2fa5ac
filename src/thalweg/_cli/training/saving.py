"""The files that `train` writes: the model, whether the run ends or is stopped, and the report."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from thalweg._cli.output.paths import check_output
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.output.terminal import plain
from thalweg._errors import InputError
from thalweg._interrupts import Interrupted, deferred_interrupts
from thalweg._model.io.file import write_model
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.result import FitResult


class Outputs:
    """The paths of a run, checked before it starts. `inputs` must not be written over."""

    def __init__(self, model: str, report: str | None, inputs: list[str], resume: bool) -> None:
        self.model, self.inputs = check_output(model, inputs), inputs
        self.checkpoint = Checkpoint(Path(f"{self.model}.checkpoint"), resume)
        self.report = None if report is None else check_output(report, inputs, flag="--report")
        checkpoint = self.checkpoint.path.resolve()
        if self.report and self.report.resolve() in (self.model.resolve(), checkpoint):
            raise InputError(f"The report {report} would overwrite the model. Give --report another name.")
        if any(Path(name).resolve() == checkpoint for name in inputs):
            cause = f"The checkpoint would overwrite the input {self.checkpoint.path}."
            raise InputError(f"{cause} Give -o another name.")

    def save(self, run: Callable[[], FitResult], display: ProgressDisplay) -> FitResult:
        """Run, and save the model. Ctrl-C and SIGTERM wait for a save that has begun."""
        saved = False
        try:
            result = run()
            with deferred_interrupts():
                write_model(result.model, self.model)
                saved = True
                with suppress(OSError):
                    self.checkpoint.remove()
        except KeyboardInterrupt as stop:
            display.quiet = False
            display.say("Stopped", "as asked")
            if saved:
                display.say("Saved", f"the finished model as {self.model}")
            else:
                self._keep_what_there_is(stop, display)
            raise
        return result

    def _keep_what_there_is(self, stop: KeyboardInterrupt, display: ProgressDisplay) -> None:
        if isinstance(stop, Interrupted) and stop.best:
            path = self.model
            if path.exists():
                path = check_output(path.with_suffix(f".partial{path.suffix}"), self.inputs)
            write_model(stop.best, path)
            display.say("Saved", f"the best model so far as {path}")
        if os.path.isfile(self.checkpoint.path):  # noqa: PTH113 (its name may be too long for `Path`)
            display.say(
                "Next", "Run the same command with ", plain("--resume", "bold"), " to go on from here."
            )
