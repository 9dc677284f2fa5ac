"""A model's outputs as the columns that `predict` writes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from thalweg._errors import InputError
from thalweg._targets.tasks import Labels


def checked_threshold(labels: Labels, threshold: float | None) -> float:
    if threshold is None:
        return 0.5
    if labels.task not in ("binary", "multilabel"):
        cure = (
            "Use --min-confidence to leave unsure rows empty."
            if labels.task == "multiclass"
            else "Leave it out."
        )
        raise InputError(f"--threshold is for models of two classes and multi-label ones. {cure}")
    _check_probability("--threshold", threshold)
    return threshold


def _check_probability(flag: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{flag} cannot be {value:g}. Give a probability from 0 to 1, such as 0.8.")


@dataclass
class Answers:
    """`unsure` counts the rows left empty so far, by either cut-off. A screen gets short probabilities."""

    labels: Labels
    probabilities: bool = False
    threshold: float = 0.5
    min_confidence: float | None = None
    on_screen: bool = False
    unsure: int = 0

    def __post_init__(self) -> None:
        if self.labels.task == "regression" and (self.probabilities or self.min_confidence is not None):
            flag = "--probabilities" if self.probabilities else "--min-confidence"
            raise InputError(
                f"{flag} is for models of classes, and this one predicts a number. Leave it out."
            )
        _check_probability("--min-confidence", self.min_confidence or 0)
        classes = self.labels.classes
        alike = len(set(map(type, classes))) == 1 and all(
            type(c) is not int or abs(c) < 2**63 for c in classes
        )
        self._classes = pa.array(classes if alike else map(str, classes))

    def columns(self, outputs: np.ndarray) -> dict[str, pa.Array]:
        outputs = np.asarray(outputs, np.float64)
        if self.labels.task == "regression":
            count = outputs.shape[1]
            names = [f"prediction_{index + 1}" for index in range(count)] if count > 1 else ["prediction"]
            return dict(zip(names, map(pa.array, outputs.T), strict=True))
        chances = np.hstack([1 - outputs, outputs]) if self.labels.task == "binary" else outputs
        columns = self._several(chances) if self.labels.task == "multilabel" else self._one(chances)
        for index, label in enumerate(self.labels.classes if self.probabilities else ()):
            columns[f"probability_{label}"] = self._shown(chances[:, index])
        return columns

    def _one(self, chances: np.ndarray) -> dict[str, pa.Array]:
        binary = self.labels.task == "binary"
        top = (chances[:, 1] > self.threshold).astype(np.intp) if binary else chances.argmax(axis=1)
        confidence = chances[np.arange(len(top)), top]
        prediction = self._classes.take(pa.array(top, mask=self._too_unsure(confidence)))
        self.unsure += prediction.null_count
        return {"prediction": prediction, "probability": self._shown(confidence)}

    def _several(self, chances: np.ndarray) -> dict[str, pa.Array]:
        """Each row's labels, likeliest first, and their probabilities in the same order."""
        chosen = (chances > self.threshold) & ~self._too_unsure(chances.max(axis=1))[:, None]
        self.unsure += int((~chosen.any(axis=1)).sum())
        rows, places = np.nonzero(chosen)
        places = places[np.lexsort((-chances[rows, places], rows))]
        starts = pa.array(np.concatenate([[0], np.cumsum(chosen.sum(axis=1))]), pa.int32())
        return {
            "prediction": pa.ListArray.from_arrays(starts, self._classes.take(places)),
            "probability": pa.ListArray.from_arrays(starts, self._shown(chances[rows, places])),
        }

    def _shown(self, chances: np.ndarray) -> pa.Array:
        return pa.array(chances.round(3) if self.on_screen else chances)

    def _too_unsure(self, confidence: np.ndarray) -> np.ndarray:
        return confidence < (self.min_confidence or 0)
