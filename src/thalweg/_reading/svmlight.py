"""The svmlight format, `label index:value index:value ...`, kept sparse in two list columns."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader, excerpt

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_AMOUNT = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?>[eE][-+]?+[0-9]++|)"
_PAIR = rf"[0-9]++:[-+]?+(?:{_AMOUNT}|(?i:nan|inf(?>inity|)))"
LINE = re.compile(
    r"[ \t]*+(?>(?P<label>[^\s:#]++(?![^ \t#]))|)[ \t]*+"
    rf"(?>(?:(?:[qs]id:[0-9]++|cost:(?P<cost>{_AMOUNT}))(?![^ \t#])[ \t]*+)*)"
    rf"(?P<pairs>(?>(?>{_PAIR}(?![^ \t#])[ \t]*+)*))(?>#.*+|)"
)
_COLUMNS = pa.schema(
    {"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64()), "cost": pa.float64()}
)


class SvmlightReader(Reader):
    """The features count from 0 if the file uses that index, and otherwise from 1. `cost:` is a row's weight.

    It is multi-label if a row has several labels, or if, among class numbers, a space stands for none.
    """

    target = "label"

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        first, last, self.several, gaps, numbered = 1, 0, False, False, set()
        for rows, indices, _ in self._blocks():
            labels = {row["label"] for row in rows} - {None}
            self.several |= any("," in label for label in labels)
            numbered |= {label.isdigit() for label in labels}
            gaps |= any(row.string.startswith(" ") for row in rows if not row["label"])
            self.weight = "cost" if any(row["cost"] for row in rows) else self.weight
            if len(found := indices.values.to_numpy()):
                first, last = min(first, int(found.min())), max(last, int(found.max()))
        self.several |= gaps and numbered == {True}
        self.sparse = range(first, last + 1)
        self.schema = _COLUMNS.insert(
            0, pa.field("label", pa.list_(pa.string()) if self.several else pa.string())
        )

    def batches(self) -> Iterator[pa.Table]:
        for rows, indices, values in self._blocks():
            labels = [row["label"] for row in rows]
            if self.several:
                labels = [label.split(",") if label else [] for label in labels]
            costs = [float(row["cost"] or 1) for row in rows]
            yield pa.table([labels, indices, values, costs], schema=self.schema)

    def _blocks(self) -> Iterator[tuple[list[re.Match[str]], pa.ListArray, pa.ListArray]]:
        for first, lines in self.file.lines(returns=True):
            numbers, rows = [], []
            for number, line in enumerate(lines, first):
                match = LINE.fullmatch(line)
                if match is None and not line.isspace():
                    raise InputError(
                        f"{self.file.place(number)} is not in the svmlight format: {excerpt(line)}. "
                        "Write a label and then index:value pairs, as in +1 3:0.5 7:1."
                    )
                # scikit-learn writes a row with no label and no feature as one space.
                if match and (match["label"] or match["pairs"] or (self.several and line == " ")):
                    numbers.append(number)
                    rows.append(match)
            if rows:
                yield rows, *self._parse_pairs([row["pairs"] for row in rows], numbers)

    def _parse_pairs(self, pairs: list[str], numbers: list[int]) -> tuple[pa.ListArray, pa.ListArray]:
        counts = [text.count(":") for text in pairs]
        joined = " ".join(pairs).replace(":", " ").strip()
        flat = np.fromstring(joined, sep=" ") if joined else np.empty(0)
        indices, values = flat[::2], flat[1::2]
        rows = np.repeat(np.arange(len(pairs)), counts)
        if indices.max(initial=0) > limits.MAX_SPARSE_INDEX:
            place = self.file.place(numbers[rows[np.argmax(indices > limits.MAX_SPARSE_INDEX)]])
            raise InputError(
                f"{place} has an index above {limits.MAX_SPARSE_INDEX:,}, which is the limit. "
                "Number the features from 1, without gaps."
            )
        keys = rows * (limits.MAX_SPARSE_INDEX + 1) + indices.astype(np.int64)
        order = np.argsort(keys, kind="stable")
        repeats = np.flatnonzero(np.diff(keys[order]) == 0)
        if len(repeats):
            place = self.file.place(numbers[rows[repeats[0]]])
            raise InputError(
                f"{place} gives index {indices[order[repeats[0]]]:.0f} twice. Keep one of its values."
            )
        offsets = pa.array(np.cumsum([0, *counts]), pa.int32())
        return (
            pa.ListArray.from_arrays(offsets, indices[order].astype(np.int32)),
            pa.ListArray.from_arrays(offsets, values[order]),
        )


def sparse_matrix(table: pa.Table, width: int, first_index: int = 1) -> "csr_matrix":
    """An svmlight batch as a matrix of `width` columns, the first of which holds `first_index`.

    Features outside those columns are left out: a model of that width has never seen them.
    """
    from scipy.sparse import csr_matrix

    indices = table["indices"].combine_chunks()
    columns = indices.flatten().to_numpy() - first_index
    values = table["values"].combine_chunks().flatten().to_numpy()
    ends = np.cumsum(indices.value_lengths().to_numpy())
    kept = (columns >= 0) & (columns < width)
    offsets = np.concatenate([[0], np.cumsum(kept)])[np.concatenate([[0], ends]).astype(np.int64)]
    return csr_matrix((values[kept], columns[kept], offsets), shape=(table.num_rows, width))
