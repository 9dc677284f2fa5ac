"""Files with unlabelled rows as a data source: the labelled rows in memory, and a sample of the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from thalweg._errors import InputError
from thalweg._files.examples import FileExamples, Overview, read_validation
from thalweg._files.layout import Layout, TrainingFiles
from thalweg._files.rows import LabelledRows
from thalweg._files.sample import RowSample
from thalweg._messages import Parameter
from thalweg._reading import Source, open_source
from thalweg._training.config.options import Options
from thalweg._training.data.files import in_memory, room_for_rows
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Observer
from thalweg._training.teacher.pile import with_pile
from thalweg._wording import counted


def with_unlabelled(
    files: TrainingFiles, source: Source, layout: Layout, options: Options, observer: Observer
) -> DataSource:
    """Under a teacher, the training file's rows that have no label are sampled too."""
    blanks = RowSample(options.seed, source.locate)
    rows, examples = LabelledRows(source, layout.target, layout.separator), None
    if options.teacher:
        rows.unlabelled = lambda table, numbers: blanks.add(layout.X(table), numbers)
    try:
        if not (examples := FileExamples.read(rows, layout, files.task, room_for_rows())):
            cause = (
                f"{source.name} has more labelled rows than memory holds, which need no teacher. Leave out "
            )
            raise InputError(cause, Parameter("teacher" if options.teacher else "unlabelled"), ".")
    except InputError as error:
        if not (error.message.kind == "no_rows" and options.teacher):
            raise
    if examples:
        labelled = in_memory(files, examples, observer)
    else:
        none = FileExamples(rows, source.schema.empty_table(), np.empty(0, int), layout, "classification")
        held = read_validation(files, none)
        labelled = DataSource([], [], False, X_val=held and layout.X(held.table), y_val=held and held.y)
    samples = {source: blanks}
    if files.unlabelled:
        # A file of plain lines will do, if the text is all that the model needs.
        used = [name for name in layout.inputs if dict(layout.roles).get(name) != "ignore"]  # type: ignore[arg-type]
        reading = replace(files.reading, text_column=used[0] if len(used) == 1 else None)
        pile = open_source(files.unlabelled, reading)
        samples[pile] = RowSample(options.seed, partial(pile.locate, named=True))
        for batch in pile.batches():
            batch = batch.drop_columns([name for name in [layout.target] if name in batch.column_names])
            samples[pile].add(batch.rename_columns(used) if batch.num_columns == len(used) == 1 else batch)
    for own, sample in samples.items():
        if sample.rows:
            notes = own.notes if own is not source or not examples else ()
            observer.loaded(
                [Overview("Pile", counted(sample.rows, "unlabelled row"), f" from {own.name}", "", notes)]
            )
    return with_pile(labelled, list(samples.values()), options, observer)
