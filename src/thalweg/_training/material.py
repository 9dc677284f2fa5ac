"""From the caller's rows to what a descent needs: an encoder, encoded examples, and held-out rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._encoding.blocks import Lesson
from thalweg._encoding.cells import quoted
from thalweg._encoding.columns import shown_decimal
from thalweg._encoding.encoder import Encoder, TableDraft, read_input
from thalweg._encoding.labels import Labels
from thalweg._encoding.matrices import is_mostly_zero, stored_as
from thalweg._encoding.profiles import IDENTIFIER
from thalweg._encoding.targets import learn_labels
from thalweg._encoding.text.block import TextBlock
from thalweg._engines.interface import Examples
from thalweg._errors import InputError
from thalweg._training.holdout import hold_out, latest_rows
from thalweg._training.leaks import find_leaks
from thalweg._training.options import Options
from thalweg._training.progress import Observer
from thalweg._training.recipe import Traits, most_terms
from thalweg._training.targets import Scale, Targets, mean_one
from thalweg._wording import counted

_FEWEST_ROWS = 100  # distinct ones, below which a held-out score would be noise
_MANY_REPEATS = 6
_LONG_TEXT = 150  # distinct words and phrases
_MOST_HELD_OUT = 10_000
_SMALL_ROWS, _SMALL_ENTRIES = (
    100_000,
    8_000_000,
)  # up to these, a second run on all the rows is worth its time


@dataclass(frozen=True)
class Given:
    """The arguments of `fit`. With `times`, the latest rows are held out."""

    X: Any
    y: Any
    regression: bool
    sample_weight: Any = None
    X_val: Any = None
    y_val: Any = None
    groups: Any = None
    times: NDArray[np.float64] | None = None
    classes: Any = None  # that y may lack


@dataclass(frozen=True)
class Material:
    """Everything in `examples` and `held` is as the network sees it, a regression's targets included."""

    encoder: Encoder
    labels: Labels
    examples: Examples
    rows: NDArray[np.bool_]  # those of `examples` to train on
    scale: Scale | None = None
    held: Examples | None = None
    held_row_weight: NDArray[np.float64] | None = None  # without the classes' weights
    steers: bool = True  # whether `held` may stop the run and calibrate it, or only scores it
    table_leads: bool = False  # whether other columns show more of the target than the texts do

    def traits(self) -> Traits:
        x, matrix = self.examples.x, self.encoder.matrix
        if matrix:
            kind = "text" if sparse.issparse(x) and is_mostly_zero(x) else "dense"
        else:
            texts = [isinstance(block, TextBlock) for block in self.encoder.blocks]
            kind = "text" if all(texts) else "mixed" if any(texts) and not self.table_leads else "table"
        scaled = not (matrix and matrix.form == "raw")
        shape = int(self.rows.sum()), x.shape[1], max(x.size / x.shape[0], 1)
        letters = any(isinstance(block, TextBlock) and block.grams.longest for block in self.encoder.blocks)
        embedding = self.encoder.embedding
        vectors, length = (embedding.width, embedding.length) if embedding else (0, 1.0)
        long_texts = kind != "table" and not (matrix or letters) and shape[2] - vectors > _LONG_TEXT
        steered = bool(self.held) and self.steers
        head = self.labels.outputs, self.labels.head
        return Traits(kind, scaled, *shape, *head, steered, long_texts, length)


