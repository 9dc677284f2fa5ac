"""Continuing a model on a file, which may hold rows that it has seen, and may lack classes that it knows.

Only rows that no ancestor was trained on may be scored. Where the file also holds nearly all that the model
learned from, its weights have nothing to add, and training starts again from its settings.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import pdtr

from thalweg._errors import InputError, locating_rows, noting
from thalweg._features.encoder import read_input
from thalweg._features.hashing import group_hashes
from thalweg._messages import Either, Message
from thalweg._model.model import Model
from thalweg._model.parameters import restored
from thalweg._model.repeats import may_have_seen, repeated_rows
from thalweg._model.trust.drift import DriftMonitor
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take
from thalweg._parameters.table import DECLARED
from thalweg._schema.matching import find_column
from thalweg._targets.encoded import membership
from thalweg._training.config.options import Options, check_options
from thalweg._training.config.warm_start import WarmStart
from thalweg._training.data.dataset import Dataset
from thalweg._training.data.parsed import prepare
from thalweg._training.data.source import DataSource
from thalweg._training.progress import Log
from thalweg._wording import counted, listed

Mask = NDArray[np.bool_]

_NEARLY_ALL = 0.85  # of a model's rows. The count is an estimate, and a few rows may have been corrected
_FEWEST_NEW, _LEAST_GROWTH = 100, 0.05  # for a new start to be worth more than the model's own weights
# These belong to one run. A model with any of the others knows more than its labelled rows would teach again.
_OF_A_RUN = ("random_state", "validation_fraction", "roles")
_OUTSIDE_KNOWLEDGE = ("embedding", "teacher", "descriptions")
_LOSS_ROWS, _DEVIATIONS = 5000, 3.0
_UNUSUAL = 0.5  # a mean novelty, in either direction
_FEWEST_OF_A_CLASS, _MOST_FORGOTTEN, _MOST_SCARCE, _LARGEST_FACTOR = 3, 0.03, 0.1, 10.0


def among_earlier_rows(source: DataSource, data: Dataset, start: WarmStart, log: Log) -> Dataset:
    """The rows to train on, with those that are new marked. They have no `start` if training starts again."""
    model, matched = start.model, may_have_seen(start.model, data.X)
    distinct = np.unique(data.fingerprints, return_index=True)[1]
    sampling = (data.total_rows or len(matched)) / len(matched)
    repeats = round(sampling * repeated_rows(model, int(matched[distinct].sum()), len(distinct)))
    unseen = ~matched
    new = unseen & ~_in_known_group_or_period(model, data, matched)
    if not model.seen.complete and _loss_gives_away(model, data, new):
        cause = "The earlier model's loss on these rows is far below its held-out loss, so it has seen many. "
        log.note(Message(cause, "It comes from a release that did not record which."), warning=True)
        new[:] = unseen[:] = False
    kept = {name: value for name, value in (model.summary.parameters or {}).items() if name not in _OF_A_RUN}
    options = replace(data.options, parameters=kept | data.options.parameters)

    growth = max(_FEWEST_NEW, _LEAST_GROWTH * len(new))
    if (
        unseen.sum() >= growth
        and repeats >= _NEARLY_ALL * model.seen.filter.rows
        and _can_start_again(model, data)
    ):
        cause = "These rows include those that the earlier model learned from, so training starts again from "
        log.note(Message(cause, "its settings."))
        fresh = prepare(source, _fresh_options(model, data, options), log)
        seen = replace(data.seen, filter=fresh.seen.filter, complete=True, latest=None)
        # The new weights know no row, so where the new ones could not speak for all, any may be held out.
        telling = new.sum() >= growth and not _are_unusual(model, data, new)
        fresh = replace(fresh, times=data.times, seen=seen, new=new if telling else None)
        return replace(fresh, new_validation=_new_validation(model, data, log))

    known = f" It has seen about {min(repeats, data.total_rows or len(new)):,} of these rows." * bool(repeats)
    log.note(Message(f"Training goes on from a model of {counted(start.rows, 'row')}.{known}"))
    if new.sum() < _FEWEST_NEW <= unseen.sum():
        log.note(_why_not_scored(model, data, int((unseen & ~new).sum())), warning=True)
    data = replace(data, options=options, new=new, new_validation=_new_validation(model, data, log))
    return _keeping_old_classes(start, replace(data, earlier_rows=max(start.rows - repeats, 1)), matched)


def _in_known_group_or_period(model: Model, data: Dataset, matched: Mask) -> Mask:
    """The new rows that would flatter the model, since it has learned from their neighbours."""
    if data.times is not None:
        latest = data.seen.latest
        return np.zeros_like(matched) if latest is None else data.times <= latest
    if data.groups is None:
        return np.zeros_like(matched)
    groups, place = np.unique(group_hashes(data.groups), return_inverse=True)
    mostly_matched = np.bincount(place, matched) > np.bincount(place) / 2
    return ((model.seen.filter.matches(groups) | mostly_matched) & (groups != 0))[place]


def _are_unusual(model: Model, data: Dataset, new: Mask) -> bool:
    """Whether the model finds that these rows have drifted, or are much stranger or plainer than its own."""
    if not model.profile:
        return False
    rows = np.flatnonzero(new)[:: new.sum() // _LOSS_ROWS + 1]
    monitor, prediction = DriftMonitor(model), Prediction(model, take(data.X, rows))
    with noting(lambda _: None):  # training says how the cells are read
        monitor.add(prediction)
        return bool(monitor.findings() or (model.novelty and abs(prediction.novelty().mean()) > _UNUSUAL))


def _why_not_scored(model: Model, data: Dataset, rows: int) -> Message:
    what = "groups" if data.times is None else "times"
    afresh = "" if _can_start_again(model, data) else Message(", without ", Either("from_model", "--from"))
    return Message(
        f"The earlier model has learned from the {what} of {counted(rows, 'new row')}, which would flatter ",
        *("its score. For a score or a promise, train on these rows and the earlier ones", afresh, "."),
    )


def _loss_gives_away(model: Model, data: Dataset, new: Mask) -> bool:
    """Whether the model's loss on the rows that look new is below its held-out loss, by more than chance."""
    expected = model.summary.loss or min(filter(None, model.history.validation_loss), default=None)
    y = data.targets.y
    if not data.regression:
        y = membership(data.labels, y)[:, [data.labels.place(label) for label in model.labels.classes]]
        new, y = new & (np.diff(y.indptr) > 0), y[:, 1:] if model.labels.task == "binary" else y
    if not (expected and new.any() and model.summary.held_out_rows):
        return False
    rows = np.flatnonzero(new)[:: new.sum() // _LOSS_ROWS + 1]
    logits = model.logits(model.encoder.inputs(take(data.X, rows)))
    losses = model.recipe.objective.value(logits, y[rows].toarray())
    error = max(losses.std(), expected) * (1 / len(rows) + 1 / model.summary.held_out_rows) ** 0.5
    return bool(losses.mean() < expected - _DEVIATIONS * error)


def _new_validation(model: Model, data: Dataset, log: Log) -> Mask | None:
    """The caller's validation rows that may be scored, unless that is all of them."""
    if data.X_val is None:
        return None
    with locating_rows(data.locate_validation):
        matched = may_have_seen(model, read_input(data.X_val))
    if matched.all():
        raise InputError(
            "The earlier model was trained on the validation rows. Give some that it has not seen."
        )
    if not repeated_rows(model, int(matched.sum()), len(matched)):
        return None
    cause = f"Left out {counted(int(matched.sum()), 'validation row')} that the earlier model may have seen."
    log.note(Message(cause), warning=True)
    return ~matched


def _can_start_again(model: Model, data: Dataset) -> bool:
    """A caller who sets the epochs or the rate is asking for more steps from the model's weights."""
    given = model.summary.parameters or {}
    return (
        isinstance(data.X, pa.Table)
        and model.encoder.named
        and model.recipe.init != "given"
        and not (model.recipe.textbook or model.encoder.embedding or data.options.custom)
        and not (data.options.epochs or data.options.learning_rate)
        and all(given.get(name, "auto") == "auto" for name in _OUTSIDE_KNOWLEDGE)
    )


def _fresh_options(model: Model, data: Dataset, options: Options) -> Options:
    """The first run's settings and columns, but for what the caller has set."""
    names, roles = data.X.column_names, dict.fromkeys(data.X.column_names, "ignore")
    for column in model.encoder.columns:
        if (place := find_column(names, column.name)) is not None:
            roles[names[place]] = column.role
            if column.role == "ignore" and column.note:  # as a constant is, which may now vary
                del roles[names[place]]
    roles |= options.roles if isinstance(options.roles, dict) else {}
    fresh = check_options(restored(options.parameters, DECLARED) | {"roles": roles})
    of_this_run = ("seed", "threads", "group", "time", "weight", "folds", "for_report")
    return replace(fresh, **{name: getattr(options, name) for name in of_this_run})


def _keeping_old_classes(start: WarmStart, data: Dataset, matched: Mask) -> Dataset:
    """Weigh the classes as all the rows so far have them. Rows that lack many of them are refused.

    A network forgets a class of which it sees no rows, and no score on those rows would show it.
    """
    model, labels = start.model, data.labels
    if data.regression or not model.counts or not (counts := model.checked_counts().side_totals).any():
        return data
    members = membership(labels, data.targets.y)
    old, found = np.zeros(len(labels.classes)), members.sum(axis=0)
    old[[labels.place(label) for label in model.labels.classes]] = counts / counts.sum()
    expected = old * found.sum()

    lacking = found < (fewest := np.minimum(expected / 4, _FEWEST_OF_A_CLASS))
    if _beyond_chance(old, expected, lacking, fewest) > _MOST_FORGOTTEN:
        order = np.argsort(-old * lacking, kind="stable")[: lacking.sum()]
        raise InputError(
            f"These rows have too few of {counted(len(order), 'class', 'classes')} that made up "
            f"{old[lacking].sum():.0%} of the earlier model's labels, so it would forget them: "
            f"{listed([labels.classes[place] for place in order])}. Add some rows of each, old ones if "
            "need be (several files may be given), or train a new model without ",
            *(Either("from_model", "--from"), "."),
        )
    scarce = _beyond_chance(old, expected, found < expected / 2, expected / 2) > _MOST_SCARCE
    if not scarce or labels.task == "multilabel" or data.options.class_weight:
        return data
    sampling = (data.total_rows or len(matched)) / len(matched)
    overall = old * start.rows + sampling * (members.T @ ~matched)
    factors = overall / overall.sum() * found.sum() / np.maximum(found, 1)
    targets = replace(data.targets, class_factors=np.clip(factors, 1e-3, _LARGEST_FACTOR))
    return replace(data, targets=targets)


def _beyond_chance(shares: Any, expected: Any, short: Mask, wanted: Any) -> float:
    """The share of the classes that are `short` of the rows `wanted`, less what chance might give."""
    chances = pdtr(np.maximum(np.ceil(wanted) - 1, 0), expected)
    deviation = np.sqrt(shares**2 @ (chances * (1 - chances)))
    return float(shares @ short - shares @ chances - _DEVIATIONS * deviation)
