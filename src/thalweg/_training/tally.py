"""How often each feature goes with each label, which is all that explanations keep of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding.encoder import Encoder
from thalweg._errors import InputError
from thalweg._model.model import Model
from thalweg._training import copies
from thalweg._training.features import (
    POINTS,
    measures,
)


@dataclass(frozen=True)
class Tally:
    """Counts of distinct rows. The features are `inputs`, and then each measure's ranges and its gap.

    A side is a label or, in a regression, an output's being above its median. An input of a dense matrix
    counts as present when it is above its mean.
    """

    inputs: NDArray[Any]
    sizes: NDArray[Any]  # each of `inputs`' mean value where it is present
    ranges: NDArray[Any]  # the measures' ranges, one after another, as `cut_ranges` gives them
    range_counts: NDArray[Any]  # how many each measure has
    averaged: NDArray[Any]  # the inputs that are not zero in the average row, whose texts are empty
    means: NDArray[Any]
    medians: NDArray[Any]
    totals: NDArray[Any]  # the rows with each feature
    side_totals: NDArray[Any]  # the rows on each side
    together: sparse.csr_array  # (sides, features)
    rows: NDArray[Any]  # how many were counted, and how many a sample passed over
    seen: NDArray[np.uint8]

    def records(self) -> dict[str, NDArray[Any]]:
        arrays = vars(self) | {part: getattr(self.together, part) for part in ("data", "indices", "indptr")}
        del arrays["together"]
        return {f"tally/{name}": _narrowed(array) for name, array in arrays.items()}

    @classmethod
    def of(cls, model: Model) -> "Tally":
        stored = {name[6:]: array for name, array in model.records.items() if name.startswith("tally/")}
        wide = {
            name: array.astype(np.int64) if array.dtype.kind in "iu" else array
            for name, array in stored.items()
        }
        try:
            if not all(_is_sound(name, array) for name, array in wide.items()):
                raise ValueError
            parts = wide.pop("data"), wide.pop("indices"), wide.pop("indptr")
            together = sparse.csr_array(parts, (len(model.labels.classes), len(wide["totals"])))
            together.check_format()
            tally = cls(together=together, seen=wide.pop("seen").astype(np.uint8), **wide)
            if tally._fits(model.encoder, model.labels.task == "regression"):
                return tally
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(
            "The model's counts are missing or damaged, so it cannot be explained. Train it again."
        )

    def _fits(self, encoder: Encoder, regression: bool) -> bool:
        places = np.concatenate([self.inputs, self.averaged])
        nameable = [column.role in ("text", "category") for column in encoder.used]
        return bool(
            places.dtype.kind == "i"
            and (
                (places >= 0) & (places < (encoder.n_inputs if encoder.matrix else encoder.starts[-1]))
            ).all()
            and (self.sizes.shape, self.means.shape) == (self.inputs.shape, self.averaged.shape)
            and (not self.is_dense(encoder) or len(self.inputs) == len(self.averaged) == encoder.n_inputs)
            and (encoder.matrix or np.repeat(nameable, np.diff(encoder.starts))[self.inputs].all())
            and len(self.range_counts) == len(measures(encoder))
            and self.ranges.shape == (self.range_counts.sum(), POINTS + 2)
            and len(self.totals) == len(self.inputs) + len(self.ranges) + len(self.range_counts)
            and len(self.medians) == len(self.side_totals) * regression
            and self.side_totals.shape == self.together.shape[:1]
            and (self.rows.shape, self.seen.shape) == ((2,), (copies.SEEN_BYTES,))
        )

    def each_ranges(self) -> list[NDArray[np.float64]]:
        return np.split(self.ranges, np.cumsum(self.range_counts))[:-1]

    def is_dense(self, encoder: Encoder) -> bool:
        return bool(encoder.matrix and len(self.averaged))


def _is_sound(name: str, array: NDArray[Any]) -> bool:
    if name in ("sizes", "ranges", "means", "medians"):
        return array.dtype in (np.float32, np.float64) and array.ndim == 1 + (name == "ranges")
    if array.dtype.kind != "i" or array.ndim != 1:
        return False
    # SciPy does not check the order of an `indptr` that ends in zero, and would write out of bounds.
    steps = np.diff(array, prepend=0) if name == "indptr" else array
    return bool(((steps >= 0) & (steps < 2**48)).all())


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    whole = array.dtype.kind in "iu"
    return np.ascontiguousarray(array, np.min_scalar_type(int(array.max(initial=0))) if whole else None)
