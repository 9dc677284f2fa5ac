"""Training a model on rows in memory, on Dask collections or on files."""

import math
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from thalweg._atomic import check_writable
from thalweg._compiled.ahead import compile_ahead
from thalweg._errors import InputError, import_extra
from thalweg._features.encoder import read_input
from thalweg._files.columns import column_of, read_times
from thalweg._files.descriptions import read_descriptions
from thalweg._files.examples import FileExamples, Overview
from thalweg._files.layout import TASKS, Layout, TrainingFiles, lay_out
from thalweg._files.rows import LabelledRows
from thalweg._interrupts import Interrupted
from thalweg._messages import Either, Parameter
from thalweg._model.model import Model
from thalweg._model.moving import with_encoder_at
from thalweg._model.parameters import restored
from thalweg._reading import Source
from thalweg._schema.cells import plain
from thalweg._schema.frames import is_collection
from thalweg._training import pipeline
from thalweg._training.config.options import Options, check_options, checked_folds
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.cross_validation import Folds
from thalweg._training.data.disk import open_on_disk
from thalweg._training.data.files import FileReader, in_memory, room_for_rows
from thalweg._training.data.source import DataSource
from thalweg._training.data.unlabelled_files import with_unlabelled
from thalweg._training.optimize.checkpoint import Checkpoint
from thalweg._training.progress import Observer
from thalweg._training.result import FitResult
from thalweg._training.teacher.pile import check_teaching, sample_of, with_pile
from thalweg._wording import counted

Parameters = Mapping[str, Any]  # an estimator's

# What a continued model cannot change, and what it keeps unless that is given.
_SETTLED = ("roles", "init", "recipe", "embedding_prompt", "effort", "schedule", "engine", "device")
_INHERITED = ("class_weight", "precision", "costs", "max_size")


def train(
    rows: DataSource | TrainingFiles,
    parameters: Parameters,
    observer: Observer,
    checkpoint: Checkpoint | None = None,
    *,
    earlier: Model | None = None,
    folds: int | None = None,
    for_report: bool = False,
) -> FitResult:
    """Train in memory, from a cache on disk or on a cluster, as the rows call for.

    Files may continue an `earlier` model. Ctrl-C after the first step raises `Interrupted`, with the best
    model so far.
    """
    if isinstance(rows, DataSource):
        rows, options = _taught(*_from_arguments(rows, parameters), observer)
        if is_collection(rows.X):
            from thalweg._training.data.collections import fit_collections

            return fit_collections(rows, options, observer, checkpoint)
        return pipeline.fit(rows, options, observer, checkpoint)
    start, folds = None, None if folds is None else checked_folds(folds)
    if rows.unlabelled or parameters.get("teacher") or parameters.get("descriptions"):
        check_teaching(check_options(parameters), scheduler=rows.scheduler, **{"from": earlier})
    if isinstance(described := parameters.get("descriptions"), str | os.PathLike):
        described, heading = read_descriptions(os.fspath(described), rows.reading.encoding, rows.target)
        rows, parameters = replace(rows, described=heading), {**parameters, "descriptions": described}
    if earlier:
        rows, parameters, start = _continued(earlier, rows, parameters)
    run = _FileRun(rows, parameters, observer, checkpoint, start, folds, for_report)
    try:
        result = run.here() if rows.scheduler is None else run.on_cluster(rows.scheduler)
    except Interrupted as stop:
        raise Interrupted(run.layout.stored_in(stop.best)) from None
    return replace(result, model=run.layout.stored_in(result.model))


def cross_validate(rows: DataSource, parameters: Parameters, observer: Observer, folds: int) -> Folds:
    if is_collection(rows.X):
        raise InputError(
            "cross_validate needs its rows in memory. Compute X and y together, with dask.compute."
        )
    return pipeline.cross_validate(*_taught(*_from_arguments(rows, parameters), observer), observer, folds)


def partial_fit(
    rows: DataSource, parameters: Parameters, observer: Observer, start: WarmStart | None
) -> FitResult:
    rows, options = _from_arguments(rows, parameters)
    if options.teacher and not start:
        raise InputError("A teacher needs all the rows at once. Call fit before partial_fit.")
    return pipeline.partial_fit(rows, options, observer, start)


