"""The rows of a fit, parsed once, and encoded as the network's inputs for each split of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError, locating_rows
from thalweg._features.balance import Balance
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.extending import ExtendingFitter
from thalweg._features.fitter import TableFitter
from thalweg._features.interface import FitContext
from thalweg._features.matrices import is_mostly_zero, stored_as
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.losses import Objective
from thalweg._messages import Message, Parameter, Row
from thalweg._model.seen import SeenRows
from thalweg._targets.encoded import Targets, check_domain, mean_one
from thalweg._targets.labels import Labels
from thalweg._targets.scale import LogScale, TargetScale, is_outlier, outlier_limits
from thalweg._training.config import presets
from thalweg._training.config.objective import choose_objective
from thalweg._training.config.options import Options
from thalweg._training.config.resolve import DataTraits, most_terms, variations
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.progress import Log
from thalweg._training.teacher.labelling import Teacher

_LONG_TEXT = 150  # distinct words and phrases


@dataclass(frozen=True)
class Split:
    """Which rows are trained on and which are held out, as masks. A row of no weight is in neither."""

    training: NDArray[np.bool_]
    validation: NDArray[np.bool_]
    reason: str = ""
    steers: bool = True  # whether the validation set may stop the run and calibrate it, or only scores it
    refit: bool = False  # whether to train again on both sides


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that are in memory, with their targets, and one encoding of them.

    `prepare` fills the first group of fields, which have learned nothing from the targets, so that every fold
    may share them. `encode` fills the second for a split of the rows. Until then there are no inputs.
    """

    options: Options
    start: WarmStart | None
    X: Any  # an Arrow table, or a matrix
    fitter: TableFitter | ExtendingFitter  # has parsed and tokenised X's columns
    targets: Targets
    groups: Any
    times: NDArray[np.float64] | None
    X_val: Any
    y_val: Any
    locate_validation: Callable[[int], Row]  # finds one of those rows in the user's data
    total_rows: int | None  # if X is a sample
    seen: SeenRows  # how rows are held out, and those that the model to start from was trained on

    split: Split
    encoder: Encoder
    examples: Examples  # every row as the network sees it, its target included
    validation: Examples | None = None
    scale: TargetScale | None = None
    balance: Balance | None = None
    variation: dict[str, Any] = field(default_factory=dict)  # of the default recipe
    teacher: Teacher | None = None  # of any unlabelled rows, which `encode` adds to the training ones

    # In a continued run, only the rows of X and X_val that no earlier model has seen may be scored.
    new: NDArray[np.bool_] | None = None
    new_validation: NDArray[np.bool_] | None = None
    earlier_rows: int = 0  # that the model to start from has learned from, and that are not among these

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, equal for rows that the network could not tell apart."""
        return self.fitter.fingerprints()

    @property
    def regression(self) -> bool:
        return self.labels.task == "regression"

    @property
    def labels(self) -> Labels:
        return self.targets.labels

    @property
    def rows(self) -> NDArray[np.bool_]:
        """A mask of the rows to train on."""
        return self.split.training

    @property
    def loss_unit(self) -> float:
        """What takes a loss on the scaled target to the target's own units."""
        return self.scale.loss_unit(_objective(self).loss) if self.scale else 1.0

    @property
    def column_widths(self) -> tuple[int, ...]:
        """How many inputs each column has, and so each gate. Each part of a date counts as a column."""
        if self.encoder.matrix:
            return (1,) * self.encoder.n_inputs
        columns = [own for own in (*self.encoder.encoders, self.encoder.embedding) if own]
        parts = [
            part for own in columns for part in (own.encoders if isinstance(own, DateEncoder) else [own])
        ]
        return tuple(part.width for part in parts if part.width)

    @cached_property
    def traits(self) -> DataTraits:
        """The properties of the encoded rows from which every default is chosen."""
        x, matrix, embedding = self.examples.x, self.encoder.matrix, self.encoder.embedding
        texts = [own for own in self.encoder.encoders if isinstance(own, TextEncoder)]
        kind: Any = "mixed" if texts and (not self.balance or self.balance.text_leads) else "table"
        if matrix:
            kind = "text" if sparse.issparse(x) and is_mostly_zero(x) else "dense"
        elif len(texts) == len(self.encoder.encoders):
            kind = "text"
        entries, words_alone = max(x.size / x.shape[0], 1), not any(own.grams.longest for own in texts)
        words = entries - (embedding.width if embedding else 0)
        return DataTraits(
            kind=kind,
            scaled=not (matrix and matrix.form == "raw"),
            rows=self.total_rows or int(self.rows.sum()),
            inputs=x.shape[1],
            entries=entries,
            outputs=self.labels.outputs,
            objective=_objective(self),
            early_stopping=bool(self.validation) and self.split.steers,
            long_texts=kind != "table" and not matrix and words_alone and words > _LONG_TEXT,
            vector_length=embedding.length if embedding else 1.0,
            floor=bool(self.scale and self.scale.floor),
            suits_trees=self._suits_trees(),
            variation=self.variation,
        )

    def _suits_trees(self) -> bool:
        roles, objective = [column.role for column in self.encoder.used], _objective(self)
        plain = not (self.encoder.matrix or self.start or self.total_rows or "text" in roles)
        small = self.rows.sum() <= presets.MOST_TREE_ROWS and len(roles) <= presets.MOST_TREE_COLUMNS
        most_outputs = presets.MOST_TREE_CLASSES if self.labels.task == "multiclass" else 1
        usual_loss = objective.loss == ("squared_error" if self.regression else "cross_entropy")
        return bool(plain and small and usual_loss and self.labels.outputs <= most_outputs)

    def on_log_scale(self, log: LogScale | None = None) -> "Dataset":
        """These rows with their targets on a log scale: the given one, or else one that suits them."""
        before = self.scale
        assert before
        scale = before.logarithmic(self.targets.y.toarray()[self.rows], log)
        examples, held = replace(self.examples, y=scale.applied(self.targets.y)), self.validation
        if held:
            held = replace(held, y=scale.applied(sparse.csr_array(before.undone(held.y.toarray()))))
        return replace(self, scale=scale, examples=examples, validation=held)

    def variations(self) -> dict[str, "Dataset"]:
        """These rows, for each of several unlike recipes. The default is first."""
        changes = variations(self.options, self.traits)
        return {name: replace(self, variation=own) for name, own in changes.items()}


