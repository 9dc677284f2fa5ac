"""Picking the rows of some files that are most worth labelling next."""

from functools import partial

import numpy as np
import pyarrow as pa

from thalweg._answers.columns import Answerer, beside
from thalweg._answers.options import AnswerOptions
from thalweg._compiled.threads import thread_count
from thalweg._errors import InputError
from thalweg._explain import suggestions
from thalweg._files.model_input import ModelInput
from thalweg._files.rows import row_columns
from thalweg._training.progress import Observer
from thalweg._wording import counted


def suggest(
    rows: ModelInput, count: int, observer: Observer, rounded: bool = False
) -> tuple[pa.Table, list[str]]:
    """The picks, best first: where each one is, its own cells, and the model's answer. Then any notes."""
    model, threads = rows.model, thread_count(None)
    table, numbers = _shortlist(rows, suggestions.rows_needed(count), observer)
    notes = rows.notes
    picks = suggestions.suggest(model, rows.whole(table, numbers), count, threads)
    table, numbers = table.take(picks), numbers[picks]
    answers = Answerer(model, AnswerOptions(), threads, rounded).columns(rows.whole(table, numbers))
    cells = {} if rows.source.sparse is not None else {name: table[name] for name in table.column_names}
    places = row_columns(rows.source, numbers)
    picked = beside(cells, places | answers)
    return picked.select([*places, *(name for name in picked.column_names if name not in places)]), notes


def _shortlist(rows: ModelInput, most: int, observer: Observer) -> tuple[pa.Table, np.ndarray]:
    """The most uncertain rows and their numbers, so that a file of any length fits in memory."""
    model, outputs = rows.model, partial(rows.model.outputs, threads=thread_count(None))
    table, numbers, doubts = rows.source.schema.empty_table(), np.empty(0, int), np.empty((2, 0))
    for batch, places in rows.batches():
        more = [suggestions.uncertainty(model, own) for _, own in rows.apply(outputs, batch, places)]
        kept = np.sort(suggestions.most_uncertain(doubts := np.hstack([doubts, *more]))[:most])
        table = pa.concat_tables([table, batch]).take(kept)
        numbers, doubts = np.append(numbers, places)[kept], doubts[:, kept]
        observer.advance(rows.rows, 0, counted(rows.rows, "row"))
    if not len(table):
        raise InputError(f"{rows.source.name} has no rows. Check that it was saved completely.")
    return table, numbers
