"""Which unlabelled rows to label next.

The most uncertain rows are the candidates. Each pick is then the candidate that most resembles the uncertain
ones that no earlier pick resembles (greedy facility location), so picks are typical and unlike each other.
"""

import heapq
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import InputError
from thalweg._explain.baseline import Floats
from thalweg._features.encoder import read_input
from thalweg._messages import Parameter
from thalweg._model.model import Model

CANDIDATES = 10  # for each pick
_ROUND = 300  # picks at a time, since every pair of their candidates is compared
_SLICE = 10_000  # rows predicted at a time


def suggest(model: Model, X: Any, rows: int, threads: int = 1) -> NDArray[np.intp]:
    """Positions in X, best first. If X has no more than `rows`, that is all of them."""
    if isinstance(rows, bool) or not isinstance(rows, Integral) or rows < 1:
        raise InputError(Parameter("rows"), f" cannot be {rows!r}. Give a whole number from 1 up.")
    X = read_input(X)
    starts = range(0, X.shape[0] or 1, _SLICE)
    doubts = np.hstack([uncertainty(model, model.outputs(X[k : k + _SLICE], threads)) for k in starts])
    waiting, picked = most_uncertain(doubts), list[int]()
    while (count := min(rows - len(picked), len(waiting), _ROUND)) > 0:
        # In a small pool, the surer half is no candidate.
        candidates = waiting[: min(CANDIDATES * count, max(len(waiting) // 2, count))]
        both = np.append(candidates, picked[-CANDIDATES * _ROUND :]).astype(np.intp)
        x = model.encoder.transform(X.take(both) if isinstance(X, pa.Table) else X[both], threads)
        similarity = _similarity(x, any(column.role == "text" for column in model.encoder.used))
        picked += candidates[_cover(similarity[:, : len(candidates)], doubts[0, candidates], count)].tolist()
        waiting = waiting[~np.isin(waiting, picked)]
    return np.array(picked, np.intp)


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


def _similarity(x: Any, has_text: bool) -> NDArray[np.float32]:
    """With text, the cosine. Otherwise from 1 for equal rows to 0 for those as far apart as is average."""
    x = x.astype(np.float32) if sparse.issparse(x) else (x - x.mean(axis=0)).astype(np.float32)
    products = (x @ x.T).toarray() if sparse.issparse(x) else x @ x.T
    if has_text:  # by distance, a text of few known words would be near to all others
        lengths = np.sqrt(np.maximum(products.diagonal(), 1e-30))
        return np.maximum(products / np.outer(lengths, lengths), 0)
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return np.maximum(1 - distances / max(distances.mean(), 1e-30), 0)


def _cover(similarity: NDArray[np.float32], doubts: Floats, count: int) -> list[int]:
    """`similarity` has a column for each candidate, and a row for each of them and then each earlier pick.

    A candidate's gain can only fall, so it is worked out again only when it comes to the top.
    """
    covered, picks = similarity[len(doubts) :].max(axis=0, initial=0), list[int]()
    gains = [(-np.inf, place) for place in range(len(doubts))]
    while len(picks) < count:
        _, place = heapq.heappop(gains)
        entry = -float(np.maximum(similarity[place] - covered, 0) @ doubts), place
        if gains and entry > gains[0]:
            heapq.heappush(gains, entry)
        else:
            picks.append(place)
            covered = np.maximum(covered, similarity[place])
    return picks
