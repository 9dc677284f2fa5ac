"""Numeric matrices that are too wide to bin column by column, or that are to be fed in as they are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._compiled.jit import ReadFloat64s, ReadUInt64s, UInt64s, kernel
from thalweg._compiled.threads import in_parallel
from thalweg._errors import InputError
from thalweg._features import scaling
from thalweg._features.interface import FitContext, bits
from thalweg._features.numeric import standardise
from thalweg._schema.frames import unmasked
from thalweg._schema.lazy import is_sparse, sparse

MOST_BINNED_COLUMNS = 100
_SPARSE_SHARE = 0.1
_RUN_ENTRIES = 100_000
_SIGN, _INFINITY, _NAN = map(np.uint64, (1 << 63, 0x7FF << 52, 0xFFF << 51))  # as bits of a float64
_FENCE = 3  # times the span of a column's middle values, beyond which a cell is an outlier
_OUTLIER_RATIO = 30  # of a sparse column's largest value to its next


def read_matrix(X: Any) -> Any:
    """X as floats: a dense array, or checked CSR with 32-bit indices. Errors have scikit-learn's wording."""
    x = X if is_sparse(X) else np.asarray(unmasked(X))
    if x.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    if x.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {x.ndim}D array instead. Reshape your data to a row for each example: "
            "X.reshape(-1, 1) for a single feature, X.reshape(1, -1) for a single row."
        )
    if 0 in x.shape:
        lacking = "feature" if x.shape[0] else "sample"
        raise InputError(
            f"Found array with 0 {lacking}(s) (shape={x.shape}) while a minimum of 1 is required."
        )
    x = _checked_csr(sparse.csr_array(x)) if is_sparse(x) else x
    return x if x.dtype in (np.float32, np.float64) else x.astype(np.float64)


def _checked_csr(x: sparse.csr_array) -> sparse.csr_array:
    if max(x.shape[1], x.nnz) >= 2**31:
        raise InputError(
            f"A sparse matrix may have up to 2³¹ columns and entries, but X has shape {x.shape}."
        )
    indices, indptr = x.indices.astype(np.int32, copy=False), x.indptr.astype(np.int32, copy=False)
    inside = x.nnz == 0 or 0 <= x.indices[: x.nnz].min() <= x.indices[: x.nnz].max() < x.shape[1]
    if not inside or (np.diff(x.indptr) < 0).any():
        raise InputError("The sparse matrix X has indices outside its shape. Build it again.")
    return sparse.csr_array((x.data[: x.nnz], indices[: x.nnz], indptr), x.shape)


