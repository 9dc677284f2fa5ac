"""The svmlight format, `label index:value index:value ...`, kept sparse in two list columns."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from thalweg._errors import InputError
from thalweg._reading import limits
from thalweg._reading.files import File, Reader, excerpt

_PAIR = r"[0-9]++:[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?>[eE][-+]?+[0-9]++|)|(?i:nan|inf(?>inity|)))"
LINE = re.compile(
    r"[ \t]*+(?>(?P<label>[^\s:#]++(?![^ \t#]))|)[ \t]*+(?>qid:[0-9]++[ \t]*+|)"
    rf"(?P<pairs>(?>(?>{_PAIR}(?![^ \t#])[ \t]*+)*))(?>#.*+|)"
)


class SvmlightReader(Reader):
    """`first_index` is 0 if the file uses that index and otherwise 1; `last_index` is its largest."""

    target = "label"

    def __init__(self, file: File) -> None:
        super().__init__(file.name)
        self.file = file
        self.first_index, self.last_index, self.several = 1, 0, False
        for labels, indices, _ in self._blocks():
            self.several |= any("," in label for label in labels if label)
            if len(indices.values):
                self.first_index = min(self.first_index, pc.min(indices.values).as_py())
                self.last_index = max(self.last_index, pc.max(indices.values).as_py())
        self.schema = pa.schema(
            [
                ("label", pa.list_(pa.string()) if self.several else pa.string()),
                ("indices", pa.list_(pa.int32())),
                ("values", pa.list_(pa.float64())),
            ]
        )

    def batches(self) -> Iterator[pa.Table]:
        for labels, indices, values in self._blocks():
            column = pa.array(labels, pa.string())
            yield pa.table(
                [pc.split_pattern(column, ",") if self.several else column, indices, values],
                schema=self.schema,
            )

    def _blocks(self) -> Iterator[tuple[list[str | None], pa.ListArray, pa.ListArray]]:
        for first, block in self.file.blocks():
            numbers, labels, pairs = [], [], []
            for number, line in enumerate(block.split("\n"), first):
                match = LINE.fullmatch(line)
                if match is None and not line.isspace():
                    raise InputError(
                        f"{self.file.place(number)} is not in the svmlight format: {excerpt(line)}. "
                        "Write a label and then index:value pairs, as in +1 3:0.5 7:1."
                    )
                if match and (match["label"] or match["pairs"]):
                    numbers.append(number)
                    labels.append(match["label"])
                    pairs.append(match["pairs"])
            if labels:
                yield labels, *self._parse_pairs(pairs, numbers)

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


def sparse_matrix(table: pa.Table, width: int, first_index: int = 1) -> sparse.csr_matrix:
    """An svmlight batch as a matrix of `width` columns, the first of which holds `first_index`.

    Features outside those columns are left out: a model of that width has never seen them.
    """
    columns = pc.list_flatten(table["indices"]).to_numpy() - first_index
    values = pc.list_flatten(table["values"]).to_numpy()
    ends = np.cumsum(pc.list_value_length(table["indices"]).to_numpy())
    kept = (columns >= 0) & (columns < width)
    offsets = np.concatenate([[0], np.cumsum(kept)])[np.concatenate([[0], ends]).astype(np.int64)]
    return sparse.csr_matrix((values[kept], columns[kept], offsets), shape=(table.num_rows, width))
