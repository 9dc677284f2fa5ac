"""Which rows are trained on, and which are held out as the validation set."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.fitter import TableFitter
from thalweg._features.hashing import group_hashes
from thalweg._messages import ColumnName, Either, Message, Parameter
from thalweg._training.data.dataset import Dataset, Split
from thalweg._training.data.holdout import hold_out, latest_rows
from thalweg._training.data.leaks import find_leaks
from thalweg._training.progress import Log
from thalweg._wording import counted

_FEWEST_ROWS = 100  # distinct ones, below which a held-out score would be noise
_MANY_REPEATS = 6
_FEW_ROWS, _MOST_HELD_OUT = 3000, 10_000
# Each held-out row is scored on every class after every epoch, so with thousands of classes fewer are.
_MOST_LOGITS, _FEWEST_AFFORDED, _WORTH_A_REFIT = 10_000_000, 1000, 0.05
# Up to so many rows and non-zero inputs, a second run on all the rows is worth its time.
_SMALL_ROWS, _SMALL_ENTRIES = 100_000, 8_000_000


def split_rows(data: Dataset, log: Log) -> Split:
    """Choose the held-out rows, and warn of any column that gives their targets away."""
    split = _split(data, log)
    if isinstance(data.fitter, TableFitter) and not data.options.textbook:
        for note in find_leaks(
            data.fitter, data.targets, split.validation if split.validation.any() else None
        ):
            log.note(note, warning=True)
    return split


def _split(data: Dataset, log: Log) -> Split:
    asked = data.options.validation_fraction
    usable = data.targets.counted()
    unsplit, rows = Split(usable, np.zeros_like(usable)), np.flatnonzero(usable)

    def no_split(reason: str, warning: bool = False) -> Split:
        lost = "early stopping" if data.options.folds else "score, early stopping or calibration"
        log.note(Message(f"No rows are held out, since {reason}. So there is no {lost}."), warning)
        return replace(unsplit, reason=reason)

    if data.X_val is not None:
        if asked or data.groups is not None or data.times is not None:
            raise InputError(
                "Validation rows were given, so no others are held out. "
                "Leave out validation_fraction, groups and time."
            )
        return replace(unsplit, reason="the validation rows were given")
    if asked == 0 or not len(rows) or (asked is None and data.options.textbook):
        if data.groups is not None and not data.options.folds:
            cause = "The groups have no effect, since no rows are held out. Set "
            log.note(Message(cause, Parameter("validation_fraction"), " to hold some out."), warning=True)
        return unsplit

    fingerprints, fraction = data.fingerprints, asked or _sample_fraction(data)
    new = usable if data.new is None else usable & data.new
    if data.new is not None and (distinct := len(np.unique(fingerprints[new]))) < _FEWEST_ROWS and not asked:
        return no_split(f"too few are new to the earlier model ({distinct:,} of {len(rows):,})", warning=True)
    if fraction is None and (distinct := _few_distinct(fingerprints[rows])):
        if distinct == 1 < len(rows):
            log.note(Message("Every row has the same inputs, so the model can only guess a constant."), True)
        return no_split(
            f"{counted(distinct, 'distinct row')} {'are' if distinct > 1 else 'is'} too few to spare some"
        )
    small = len(usable) <= _SMALL_ROWS and data.fitter.entries <= _SMALL_ENTRIES
    usual = 0.15 if len(rows) < _FEW_ROWS else 0.1 if small else min(0.05, _MOST_HELD_OUT / len(rows))
    affordable = max(_MOST_LOGITS // data.labels.outputs, _FEWEST_AFFORDED) / len(rows)
    fraction = fraction or min(usual, affordable)
    if data.new is not None:  # as many rows as ever, but half of the new ones are left to learn from
        wanted = max(fraction * len(rows), 0 if asked else _FEWEST_ROWS / 2)
        fraction = min(wanted / max(new.sum(), 1), max(fraction, 0.5))
    held, reason = _draw(data, new, fraction)
    if not held.any() or held[rows].all():
        return no_split("there are too few distinct rows, groups or times to split")

    texts = any(column.role == "text" for column in data.fitter.columns)
    # New rows will then mostly be ones that training has had, so remembering them is no fault.
    recurring = (
        not texts and data.groups is None and held.sum() >= _MANY_REPEATS * len(np.unique(fingerprints[held]))
    )
    if recurring:
        cause = "Most rows recur many times. Those held out are unlike any that training had, so their score "
        log.note(Message(cause, "may be too low, and there is no early stopping or calibration."))
    if data.seen.time and data.times is not None and not data.options.time:
        told = Message(
            "Column ", ColumnName(data.seen.time), " puts the rows in order of time, so the latest "
        )
        cure = Either("time=False", "--no-time")
        log.note(Message(told, "are held out. To hold out rows at random, give ", cure, "."))
    # A share that the caller asked to hold out stays unseen. The latest rows are worth a refit at any size.
    refit = asked is None and (
        data.times is not None or (small and affordable >= _WORTH_A_REFIT and not data.total_rows)
    )
    if data.new is not None:
        reason += "; only rows that are new to the earlier model"
    return Split(
        usable & ~held & ~_beside(data, held, usable & ~new), held, reason, steers=not recurring, refit=refit
    )


def _beside(data: Dataset, held: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of `others` that share a group or a period with the held-out rows, which training skips."""
    if data.times is not None:
        return others & (data.times >= data.times[held].min())
    if data.groups is None or not others.any():
        return np.zeros_like(held)
    groups = group_hashes(data.groups)
    return others & (groups != 0) & np.isin(groups, groups[held])


def _sample_fraction(data: Dataset) -> float | None:
    """The share to hold out of a small sample of all the rows, which can spare more for a steadier score."""
    rows = data.X.shape[0]
    plentiful = (data.total_rows or 0) > 4 * rows and data.groups is None and data.times is None
    return min(0.2, _MOST_HELD_OUT / rows) if plentiful else None


def _few_distinct(fingerprints: NDArray[np.uint64]) -> int:
    """How many rows are distinct, if that is too few. The first rows usually show that it is not."""
    for some in (fingerprints[: 20 * _FEWEST_ROWS], fingerprints):
        if (distinct := len(np.unique(some))) >= _FEWEST_ROWS:
            return 0
    return distinct


def _draw(data: Dataset, usable: NDArray[np.bool_], fraction: float) -> tuple[NDArray[np.bool_], str]:
    fingerprints = data.fingerprints
    if data.times is not None:
        held = np.zeros_like(usable)
        held[usable] = latest_rows(data.times[usable], fraction)
        return held & ~np.isin(fingerprints, fingerprints[usable & ~held]), "the latest rows"
    strata: Any = data.targets.strata()
    if not usable.all():  # the others are one more stratum, so they take no class's place
        strata = np.where(usable, 0 if strata is None else strata, -2)
    held = hold_out(fingerprints, strata, fraction, data.options.seed, data.groups) & usable
    way = "whole groups" if data.groups is not None else "at random" if data.regression else "by class"
    return held, f"{way}, with duplicates on one side"
