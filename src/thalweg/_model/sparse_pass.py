"""The kernel that predicts sparse rows in float64, one row at a time, from float32 weights.

It skips every zero: the inputs that a row lacks, and the ReLUs that are off, which are most of them. A column
with few distinct values is multiplied by its weights once for each value, and a row then looks up its sum.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.instructions import prefetch
from thalweg._compiled.jit import (
    Float64s,
    Int32s,
    ReadFloat32s,
    ReadFloat64s,
    ReadInt32s,
    ReadInt64s,
    inlined,
    kernel,
)
from thalweg._features.rows import Repeated, Rows, side_by_side

Floats = NDArray[np.float64]

_AHEAD = 12  # entries, whose weights are fetched early
_ROWS_A_VALUE = 8  # from which a column's sums are worth looking up
_MOST_SUMS = 3_000_000  # which keeps them in the processor's last cache


class KernelLayers(NamedTuple):
    """A network as the kernel reads it. All of a row's Z lie in one vector, which starts as `biases`.

    `steps` has four numbers for each layer after the first: where its inputs start in that vector and how
    many they are, and the same for its units. The last `outputs` numbers of the vector are the result.
    """

    first: ReadFloat32s
    width: int  # of the first layer
    later: ReadFloat32s  # the steps' weights, one after another
    steps: ReadInt64s
    biases: ReadFloat64s
    outputs: int

    @classmethod
    def of_first(cls, weights: NDArray[Any], biases: NDArray[Any]) -> "KernelLayers":
        """A first layer alone, whose Z is the result."""
        none = np.empty(0, np.float32), np.empty(0, np.int64)
        return cls(weights.reshape(-1), len(biases), *none, biases.astype(np.float64), len(biases))

    def with_relus(self, branches: Sequence[Any], output_biases: NDArray[Any]) -> "KernelLayers":
        """This first layer and the ensemble's `branches` above it, which add up to the outputs."""
        steps, later, biases = [], [], [self.biases]
        end = self.width + sum(len(b) for own in branches for b in own.biases[:-1])
        for units, weights, own_biases in branches:
            source = units.start
            for layer, (w, b) in enumerate(zip(weights, own_biases, strict=True), 1):
                target = end if layer == len(weights) else sum(map(len, biases))
                steps += [source, len(w), target, len(b)]
                later.append(w.reshape(-1))
                biases += [b] * (layer < len(weights))
                source = target
        packed = np.concatenate(later), np.array(steps, np.int64), np.concatenate([*biases, output_biases])
        return KernelLayers(self.first, self.width, *packed, len(output_biases))


