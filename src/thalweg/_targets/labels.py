"""What a model predicts: y turned into the head's targets, and the head's outputs turned back."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._maths.losses import Objective
from thalweg._messages import Message
from thalweg._schema.categories import TRUTHS, category_key, commonest, folded
from thalweg._schema.cells import Distinct, distinct
from thalweg._schema.column import Column
from thalweg._schema.frames import as_column
from thalweg._schema.lazy import sparse
from thalweg._schema.numbers import NUMBERS, read_numbers
from thalweg._schema.quantities import read_quantities
from thalweg._schema.spelling import Readings
from thalweg._targets.forms import REGRESSION, Entries, Label, missing_labels, read_columns, read_entries
from thalweg._wording import listed, quoted

MAX_CLASSES = 20_000
_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[t ]([0-9:]{8})(?:\.0*)?)?")
_FORMS = {
    "binary": ("vector",),
    "multiclass": ("vector",),
    "multilabel": ("lists", "matrix", "sparse"),
    "regression": ("vector", "matrix"),
}


@dataclass(frozen=True)
class Labels:
    """The task, and what is needed to answer in the form that y had.

    `classes` are sorted. For an indicator matrix, and in regression, they number y's columns.
    `decimal` and `unit` are how a regression target was written. The command sets `separator` and `name`.
    """

    task: str
    classes: tuple[Label, ...]
    form: str
    dtype: str = "object"
    decimal: str = "point"
    separator: str | None = None
    name: str | None = None
    unit: str | None = None

    @property
    def outputs(self) -> int:
        return 1 if self.task == "binary" else len(self.classes)

    @property
    def usual_objective(self) -> Objective:
        if self.task == "regression":
            return Objective("squared_error", "linear")
        return Objective("cross_entropy", "softmax" if self.task == "multiclass" else "sigmoid")

    @cached_property
    def class_array(self) -> np.ndarray:
        """The classes with y's dtype: scikit-learn's `classes_`."""
        if self.form in ("matrix", "sparse") or self.task == "regression":
            return np.arange(len(self.classes))
        if self.dtype == "bytes":
            return np.array([str(label).encode("latin-1") for label in self.classes])
        return np.array(self.classes, self.dtype)

    @cached_property
    def _places(self) -> dict[Label, int]:
        return {label_key(label): place for place, label in enumerate(self.classes)}

    @cached_property
    def _loose_places(self) -> dict[str, int]:
        """The classes as strings, so that 1, 1.0, "1" and True agree where files differ in their typing."""
        keys = [_loose_key(label) for label in self.classes]
        counts = Counter(keys)
        return {key: place for place, key in enumerate(keys) if counts[key] == 1}

    def place(self, label: Label) -> int:
        """The label's index in `classes`, or −1."""
        label = label.item() if isinstance(label, np.generic) else label
        place = self._places.get(label_key(label), self._places.get(spelling_key(label)))
        return self._loose_places.get(_loose_key(label), -1) if place is None else place

    def _entries(self, y: Any) -> Entries:
        entries = read_entries(y, as_lists=self.form == "lists")
        if entries.rows and entries.form != "vector" and self.task != "multilabel":
            raise InputError("y has several labels a row, but the model predicts one. Pass one label a row.")
        if entries.form in ("matrix", "sparse"):
            if len(entries.values) != len(self.classes):
                raise InputError(
                    f"y has {len(entries.values)} columns, but the model has {len(self.classes)} labels. "
                    "Pass a column for each, or a list of label lists."
                )
            return replace(entries, values=list(self.classes))
        return entries

    def locate(self, y: Any) -> tuple[sparse.csr_array, list[Label]]:
        """Which labels each row has, with a column for each class and then one for each unknown label."""
        entries = self._entries(y)
        places = np.array([self.place(value) for value in entries.values], np.intp)
        unknown = np.flatnonzero(places < 0)
        places[unknown] = len(self.classes) + np.arange(len(unknown))
        shape = (entries.rows, len(self.classes) + len(unknown))
        ones = np.ones(len(entries.codes))
        found = sparse.csr_array((ones, places[entries.codes], entries.starts.copy()), shape=shape)
        found.sum_duplicates()
        found.data[:] = 1.0
        return found, [entries.values[index] for index in unknown]

    def values(self, y: Any) -> np.ndarray:
        """Regression targets as a dense (rows, outputs) array."""
        columns, _ = read_columns(y)
        if len(columns) != self.outputs:
            raise InputError(f"y has {len(columns)} columns, but the model predicts {self.outputs}.")
        column = Column(self.name or "y", "number", self.decimal, unit=self.unit)
        values = np.column_stack([read_numbers(cells, column) for cells in columns])
        gaps = np.flatnonzero(np.isnan(values).any(axis=1))
        if len(gaps):
            raise missing_labels(len(gaps), gaps[0] + 1)
        return values

    def encode(self, y: Any) -> sparse.csr_array:
        """The head's targets, (rows, outputs). For two classes, 1 means `classes[1]`."""
        if self.task == "regression":
            return sparse.csr_array(self.values(y))
        found, unknown = self.locate(y)
        if unknown:
            raise InputError(
                f"y has labels that the model does not know: {listed(unknown)}. "
                f"Its classes are {listed(list(self.classes))}."
            )
        return found[:, 1:] if self.task == "binary" else found

    def extended(self, y: Any, classes: Any = None) -> Labels:
        """Add the new labels in `y` or `classes`. Old classes keep their spelling, but not their place."""
        if self.task == "regression":
            return self
        parts = [self._entries(y), *([] if classes is None else [declared_classes(classes)])]
        counts: Counter[Label] = Counter()
        for part in parts:
            counts.update({label: n for label, n in count_labels(part).items() if self.place(label) < 0})
        if not counts:
            return self
        if self.form in ("matrix", "sparse"):
            raise InputError(
                f"A model trained on an indicator matrix cannot learn the labels {listed(list(counts))}. "
                "Train it on lists of labels."
            )
        merged = sorted_classes([*self.classes, *merge_spellings(counts)[0]])
        task = "multilabel" if self.task == "multilabel" else "multiclass"
        return replace(self, task=task, classes=merged, dtype=dtype_for(merged, self.dtype))

    def decode(self, outputs: np.ndarray) -> Any:
        """The opposite of `encode`: targets of shape (rows, outputs), in the form that y had."""
        if self.task == "regression":
            return np.asarray(outputs[:, 0] if self.form == "vector" else outputs, np.float64)
        if self.task == "multiclass":
            return self.class_array[outputs.argmax(axis=1)]
        chosen = outputs > 0.5
        if self.task == "binary":
            return self.class_array[chosen[:, 0].astype(np.intp)]
        if self.form == "lists":
            lists: list[list[Label]] = [[] for _ in range(len(chosen))]
            for row, place in np.argwhere(chosen).tolist():
                lists[row].append(self.classes[place])
            return lists
        return (
            sparse.csr_array(chosen, dtype=self.dtype) if self.form == "sparse" else chosen.astype(self.dtype)
        )

    def is_sound(self) -> bool:
        count = len(self.classes)
        fewest, most = {"binary": (2, 2), "multiclass": (3, MAX_CLASSES)}.get(self.task, (1, MAX_CLASSES))
        numbered = self.task == "regression" or self.form in ("matrix", "sparse")
        return (
            self.form in _FORMS.get(self.task, ())
            and fewest <= count <= most
            and all(label == label for label in self.classes)
            and self.classes == (tuple(range(count)) if numbered else sorted_classes(list(self.classes)))
            and len(self._places) == count
            and self.decimal in NUMBERS.ways
            and self.separator != ""
            and (self.dtype in _NUMERIC if numbered else self.dtype == dtype_for(self.classes, self.dtype))
            and len(self.class_array) == count
        )


