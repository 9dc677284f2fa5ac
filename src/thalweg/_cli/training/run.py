"""One run of `train`: its data source, and what becomes of the model when the run ends or is stopped."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from thalweg._cli.output.paths import check_output, check_writable, writing
from thalweg._cli.output.progress import ProgressDisplay
from thalweg._cli.output.terminal import plain
from thalweg._cli.training import large
from thalweg._cli.training.examples import Examples, Layout, lay_out
from thalweg._cli.training.request import Request
from thalweg._compiled.ahead import compile_ahead
from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError, import_extra
from thalweg._interrupts import Interrupted, deferred_interrupts
from thalweg._messages import Row
from thalweg._model.io.file import write_model
from thalweg._model.model import Model
from thalweg._reading import Source
from thalweg._training import pipeline
from thalweg._training.config.options import Options, check_options
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.data.disk import open_on_disk
from thalweg._training.data.source import DataSource
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.pipeline import FitResult
from thalweg._wording import counted


def in_memory(request: Request, source: Source, examples: Examples, display: ProgressDisplay) -> DataSource:
    """The rows that were read, as the pipeline takes them. The display is told what they are."""
    arguments, numbers = examples.arguments(*request.spelling), examples.numbers
    overviews, validation = request.describe(examples, len(numbers), source)
    display.loaded(overviews)
    return DataSource(
        regression=examples.task == "regression",
        locate=lambda number: Row(int(numbers[number - 1])),
        **arguments | validation,
    )


@dataclass
class Run:
    """`inputs` are the paths that must not be written over. If `stream` is None, the rows' size decides."""

    files: list[str]
    request: Request
    output: Path
    inputs: list[str]
    resume: bool
    stream: bool | None = None
    scheduler: str | None = None
    folds: int | None = None
    start: WarmStart | None = None

    def train(self, display: ProgressDisplay, for_report: bool) -> FitResult:
        """Fit and save. Ctrl-C and SIGTERM wait for a save that has begun."""
        path = Path(f"{self.output}.checkpoint")
        if any(Path(name).resolve() == path.resolve() for name in self.inputs):
            raise InputError(f"The checkpoint would overwrite the input {path}. Give -o another name.")
        checkpoint, self.for_report, saved = Checkpoint(path, self.resume), for_report, False
        try:
            fit = self._fit_here if self.scheduler is None else partial(self._fit_on_cluster, self.scheduler)
            result = fit(display, checkpoint)
            with deferred_interrupts():
                model, saved = self._save(result.model, self.output), True
                with suppress(OSError):
                    checkpoint.remove()
        except KeyboardInterrupt as stop:
            display.quiet = False
            display.say("Stopped", "as asked")
            if saved:
                display.say("Saved", f"the finished model as {self.output}")
            else:
                self._keep_what_there_is(stop.best if isinstance(stop, Interrupted) else None, path, display)
            raise
        return replace(result, model=model)

    def _fit_here(self, display: ProgressDisplay, checkpoint: Checkpoint) -> FitResult:
        compile_ahead(pipeline.ENGINE, thread_count(self.request.parameters.get("n_jobs")))
        source = self.request.open(self.files)
        room = large.room_for_rows() if self.stream is None else 0 if self.stream else math.inf
        size = sum(path.stat().st_size for path in map(Path, self.files) if path.is_file())
        examples = self._read(source, room if size < 2 * room else 0)
        options = self._options()
        if examples:
            rows = in_memory(self.request, source, examples, display)
            return pipeline.fit(rows, options, display, checkpoint, self.start)
        # The system's temporary folder is often in memory itself.
        folder = os.environ.get("TMPDIR") or str(self.output.absolute().parent)
        try:
            check_writable(folder)
        except OSError as error:
            raise InputError(
                f"Cannot write in {folder}: {error.strerror}. Set TMPDIR to another folder."
            ) from None
        reason = "" if self.stream else f", since the rows take over {room / 1e6:,.0f} MB"
        display.say("Streaming", f"through a temporary cache in {folder}{reason}")
        reader = large.FileReader(options.seed, False, self.request, source, self.layout, [source.name])
        with open_on_disk(reader, lambda visit: visit(source, 0), display, folder) as on_disk:
            return pipeline.fit(on_disk, options, display, checkpoint, self.start)

    def _fit_on_cluster(self, address: str, display: ProgressDisplay, checkpoint: Checkpoint) -> FitResult:
        import_extra("distributed", "cluster")
        from thalweg._training.cluster.client import connected, fit_on_cluster

        for name in self.inputs:
            if not (Path(name).is_file() or Path(name).is_dir()):
                raise InputError(
                    f"Workers cannot read {name}, which is a pipe. Save it where they can see it."
                )
        # Workers have working folders of their own.
        named = self.files, self.request.columns["validation"] or []
        files, validation = ([str(Path(name).absolute()) for name in names] for names in named)
        request = replace(self.request, columns=self.request.columns | {"validation": validation})
        with connected(address) as client:
            display.say("Cluster", f"{counted(len(client.nthreads()), 'worker')} at {address}")
            source = client.submit(request.open, files, pure=False).result()
            self._read(source, 0)
            options, partitions = self._options(), source.split()
            reader = large.FileReader(
                options.seed, False, request, source, self.layout, [p.name for p in partitions]
            )
            return fit_on_cluster(client, reader, partitions, options, display, checkpoint)

    def _read(self, source: Source, room: float) -> Examples | None:
        """Check the flags against the source, and read its rows if they fit in `room` bytes."""
        self.layout: Layout = lay_out(source, self.request.columns, self.request.parameters.get("roles"))
        if self.start:
            self.layout = self.layout.continuing(self.start.model, source)
        try:
            return self.request.examples(source, self.layout, partial(large.read_within, room))
        except large.DoesNotFit:
            return None

    def _options(self) -> Options:
        options = check_options(self.request.parameters | {"roles": self.layout.roles or "auto"})
        return replace(options, for_report=self.for_report, folds=self.folds)

    def _save(self, model: Model, path: Path) -> Model:
        """Store how the file was laid out, so that `predict` and `evaluate` need not be told again."""
        layout, summary = self.layout, model.summary
        if layout.sparse is not None:
            summary = replace(summary, first_index=layout.sparse.start)
        elif not model.encoder.columns:
            summary = replace(summary, columns=layout.inputs)
        labels = replace(model.labels, name=layout.target, separator=layout.separator)
        model = replace(model, labels=labels, summary=summary)
        with writing(path):
            write_model(model, path)
        return model

    def _keep_what_there_is(self, model: Model | None, checkpoint: Path, display: ProgressDisplay) -> None:
        if model:
            path = self.output
            if path.exists():
                path = check_output(path.with_suffix(f".partial{path.suffix}"), self.inputs)
            self._save(model, path)
            display.say("Saved", f"the best model so far as {path}")
        if os.path.isfile(checkpoint):  # noqa: PTH113 (its name may be too long for `Path`)
            display.say(
                "Next", "Run the same command with ", plain("--resume", "bold"), " to go on from here."
            )
