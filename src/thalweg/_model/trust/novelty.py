"""How unlike the training rows a row is: a weighted sum of six signals, each standardised on held-out rows.

    strength     minus the largest logit
    doubt        log(0.0001 − log of the largest softmax of the logits)
    flatness     by how much the logits' deviation falls short of `flat`, as when no word means much
    words        the mean share of its texts' terms that are unknown
    distance     log(1 + the Mahalanobis distance of its numbers)
    rarity       the most by which −log(share) of a category or a gap passes its column's entropy

Dates and numbers that tell the time have no part, since every new row is later than the training
rows.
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
# As measured on classes that were withheld, and on texts of other subjects. Unknown words and flat logits
# show another subject well, but a new class of the same one poorly.
_WEIGHTS_OF_CLASSES = {"multiclass": (1.2, 0.3, 1.2, 0.3), "multilabel": (1.0, 0.0, 0.0, 0.5)}
_FLAT = 1.5  # deviations below the held-out rows' mean


@dataclass(frozen=True, eq=False)
class NoveltyModel:
    centres: Floats  # of the number columns
    spreads: Floats
    whitening: Floats  # (numbers, numbers), or empty if there are many
    flat: float
    weights: Floats  # of the signals
    offset: float

    @classmethod
    def of_numbers(
        cls,
        columns: list[Column],
        profile: Profile,
        training: Floats,
        earlier: "NoveltyModel | None",
        share: float,
    ) -> "NoveltyModel":
        """With only the numbers' moments, of which `share` is from `training` and the rest is `earlier`'s."""
        numbers = training[:, _having(columns, "number")]
        centres, spreads = centres_and_spreads(numbers)
        model = cls(centres, spreads, np.empty((0, 0)), 0.0, np.zeros(6), 0.0)
        rows = max(len(numbers), profile.rows.max(initial=0) * bool(earlier))
        if earlier:
            # In the earlier rows' units, in which a column that this run holds constant has no spread.
            known = ~np.isnan(numbers).all(axis=0)
            with np.errstate(all="ignore"):
                shift, own = (
                    known * (centres - earlier.centres),
                    spreads * (numbers > np.fmin.reduce(numbers)).any(axis=0),
                )
                shift, own = (
                    np.clip(np.nan_to_num(part / earlier.spreads), -MOST_SCORE, MOST_SCORE)
                    for part in (shift, own)
                )
                growth = np.sqrt((1 - share) * (1 + share * shift**2) + share * own**2)
                centres = earlier.centres + share * shift * earlier.spreads
                model = replace(model, centres=centres, spreads=np.minimum(earlier.spreads * growth, 1e300))
        model.spreads[np.isin(np.flatnonzero(_having(columns, "number")), profile.clocks)] = 1e300
        if not 0 < numbers.shape[1] <= _MOST_CORRELATED:
            return model
        z = np.clip(model._scores(numbers), -5, 5)
        moments = z.T @ z / len(z)
        if earlier:
            root, mean = earlier._root() * earlier.spreads / model.spreads, model._scores(earlier.centres)
            moments = share * moments + (1 - share) * (root.T @ root + np.outer(mean, mean))
        variances, axes = np.linalg.eigh(moments)
        return replace(model, whitening=axes / np.sqrt(variances + _SHRINKAGE + len(axes) / rows))

    def _root(self) -> Floats:
        """R, such that RᵀR is the matrix of the numbers' correlations."""
        lengths = np.linalg.norm(self.whitening, axis=0)
        return (self.whitening / lengths * np.sqrt(np.maximum(lengths**-2 - _SHRINKAGE, 0))).T

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """Rows of numbers from the normal distribution that has the training rows' moments."""
        z = random.normal(size=(count, len(self.centres)))
        return self.centres + self.spreads * (z @ self._root() if self.whitening.size else z)

    def calibrated(
        self, columns: list[Column], profile: Profile, held_out: Floats, logits: Floats, task: str
    ) -> "NoveltyModel":
        """`held_out` is from `measure`, and `logits` are those rows'."""
        deviations = logits.std(axis=1)
        model = replace(self, flat=float(deviations.mean() - _FLAT * deviations.std()))
        roles, signals = (
            {column.role for column in columns},
            model.signals(columns, profile, held_out, logits),
        )
        *of_logits, words = _WEIGHTS_OF_CLASSES.get(task, (roles <= {"date"}, 0.0, 0.0, 1.0))
        weights = np.array(
            [*of_logits, words * ("text" in roles), "number" in roles, bool(roles - {"text", "date"})]
        )
        spreads = signals.std(axis=0)
        spreads[2] = deviations.std()
        weights = weights / np.maximum(spreads, _LEAST_SPREAD)
        weights /= max((signals @ weights).std(), 0.5)
        return replace(model, weights=weights, offset=float(-(signals @ weights).mean()))

    def __call__(self, columns: list[Column], profile: Profile, values: Floats, logits: Floats) -> Floats:
        return self.signals(columns, profile, values, logits) @ self.weights + self.offset

    def signals(self, columns: list[Column], profile: Profile, values: Floats, logits: Floats) -> Floats:
        """(rows, 6). A blank text counts as wholly unknown, unless training often had one."""
        texts = _having(columns, "text")
        unknown = np.where(np.isnan(values[:, texts]), profile.gaps[texts] < 0.01, values[:, texts])
        z = self._scores(values[:, _having(columns, "number")])
        distance = np.linalg.norm(z @ self.whitening if self.whitening.size else z, axis=1)
        rarity = np.zeros(len(values))
        for place, table in rarities(columns, profile).items():
            cells = values[:, place]
            index = np.isnan(cells) if len(table) == 2 else np.nan_to_num(cells, nan=-2)
            rarity = np.maximum(rarity, table[index.astype(np.intp)])
        top = abs(logits[:, 0]) if logits.shape[1] == 1 else logits.max(axis=1)
        doubt = np.log(1e-4 + np.log(np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)))
        flatness, words = (
            np.maximum(self.flat - logits.std(axis=1), 0),
            unknown.sum(axis=1) / max(texts.sum(), 1),
        )
        return np.column_stack([-top, doubt, flatness, words, np.log1p(distance), rarity])

    def _scores(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(np.nan_to_num((numbers - self.centres) / self.spreads), -MOST_SCORE, MOST_SCORE)

    def is_sound(self, columns: list[Column]) -> bool:
        count = int(_having(columns, "number").sum())
        parts = self.centres, self.spreads, self.whitening, self.flat, self.weights, self.offset
        return (
            self.centres.shape == self.spreads.shape == (count,)
            and self.whitening.shape in ((0, 0), (count, count))
            and self.weights.shape == (6,)
            and all(np.isfinite(part).all() for part in parts)
            and bool((self.spreads > 0).all())
        )


def rarities(columns: list[Column], profile: Profile) -> dict[int, Floats]:
    """By column, how surprising a cell is: a number or a gap, or each category, a gap or an unknown one."""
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
