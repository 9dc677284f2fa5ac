"""One run of `train`: its files and settings, and what becomes of the model when it ends or is stopped."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import thalweg
from thalweg._cli import large
from thalweg._cli.examples import Examples, Layout, lay_out
from thalweg._cli.outputs import check_output, writing
from thalweg._cli.request import Request
from thalweg._cli.rows import counting_rows
from thalweg._cli.terminal import plain
from thalweg._cli.watching import Watcher
from thalweg._errors import InputError, import_extra
from thalweg._reading import Source
from thalweg._training.checkpoint import Checkpoint
from thalweg._training.options import Options
from thalweg._training.streaming import StreamedFit
from thalweg._wording import counted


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
    estimator: Any = None

    def train(self, watcher: Watcher) -> Any:
        checkpoint_path = check_output(f"{self.output}.checkpoint", self.inputs)
        checkpoint = Checkpoint(checkpoint_path, self.resume)
        try:
            with writing(checkpoint_path):
                if self.scheduler is None:
                    self._fit_here(watcher, checkpoint)
                else:
                    self._fit_on_cluster(self.scheduler, watcher, checkpoint)
        except KeyboardInterrupt:
            self._keep_what_there_is(checkpoint_path, watcher)
            raise
        self._save(self.output)
        checkpoint.remove()
        return self.estimator

    def _fit_here(self, watcher: Watcher, checkpoint: Checkpoint) -> None:
        source = self.request.open(self.files)
        room = large.room_for_rows() if self.stream is None else 0 if self.stream else math.inf
        size = sum(path.stat().st_size for path in map(Path, self.files) if path.is_file())
        if examples := self._read(source, room if size < 2 * room else 0):
            arguments = examples.arguments(*self.request.spelling)
            arguments |= self.request.introduce(examples, len(examples.numbers), source, watcher)
            watcher.row_numbers = examples.numbers
            self.estimator = self._new_estimator(examples.task == "regression")
            with counting_rows(examples.numbers):
                self.estimator._fit(**arguments, observer=watcher, checkpoint=checkpoint)
            return
        # The system's temporary folder is often in memory itself.
        folder = os.environ.get("TMPDIR") or self.output.absolute().parent
        reason = "" if self.stream else f", since the rows take over {room / 1e6:,.0f} MB"
        watcher.say("Streaming", f"through a temporary cache in {folder}{reason}")
        supply, options = self._supply(self.request, source, [source])
        self._complete(StreamedFit(supply, [source], options, watcher, checkpoint, folder))

    def _fit_on_cluster(self, address: str, watcher: Watcher, checkpoint: Checkpoint) -> None:
        import_extra("distributed", "cluster")
        from thalweg._cluster.fit import ClusterFit, connected

        validation = self.request.columns["validation"] or []
        for name in self.inputs:
            if not (Path(name).is_file() or Path(name).is_dir()):
                raise InputError(
                    f"Workers cannot read {name}, which is a pipe. Save it where they can see it."
                )
        # Workers have working folders of their own.
        files, validation = (
            [str(Path(name).absolute()) for name in names] for names in (self.files, validation)
        )
        request = replace(self.request, columns=self.request.columns | {"validation": validation})
        with connected(address) as client:
            watcher.say("Cluster", f"{counted(len(client.nthreads()), 'worker')} at {address}")
            source = client.submit(request.open, files, pure=False).result()
            self._read(source, 0)
            supply, options = self._supply(request, source, partitions := source.split())
            self._complete(ClusterFit(client, supply, partitions, options, watcher, checkpoint))

    def _read(self, source: Source, room: float) -> Examples | None:
        """Check the flags against the source, and read its rows if they fit in `room` bytes."""
        self.layout: Layout = lay_out(source, self.request.columns, self.request.parameters.get("roles"))
        try:
            return self.request.examples(source, self.layout, partial(large.read_within, room))
        except large.DoesNotFit:
            return None

    def _supply(
        self, request: Request, source: Source, partitions: list[Source]
    ) -> tuple[large.FileSupply, Options]:
        options, names = self._new_estimator(False)._options(), [part.name for part in partitions]
        return large.FileSupply(options.seed, False, request, source, self.layout, names), options

    def _new_estimator(self, regression: bool) -> Any:
        parameters: dict[str, Any] = self.request.parameters | {"roles": self.layout.roles or "auto"}
        return (thalweg.Regressor if regression else thalweg.Classifier)(**parameters)

    def _complete(self, fit: Any) -> None:
        """Run a fit that finds the task out for itself."""
        try:
            fit.run()
        finally:
            if fit.model:
                self.estimator = self._new_estimator(fit.model.labels.task == "regression")
                self.estimator._keep(fit.model, None)

    def _save(self, path: Path) -> None:
        """Store how the file was laid out, so that `predict` and `evaluate` need not be told again."""
        model, layout = self.estimator._model, self.layout
        labels = replace(model.labels, name=layout.target, separator=layout.separator)
        summary = dict(model.summary)
        if layout.sparse is not None:
            summary["first_index"] = layout.sparse.start
        elif not model.encoder.columns:
            summary["columns"] = layout.inputs
        self.estimator._model = replace(model, labels=labels, summary=summary)
        with writing(path):
            self.estimator.save(path)

    def _keep_what_there_is(self, checkpoint: Path, watcher: Watcher) -> None:
        watcher.quiet = False
        watcher.say("Stopped", "by Ctrl-C")
        if getattr(self.estimator, "_model", None) is not None:
            path = self.output
            if path.exists():
                path = check_output(path.with_suffix(f".partial{path.suffix}"), self.inputs)
            self._save(path)
            watcher.say("Saved", f"the best model so far as {path}")
        if checkpoint.exists():
            watcher.say(
                "Next", "Run the same command with ", plain("--resume", "bold"), " to go on from here."
            )
