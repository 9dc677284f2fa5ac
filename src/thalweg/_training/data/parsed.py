"""Parsing and tokenising the rows, once for however many splits of them follow."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._engines.interface import Examples
from thalweg._errors import InputError
from thalweg._features.encoder import Encoder, read_input
from thalweg._features.extending import ExtendingFitter
from thalweg._features.fitter import TableFitter
from thalweg._messages import ColumnName, Message, Parameter
from thalweg._model.seen import SeenRows
from thalweg._schema.column import role_setting, used_places
from thalweg._schema.frames import index_warnings
from thalweg._schema.roles import shown_decimal
from thalweg._targets.encoded import Targets
from thalweg._targets.tasks import learn_labels
from thalweg._training.config.monotone import check_monotone, with_directions
from thalweg._training.config.options import Options
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.data.dataset import Dataset, Split
from thalweg._training.data.embedded import embedded
from thalweg._training.data.holdout import in_time_order
from thalweg._training.data.identifiers import with_identifiers
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Log
from thalweg._training.teacher.labelling import Teacher
from thalweg._training.teacher.setup import teacher_for, true_targets


def prepare(source: DataSource, options: Options, log: Log, start: WarmStart | None = None) -> Dataset:
    """The dataset of the source's rows, with none held out and none encoded yet."""
    source.check()
    X = read_input(source.X)
    if not X.shape[0]:
        raise InputError("There are no rows to learn from. Give at least a few.")
    if source.times is not None and len(source.times) != X.shape[0]:
        raise InputError(f"time needs one entry for each of the {X.shape[0]:,} rows.")
    paired = {"y": source.y, "sample_weight": source.sample_weight, "groups": source.groups}
    for note in [*index_warnings(source.X, **paired), *index_warnings(source.X_val, y_val=source.y_val)]:
        log.note(note, warning=True)
    log.observer.stage("Encoding")
    fitter: TableFitter | ExtendingFitter
    teacher = None
    if start:
        labels = start.model.labels.extended(source.y, source.classes)
        targets = Targets.read(labels, source.y, X.shape[0], source.sample_weight, options.class_weight)
        fitter = ExtendingFitter(start.model.encoder, X, options.threads)
    else:
        fitter, targets, teacher = _parse(source, X, options, log)
        if teacher:  # which alone is tuned, if a thorough fit is asked for
            options = replace(options, effort=None)
    earlier = start.model.encoder if start else None
    check_monotone(options, targets.labels, earlier)
    usable, (times, seen) = targets.counted(), _way_to_hold_out(source, options, fitter, start)
    return Dataset(
        *(options, start, X, fitter, targets),
        *(source.groups, times, source.X_val, source.y_val, source.locate_validation),
        total_rows=source.total_rows,
        seen=seen,
        split=Split(usable, np.zeros_like(usable)),
        encoder=Encoder(fitter.columns, []),
        examples=Examples(np.empty((len(usable), 0)), targets.y),
        teacher=teacher,
    )


def _way_to_hold_out(
    source: DataSource, options: Options, fitter: TableFitter | ExtendingFitter, start: WarmStart | None
) -> tuple[NDArray[np.float64] | None, SeenRows]:
    """The times by which to hold out the latest rows, if any, and the record of how rows are held out.

    Unless the caller has chosen a way, a column of dates gives the times if the rows are in its order, or if
    it gave those of the model to start from.
    """
    earlier = start.model.seen if start else SeenRows(complete=True)
    earlier = replace(earlier, weight=options.weight or earlier.weight)
    seen = replace(earlier, group=options.group, time=options.time or None)
    if seen.time and earlier.time not in (None, seen.time):
        seen = replace(seen, latest=None)
    if source.groups is not None or source.times is not None:
        return source.times, replace(seen, held_out="groups" if source.times is None else "time")
    if options.time is False:
        return None, replace(seen, held_out="random")
    used = [fitter.columns[place] for place in used_places(fitter.columns)]
    undecided = source.X_val is None and earlier.held_out in ("auto", "time")
    if undecided and any(column.role == "date" for column in used):
        dates = {used[k].name: values for k, values in fitter.numbers().items() if used[k].role == "date"}
        ordered = (name for name, values in dates.items() if in_time_order(values))
        name = earlier.time if earlier.time in dates else next(ordered, None)
        if name is not None and np.isfinite(earliest := np.fmin.reduce(dates[name])):
            return np.nan_to_num(dates[name], nan=earliest), replace(seen, held_out="time", time=name)
    return None, earlier


def _parse(
    source: DataSource, X: Any, options: Options, log: Log
) -> tuple[TableFitter, Targets, Teacher | None]:
    decimal, date_order = options.decimal or "auto", options.date_order or "auto"
    parse = partial(
        TableFitter.parse,
        X,
        plain=options.textbook,
        threads=options.threads,
        decimal=decimal,
        date_order=date_order,
    )
    fitter = parse(options.roles)
    if options.monotone:
        fitter = with_directions(fitter, options, parse)
    if source.regression and decimal == "auto" and isinstance(X, pa.Table):
        decimal = shown_decimal(X, fitter.columns)
    described_only = source.pile and source.pile.rows.all()
    y = source.classes if described_only else source.y
    labels, notes = learn_labels(y, source.regression, source.classes, decimal)
    if source.pile:
        targets = true_targets(source, source.pile.rows, labels, options)
    else:
        targets = Targets.read(labels, source.y, X.shape[0], source.sample_weight, options.class_weight)

    if fitter.named and not (options.textbook or source.pile):
        asked = [*(options.roles if isinstance(options.roles, Mapping) else ()), *(options.monotone or ())]
        fitter = with_identifiers(fitter, X, targets, source.groups, asked)

    log.observer.found(fitter.columns)
    for column in fitter.columns:
        if column.note:
            verb = " is ignored" * (column.role == "ignore")
            cure = Message(
                " If it is data, give it a role, as in ", role_setting(column.name, "category"), "."
            )
            cure = cure if column.note.kind == "identifier" else Message()
            note = Message("Column ", ColumnName(column.name), f"{verb}: ", column.note, ".", cure)
            log.note(note, warning=not verb or bool(cure))
    for note in notes:
        log.note(note, warning=True)
    if source.pile:
        return fitter, targets, teacher_for(source, source.pile, fitter, targets, options, log)
    if options.embedding:
        fitter = embedded(fitter, targets.labels, options, log)
    elif options.embedding_prompt:
        raise InputError(
            Parameter("embedding_prompt"), " is for a sentence encoder. Set ", Parameter("embedding"), " too."
        )
    return fitter, targets, None
