"""Choose the rows that training must not see."""

from typing import Any

import numpy as np
from scipy import sparse

from thalweg._errors import InputError
from thalweg._schema.categories import read_categories
from thalweg._schema.frames import as_column

_KNOWN_SHARE = 0.8  # of the rows must have a time
_GLANCE = 200  # evenly spaced rows, between which jitter does not show
_FEWEST_STEPS, _DISORDER = 4, 0.05


def hold_out(
    fingerprints: np.ndarray, classes: np.ndarray | None, fraction: float, seed: int, groups: Any = None
) -> np.ndarray:
    """Mark about `fraction` of each class's rows, or none if no split is possible.

    Rows that share a fingerprint or a group move as one unit. Units are drawn by their content and
    the seed, so the rows' order does not matter. Every class keeps a unit for training.
    """
    rows = len(fingerprints)
    if rows == 0 or fraction <= 0:
        return np.zeros(rows, bool)
    rng = np.random.default_rng(seed)
    unit, label, stratum = _units(fingerprints, classes, groups, rng)
    sizes = np.bincount(unit)
    units, strata = len(sizes), label.max() + 1
    quota = fraction * np.bincount(stratum, sizes, strata)
    # Rounding the running total lets classes too small for a row each still supply their share together.
    quota = np.diff(np.floor(np.cumsum(quota) + rng.uniform(0.01, 0.99)), prepend=0)

    oversized = sizes > 2 * np.maximum(quota, 1)[stratum]
    keeper = np.zeros(strata, np.intp)
    np.maximum.at(keeper, label, unit + units * (sizes * oversized)[unit])
    free = np.ones(units, bool)
    free[keeper % units] = False

    order = np.flatnonzero(free & ~oversized)
    order = order[np.argsort(stratum[order], kind="stable")]
    totals = np.bincount(stratum[order], sizes[order], strata)
    midpoints = np.cumsum(sizes[order]) - sizes[order] / 2 - (np.cumsum(totals) - totals)[stratum[order]]
    held = np.zeros(units, bool)
    held[order] = midpoints <= quota[stratum[order]]
    if not held.any() and free.any():
        held[np.argmin(np.where(free, sizes, rows))] = True
    return held[unit]


def deal_folds(
    fingerprints: np.ndarray,
    classes: np.ndarray | None,
    usable: np.ndarray,
    folds: int,
    seed: int,
    groups: Any,
) -> np.ndarray:
    """Each usable row's fold, and −1 for the others. `hold_out`'s units are dealt class by class."""
    unit, _, stratum = _units(fingerprints, classes, groups, np.random.default_rng([seed, 6]))
    sizes = np.bincount(unit, usable)
    fold, totals = np.zeros(len(sizes), np.intp), np.zeros(folds)
    # Dealing large units in turn could leave the folds far from even, so each goes to the emptiest.
    large = sizes > max(sizes.sum() / (100 * folds), 1)
    for own in np.flatnonzero(large)[np.argsort(-sizes[large], kind="stable")]:
        fold[own] = totals.argmin()
        totals[fold[own]] += sizes[own]
    rest = np.flatnonzero(~large & (sizes > 0))
    rest, room = (
        rest[np.argsort(stratum[rest], kind="stable")],
        np.maximum(sizes.sum() / folds - totals, 1e-9),
    )
    # Each fold takes its turns at a pace that goes with its room.
    turns = np.arange(0.5, len(rest) * room.max() / room.sum() + 1)[:, None] / room
    fold[rest] = np.argsort(turns.ravel(), kind="stable")[: len(rest)] % folds
    return np.where(usable, fold[unit], -1)


def _units(
    fingerprints: np.ndarray, classes: np.ndarray | None, groups: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's unit, numbered at random, and its class. A unit's stratum is its rarest class."""
    rows = len(fingerprints)
    unit = np.unique(_shuffle_keys(fingerprints, rng), return_inverse=True)[1]
    if groups is not None:
        unit = _joined(unit, _group_codes(groups, rows))
    label = np.zeros(rows, np.intp) if classes is None else _by_rarity(classes)
    stratum = np.full(unit.max() + 1, label.max() + 1)
    np.minimum.at(stratum, unit, label)
    return unit, label, stratum


def _shuffle_keys(fingerprints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A seeded one-to-one mix, so that sorting by it shuffles."""
    mixed = fingerprints.astype(np.uint64)
    for salt, factor in rng.integers(2**64, size=(3, 2), dtype=np.uint64):
        mixed = (mixed ^ salt) * (factor | np.uint64(1))
        mixed ^= mixed >> np.uint64(32)
    return mixed


def _by_rarity(classes: np.ndarray) -> np.ndarray:
    """Renumber the classes, rarest first."""
    _, codes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(counts, kind="stable"))[codes]


def _group_codes(groups: Any, rows: int) -> np.ndarray:
    """A number for each row's group, or -1 for a row that has none."""
    if isinstance(groups, str) or not hasattr(groups, "__len__") or len(groups) != rows:
        raise InputError(f"groups needs one entry for each of the {rows:,} rows.")
    return read_categories(as_column(groups))[0]


def _joined(unit: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Merge the units that a group links. A merged unit takes the place of one member, whatever its size."""
    from scipy.sparse.csgraph import connected_components

    units, linked = unit.max() + 1, group >= 0
    nodes = units + group.max() + 1
    links = sparse.coo_array((np.ones(linked.sum()), (unit[linked], units + group[linked])), (nodes, nodes))
    count, component = connected_components(links, directed=False)
    first = np.full(count, units)
    np.minimum.at(first, component[:units], np.arange(units))
    # Ordering by the first member alone would put large groups first.
    places = _shuffle_keys(first, np.random.default_rng(0))
    return np.unique(places[component[unit]], return_inverse=True)[1]


def time_folds(times: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold, in order of time. The earliest rows, as many as a fold's, are in none and have −1."""
    moments, place, counts = np.unique(times, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(times)
    return (middles * (folds + 1)).astype(np.intp)[place] - 1 if len(moments) else place


def latest_rows(times: np.ndarray, fraction: float) -> np.ndarray:
    """Mark about the last `fraction` of the rows. Equal times stay together, and NaN is never marked."""
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(moments) < 2 or fraction <= 0:
        return np.zeros(len(times), bool)
    later = counts.sum() - np.cumsum(counts)[:-1]
    return times > moments[np.argmin(np.abs(later - fraction * len(times)))]


def in_time_order(times: np.ndarray) -> bool:
    """Whether rows run from the earliest to the latest, or back, so that the latest can be held out.

    They may do so in several long runs, as one shop's after another's, or with some jitter, as in a log.
    """
    known = times[~np.isnan(times)]
    if len(known) < _KNOWN_SHARE * len(times):
        return False
    for some in (known, known[:: max(len(known) // _GLANCE, 1)]):
        steps = np.diff(some)
        against, along = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
        if along >= _FEWEST_STEPS and against <= _DISORDER * along:
            return bool(0.02 < latest_rows(times, 0.1).mean() < 0.4)
    return False