def _taught(rows: DataSource, options: Options, observer: Observer) -> tuple[DataSource, Options]:
    """The arguments of `fit`, with any unlabelled rows among the others."""
    if rows.unlabelled is None and not (options.teacher or options.descriptions):
        return rows, options
    check_teaching(options)
    if isinstance(options.descriptions, str):
        options = replace(options, descriptions=read_descriptions(options.descriptions, "utf-8", None)[0])
    samples = [] if rows.unlabelled is None else [sample_of(rows.unlabelled, options.seed)]
    return with_pile(rows, samples, options, observer), options


def _from_arguments(rows: DataSource, parameters: Parameters) -> tuple[DataSource, Options]:
    """The arguments of `fit`, with `groups` and `times` as columns, where the caller gave columns' names."""
    groups, times, roles = rows.groups, rows.times, parameters.get("roles")
    names: dict[str, Any] = {}
    if isinstance(groups, str):
        name, groups = _column(rows.X, groups, "groups")
        names["group"] = str(name)
        if isinstance(roles, str) and roles == "raw":
            cure = ' cannot name a column of X with roles="raw". Take the column out, and give its values.'
            raise InputError(Parameter("groups"), cure)
        # A model that learned from the groups' names would know nothing of a new group.
        parameters = {
            **parameters,
            "roles": {name: "ignore", **(roles if isinstance(roles, Mapping) else {})},
        }
    if isinstance(times, str):
        name, times = _column(rows.X, times, "time")
        names["time"] = str(name)
    elif times is False:
        names["time"], times = False, None
    options = replace(check_options(parameters), **names)
    if rows.regression and options.class_weight is not None:
        raise InputError("class_weight is for classes, and a Regressor has none. Use sample_weight.")
    spelling = options.decimal or "auto", options.date_order or "auto"
    if is_collection(times):
        lazily = getattr(times, "map_partitions", None) or times.map_blocks  # type: ignore[union-attr]
        times = lazily(read_times, *spelling)
    elif times is not None:
        times = read_times(times, *spelling)
    return replace(rows, groups=groups, times=times), options


def _column(X: Any, name: str, setting: str) -> tuple[str, Any]:
    """The column of X that `setting` names, and X's spelling of that name."""
    lazy = is_collection(X)
    name, cells = column_of(X if lazy else read_input(X), name, setting)
    return name, cells if lazy else plain(cells)


def _continued(
    model: Model, files: TrainingFiles, parameters: Parameters
) -> tuple[TrainingFiles, Parameters, WarmStart]:
    """The model's target, task, way of holding out and rule fill in for the settings that were left out."""
    again, parameters = Parameter("from"), dict(parameters)
    if files.scheduler is not None:
        raise InputError(again, " continues a model on one machine. Leave out ", Parameter("scheduler"), ".")
    if "embedding" in parameters:
        model = with_encoder_at(model, parameters.pop("embedding"))
    if fixed := [name for name in _SETTLED if name in parameters]:
        cause = " cannot change in a model that is continued. Leave it out, or leave out "
        raise InputError(Parameter(fixed[0]), cause, again, ".")
    labels, task = model.labels, TASKS[model.labels.task]
    if files.task and TASKS[files.task.lower()] != task:
        cause = f"The task of the earlier model is {task}. Leave out "
        raise InputError(cause, Parameter("task"), ", or leave out ", again, ".")
    known: Any = {"target": labels.name, "task": labels.task, "label_separator": labels.separator}
    known |= {"weight": model.seen.weight}
    if not (files.validation or files.group) and files.time is None:
        known |= _inherited_split(model)
    files = replace(files, **{name: value for name, value in known.items() if getattr(files, name) is None})
    parameters = restored(model.summary.parameters, dict.fromkeys(_INHERITED)) | parameters
    return files, parameters | ({"roles": "raw"} if model.summary.columns else {}), WarmStart(model)


