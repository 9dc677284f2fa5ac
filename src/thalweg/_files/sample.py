"""An even sample of unlabelled rows, drawn in one pass over however many there are."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from thalweg._messages import Row

MOST_ROWS = 30_000  # past which a teacher's pile costs minutes more of embedding


class RowSample:
    """The rows with the lowest random keys, in their own order. `place` finds a row by its number."""

    def __init__(self, seed: int, place: Callable[[int], Row]) -> None:
        self.table, self.rows, self.place = pa.table({}), 0, place
        self._keys, self._numbers, self._random = (
            np.empty(0),
            np.empty(0, int),
            np.random.default_rng([seed, 7]),
        )

    def add(self, table: pa.Table, numbers: np.ndarray | None = None) -> None:
        """The rows are numbered on from the last, unless their `numbers` are given."""
        numbers = self.rows + 1 + np.arange(len(table)) if numbers is None else numbers
        self.rows, keys = self.rows + len(table), np.append(self._keys, self._random.random(len(table)))
        if len(self.table):
            table = pa.concat_tables([self.table, table], promote_options="permissive")
        kept = np.sort(np.argsort(keys)[:MOST_ROWS])
        self.table, self._keys = table.take(kept), keys[kept]
        self._numbers = np.append(self._numbers, numbers)[kept]

    def locate(self, index: int) -> Row:
        return self.place(int(self._numbers[index]))
