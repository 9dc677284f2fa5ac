"""Tuning a sentence encoder, so that texts with like targets get like vectors."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._errors import import_extra
from thalweg._features.pretrained import Pretrained, Progress
from thalweg._features.sentences.quantisation import quantised
from thalweg._features.sentences.runtime import Runtime
from thalweg._features.sentences.transformer import Floats, Transformer

_BATCH, _RATE, _WARM_UP = 24, 1e-4, 0.1  # the rate rises over that share of the steps, and then falls to 0
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 2, 40, 1000
_STEPS_A_TEXT = 2 / 3  # at most; a handful of texts is soon learned by heart
_ALIKE = 3  # texts of a class that stay together, so that a batch has like pairs however many the classes
_MOST_TOKENS = 128  # of a text, which bounds a step's time and memory


def require_pytorch() -> None:
    import_extra("torch", "transformers")


def tuned(
    source: Pretrained, texts: list[str], y: Any, threads: int, seed: int, progress: Progress | None = None,
    original: Transformer | None = None,
) -> Pretrained:  # fmt: skip
    """`source` must hold a transformer. `y` has a row for each text, such as its classes as ones and zeros.

    The steps are smaller than 8 bits can show, so they start from the `original` float32 weights, which are
    read again if they are not given. `progress` hears of the steps.
    """
    require_pytorch()
    from thalweg._features.sentences.descent import descend

    original, y = original or source.original(), sparse.csr_array(y)
    assert original
    tokens = Runtime(original, ()).token_ids
    steps = int(np.clip(math.ceil(_EPOCHS * len(texts) / _BATCH), _FEWEST_STEPS, _MOST_STEPS))
    steps = min(steps, math.ceil(_STEPS_A_TEXT * len(texts)))

    def batches() -> Iterator[tuple[list[list[int]], Floats, float]]:
        for step, rows in zip(range(steps), _batches(y.argmax(axis=1), seed), strict=False):
            if progress:
                progress(step, steps)
            whole = (tokens(f"{source.prompt}{texts[row]}")[0] for row in rows)
            rate = _RATE * min((step + 1) / _WARM_UP, (steps - step) / (1 - _WARM_UP)) / steps
            yield [ids[:-1][: _MOST_TOKENS - 1] + ids[-1:] for ids in whole], y[rows].toarray(), rate
        if progress:
            progress(steps, steps)

    return source.holding(quantised(descend(original, source.layers[:1], batches(), threads, seed)))


def _batches(classes: NDArray[np.intp], seed: int) -> Iterator[NDArray[np.intp]]:
    """Without end. An epoch's last rows begin the next one's first batch."""
    random, waiting = np.random.default_rng(seed), np.empty(0, np.intp)
    while True:
        rows = random.permutation(len(classes))
        rows = rows[np.argsort(classes[rows], kind="stable")]
        runs = (np.arange(len(rows)) + random.integers(_ALIKE)) // _ALIKE
        waiting = np.append(waiting, rows[np.argsort(random.permutation(runs[-1] + 1)[runs], kind="stable")])
        while len(waiting) >= (size := min(_BATCH, len(rows))):
            yield waiting[:size]
            waiting = waiting[size:]