def _inherited_split(model: Model) -> dict[str, Any]:
    """The setting that holds out rows as they were for the model."""
    seen, dates = model.seen, [column.name for column in model.encoder.columns if column.role == "date"]
    if seen.held_out in ("auto", "random"):
        return {"time": False} if seen.held_out == "random" else {}
    setting, name = ("group", seen.group) if seen.held_out == "groups" else ("time", seen.time)
    if name:  # the pipeline reads an input's dates by itself, as the model spells them
        return {} if setting == "time" and name in dates else {setting: name}
    what = "whole groups" if setting == "group" else "the latest rows"
    raise InputError(
        f"The earlier model was scored by holding out {what}, but does not record by which column. ",
        *(
            "Name it with ",
            Parameter(setting),
            ", or hold out rows at random with ",
            Either("time=False", "--no-time"),
            ".",
        ),
    )


@dataclass
class _FileRun:
    """One run on files. Its `layout` is known once they have been opened."""

    files: TrainingFiles
    parameters: Parameters
    observer: Observer
    checkpoint: Checkpoint | None
    start: WarmStart | None
    folds: int | None
    for_report: bool
    layout: Layout = field(init=False)

    def here(self) -> FitResult:
        files = self.files
        options = self._lay_out(source := files.open(files.paths))
        compile_ahead(pipeline.ENGINE, options.threads)
        if files.unlabelled or options.teacher:
            return self._fit(with_unlabelled(files, source, self.layout, options, self.observer), options)
        room = room_for_rows() if files.stream is None else 0 if files.stream else math.inf
        size = sum(path.stat().st_size for path in map(Path, files.paths) if path.is_file())
        rows = LabelledRows(source, self.layout.target, self.layout.separator)
        if size < 2 * room and (examples := FileExamples.read(rows, self.layout, files.task, room)):
            return self._fit(in_memory(files, examples, self.observer), options)
        folder = files.cache_folder or tempfile.gettempdir()
        try:
            check_writable(folder)
        except OSError as error:
            raise InputError(
                f"Cannot write in {folder}: {error.strerror}. Set TMPDIR to another folder."
            ) from None
        reason = "" if files.stream else f", since the rows take over {room / 1e6:,.0f} MB"
        self.observer.loaded([Overview("Streaming", "", f"through a temporary cache in {folder}{reason}")])
        reader = FileReader(options.seed, False, files, self.layout, source, [source])
        with open_on_disk(reader, lambda visit: visit(source, 0), self.observer, folder) as on_disk:
            return self._fit(on_disk, options)

    def on_cluster(self, address: str) -> FitResult:
        import_extra("distributed", "cluster")
        from thalweg._training.cluster.client import connected, fit_on_cluster

        for name in (*self.files.paths, *self.files.validation):
            if not (Path(name).is_file() or Path(name).is_dir()):
                raise InputError(
                    f"Workers cannot read {name}, which is a pipe. Save it where they can see it."
                )
        # Workers have working folders of their own.
        named = self.files.paths, self.files.validation
        paths, validation = ([str(Path(name).absolute()) for name in names] for names in named)
        files = replace(self.files, paths=paths, validation=validation)
        with connected(address) as client:
            workers = f"{counted(len(client.nthreads()), 'worker')} at {address}"
            self.observer.loaded([Overview("Cluster", "", workers)])
            options = self._lay_out(source := client.submit(files.open, paths, pure=False).result())
            reader = FileReader(options.seed, False, files, self.layout, source, source.split())
            return fit_on_cluster(client, reader, reader.partitions, options, self.observer, self.checkpoint)

    def _lay_out(self, source: Source) -> Options:
        self.layout = lay_out(source, self.files, self.parameters)
        if self.start:
            self.layout = self.layout.continuing(self.start.model, source)
        parameters = {**self.parameters, "roles": self.layout.roles or "auto"}
        options = check_options(dict(sorted(parameters.items())))  # the file must not depend on their order
        time = False if self.files.time is False else self.layout.time
        named: Any = {"group": self.layout.group, "time": time, "weight": self.layout.weight}
        return replace(options, **named, for_report=self.for_report, folds=self.folds)

    def _fit(self, source: DataSource, options: Options) -> FitResult:
        return pipeline.fit(source, options, self.observer, self.checkpoint, self.start)
