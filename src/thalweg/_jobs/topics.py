"""Finding the topics of some texts, or of those that a model finds novel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thalweg._compiled.threads import serial_blas, thread_count
from thalweg._errors import InputError
from thalweg._explain.suggestions import uncertainty
from thalweg._explain.topics import CountedTexts, find_topics, telling_words
from thalweg._features.encoder import read_input
from thalweg._features.pretrained import Pretrained, located
from thalweg._files.model_input import ModelInput, batch_rows, open_for
from thalweg._files.rows import row_columns
from thalweg._messages import Message, Parameter
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction
from thalweg._parameters.kinds import is_count
from thalweg._reading import ReadOptions, Source, open_source
from thalweg._schema.cells import read_text
from thalweg._schema.roles import find_roles
from thalweg._training.progress import Log, Observer, counting
from thalweg._wording import listed

MOST_TOPICS = 1000
_NOVEL = 1.0  # deviations above the held-out rows' mean, which about a seventh of ordinary rows pass
_LEAST_SURE = 1 / 6


@dataclass(frozen=True)
class Topics:
    """`records` are those of `thalweg.topics`, and `texts` has every row's."""

    records: list[dict[str, Any]]
    texts: pa.Array
    notes: list[str]

    def table(self, cells: pa.Table, source: Source) -> pa.Table:
        """Each grouped row with its topic: every topic's most typical row, then every second, and so on."""
        rows = np.array([row for own in self.records for row in own["rows"]], np.intp)
        sizes = [len(own["rows"]) for own in self.records]
        names = [f"{number}: {', '.join(own['words'])}" for number, own in enumerate(self.records, 1)]
        order = np.argsort([rank for size in sizes for rank in range(size)], kind="stable")
        topic = pa.array(names, pa.string()).take(np.repeat(np.arange(len(sizes)), sizes)[order])
        added = row_columns(source, rows[order] + 1) | {"topic": topic}
        kept = cells.take(rows[order])
        own = {f"input_{name}" if name in added else name: kept[name] for name in kept.column_names}
        return pa.table(added | own)


def topics(X: Any, count: int, model: Model | None, embedding: Any, observer: Observer) -> Topics:
    if not (is_count(count) and count <= MOST_TOPICS):
        raise InputError(
            Parameter("count"), f" cannot be {count!r}. Give a whole number from 1 to {MOST_TOPICS}."
        )
    X, threads, log = read_input(X), thread_count(None), Log(observer)
    texts, rows = _texts(X, model), np.arange(X.shape[0])
    if model:
        rows = _novel_rows(model, X, threads, log)
    encoder = None if embedding is None else Pretrained.fetch(located(embedding))
    whole = CountedTexts(texts, threads)
    grouped = CountedTexts(texts.take(rows), threads) if model else whole
    with serial_blas():
        found = find_topics(grouped, count, threads, encoder, counting(log, "distinct texts"))
    if blank := len(rows) - sum(map(len, found)):
        log.note(Message(f"{blank:,} of the rows have no text, and are in no topic."))
    groups = [rows[own] for own in found]
    names = telling_words(whole, groups) if groups else []  # against the rows that are not novel too
    records = [{"rows": own.tolist(), "words": words} for own, words in zip(groups, names, strict=True)]
    return Topics(records, texts, log.notes)


def topics_of_files(
    paths: Sequence[str],
    reading: ReadOptions,
    count: int,
    model: Model | None,
    embedding: Any,
    observer: Observer,
) -> tuple[Topics, pa.Table]:
    """The topics, and the table of their rows. A file that is no table is read as a text on each line."""
    source = (
        open_for(model, paths, reading) if model else open_source(paths, replace(reading, text_column="text"))
    )
    if not len(cells := source.read()):
        raise InputError(f"{source.name} has no rows. Check that it was saved completely.")
    X = ModelInput(model, source, reading.header).whole(cells, np.arange(len(cells)) + 1) if model else cells
    found = topics(X, count, model, embedding, observer)
    return replace(found, notes=[*source.notes, *found.notes]), found.table(cells, source)


def _texts(X: Any, model: Model | None) -> pa.Array:
    """Each row's text columns, joined."""
    cells, is_text = [], []
    if isinstance(X, pa.Table) and model:
        cells = model.encoder.cells(X)
        is_text = [column.role == "text" for column in model.encoder.used]
    elif isinstance(X, pa.Table):
        cells = X.columns
        is_text = [True] if len(cells) == 1 else [column.role == "text" for column in find_roles(X, None)]
    if not any(is_text):
        names = f" Its columns are {listed(X.column_names, 40)}." if isinstance(X, pa.Table) else ""
        raise InputError(
            f"Topics are found in text, and the {'model' if model else 'table'} has none.{names}"
        )
    columns = [read_text(own) for own, wanted in zip(cells, is_text, strict=True) if wanted]
    return pc.binary_join_element_wise(*columns, pa.scalar(" ", pa.large_string()))


def _novel_rows(model: Model, X: pa.Table, threads: int, log: Log) -> np.ndarray:
    step = batch_rows(model)
    parts = (Prediction(model, X.slice(start, step), threads) for start in range(0, len(X) or 1, step))
    if model.novelty:
        rows = np.flatnonzero(np.concatenate([own.novelty() for own in parts]) > _NOVEL)
        log.note(Message(f"Grouped the {len(rows):,} of {len(X):,} rows whose novelty is above {_NOVEL:g}."))
        return rows
    doubts = np.concatenate([uncertainty(model, own.outputs)[0] for own in parts])
    rows = np.sort(np.argsort(-doubts, kind="stable")[: int(np.ceil(_LEAST_SURE * len(X)))])
    cause = f"Grouped the {len(rows):,} of {len(X):,} rows that the model is least sure of. "
    log.note(Message(cause, "It has no measure of novelty, since it had no held-out rows."))
    return rows
