"""The third stage: an encoder is fitted on the training rows, and all rows become the network's inputs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError
from thalweg._features.balance import Balance
from thalweg._features.dates import DateEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.interface import FitContext
from thalweg._features.matrices import is_mostly_zero, stored_as
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.losses import Objective
from thalweg._messages import Message, Parameter, Row
from thalweg._model.summary import StoredScale
from thalweg._targets.encoded import check_domain, mean_one
from thalweg._targets.labels import Labels
from thalweg._targets.scale import LogScale, TargetScale, is_wild, wild_limits
from thalweg._training.config.objective import choose_objective
from thalweg._training.config.resolve import DataTraits, most_terms, variations
from thalweg._training.data.parsed import ParsedData
from thalweg._training.data.split import Split
from thalweg._training.progress import Log

_LONG_TEXT = 150  # distinct words and phrases


@dataclass(frozen=True, eq=False)
class EncodedDataset:
    """`examples` has every parsed row. It and `validation` are as the network sees them, targets included."""

    data: ParsedData
    split: Split
    encoder: Encoder
    examples: Examples
    scale: TargetScale | None
    balance: Balance | None
    validation: Examples | None = None
    variation: dict[str, Any] = field(default_factory=dict)  # of the default recipe

    @property
    def labels(self) -> Labels:
        return self.data.targets.labels

    @property
    def rows(self) -> NDArray[np.bool_]:
        """Those of `examples` to train on."""
        return self.split.training

    @property
    def stored_scale(self) -> StoredScale | None:
        if not (scale := self.scale):
            return None
        return StoredScale(scale.centre.tolist(), scale.spread.tolist(), scale.floor, scale.log)

    @property
    def column_widths(self) -> tuple[int, ...]:
        """The runs of inputs that share a gate. Each part of a date counts as a column."""
        if self.encoder.matrix:
            return (1,) * self.encoder.n_inputs
        columns = [own for own in (*self.encoder.encoders, self.encoder.embedding) if own]
        parts = [
            part for own in columns for part in (own.encoders if isinstance(own, DateEncoder) else [own])
        ]
        return tuple(part.width for part in parts if part.width)

    @cached_property
    def traits(self) -> DataTraits:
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
            rows=self.data.inputs.total_rows or int(self.rows.sum()),
            inputs=x.shape[1],
            entries=entries,
            outputs=self.labels.outputs,
            objective=_objective(self.data),
            early_stopping=bool(self.validation) and self.split.steers,
            long_texts=kind != "table" and not matrix and words_alone and words > _LONG_TEXT,
            vector_length=embedding.length if embedding else 1.0,
            floor=bool(self.scale and self.scale.floor),
            variation=self.variation,
        )

    def on_log_scale(self, log: LogScale | None = None) -> "EncodedDataset":
        before = self.scale
        assert before
        scale = before.logarithmic(self.data.targets.y.toarray()[self.rows], log)
        examples, held = replace(self.examples, y=scale.applied(self.data.targets.y)), self.validation
        if held:
            held = replace(held, y=scale.applied(sparse.csr_array(before.undone(held.y.toarray()))))
        return replace(self, scale=scale, examples=examples, validation=held)

    def like(self, first: "EncodedDataset") -> "EncodedDataset":
        """With what was chosen for `first`, which has other training rows."""
        log = first.scale and self.scale and not self.scale.log and first.scale.log
        return (self.on_log_scale(log) if log else self).varied(first.variation)

    def varied(self, variation: dict[str, Any]) -> "EncodedDataset":
        return replace(self, variation=variation)

    def variations(self) -> dict[str, "EncodedDataset"]:
        """These rows, for each of several unlike recipes. The default is first."""
        return {name: self.varied(own) for name, own in variations(self.data.options, self.traits).items()}


def encode(data: ParsedData, split: Split, log: Log, balance: Balance | None = None) -> EncodedDataset:
    """A refit passes the first run's `balance`, since its recipe goes with that."""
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
    return assemble(data, split, encoder, x, _scale(data, split, objective, log), balance, log)


