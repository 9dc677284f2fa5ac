"""How unlike the training rows a row is: a weighted sum of four signals, each standardised on held-out rows.

    confidence   minus the largest logit
    words        the mean share of its texts' terms that are unknown
    distance     log(1 + the Mahalanobis distance of its numbers)
    rarity       the most by which −log(share) of a category or a gap passes its column's entropy

Dates have no part, since every new row is later than the training rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from thalweg._model.trust.profile import Floats, Profile, centres_and_spreads
from thalweg._schema.column import Column

MOST_SCORE = 1e6  # of one number, so that its square cannot overflow
_MOST_CORRELATED = 128  # columns, past which each is taken on its own
_SHRINKAGE = 0.02  # of the correlations
_LEAST_SPREAD = 0.02  # of a signal that hardly varies on the held-out rows
_WORDS_BESIDE_CLASSES = (
    0.25  # unknown words show another subject well, but a new class of the same one poorly
)


@dataclass(frozen=True, eq=False)
class NoveltyModel:
    centres: Floats  # of the number columns
    spreads: Floats
    whitening: Floats  # (numbers, numbers), or empty if there are many
    weights: Floats  # of the four signals
    offset: float

    @classmethod
    def fit(
        cls,
        columns: list[Column],
        profile: Profile,
        training: Floats,
        held_out: Floats,
        logits: Floats,
        task: str,
    ) -> "NoveltyModel":
        """`training` and `held_out` are from `measure`, and `logits` are the held-out rows'."""
        numbers = training[:, _having(columns, "number")]
        model = cls(*centres_and_spreads(numbers), np.empty((0, 0)), np.zeros(4), 0.0)
        if 0 < numbers.shape[1] <= _MOST_CORRELATED:
            z = np.clip(model._scores(numbers), -5, 5)
            variances, axes = np.linalg.eigh(z.T @ z / len(z))
            model = replace(model, whitening=axes / np.sqrt(variances + _SHRINKAGE + len(axes) / len(z)))
        roles, signals = (
            {column.role for column in columns},
            model.signals(columns, profile, held_out, logits),
        )
        many = task in ("multiclass", "multilabel")
        words = ("text" in roles) * (_WORDS_BESIDE_CLASSES if many else 1.0)
        weights = np.array(
            [many or roles <= {"date"}, words, "number" in roles, bool(roles - {"text", "date"})]
        )
        weights = weights / np.maximum(signals.std(axis=0), _LEAST_SPREAD)
        weights /= max((signals @ weights).std(), 0.5)
        return replace(model, weights=weights, offset=float(-(signals @ weights).mean()))

    def __call__(self, columns: list[Column], profile: Profile, values: Floats, logits: Floats) -> Floats:
        return self.signals(columns, profile, values, logits) @ self.weights + self.offset

    def signals(self, columns: list[Column], profile: Profile, values: Floats, logits: Floats) -> Floats:
        """(rows, 4). A blank text counts as wholly unknown, unless training often had one."""
        texts = _having(columns, "text")
        unknown = np.where(np.isnan(values[:, texts]), profile.gaps[texts] < 0.01, values[:, texts])
        z = self._scores(values[:, _having(columns, "number")])
        distance = np.linalg.norm(z @ self.whitening if self.whitening.size else z, axis=1)
        rarity = np.zeros(len(values))
        for place, table in rarities(columns, profile).items():
            cells = values[:, place]
            index = np.isnan(cells) if len(table) == 2 else np.nan_to_num(cells, nan=-2)
            rarity = np.maximum(rarity, table[index.astype(np.intp)])
        confidence = abs(logits[:, 0]) if logits.shape[1] == 1 else logits.max(axis=1)
        return np.column_stack(
            [-confidence, unknown.sum(axis=1) / max(texts.sum(), 1), np.log1p(distance), rarity]
        )

    def _scores(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(np.nan_to_num((numbers - self.centres) / self.spreads), -MOST_SCORE, MOST_SCORE)

    def is_sound(self, columns: list[Column]) -> bool:
        count = int(_having(columns, "number").sum())
        parts = self.centres, self.spreads, self.whitening, self.weights, self.offset
        return (
            self.centres.shape == self.spreads.shape == (count,)
            and self.whitening.shape in ((0, 0), (count, count))
            and self.weights.shape == (4,)
            and all(np.isfinite(part).all() for part in parts)
            and bool((self.spreads > 0).all())
        )


def rarities(columns: list[Column], profile: Profile) -> dict[int, Floats]:
    """By column: of a number and of a gap, or of each category, of a gap and of an unknown category."""
    tables, categories = {}, iter(profile.categories)
    for place, column in enumerate(columns):
        gaps = profile.gaps[place] * profile.rows[place]
        if column.role == "category":
            counts = np.append(next(categories), [gaps, 0])
        elif column.role == "number":
            counts = np.array([profile.rows[place] - gaps, gaps])
        else:
            continue
        rarity = np.log((abs(counts).sum() + 1) / (abs(counts) + 0.5))
        tables[place] = rarity - rarity @ counts / max(counts.sum(), 1)
    return tables


def _having(columns: list[Column], role: str) -> NDArray[np.bool_]:
    return np.array([column.role == role for column in columns], bool)