def encode(data: Dataset, split: Split, log: Log, balance: Balance | None = None) -> Dataset:
    """Fit an encoder on the training rows of `split`, and turn every row into inputs.

    Rows that are encoded again, as for a fold, stay on any log scale. A refit also passes the first run's
    `balance`, since its recipe goes with that.
    """
    if teacher := data.teacher:
        labelled = split.training & teacher.targets.counted()
        data = replace(data, targets=teacher.taught(labelled))
        split = replace(split, training=labelled | (teacher.pile & data.targets.counted()))
    options, targets, rows = data.options, data.targets, split.training
    check_domain(objective := _objective(data), targets.y)
    if options.quantile != 0.5 and objective.loss != "quantile":
        log.note(
            Message(Parameter("quantile"), " has no effect without ", Parameter("loss", "quantile"), "."),
            True,
        )
    context = _context(data, rows)
    balance = balance or data.fitter.balance(context)
    encoder, x = data.fitter.fit(context, balance)
    if encoder.matrix and options.optimizer is None and not options.textbook and not data.start:
        x = stored_as(x, is_mostly_zero(x))
    dataset = assemble(data, split, encoder, x, _scale(data, split, objective, log), balance, log)
    chosen = None if data.start else data.scale and data.scale.log
    return dataset.on_log_scale(chosen) if chosen else dataset


def _objective(data: Dataset) -> Objective:
    return choose_objective(
        data.start.continued(data.options) if data.start else data.options, data.targets.labels
    )