@dataclass
class Study:
    """The caller's rows, parsed and split once. `material` learns an encoder from some or all."""

    given: Given
    options: Options
    observer: Observer
    notes: list[str] = field(default_factory=list)
    split_reason: str = ""
    steers: bool = True

    def __post_init__(self) -> None:
        given, options = self.given, self.options
        if given.y is None:
            raise InputError("Training requires y to be passed, but the target y is None.")
        if (given.X_val is None) != (given.y_val is None):
            raise InputError("X_val and y_val go together. Give both, or neither.")
        X, decimal = read_input(given.X), options.decimal or "auto"
        if not X.shape[0]:
            raise InputError("There are no rows to learn from. Give at least a few.")
        self.observer.stage("Encoding")
        self.draft = TableDraft(
            X, options.roles, options.textbook, options.threads, decimal, options.date_order or "auto"
        )
        if given.regression and decimal == "auto" and isinstance(X, pa.Table):
            decimal = shown_decimal(X, self.draft.columns)
        labels, notes = learn_labels(given.y, given.regression, given.classes, decimal)
        self.targets = Targets.read(labels, given.y, X.shape[0], given.sample_weight, options.class_weight)

        self.observer.found(self.draft.columns)
        for column in self.draft.columns:
            if column.note:
                verb = " is ignored" * (column.role == "ignore")
                cure = " If it is data, give it a role." * (column.note == IDENTIFIER)
                self.note(
                    f"Column {quoted(column.name)}{verb}: {column.note}.{cure}",
                    warning=not verb or bool(cure),
                )
        for text in [*notes, *([] if options.textbook else find_leaks(self.draft, self.targets))]:
            self.note(text, warning=True)
        self.counted = self.targets.counted()
        self.small = self.draft.rows <= _SMALL_ROWS and self.draft.entries <= _SMALL_ENTRIES
        self.held = self._split()
        if options.embedding:
            self._embed(options.embedding)

    def note(self, text: str, warning: bool = False) -> None:
        self.notes.append(text)
        (self.observer.warn if warning else self.observer.note)(text)

    @property
    def refits(self) -> bool:
        """Whether to train again on all the rows. A share that the caller asked to hold out stays unseen."""
        ours = self.options.validation_fraction is None and self.given.X_val is None
        return bool(ours and self.small and self.held.any())

    def material(self, all_rows: bool = False) -> Material:
        options, targets = self.options, self.targets
        rows = self.counted if all_rows else self.counted & ~self.held
        texts = sum(column.role == "text" for column in self.draft.columns)
        taught = self.draft.drafts or (self.draft.matrix and self.draft.matrix.form == "dense")
        sides = targets.sides(rows) if taught else sparse.csr_array((len(rows), 1))
        lesson = Lesson(rows, sides, options.textbook, most_terms(options, targets.labels.outputs, texts))
        encoder, x = self.draft.learn(lesson)
        if encoder.matrix and options.optimizer is None and not options.textbook:
            x = stored_as(x, is_mostly_zero(x))
        as_given = options.textbook or isinstance(options.init, tuple) or not self.given.regression
        scale = None if as_given else Scale.of(targets.y[rows])
        examples = Examples(
            x, scale.applied(targets.y) if scale else targets.y, mean_one(targets.weight, rows)
        )
        table_leads = bool(self.draft.balance and not self.draft.balance.text_leads)
        material = Material(encoder, targets.labels, examples, rows, scale, table_leads=table_leads)
        if self.given.X_val is not None:
            return replace(material, held=self._validation_examples(material))
        if all_rows or not self.held.any():
            return material
        held = np.flatnonzero(self.held)
        row_weight = None if targets.row_weight is None else targets.row_weight[held]
        return replace(material, held=examples.take(held), held_row_weight=row_weight, steers=self.steers)

    def _embed(self, name: str) -> None:
        def progress(done: int, total: int) -> None:
            self.observer.advance(done, total, f"{done:,} of {total:,} distinct texts")

        self.observer.stage("Embedding")
        draft = self.draft.embed(name, progress)
        if draft.cut:
            self.note(
                f"Cut {draft.cut:,} of {len(draft.vectors):,} distinct texts to the encoder's "
                f"{draft.limit:,} tokens. All their words still count as words."
            )

    def _split(self) -> NDArray[np.bool_]:
        given, asked = self.given, self.options.validation_fraction
        held, rows = np.zeros(self.draft.rows, bool), np.flatnonzero(self.counted)
        if given.X_val is not None:
            if asked or given.groups is not None:
                raise InputError(
                    "Validation rows were given, so no others are held out. "
                    "Leave out validation_fraction and groups."
                )
            self.split_reason = "the validation rows were given"
            return held
        if asked == 0 or (asked is None and self.options.textbook):
            if given.groups is not None:
                self.note(
                    "The groups have no effect, since no rows are held out. "
                    "Set validation_fraction (--validation-fraction) to hold some out.",
                    warning=True,
                )
            return held
        prints = self.draft.fingerprints()
        distinct = len(np.unique(prints[rows[: 20 * _FEWEST_ROWS]]))
        if (
            asked is None
            and distinct < _FEWEST_ROWS
            and (distinct := len(np.unique(prints[rows]))) < _FEWEST_ROWS
        ):
            if distinct == 1 < len(rows):
                self.note(
                    "Every row has the same inputs, so the model can only guess a constant.", warning=True
                )
            verb = "is" if distinct == 1 else "are"
            return self._no_split(f"{counted(distinct, 'distinct row')} {verb} too few to spare some")
        usual = 0.15 if len(rows) < 3000 else 0.1 if self.small else min(0.05, _MOST_HELD_OUT / len(rows))
        if given.times is not None:
            held[rows] = latest_rows(given.times[rows], asked or usual)
            held &= ~np.isin(prints, prints[self.counted & ~held])
            self.split_reason = "the latest rows"
        else:
            strata = self.targets.strata()
            if (
                not self.counted.all()
            ):  # rows without weight are one more stratum, so they take no class's place
                strata = np.where(self.counted, 0 if strata is None else strata, -2)
            held = hold_out(prints, strata, asked or usual, self.options.seed, given.groups) & self.counted
            kind = (
                "whole groups"
                if given.groups is not None
                else "at random"
                if given.regression
                else "by class"
            )
            self.split_reason = f"{kind}, with duplicates on one side"
        if not held.any() or held[rows].all():
            return self._no_split("there are too few distinct rows, groups or times to split")
        texts = any(column.role == "text" for column in self.draft.columns)
        if not texts and given.groups is None and held.sum() >= _MANY_REPEATS * len(np.unique(prints[held])):
            # New rows will mostly be ones that training has had, so remembering them is no fault.
            self.steers = False
            self.note(
                "Most rows recur many times. Those held out are unlike any that training had, so their score "
                "may be too low, and there is no early stopping or calibration."
            )
        return held

    def _no_split(self, reason: str) -> NDArray[np.bool_]:
        self.split_reason = reason
        self.note(
            f"No rows are held out, since {reason}. So there is no score, early stopping or calibration."
        )
        return np.zeros(self.draft.rows, bool)

    def _validation_examples(self, material: Material) -> Examples:
        """Labels that training never had are left out, since no output stands for them."""
        labels, x = material.labels, material.encoder.transform(self.given.X_val, self.options.threads)
        if self.given.regression:
            y = labels.encode(self.given.y_val)
        else:
            y = labels.locate(self.given.y_val)[0][:, : len(labels.classes)]
        if y.shape[0] != x.shape[0]:
            raise InputError(
                f"X_val has {x.shape[0]:,} rows but y_val has {y.shape[0]:,}. Give a label for each."
            )
        known = np.flatnonzero(np.diff(y.indptr) | (labels.task in ("regression", "multilabel")))
        if not len(known):
            raise InputError("No validation row has one of the training rows' labels. Give some that do.")
        if unknown := y.shape[0] - len(known):
            self.note(
                f"Left out {unknown:,} validation rows, whose labels no training row has.", warning=True
            )
        y = y[:, 1:] if labels.task == "binary" else material.scale.applied(y) if material.scale else y
        weight = replace(self.targets, y=y, row_weight=None).weight
        return Examples(x, y, weight if weight is not None and weight[known].any() else None).take(known)
