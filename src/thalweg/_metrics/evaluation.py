"""Scoring a model on labelled rows, batch by batch."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._messages import Parameter
from thalweg._metrics.classification import ClassScorer
from thalweg._metrics.intervals import Estimate, Floats, at_most, units
from thalweg._metrics.regression import NumberScorer
from thalweg._metrics.scorer import Scorer
from thalweg._metrics.slices import LEVEL, Slices, cut, holm, worse_than_the_rest
from thalweg._model.counts.duplicates import repeats_by_nature
from thalweg._model.model import Model
from thalweg._model.repeats import may_have_seen, repeated_rows
from thalweg._model.trust.groups import Groups, read_groups
from thalweg._model.trust.prediction import Prediction, calibration_of
from thalweg._schema.cells import as_strings
from thalweg._schema.frames import as_column
from thalweg._targets.encoded import check_rows, read_weights
from thalweg._targets.labels import Labels
from thalweg._wording import listed, quoted


class Evaluation:
    """`add` each batch of rows, and then take the `result`.

    `label` is the class that `threshold`, the ranking and the error rates are about. `shared` and `costs` are
    those of a comparison.
    """

    def __init__(
        self, model: Model, threshold: float | None = None, label: Any = None, shared: Labels | None = None,
        costs: Floats | None = None,
    ) -> None:  # fmt: skip
        self.model, self.weighted = model, False
        self.scorer: Scorer = NumberScorer(model)
        positive = None if label is None else place_of(shared or model.labels, label)
        if model.labels.task != "regression":
            self.scorer = ClassScorer(model, threshold, positive, shared, costs)
        elif label is not None:
            raise InputError(
                Parameter("label"), " names a class, and this model predicts numbers. Leave it out."
            )
        self._groups: list[pa.Array] = []
        self._by: dict[str, list[Any]] = defaultdict(list)

    def answers(self, X: Any, threads: int = 1) -> Floats:
        """What `add` needs of the model for X, as one matrix, which may be made wherever X is."""
        return self.observe(Prediction(self.model, X, threads))

    def observe(self, prediction: Prediction) -> Floats:
        return np.column_stack(
            [prediction.outputs, may_have_seen(self.model, prediction.X), self.scorer.observe(prediction)]
        )

    def add(
        self, answers: Floats, y: Any, sample_weight: Any = None, groups: Any = None,
        by: Mapping[str, Any] | None = None,
    ) -> "Evaluation":  # fmt: skip
        """`groups` has a cell for each row, and so has each column in `by`."""
        outputs, seen, observed = np.hsplit(answers, self.model.labels.outputs + np.arange(2))
        if not len(outputs):
            return self
        truth, given = self.scorer.read(y), read_weights(sample_weight, len(outputs))
        check_rows(len(outputs), truth.shape[0])
        weight, self.weighted = (
            np.ones(len(outputs)) if given is None else given,
            self.weighted or given is not None,
        )
        self.scorer.add(outputs, observed, truth, weight)
        self.scorer.keep({"weight": weight, "seen": seen[:, 0] > 0})
        if groups is not None:
            self._groups.append(as_strings(_cells("groups", groups, len(outputs))))
        for name, cells in (by or {}).items():
            self._by[name].append(_cells("by", cells, len(outputs)))
        return self

    @cached_property
    def weight(self) -> Floats:
        if not self.scorer.kept:
            raise InputError("There are no rows with a label to evaluate on. Give at least one.")
        if not (weight := self.scorer.rows["weight"]).any():
            raise InputError("Every row's weight is zero. Give at least one row a positive weight.")
        return weight

    @cached_property
    def groups(self) -> Groups:
        return read_groups(pa.chunked_array(self._groups)) if self._groups else None

    @cached_property
    def slices(self) -> list[Slices]:
        """How each column in `by` cuts the rows."""
        return [cut(name, parts, self.model.encoder.columns) for name, parts in self._by.items()]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.scorer.estimates(self.weight)

    @cached_property
    def more_estimates(self) -> dict[str, Estimate]:
        return self.scorer.more_estimates(self.weight)

    def trained_on(self, among: Any = slice(None)) -> int:
        """About how many of the rows the model has learned from. Rows bound to recur do not count."""
        seen, model = self.scorer.rows["seen"][among], self.model
        return (
            0
            if repeats_by_nature(model.encoder, model.summary.rows)
            else repeated_rows(model, int(seen.sum()), len(seen))
        )

    def take(self, rows: NDArray[np.intp]) -> "Evaluation":
        """The same evaluation of only some rows, of which one at least has a weight."""
        part = copy.copy(self)
        for name in ("weight", "estimates", "more_estimates"):
            vars(part).pop(name, None)
        part.scorer, part.groups = self.scorer.take(rows), None if self.groups is None else self.groups[rows]
        part.slices = [own._replace(codes=own.codes[rows]) for own in self.slices]
        return part

    def sliced(self) -> Iterator[tuple[Slices, int, NDArray[np.intp]]]:
        """Each column's slices that have any weight, with the slice's number and its rows."""
        for own in self.slices:
            for code in np.flatnonzero(np.bincount(own.codes, self.weight)).tolist():
                yield own, code, np.flatnonzero(own.codes == code)

    def result(self) -> dict[str, Any]:
        """Every figure, as docs/improving.md lists them. One that these rows leave undefined is None."""
        objective = self.model.recipe.objective
        return {
            "task": self.model.labels.task,
            "weighted": self.weighted,
            **self.summary(),
            "trained_on": self.trained_on(),
            "loss_name": objective.loss,
            **({"quantile": objective.quantile} if objective.loss == "quantile" else {}),
            **self.scorer.details(self.weight),
            **({"by": self._by_slice()} if self.slices else {}),
        }

    def summary(self, level: float = LEVEL / 2) -> dict[str, Any]:
        """The scores with their intervals, and the promises, which are refuted at a p-value below `level`."""
        intervals = {name: own.interval(self.weight, self.groups) for name, own in self.estimates.items()}
        more, metric = self.more_estimates, self.scorer.metric
        found: dict[str, Any] = {
            "rows": len(self.weight),
            **({} if self.groups is None else {"groups": units(self.weight, self.groups)}),
            "metric": metric,
            **{name: own.value for name, own in self.estimates.items()},
            **{name: more[name].value for name in more.keys() & {"expected_calibration_error"}},
            "interval": intervals[metric],
            "intervals": intervals,
            "promises": self.promises(level),
        }
        if self.model.rule:
            found["rule"] = {
                "rows": int(self.scorer.rows["answered"].sum()),
                "answered": more["answered"].value,
                "right": more["right"].value,
                "interval": more["right"].interval(self.weight, self.groups),
                "cost": more.get("answered_cost", Estimate(None)).value,
                "promised": self.model.rule.precision,
                "refuted": found["promises"].get("precision", {}).get("refuted", False),
            }
        return found

    def promises(self, level: float = LEVEL / 2) -> dict[str, dict[str, Any]]:
        """The promised precision, and the coverage of 90% sets or intervals, beside what these rows show."""
        found, rule, calibration = {}, self.model.rule, calibration_of(self.model)
        if rule and rule.precision:
            found["precision"] = self._promise(rule.precision, self.more_estimates["right"], np.inf, level)
        if calibration and (coverage := self.scorer.coverage):
            # Coverage is promised on average over held-out sets, so their luck counts too.
            own = self._promise(coverage, self.more_estimates["covered"], calibration.independent_rows, level)
            found["coverage"] = own | {
                "size": float(np.average(self.scorer.rows["size"], weights=self.weight))
            }
        return found

    def _promise(self, promised: float, found: Estimate, held_out: float, level: float) -> dict[str, Any]:
        refuted = False
        if found.value is not None:
            rows = 1 / (1 / found.independent_rows(self.weight, self.groups) + 1 / held_out)
            refuted = bool(at_most(found.value, rows, promised) < level)
        interval = found.interval(self.weight, self.groups)
        return {"promised": promised, "measured": found.value, "interval": interval, "refuted": refuted}

    def _by_slice(self) -> dict[str, dict[str, dict[str, Any]]]:
        misses, slices = self.scorer.misses(), list(self.sliced())
        tests = {
            own.column: worse_than_the_rest(misses, self.weight, self.groups, own.codes)
            for own in self.slices
        }
        p_values = holm(np.array([tests[own.column][code] for own, code, _ in slices]))
        found: dict[str, dict[str, dict[str, Any]]] = {own.column: {} for own in self.slices}
        for (own, code, rows), p_value in zip(slices, p_values.tolist(), strict=True):
            summary = self.take(rows).summary(LEVEL / len(slices))
            found[own.column][own.names[code]] = summary | {"worse": p_value < LEVEL, "p_value": p_value}
        return found


def _cells(name: str, cells: Any, rows: int) -> Any:
    if isinstance(cells, str) or not hasattr(cells, "__len__") or len(cells) != rows:
        raise InputError(
            Parameter(name), f" needs a column's name, or one entry for each of the {rows:,} rows."
        )
    return as_column(cells)


def place_of(labels: Labels, label: Any) -> int:
    """Where a label that the user asked about stands among the classes, or a regression's outputs."""
    if labels.task == "regression" and labels.outputs == 1:
        if label == labels.name:
            return 0
        raise InputError(
            Parameter("label"), " names a class, and this model predicts a number. Leave it out."
        )
    if (place := labels.place(label)) < 0:
        classes = listed(list(labels.classes))
        raise InputError(Parameter("label"), f" names {quoted(str(label))}, but the classes are {classes}.")
    return place