def _scale(data: Dataset, split: Split, objective: Objective, log: Log) -> TargetScale | None:
    """How a regression's targets are standardised, or None if they are trained on as they were given."""
    options, start = data.options, data.start
    as_given = not start.scale if start else options.textbook or isinstance(options.init, tuple)
    if (
        as_given
        or data.targets.labels.task != "regression"
        or objective.output_activation in ("sigmoid", "softmax")
    ):
        return None
    y, seen = data.targets.y.toarray(), split.training | split.validation
    limits = outlier_limits(y[seen])
    if len(outliers := np.argwhere(is_outlier(y, limits) & seen[:, None])):
        row, output = outliers[0]
        others = f", as {'is 1 other' if len(outliers) == 2 else f'are {len(outliers) - 1:,} others'}" * (
            len(outliers) > 1
        )
        warning = Message(
            "The target in ", Row(int(row) + 1), f" is {y[row, output]:.12g}, which is far outside the rest "
            f"({limits[2, output]:.12g} to {limits[3, output]:.12g}){others}. Such a value is trained and "
            "scored as the nearer end of that range. If it is a mistake or stands for a gap, correct it.",
        )  # fmt: skip
        log.note(warning, warning=True)
    if start and start.scale:
        return start.scale.covering(y[split.training], limits)
    chosen = options.hidden, options.loss, options.output_activation, options.init
    floor = (
        all(own is None for own in chosen) and options.activation in (None, "relu") and (y[seen] >= 0).all()
    )
    return replace(TargetScale.of(y[split.training], objective, limits), floor=bool(floor))


def assemble(
    data: Dataset, split: Split, encoder: Encoder, x: Any, scale: TargetScale | None,
    balance: Balance | None, log: Log,
) -> Dataset:  # fmt: skip
    """The dataset of rows that `encoder` has turned into `x`."""
    y, weight = data.targets.y, mean_one(data.targets.weight, split.training)
    examples = Examples(x, scale.applied(y) if scale else y, weight)
    dataset = replace(
        data, split=split, encoder=encoder, examples=examples, scale=scale, balance=balance, validation=None
    )
    if data.X_val is not None:
        return replace(dataset, validation=_given_validation(dataset, log))
    held = np.flatnonzero(split.validation)
    return replace(dataset, validation=examples.take(held)) if len(held) else dataset


def _context(data: Dataset, rows: NDArray[np.bool_]) -> FitContext:
    texts, outputs = sum(c.role == "text" for c in data.fitter.columns), data.targets.labels.outputs
    if data.start:  # the vocabulary may grow to twice what a fit would allow
        model = data.start.model
        plain, terms = model.recipe.textbook, 2 * most_terms(model.network.widths[1:-1], outputs, texts)
    else:
        plain, terms = data.options.textbook, most_terms(data.options.hidden, outputs, texts)
    classes = data.targets.classes(rows) if data.fitter.reads_targets else sparse.csr_array((len(rows), 1))
    y = data.targets.y[:, [0]].toarray()[:, 0] if data.regression and data.fitter.reads_targets else None
    return FitContext(rows, classes, plain, terms, y=y)


def validation_targets(data: Dataset) -> tuple[sparse.csr_array, NDArray[np.intp]]:
    """`y_val` encoded, and the numbers of its rows that can be scored: those whose labels training has."""
    labels = data.labels
    y = (
        labels.encode(data.y_val)
        if data.regression
        else labels.locate(data.y_val)[0][:, : len(labels.classes)]
    )
    known = np.flatnonzero(np.diff(y.indptr) | (labels.task in ("regression", "multilabel")))
    if data.new_validation is not None and len(data.new_validation) == y.shape[0]:
        known = known[data.new_validation[known]]
    return y[:, 1:] if labels.task == "binary" else y, known


def _given_validation(dataset: Dataset, log: Log) -> Examples:
    """The caller's validation rows, as the network sees them."""
    with locating_rows(dataset.locate_validation):
        x = dataset.encoder.transform(dataset.X_val, dataset.options.threads)
        y, known = validation_targets(dataset)
        if dataset.regression:
            check_domain(_objective(dataset), y)
    if y.shape[0] != x.shape[0]:
        raise InputError(
            f"X_val has {x.shape[0]:,} rows but y_val has {y.shape[0]:,}. Give a label for each."
        )
    if not len(known):
        raise InputError("No validation row has one of the training rows' labels. Give some that do.")
    new = dataset.new_validation
    if unknown := (y.shape[0] if new is None else int(new.sum())) - len(known):
        log.note(Message(f"Left out {unknown:,} validation rows, whose labels no training row has."), True)
    y = dataset.scale.applied(y) if dataset.scale else y
    weight = replace(dataset.targets, y=y, row_weight=None, label_weight=None).weight
    return Examples(x, y, weight if weight is not None and weight[known].any() else None).take(known)