def is_mostly_zero(x: Any) -> bool:
    """Whether a matrix is best kept sparse. It goes by the content, not by how that is stored."""
    sample = x[:: max(x.shape[0] // 256, 1)]
    return x.shape[1] > MOST_BINNED_COLUMNS and (sample != 0).sum() < _SPARSE_SHARE * np.prod(sample.shape)


def stored_as(x: Any, mostly_zero: bool) -> Any:
    if mostly_zero:
        return x if is_sparse(x) else sparse.csr_array(x)
    return x.toarray() if is_sparse(x) else x


@dataclass(frozen=True, eq=False)
class MatrixEncoder:
    """A whole matrix's encoder.

    `form` is "raw"; "dense", for softly clipped standard scores; or "sparse", which keeps zeros zero.
    """

    form: str
    width: int
    centres: NDArray[np.float64]
    spreads: NDArray[np.float64]
    limit: float = 1e6  # of an input in the sparse form

    def transform(self, x: Any) -> Any:
        if self.form == "raw":
            values = x.data if is_sparse(x) else x
            with np.errstate(all="ignore"):
                if (
                    not np.isfinite(np.einsum(values, range(values.ndim), []))
                    and not np.isfinite(values).all()
                ):
                    raise InputError(
                        'X has NaN or infinity, which roles="raw" and recipe="textbook" feed in as it is. '
                        "Fill the gaps, or leave both settings on auto."
                    )
            return x
        x = stored_as(x, self.form == "sparse")
        if self.form == "dense":
            runs = [x[start : start + 1024] for start in range(0, len(x), 1024)]
            return np.concatenate(
                [standardise(run, self.centres, self.spreads) for run in runs], dtype=np.float32
            )
        scaled = np.clip(x.data / self.spreads[x.indices], -self.limit, self.limit)
        values = np.where(np.isfinite(x.data), scaled, 0)
        return sparse.csr_array((values.astype(np.float32), x.indices, x.indptr), x.shape)


class MatrixFitter:
    def __init__(self, x: Any, raw: bool) -> None:
        self.form = "raw" if raw else "sparse" if is_mostly_zero(x) else "dense"
        self.x = x if raw else stored_as(x, self.form == "sparse")

    def fingerprints(self, threads: int = 1) -> NDArray[np.uint64]:
        x = self.x
        salts = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) | np.uint64(1)

        def of_run(start: int) -> NDArray[np.uint64]:
            if not is_sparse(x):
                rows = np.ascontiguousarray(x[start : start + run], np.float64)
                _dense_fingerprints(rows.ravel(), salts, found := np.empty(len(rows), np.uint64))
                return found
            ends = x.indptr[start : start + run + 1]
            entries = slice(ends[0], ends[-1])
            pattern = bits(x.data[entries])
            totals = np.cumsum((pattern ^ pattern >> np.uint64(32)) * salts[x.indices[entries]])
            return np.diff(np.concatenate([np.zeros(1, np.uint64), totals])[ends - ends[0]])

        # A run of rows at a time, since the steps between need several times the room of the values.
        run = max(_RUN_ENTRIES * x.shape[0] // max(x.size, 1), 1)
        return np.concatenate(in_parallel(of_run, range(0, x.shape[0], run), threads))

    def fit(self, context: FitContext) -> tuple[MatrixEncoder, Any]:
        encoder = MatrixEncoder(self.form, self.x.shape[1], np.empty(0), np.empty(0))
        if self.form == "dense":
            rows = np.flatnonzero(context.rows)
            rows = rows[:: len(rows) // 5000 + 1]
            x = self.x[rows].astype(np.float64)
            inliers = np.ma.masked_array(x, ~_inliers(x))
            centres, spreads = inliers.mean(axis=0).filled(0), inliers.std(axis=0).filled(0)
            spreads = np.where(spreads > 1e-12 * abs(centres), spreads, np.maximum(abs(centres), 1))
            spreads /= scaling.column_scales(standardise(x, centres, spreads), context.classes[rows])
            encoder = replace(encoder, centres=centres, spreads=spreads)
        elif self.form == "sparse":
            encoder = _with_sparse_spreads(encoder, self.x[context.rows])
        return encoder, encoder.transform(self.x)


def _inliers(x: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The cells that are neither missing nor so far out that they would flatten their column."""
    known = np.isfinite(x)
    ordered, last = np.sort(np.where(known, x, np.nan), axis=0), np.maximum(known.sum(axis=0) - 1, 0)
    low, high = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    # The middle is all but the ends or, where those differ, all but a twentieth at each end.
    for cut in (np.minimum(last // 8, 1), last // 20):
        first, final = np.take_along_axis(ordered, np.stack([cut, last - cut]), axis=0)
        with np.errstate(over="ignore"):
            margin = _FENCE * (final - first)
            low, high = np.where(margin > 0, first - margin, low), np.where(margin > 0, final + margin, high)
    return known & (x >= low) & (x <= high)


def _with_sparse_spreads(encoder: MatrixEncoder, x: sparse.csr_array) -> MatrixEncoder:
    """One scale for all, which keeps weights such as TF-IDF's, but for columns far above the rest."""
    sizes = np.where(np.isfinite(x.data), abs(x.data), 0).astype(np.float64)
    largest, second = np.zeros((2, x.shape[1]))
    np.maximum.at(largest, x.indices, sizes)
    if not largest.any():
        return replace(encoder, spreads=largest + 1)
    at_top = sizes == largest[x.indices]
    np.maximum.at(second, x.indices, sizes * ~at_top)
    lone = np.bincount(x.indices[at_top], minlength=x.shape[1]) == 1
    largest = np.where(lone & (second > 0) & (largest > _OUTLIER_RATIO * second), second, largest)
    spreads = np.maximum(largest, np.quantile(largest[largest > 0], 0.9))
    length = float(np.sqrt(np.sum(np.minimum(sizes / spreads[x.indices], 1) ** 2) / x.shape[0]))
    return replace(encoder, spreads=spreads * length, limit=min(_FENCE / length, encoder.limit))


@kernel
def _dense_fingerprints(values: ReadFloat64s, salts: ReadUInt64s, found: UInt64s) -> None:
    """The same as a sparse row's, with each value taken as `bits` takes it."""
    width = np.uint64(len(salts))
    for row in range(np.uint64(len(found))):
        total = np.uint64(0)
        for column in range(width):
            pattern = np.float64(values[row * width + column]).view(np.uint64)
            size = pattern & ~_SIGN
            pattern = _NAN if size > _INFINITY else pattern if size else size
            total += (pattern ^ pattern >> np.uint64(32)) * salts[column]
        found[row] = total
