"""A continued model's account of its training rows: this run's and the earlier runs', by their numbers.

The earlier rows are gone, so only the shares and moments that the earlier model stored are pooled.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thalweg._model.model import Model
from thalweg._model.trust.novelty import NoveltyModel
from thalweg._model.trust.profile import Floats, Grouping, Profile, profiled_columns
from thalweg._training.data.dataset import Dataset

_ALIKE, _DEVIATIONS = 0.1, 3  # how far a share may differ between the runs, and by how much more for chance
_STAND_INS = 2000


@dataclass(frozen=True, eq=False)
class Pool:
    """`new` is of this run's rows. `old` is the earlier profile, with room for new categories and classes."""

    model: Model
    new: Profile
    old: Profile
    old_novelty: NoveltyModel | None
    share: float  # of all the rows, that are this run's

    @classmethod
    def of(cls, model: Model, data: Dataset, new: Profile) -> "Pool | None":
        if not (data.start and (old := earlier_profile(model, data))):
            return None
        earlier, rows = data.start.model, data.total_rows or int(data.targets.counted().sum())
        places = [] if data.regression else [model.labels.place(own) for own in earlier.labels.classes]

        def placed(shares: Floats) -> Floats:
            spread = np.zeros_like(new.predicted)
            spread[places or slice(None)] = shares
            return spread

        pairs = zip(old.categories, new.categories, strict=True)
        learned = old.predicted if old.predicted_in_training is None else old.predicted_in_training
        old = replace(
            old,
            categories=[np.pad(before, (0, len(now) - len(before))) for before, now in pairs],
            predicted=placed(old.predicted),
            predicted_in_training=placed(learned),
        )
        return cls(model, new, old, earlier.novelty, rows / (rows + data.earlier_rows))

    def profile(self, new: Profile) -> Profile:
        """Of all the rows, where `new` is of this run's, or of some of them."""
        old = self.old
        weight, rows = self._weigh(old.rows, new.rows)
        gaps = _mixed(old.gaps, new.gaps, weight)
        of_values = weight * (1 - new.gaps) / np.maximum(1 - gaps, 1e-12)
        categories = [
            rows[place] * _mixed(before / old.rows[place], now / new.rows[place], weight[place])
            for place, before, now in zip(
                self._places("category"), old.categories, new.categories, strict=True
            )
        ]
        of_predictions, predicted_rows = self._weigh(old.predicted_rows, new.predicted_rows)
        return replace(
            new,
            rows=rows,
            gaps=gaps,
            below=_mixed(old.below, new.below, of_values[:, None]),
            categories=categories,
            predicted_rows=round(float(predicted_rows)),
            predicted=_mixed(old.predicted, new.predicted, of_predictions),
            predicted_in_training=_mixed(old.predicted_in_training, new.predicted_in_training, self.share),
            clocks=old.clocks if old.grouping else new.clocks,
        )

    def grouping(self, new: Grouping | None, in_time: bool) -> Grouping | None:
        """In time, the runs are periods too, so what differs between them counts as a season does."""
        if not (new and (old := self.old.grouping)):
            return new
        weight, rows = self._weigh(old.independent_rows, new.independent_rows)
        correlations = _mixed(old.correlations, new.correlations, weight)
        unknown = _mixed(old.unknown, new.unknown, self.share)
        if not in_time:
            return Grouping(float(_mixed(old.size, new.size, self.share)), correlations, rows, unknown)
        between = 4 * self.share * (1 - self.share) * np.append(self._shifts(), 0) ** 2
        return Grouping(old.size + new.size, np.minimum(correlations + between, 1), rows, unknown)

    @property
    def alike(self) -> bool:
        """Whether this run's rows could stand for the earlier ones."""
        rows = [np.append(own.rows, own.predicted_rows) for own in (self.old, self.new)]
        chance = np.sqrt((1 / np.maximum(rows, 1)).sum(axis=0)) / 2
        far = self._shifts() > _ALIKE + _DEVIATIONS * chance
        far[[*self._places("date"), *self.old.clocks]] = False
        return self.share > 1 - _ALIKE or not far.any()

    def with_stand_ins(self, values: Floats, logits: Floats) -> tuple[Floats, Floats]:
        """Copies of some rows, of which the earlier rows' share have cells drawn as those rows had them."""
        random, old = np.random.default_rng(0), self.old
        picks = random.integers(len(values), size=_STAND_INS)
        values = values[picks]
        drawn = values[: round((1 - self.share) * _STAND_INS)]
        if self.old_novelty:
            numbers = self._places("number")
            blank = random.random((len(drawn), len(numbers))) < old.gaps[numbers]
            drawn[:, numbers] = np.where(blank, np.nan, self.old_novelty.draw(len(drawn), random))
        for place, counts in zip(self._places("category"), old.categories, strict=True):
            shares = np.append(counts, old.gaps[place] * old.rows[place]) + 1e-9
            codes = np.append(np.arange(len(counts)), np.nan)
            drawn[:, place] = random.choice(codes, len(drawn), p=shares / shares.sum())
        for place in self._places("text"):
            if old.rows[place]:
                drawn[:, place] = random.choice(old.edges[place], len(drawn))
        return values, logits[picks]

    def _shifts(self) -> Floats:
        """The most by which a share differs between the runs, for each column and for the predictions."""
        old, new = self.old, self.new
        shifts = np.maximum(abs(old.below - new.below).max(axis=1), abs(old.gaps - new.gaps))
        for place, before, now in zip(self._places("category"), old.categories, new.categories, strict=True):
            shifts[place] = abs(np.cumsum(before / old.rows[place] - now / new.rows[place])).max(initial=0)
        predictions = abs(old.predicted - new.predicted)
        exclusive = self.model.labels.task == "multiclass"
        shifts = np.append(shifts, predictions.sum() / 2 if exclusive else predictions.max())
        return shifts * np.append(old.rows * new.rows > 0, old.predicted_rows * new.predicted_rows > 0)

    def _weigh(self, old_rows: Any, new_rows: Any) -> tuple[Floats, Floats]:
        """This run's weight in a share that each run measured on so many rows, and what the mix is worth."""
        weight = np.where(new_rows > 0, np.where(old_rows > 0, self.share, 1.0), 0.0)
        noise = weight**2 / np.maximum(new_rows, 1e-9) + (1 - weight) ** 2 / np.maximum(old_rows, 1e-9)
        return weight, (old_rows + new_rows > 0) / noise

    def _places(self, role: str) -> list[int]:
        return [place for place, own in enumerate(profiled_columns(self.model.encoder)) if own.role == role]


def earlier_profile(model: Model, data: Dataset) -> Profile | None:
    """That of the model which this run goes on from."""
    old = data.start.model.profile if data.start else None
    return old if old and len(old.rows) == len(profiled_columns(model.encoder)) else None


def _mixed(old: Any, new: Any, weight: Any) -> Floats:
    return (1 - weight) * old + weight * new
