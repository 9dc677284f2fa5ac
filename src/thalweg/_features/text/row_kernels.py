"""Kernels over CSR rows of terms. Each takes `indptr` for just the rows that it is to work on."""

import numpy as np

from thalweg._compiled.jit import (
    Float32s,
    Int32s,
    Int64s,
    ReadFloat32s,
    ReadFloat64s,
    ReadInt32s,
    ReadInt64s,
    ReadUInt64s,
    UInt64s,
    kernel,
)

f32 = np.float32
DAMPED = np.concatenate([[0], 1 + np.log(np.arange(1, 256))]).astype(np.float32)
FAMILIAR = 0.4  # a text with a smaller share of known terms is faded towards saying nothing


@kernel
def sum_keys(
    indptr: ReadInt64s, indices: ReadInt32s, counts: ReadFloat32s, keys: ReadUInt64s, sums: UInt64s
) -> None:
    for row in range(len(sums)):
        total = np.uint64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += keys[np.uint64(indices[entry])] * np.uint64(np.int32(counts[entry]))
        sums[row] = total


@kernel
def count_by_class(
    indptr: ReadInt64s,
    indices: ReadInt32s,
    class_starts: ReadInt64s,
    classes: ReadInt32s,
    width: int,
    by_class: Int32s,
) -> None:
    """Add one to by_class[term * width + label] for each term and label of each row. `classes` is CSR too."""
    for row in range(len(indptr) - 1):
        for label in classes[class_starts[row] : class_starts[row + 1]]:
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                by_class[np.uint64(indices[entry] * width + label)] += 1


@kernel
def count_kept(indptr: ReadInt64s, indices: ReadInt32s, columns: ReadInt32s, lengths: Int64s) -> None:
    """How many terms of each row have a column that is not negative."""
    for row in range(len(lengths)):
        total = 0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += columns[np.uint64(indices[entry])] >= 0
        lengths[row] = total


@kernel
def copy_kept(
    indptr: ReadInt64s, indices: ReadInt32s, counts: ReadFloat32s, columns: ReadInt32s, kept: ReadInt64s,
    new_indices: Int32s, new_counts: Float32s,
) -> None:  # fmt: skip
    """Copy the entries that `count_kept` counted, under their columns."""
    source, entry = np.uint64(indptr[0]), np.uint64(kept[0])
    while entry < np.uint64(kept[len(indptr) - 1]):
        column = columns[np.uint64(indices[source])]
        new_indices[entry], new_counts[entry] = column, counts[source]
        entry += np.uint64(column >= 0)
        source += np.uint64(1)


@kernel
def measure_divergence(
    by_class: ReadInt32s, priors: ReadFloat64s, smoothing: float, divergences: Float32s
) -> None:
    """How far each term's smoothed mix of classes is from the priors, as a Kullback–Leibler divergence."""
    width = len(priors)
    for term in range(len(divergences)):
        counts, total, divergence = by_class[term * width : (term + 1) * width], smoothing, 0.0
        for label in range(width):
            total += counts[label]
        for label in range(width):
            if counts[label]:
                share = counts[label] + smoothing * priors[label]
                divergence += share * np.log(f32(share / (smoothing * priors[label])))
        divergences[term] = max(divergence / total + np.log(f32(smoothing / total)), 0.0)


@kernel
def weigh_rows(
    indptr: ReadInt64s,
    indices: ReadInt32s,
    values: Float32s,
    scales: ReadFloat32s,
    lengths: ReadInt64s,
    gain: float,
    letter_gain: float,
) -> None:
    """Turn counts into inputs, in place: (1 + log count) × scale, with each kind of term at its gain.

    A negative scale marks a run of letters, the second kind. `lengths` counts unknown terms too.
    """
    for row in range(len(indptr) - 1):
        terms, weighed = indices[indptr[row] : indptr[row + 1]], values[indptr[row] : indptr[row + 1]]
        words = letters = f32(1e-30)
        for place in range(len(terms)):
            count = np.uint64(np.int32(min(weighed[place], f32(len(DAMPED) - 1))))
            weighed[place] = DAMPED[count] * scales[np.uint64(terms[place])]
        for place in range(len(terms)):
            words += max(weighed[place], f32(0)) ** 2
            letters += min(weighed[place], f32(0)) ** 2
        fade = f32(min(len(terms) / (FAMILIAR * max(lengths[row], 1)), 1.0) ** 2)
        words, letters = fade * f32(gain) / np.sqrt(words), -fade * f32(letter_gain) / np.sqrt(letters)
        for place in range(len(terms)):
            weighed[place] *= words if weighed[place] > 0 else letters