def _objective(data: ParsedData) -> Objective:
    return choose_objective(
        data.start.continued(data.options) if data.start else data.options, data.targets.labels
    )


def _scale(data: ParsedData, split: Split, objective: Objective, log: Log) -> TargetScale | None:
    """None for targets that are trained on as they were given."""
    options, start = data.options, data.start
    as_given = not start.scale if start else options.textbook or isinstance(options.init, tuple)
    if (
        as_given
        or data.targets.labels.task != "regression"
        or objective.output_activation in ("sigmoid", "softmax")
    ):
        return None
    y, seen = data.targets.y.toarray(), split.training | split.validation
    limits = wild_limits(y[seen])
    if len(wild := np.argwhere(is_wild(y, limits) & seen[:, None])):
        row, output = wild[0]
        others = f", as {'is 1 other' if len(wild) == 2 else f'are {len(wild) - 1:,} others'}" * (
            len(wild) > 1
        )
        warning = Message(
            "The target in ", Row(int(row) + 1), f" is {y[row, output]:.12g}, which is far outside the rest "
            f"({limits[2, output]:.12g} to {limits[3, output]:.12g}){others}. Such a value is trained and "
            "scored as the nearer end of that range. If it is a mistake or stands for a gap, correct it.",
            kind="wild_target",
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
    data: ParsedData, split: Split, encoder: Encoder, x: Any, scale: TargetScale | None,
    balance: Balance | None, log: Log,
) -> EncodedDataset:  # fmt: skip
    """The dataset of rows that `encoder` has turned into `x`."""
    y, weight = data.targets.y, mean_one(data.targets.weight, split.training)
    examples = Examples(x, scale.applied(y) if scale else y, weight)
    dataset = EncodedDataset(data, split, encoder, examples, scale, balance)
    if data.inputs.X_val is not None:
        return replace(dataset, validation=_given_validation(dataset, log))
    held = np.flatnonzero(split.validation)
    return replace(dataset, validation=examples.take(held)) if len(held) else dataset


def _context(data: ParsedData, rows: NDArray[np.bool_]) -> FitContext:
    texts, outputs = sum(c.role == "text" for c in data.fitter.columns), data.targets.labels.outputs
    if data.start:  # the vocabulary may grow to twice what a fit would allow
        model = data.start.model
        plain, terms = model.recipe.textbook, 2 * most_terms(model.network.widths[1:-1], outputs, texts)
    else:
        plain, terms = data.options.textbook, most_terms(data.options.hidden, outputs, texts)
    sides = data.targets.sides(rows) if data.fitter.reads_targets else sparse.csr_array((len(rows), 1))
    return FitContext(rows, sides, plain, terms)


def _given_validation(dataset: EncodedDataset, log: Log) -> Examples:
    """Labels that training never had are left out, since no output stands for them."""
    data, labels, inputs = dataset.data, dataset.labels, dataset.data.inputs
    x = dataset.encoder.transform(inputs.X_val, data.options.threads)
    if inputs.regression:
        y = labels.encode(inputs.y_val)
        try:
            check_domain(_objective(data), y)
        except InputError as error:
            raise InputError(error.message.renumbered(lambda row: Row(row, "the validation rows"))) from None
    else:
        y = labels.locate(inputs.y_val)[0][:, : len(labels.classes)]
    if y.shape[0] != x.shape[0]:
        raise InputError(
            f"X_val has {x.shape[0]:,} rows but y_val has {y.shape[0]:,}. Give a label for each."
        )
    known = np.flatnonzero(np.diff(y.indptr) | (labels.task in ("regression", "multilabel")))
    if not len(known):
        raise InputError("No validation row has one of the training rows' labels. Give some that do.")
    if unknown := y.shape[0] - len(known):
        log.note(Message(f"Left out {unknown:,} validation rows, whose labels no training row has."), True)
    y = y[:, 1:] if labels.task == "binary" else dataset.scale.applied(y) if dataset.scale else y
    weight = replace(data.targets, y=y, row_weight=None).weight
    return Examples(x, y, weight if weight is not None and weight[known].any() else None).take(known)
