"""Which unlabelled rows to label next.

The most uncertain rows are the candidates. Each pick is then the candidate that most resembles the uncertain
ones that no earlier pick resembles (greedy facility location), so picks are typical and unlike each other.
"""

import heapq
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import InputError
from thalweg._explain.baseline import Floats
from thalweg._features.encoder import read_input
from thalweg._messages import Parameter
from thalweg._model.model import Model
from thalweg._model.trust.profile import take

_CANDIDATES = 10  # for each pick
_ROUND = 200  # picks at a time, since every pair of their candidates is compared
_SLICE = 10_000  # rows predicted at a time

Similarity = Callable[[Any, Any], NDArray[np.float32]]  # of some rows to each of some others


def suggest(model: Model, X: Any, rows: int, threads: int = 1) -> NDArray[np.intp]:
    """Positions in X, best first. If X has no more than `rows`, that is all of them."""
    if isinstance(rows, bool) or not isinstance(rows, Integral) or rows < 1:
        raise InputError(Parameter("rows"), f" cannot be {rows!r}. Give a whole number from 1 up.")
    X = read_input(X)
    starts = range(0, X.shape[0] or 1, _SLICE)
    doubts = np.hstack([uncertainty(model, model.outputs(X[k : k + _SLICE], threads)) for k in starts])
    if not len(order := most_uncertain(doubts)):
        return order
    # In a small pool, the surer half is no candidate.
    rows = min(rows, len(order))
    width = min(_CANDIDATES * min(rows, _ROUND), max(len(order) // 2, min(rows, _ROUND)))
    order = order[: width + max(rows - _ROUND, 0)]
    x = model.encoder.transform(take(X, order), threads)
    similar = _similarity(x, any(column.role == "text" for column in model.encoder.used))
    return order[_pick(similar, doubts[0, order], width, rows)]


def rows_needed(picks: int) -> int:
    """So many of a pool's most uncertain rows give the same picks as all of it."""
    return max(2 * _CANDIDATES * min(picks, _ROUND), _CANDIDATES * min(picks, _ROUND) + picks)


def uncertainty(model: Model, outputs: Floats) -> Floats:
    """(2, rows): how near each is to another answer, from 0 to 1, and a number that only its copies share.

    A regression has no probabilities, so all its rows count as equally uncertain.
    """
    task = model.labels.task
    if task == "regression":
        doubts = np.ones(len(outputs))
    elif task == "multiclass":
        doubts = 1 - np.diff(np.partition(outputs, -2)[:, -2:])[:, 0]
    else:
        # Among several labels, a row may be near one's threshold, or seem to have none of them.
        doubts = np.maximum(
            1 - abs(2 * outputs - 1).min(axis=1), (1 - outputs.max(axis=1)) * (task != "binary")
        )
    signature = (outputs * np.random.default_rng(0).random(outputs.shape[1])).sum(axis=1)
    return np.array([doubts, np.round(np.frexp(signature)[0], 12)])


def most_uncertain(doubts: Floats) -> NDArray[np.intp]:
    """The rows in that order, but with copies after all the others, and ties shuffled."""
    is_copy = np.ones(doubts.shape[1], bool)
    is_copy[np.unique(doubts[1], return_index=True)[1]] = False
    return np.lexsort((doubts[1] * 1e6 % 1, -doubts[0], is_copy))


def _similarity(x: Any, has_text: bool) -> Similarity:
    """With text, the cosine. Otherwise from 1 for equal rows to 0 for those as far apart as is average."""
    x = x.astype(np.float32, copy=False) if sparse.issparse(x) else (x - x.mean(axis=0)).astype(np.float32)
    squares, mean = (
        np.ravel((x.power(2) if sparse.issparse(x) else x * x).sum(axis=1)),
        np.ravel(x.mean(axis=0)),
    )
    usual, lengths = max(2 * (squares.mean() - mean @ mean), 1e-30), np.sqrt(np.maximum(squares, 1e-30))

    def similar(some: Any, others: Any) -> NDArray[np.float32]:
        products = x[others] @ x[some].T
        products = (products.toarray() if sparse.issparse(products) else products).T
        if has_text:  # by distance, a text of few known words would be near to all others
            return np.maximum(products / np.outer(lengths[some], lengths[others]), 0)
        return np.maximum(1 - (np.add.outer(squares[some], squares[others]) - 2 * products) / usual, 0)

    return similar


def _pick(similar: Similarity, doubts: Floats, width: int, count: int) -> list[int]:
    """From `width` candidates at a time. After a round, the next rows take its picks' places."""
    candidates, picked, places = np.arange(width), list[int](), list(range(width))
    similarity, covered = np.empty((width, width), np.float32), np.zeros(width, np.float32)
    while len(picked) < count:
        for start in range(0, len(places), _ROUND):
            new = places[start : start + _ROUND]
            found = similar(candidates[new], [*candidates, *picked[-_CANDIDATES * _ROUND :]])
            similarity[new], similarity[:, new] = found[:, :width], found[:, :width].T
            covered[new] = found[:, width:].max(axis=1, initial=0)
        free = np.flatnonzero(~np.isin(candidates, picked)).tolist()
        places = _cover(similarity, covered, doubts[candidates], free, min(count - len(picked), _ROUND))
        picked += candidates[places].tolist()
        coming = np.arange(candidates.max() + 1, len(doubts))[: len(places)]
        places = places[: len(coming)]
        candidates[places] = coming
    return picked


def _cover(
    similarity: NDArray[np.float32], covered: NDArray[np.float32], doubts: Floats, free: list[int], count: int
) -> list[int]:
    """`count` of the `free` candidates. `covered` is each one's likeness to its nearest pick, and is updated.

    A candidate's gain can only fall, so it is worked out again only when it comes to the top.
    """
    gains, picks = [(-np.inf, place) for place in free], list[int]()
    while len(picks) < count:
        _, place = heapq.heappop(gains)
        entry = -float(np.maximum(similarity[place] - covered, 0) @ doubts), place
        if gains and entry > gains[0]:
            heapq.heappush(gains, entry)
        else:
            picks.append(place)
            np.maximum(covered, similarity[place], out=covered)
    return picks