_NUMERIC = {"bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def dtype_for(classes: tuple[Label, ...], wanted: str) -> str:
    """`wanted` if it holds every class exactly, otherwise a dtype that does."""
    strings = sum(isinstance(label, str) for label in classes)
    if wanted == "object" or 0 < strings < len(classes):
        return "object"
    if strings:
        return wanted if wanted == "bytes" or wanted.startswith("datetime64[") else "str"
    natural = np.array(classes)
    with np.errstate(all="ignore"):
        fits = wanted in _NUMERIC and natural.dtype != object and (natural.astype(wanted) == natural).all()
    return wanted if fits else natural.dtype.name


def label_key(label: Label) -> Label:
    """A file that passed through floats spells the class 1 as 1.0."""
    return re.sub(r"^(-?[0-9]+)\.0$", r"\1", folded(label)) if isinstance(label, str) else label


def _loose_key(label: Label) -> str:
    text = folded(str(label))
    if moment := _MOMENT.fullmatch(text):
        return f"{moment[1]} {moment[2] or '00:00:00'}"
    text = TRUTHS.get(text, text)
    is_code = text[:1] == "0" and text[1:2].isdigit()
    return text if is_code else category_key(text, single_spaces=False)


def or_regression(classes: list[Label]) -> Message:
    """The end of a cure. Regression is offered only where it would work."""
    cells = distinct(as_column([str(label) for label in classes]))
    if read_amounts(cells)[0].stray.any():
        return Message(".")
    return Message(" or, to predict a number, use ", REGRESSION, ".")


def read_amounts(cells: Distinct) -> tuple[Readings, str | None, Message]:
    """A written target as numbers, with its unit and a note if they are quantities."""
    readings = Readings(cells, NUMBERS)
    found = read_quantities(readings)
    return (found.readings, found.unit, found.note) if found else (readings, None, Message())


def sorted_classes(classes: list[Label]) -> tuple[Label, ...]:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Merge rare classes",
            or_regression(classes),
        )
    return tuple(sorted(classes, key=lambda label: (isinstance(label, str), label)))


def declared_classes(classes: Any) -> Entries:
    entries = read_entries(sorted(classes, key=str) if isinstance(classes, set | frozenset) else classes)
    if entries.form != "vector":
        raise InputError("classes must be a flat list of labels.")
    return entries


def count_labels(entries: Entries) -> Counter[Label]:
    counts = np.bincount(entries.codes, minlength=len(entries.values))
    return Counter(dict(zip(entries.values, counts.tolist(), strict=True)))


def spelling_key(label: Label) -> Label:
    """Equal for labels that a file would spell alike, such as 1, "1" and "1.0"."""
    return label_key(str(label))


def merge_spellings(counts: Counter[Label]) -> tuple[list[Label], list[str]]:
    """One class for labels that differ only in type, case, outer spaces or a final .0, with notes."""
    groups: dict[Label, list[Label]] = {}
    for label in counts:
        groups.setdefault(spelling_key(label), []).append(label)
    retyped = any(len(set(map(type, group))) > 1 for group in groups.values())
    classes: list[Label] = []
    notes = []
    for group in groups.values():
        if len(group) == 1:
            classes.append(str(group[0]) if retyped else group[0])
            continue
        spellings: Counter[str] = Counter()
        for label in group:
            spellings[str(label).strip()] += counts[label]
        classes.append(commonest(spellings))
        written = listed(sorted(group, key=lambda label: (str(label), repr(label))), 5)
        notes.append(f"The labels {written} are read as one class, {quoted(classes[-1])}.")
    notes.sort()
    if len(notes) > 5:
        notes[4:] = [f"{len(notes) - 4:,} more classes were each written in several ways."]
    return classes, notes
