"""A model's answers for labelled rows that it has not seen, from which every promise about it is made."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._features.encoder import Encoder, read_input
from thalweg._metrics.intervals import Estimate, main_score
from thalweg._model.model import LabelledData
from thalweg._model.trust.groups import Groups, correlation, group_size, periods, read_groups
from thalweg._model.trust.profile import Floats, measure, profiled_columns, take
from thalweg._schema.frames import as_column
from thalweg._training.config.shrinkage import rounded
from thalweg._training.costs import costs_rule
from thalweg._training.data.dataset import Dataset, validation_targets
from thalweg._training.finalise.assembly import finalise
from thalweg._training.finalise.members import ensemble_of
from thalweg._training.optimize.trainer import TrainedRun
from thalweg._training.progress import Log

_MOST_TEXTS = 1000  # whose unknown terms are counted, unless a rule needs every row's
_CLEAR_EFFECT = 1.3
_LEARNED_ROWS, _LEARNED_CELLS = 1000, 200_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`rows` are positions in `X`. The other arrays have an entry for each of them."""

    X: Any
    rows: NDArray[np.intp]
    logits: Floats
    y: sparse.csr_array  # in the target's own units
    weight: Floats | None
    unknown_terms: Floats  # a share for each text column, by the encoder that had not seen the row
    learned: Floats  # from `learned_logits`, for each fold's network or the one that was validated
    folds: tuple[NDArray[np.bool_], ...] = ()  # each one's rows, if these are out of fold

    def score(self, data: Dataset, outputs: Floats, own: Any = slice(None)) -> Estimate:
        """The accuracy, precision at 1 or R² of `outputs`, on the rows that `own` picks."""
        return main_score(data.labels, outputs[own], self.y[own], self.weights[own], costs_rule(data))

    def fold_scores(self, data: Dataset, outputs: Floats) -> list[float]:
        return [self.score(data, outputs, own).value or 0.0 for own in self.folds]

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weight is None else self.weight

    def groups(self, data: Dataset, outputs: Floats) -> Groups:
        """The rows' groups. Rows in time have periods for groups only if errors are seen to come together."""
        groups = groups_of(data, self.rows)
        if data.times is None:
            return groups
        errors = self.score(data, outputs).influence
        effect = 1 if errors is None else 1 + correlation(errors, groups) * (group_size(groups) - 1)
        return groups if effect > _CLEAR_EFFECT else None

    def as_sure_as(self, final: Floats, only_surer: bool) -> "HeldOut":
        """With the logits stretched to those of the final network, from its `learned_logits`.

        A network that trains on more rows takes more steps, and may end up surer of everything. A threshold
        that was set for the measured network would then let more through. Both are compared on rows that
        both learned from. A promise is safer if the logits can get `only_surer`.
        """
        logits = self.logits.copy()
        for rows, learned in zip(self.folds or [np.ones(len(logits), bool)], self.learned, strict=True):
            if (both := ~np.isnan(learned[:, 0] + final[:, 0])).sum() > 1:
                before, after = (_spread(own[both]) for own in (learned, final))
                if before > 0 and after > before * only_surer:
                    centre, new_centre = learned[both].mean(axis=0), final[both].mean(axis=0)
                    logits[rows] = new_centre + (logits[rows] - centre) * after / before
        return replace(self, logits=logits)


def _spread(logits: Floats) -> float:
    return float(abs(logits - logits.mean(axis=0)).mean())


def learned_rows(data: Dataset) -> NDArray[np.intp]:
    """A few of the rows, spread evenly, on which networks are compared with each other."""
    rows = np.flatnonzero(data.targets.counted())
    count = min(len(rows), _LEARNED_ROWS, max(_LEARNED_CELLS // data.labels.outputs, 50))
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def learned_logits(logits: Callable[[Any], Floats], dataset: Dataset) -> Floats:
    """A network's logits for `learned_rows`, with NaN for those that were not among its training rows."""
    rows = learned_rows(dataset)
    return np.where(dataset.rows[rows, None], logits(dataset.examples.x[rows]), np.nan)


def groups_of(data: Dataset, rows: NDArray[np.intp], count: int | None = None) -> Groups:
    """The groups of some rows or, where they have times, `count` periods: √rows unless it is given."""
    if data.X_val is not None or not len(rows):
        return None
    if data.times is not None:
        return periods(data.times[rows], count or round(len(rows) ** 0.5))
    return None if data.groups is None else read_groups(as_column(data.groups).take(rows))


def unknown_terms(encoder: Encoder, X: Any, rows: NDArray[np.intp]) -> Floats:
    """For each of `rows`, each text's share of terms that the encoder lacks."""
    texts = [column.role == "text" for column in profiled_columns(encoder)]
    return measure(encoder, take(X, rows), ("text",))[:, texts] if any(texts) else np.empty((len(rows), 0))


def measured_rows(data: Dataset, count: int) -> NDArray[np.intp]:
    every = data.options.precision or data.options.folds or data.options.effort
    return np.linspace(0, count - 1, count if every else min(count, _MOST_TEXTS)).astype(np.intp)


def finished(run: TrainedRun, threads: int, refit: TrainedRun | None = None) -> Callable[[Any], Floats]:
    """The function from encoded rows to the logits that the finished network would give."""
    ensemble = ensemble_of(run, refit)
    if run.dataset.options.shrinkage:
        ensemble = rounded(ensemble, run.dataset.traits.is_text)
    return partial(ensemble.logits, threads=threads)


def predict_validation(run: TrainedRun) -> HeldOut | None:
    dataset = run.dataset
    if not dataset.validation:
        return None
    X, y, weight, rows = (
        dataset.X,
        dataset.targets.y,
        dataset.targets.row_weight,
        np.flatnonzero(dataset.split.validation),
    )
    if dataset.X_val is not None:
        X, weight, (y, rows) = read_input(dataset.X_val), None, validation_targets(dataset)
    logits, unknown = (
        finished(run, dataset.options.threads),
        unknown_terms(dataset.encoder, X, rows[measured_rows(dataset, len(rows))]),
    )
    weight = None if weight is None else weight[rows]
    return HeldOut(
        X, rows, logits(dataset.validation.x), y[rows], weight, unknown, learned_logits(logits, dataset)[None]
    )


def labelled_validation(run: TrainedRun, log: Log) -> LabelledData | None:
    """The validation rows as they were given, with the model that has not seen them."""
    dataset = run.dataset
    if not dataset.validation:
        return None
    # The run's encoder has cached any sentence vectors.
    model = replace(finalise(run, log), encoder=dataset.encoder, rule=costs_rule(dataset))
    if dataset.X_val is not None:
        return LabelledData(model, dataset.X_val, dataset.y_val, True, None, dataset.locate_validation)
    held = None if dataset.groups is None and dataset.times is None else predict_validation(run)
    rows, weight = np.flatnonzero(dataset.split.validation), dataset.targets.row_weight
    y, weight = (
        model.labels.decode(dataset.targets.y[rows].toarray()),
        None if weight is None else weight[rows],
    )
    return LabelledData(
        model,
        take(dataset.X, rows),
        y,
        True,
        weight,
        lambda k: log.locate(int(rows[k - 1]) + 1),
        held and held.groups(dataset, model.recipe.objective.output(held.logits)),
    )