class Inputs(NamedTuple):
    """Rows as their `entries`, and for each column that is looked up, a row's place among the `sums`."""

    entries: Rows
    places: NDArray[np.int32]  # (rows, such columns)
    sums: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Inputs":
        return cls(rows, np.empty((len(rows.indptr) - 1, 0), np.int32), np.empty(0))

    @classmethod
    def of_columns(
        cls, parts: Sequence[Rows | Repeated], widths: Sequence[int], weights: NDArray[Any], threads: int
    ) -> "Inputs":
        """From each column's encoded rows. `weights` are the first layer's."""
        starts, width, firsts = [0, *accumulate(widths)], weights.shape[1], [0]
        repeated = [(k, *part) for k, part in enumerate(parts) if isinstance(part, Repeated)]
        repeated.sort(key=lambda own: len(own[1].indptr))
        for _, distinct, codes in repeated:
            values = len(distinct.indptr) - 1
            if values * _ROWS_A_VALUE > len(codes) or (firsts[-1] + values) * width > _MOST_SUMS:
                break
            firsts.append(firsts[-1] + values)
        if not (chosen := repeated[: len(firsts) - 1]):
            return cls.of(side_by_side(parts, widths, threads))
        sums, places = np.empty((firsts[-1], width)), np.empty((len(chosen[0][2]), len(chosen)), np.int32)
        for column, (k, distinct, codes) in enumerate(chosen):
            own = KernelLayers.of_first(weights[starts[k] : starts[k + 1]], np.zeros(width))
            run(own, cls.of(distinct), 0, sums[firsts[column] : firsts[column + 1]])
            places[:, column] = codes + firsts[column]
        others = sorted(set(range(len(parts))) - {k for k, _, _ in chosen})
        empty = Rows(np.zeros(len(places) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        spans = np.diff([0, *(starts[k] for k in others), starts[-1]]).tolist()
        return cls(
            side_by_side([empty, *(parts[k] for k in others)], spans, threads), places, sums.reshape(-1)
        )


def run(layers: KernelLayers, inputs: Inputs, start: int, results: Floats) -> Floats:
    """Fill `results`, which has a row for each of the inputs' from `start` on."""
    (indptr, indices, values), size, stop = inputs.entries, len(layers.biases), start + len(results)
    looked_up = inputs.places[start:stop].reshape(-1)
    _predict_rows(
        layers, indptr[start : stop + 1], indices, values, looked_up, inputs.sums,
        np.empty(size), np.empty(size, np.int32), np.empty(size), results.reshape(-1),
    )  # fmt: skip
    return results


@inlined
def _add_rows(z: Float64s, weights: ReadFloat32s, rows: ReadInt32s, factors: Any, count: int) -> None:
    """z += Σ factors[k] × weights[rows[k]]. Four at a time, so that z is read and written less."""
    width = len(z)
    for k in range(0, count - 3, 4):
        a, b = weights[rows[k] * width :], weights[rows[k + 1] * width :]
        c, d = weights[rows[k + 2] * width :], weights[rows[k + 3] * width :]
        p, q = np.float64(factors[k]), np.float64(factors[k + 1])
        r, s = np.float64(factors[k + 2]), np.float64(factors[k + 3])
        for coming in range(k + _AHEAD, min(k + _AHEAD + 4, count)):
            prefetch(weights, rows[coming] * width)
        for j in range(width):
            z[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(count & -4, count):
        a, p = weights[rows[k] * width :], np.float64(factors[k])
        for j in range(width):
            z[j] += p * a[j]


@kernel
def _predict_rows(
    layers: KernelLayers, indptr: ReadInt64s, indices: ReadInt32s, values: ReadFloat32s, places: ReadInt32s,
    sums: ReadFloat64s, z: Float64s, units: Int32s, activations: Float64s, results: Float64s,
) -> None:  # fmt: skip
    rows, width, steps = len(indptr) - 1, layers.width, layers.steps
    columns = len(places) // max(rows, 1)
    for row in range(rows):
        for j in range(len(z)):
            z[j] = layers.biases[j]
        for k in range(row * columns, (row + 1) * columns):
            found, coming = sums[places[k] * width :], places[min(k + columns, len(places) - 1)] * width
            for j in range(0, width, 8):
                prefetch(sums, coming + j)
            for j in range(width):
                z[j] += found[j]
        first = indptr[row]
        _add_rows(z[:width], layers.first, indices[first:], values[first:], indptr[row + 1] - first)
        start = 0
        for step in range(0, len(steps), 4):
            below, fan_in, fan_out, count = z[steps[step] :], steps[step + 1], steps[step + 3], 0
            above, weights = z[steps[step + 2] : steps[step + 2] + fan_out], layers.later[start:]
            if fan_out == 1:
                total = 0.0
                for j in range(fan_in):
                    total += (0.0 if below[j] <= 0 else below[j]) * weights[j]
                above[0] += total
            else:
                for j in range(fan_in):  # with no branch: a unit that is off is overwritten by the next
                    units[np.uint64(count)], activations[np.uint64(count)] = j, below[j]
                    count += not below[j] <= 0
                _add_rows(above, weights, units, activations, count)
            start += fan_in * fan_out
        result, last = results[row * layers.outputs :], z[len(z) - layers.outputs :]
        for j in range(layers.outputs):
            result[j] = last[j]
