"""The third stage: an encoder is fitted on the training rows, and all rows become the network's inputs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines.interface import Examples
from thalweg._errors import InputError
from thalweg._features.balance import Balance
from thalweg._features.encoder import Encoder
from thalweg._features.interface import FitContext
from thalweg._features.matrices import is_mostly_zero, stored_as
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._messages import Message
from thalweg._targets.encoded import TargetScale, mean_one
from thalweg._targets.labels import Labels
from thalweg._training.config.resolve import DataTraits, most_terms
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

    @property
    def labels(self) -> Labels:
        return self.data.targets.labels

    @property
    def rows(self) -> NDArray[np.bool_]:
        """Those of `examples` to train on."""
        return self.split.training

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
            objective=self.labels.usual_objective,
            early_stopping=bool(self.validation) and self.split.steers,
            long_texts=kind != "table" and not matrix and words_alone and words > _LONG_TEXT,
            vector_length=embedding.length if embedding else 1.0,
            distributed=self.data.inputs.distributed,
        )


def encode(data: ParsedData, split: Split, log: Log, balance: Balance | None = None) -> EncodedDataset:
    """A refit passes the first run's `balance`, since its recipe goes with that."""
    options, targets, rows = data.options, data.targets, split.training
    context = _context(data, rows)
    balance = balance or data.fitter.balance(context)
    encoder, x = data.fitter.fit(context, balance)
    if encoder.matrix and options.optimizer is None and not options.textbook and not data.start:
        x = stored_as(x, is_mostly_zero(x))
    if data.start:
        scale = data.start.scale and data.start.scale.covering(targets.y[rows])
    else:
        as_given = options.textbook or isinstance(options.init, tuple) or targets.labels.task != "regression"
        scale = None if as_given else TargetScale.of(targets.y[rows])
    return assemble(data, split, encoder, x, scale, balance, log)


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
