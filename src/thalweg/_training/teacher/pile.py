"""The pile: a fit's unlabelled rows, which join the labelled ones in X and weigh nothing until taught."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._features.encoder import read_input
from thalweg._files.sample import MOST_ROWS, RowSample
from thalweg._messages import Either, Message, Parameter, Row
from thalweg._schema.cells import as_strings, plain
from thalweg._schema.frames import as_column, is_absent, is_collection, is_frame, is_unnamed
from thalweg._schema.lazy import is_sparse
from thalweg._schema.matching import find_column
from thalweg._targets.encoded import check_rows, read_weights
from thalweg._training.config.options import Options
from thalweg._training.data.source import DataSource, Pile
from thalweg._training.progress import Observer

NO_TEXT = Message(
    "Unlabelled rows are learned from by their text, and no column has that role. Name the text column with ",
    Either('roles={"NAME": "text"}', "--roles NAME=text"),
    ".",
)


def check_teaching(options: Options, **others: Any) -> None:
    """Refuse what cannot go with a teacher or a pile. `others` are more such settings, true if given."""
    asked = Parameter("teacher" if options.teacher else "unlabelled")
    if options.descriptions and not options.teacher:
        cure = Parameter("teacher", "intfloat/e5-small-v2")
        raise InputError(Parameter("descriptions"), " are read by a sentence encoder. Add ", cure, ".")
    for name, given in ({"embedding": options.embedding, "recipe": options.textbook} | others).items():
        if given:
            cause = " trains a new model of words on one machine, so it cannot go with "
            raise InputError(asked, cause, Parameter(name), ". Leave one of them out.")


def sample_of(rows: Any, seed: int) -> RowSample:
    """Of texts, a table or a Dask collection, which is read a partition at a time."""
    sample = RowSample(seed, lambda number: Row(number, "the unlabelled rows"))
    for part in (part.compute() for part in rows.partitions) if is_collection(rows) else [rows]:
        sample.add(_as_table(part))
    return sample


def with_pile(
    source: DataSource, samples: Sequence[RowSample], options: Options, observer: Observer
) -> DataSource:
    """The source with the samples after its own rows. Under a teacher, rows with a blank label join them."""
    if source.regression:
        cause = Message(" is for classes, and the target is a number. If its values are classes, ")
        cure = Either("use a Classifier.", "add --task classification.")
        raise InputError(Parameter("teacher" if options.teacher else "unlabelled"), cause, cure)
    source.check()
    X, (y, blank) = _as_table(source.X), _without_blanks(source.y, bool(options.teacher))
    check_rows(len(X), len(blank))
    samples, lacking = [own for own in samples if own.rows], set[str]()
    for sample in samples:
        X = _joined(X, sample.table, lacking) if len(X) else sample.table
    added, given = len(X) - len(blank), int(blank.sum()) + sum(own.rows for own in samples)
    if not given:
        cause = Message(
            "There are no unlabelled rows to learn from. Give some with ", Parameter("unlabelled")
        )
        raise InputError(
            cause, ", or train on the labels alone, with the encoder as ", Parameter("embedding"), "."
        )
    if blank.all() and not options.descriptions:
        cause = Message("No row has a label. Label a few of each class, or say what the classes are with ")
        raise InputError(cause, Parameter("descriptions"), ".")
    if given > MOST_ROWS:
        observer.note(Message(f"The teacher draws {MOST_ROWS:,} of the {given:,} unlabelled rows at random."))

    def locate(number: int) -> Row:
        index = number - 1 - len(blank)
        for sample in samples if index >= 0 else ():
            if index < len(sample.table):
                return sample.locate(index)
            index -= len(sample.table)
        return source.locate(number)

    weight = read_weights(source.sample_weight, len(blank))
    groups = None if source.groups is None else plain(as_column(source.groups))
    return replace(
        source,
        X=X,
        y=y,
        sample_weight=None if weight is None else np.pad(weight, (0, added), "mean"),
        classes=list(options.descriptions) if options.descriptions else None,
        groups=groups and pa.concat_arrays([groups, pa.nulls(added, groups.type)]),
        times=None if source.times is None else np.pad(source.times, (0, added), "minimum"),
        locate=locate,
        pile=Pile(np.append(blank, np.ones(added, bool)), frozenset(lacking)),
    )


def _as_table(rows: Any) -> pa.Table:
    if is_collection(rows):
        raise InputError("With unlabelled rows, the labelled ones must be in memory. Compute X and y first.")
    if isinstance(rows, list | tuple) and not rows:
        return pa.table({})
    if not isinstance(table := read_input(rows), pa.Table):
        raise InputError(NO_TEXT)
    return table


def _without_blanks(y: Any, allowed: bool) -> tuple[Any, np.ndarray]:
    """y's true labels in the form that they had, and which rows have none. An empty list is a true label."""
    if is_sparse(y) or is_frame(y) or getattr(y, "ndim", 1) > 1:
        return y, np.zeros(np.shape(y)[0], bool)
    cells = y.to_pylist() if isinstance(y, pa.Array | pa.ChunkedArray) else list(y)
    blank = np.array([not cell.strip() if isinstance(cell, str) else is_absent(cell) for cell in cells], bool)
    if not (allowed and blank.any()):
        return y if cells else [], np.zeros_like(blank)
    return [cell for cell, missing in zip(cells, blank, strict=True) if not missing], blank


def _joined(given: pa.Table, more: pa.Table, lacking: set[str]) -> pa.Table:
    """One table under the labelled rows' names. Those that `more` lacks are added to `lacking`."""
    names = given.column_names
    places = [find_column(more.column_names, name) for name in names]
    if more.num_columns == len(names) and (is_unnamed(given) or is_unnamed(more)) and None in places:
        places = list(range(len(names)))
    lacking.update(name for name, place in zip(names, places, strict=True) if place is None)
    columns = []
    for first, place in zip(map(plain, given.columns), places, strict=True):
        rest = pa.nulls(len(more), first.type) if place is None else plain(more.column(place))
        if rest.type != first.type:
            first, rest = (as_strings(own).cast(pa.large_string()) for own in (first, rest))
        columns.append(pa.concat_arrays([first, rest]))
    return pa.table(columns, names, metadata=given.schema.metadata)
