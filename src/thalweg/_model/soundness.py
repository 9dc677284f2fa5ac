"""What must hold of a stored encoder and network before a kernel, which checks nothing, may see them."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._encoding.dates import DATES
from thalweg._encoding.embedding import EmbeddingBlock
from thalweg._encoding.encoder import Encoder
from thalweg._encoding.matrices import MatrixBlock
from thalweg._encoding.numbers import NUMBERS
from thalweg._encoding.spelling import way_of
from thalweg._encoding.tabular import DATE_PARTS, CategoryBlock, DateBlock, NumberBlock
from thalweg._encoding.text.block import TextBlock
from thalweg._maths.activations import ACTIVATIONS
from thalweg._model.model import Model
from thalweg._model.packing import require

_MOST_SCALE = 1e6  # of an input, so that none overflows float32
_WAYS = {"number": NUMBERS.ways, "date": DATES.ways}


def _finite(*values: Any) -> bool:
    return all(np.isfinite(value).all() for value in values)


def _moderate(*values: Any) -> bool:
    return all((np.abs(value) <= _MOST_SCALE).all() for value in values)


def _rising(values: NDArray[Any], fewest: int = 0) -> bool:
    listed = values.ndim == 1 and len(values) >= fewest
    return listed and _finite(values) and bool((values[1:] > values[:-1]).all())


def _number(block: NumberBlock) -> bool:
    return (
        _finite(block.centre, block.spread)
        and block.spread > 0
        and len(block.knots) == len(block.heights)
        and all(_rising(knots, fewest=2) for knots in block.knots)
        and _rising(block.exact)
        and _moderate(block.heights, block.exact_height, block.height)
    )


def _category(block: CategoryBlock) -> bool:
    return len(set(block.keys)) == len(block.keys) == len(block.spellings) and _moderate(block.height)


def _date(block: DateBlock) -> bool:
    parts = set(block.parts).intersection(DATE_PARTS)
    return 0 < len(parts) == len(block.parts) == len(block.blocks) and all(map(_number, block.blocks))


def _text(block: TextBlock) -> bool:
    """The tokeniser's scratch space is sized from `grams`, and a key of zero is an empty slot."""
    words, shortest, longest = block.grams
    return (
        1 <= words <= 3
        and (shortest == longest == 0 or 1 <= shortest <= longest <= 8)
        and block.keys.shape == block.scales.shape == block.rows.shape == (len(block.spellings),)
        and _rising(np.sort(block.keys))
        and bool(block.keys.all() and (block.rows >= 0).all())
        and min(block.gain, block.letter_gain) >= 0
        and _moderate(block.gain, block.letter_gain, block.scales)
    )


def _matrix(block: MatrixBlock) -> bool:
    shapes = {"raw": (0, 0), "sparse": (0, block.width), "dense": (block.width, block.width)}
    return (
        block.centres.ndim == block.spreads.ndim == 1
        and shapes.get(block.form) == (len(block.centres), len(block.spreads))
        and _finite(block.centres, block.spreads)
        and bool((block.spreads > 0).all())
    )


def _embedding(block: EmbeddingBlock, texts: int) -> bool:
    source = block.source
    return (
        source.name.isprintable()
        and bool(source.name and re.fullmatch("[0-9a-f]{0,64}", source.revision))
        and source.probe.ndim == 1
        and block.centres.shape == (texts, len(source.probe))
        and block.gains.shape == (texts,)
        and block.width > 0
        and _moderate(source.probe, block.centres, block.gains, block.length)
    )


class Kind(NamedTuple):
    cls: type
    role: str  # of the columns that it encodes
    is_sound: Callable[[Any], bool]


# The keys are stored in files. A new kind of block needs only an entry here.
BLOCKS = {
    "number": Kind(NumberBlock, "number", _number),
    "category": Kind(CategoryBlock, "category", _category),
    "date": Kind(DateBlock, "date", _date),
    "text": Kind(TextBlock, "text", _text),
}


def check_encoder(encoder: Encoder) -> None:
    for place, column in enumerate(encoder.columns):
        require(way_of(column.style) in ("", *_WAYS.get(column.role, ())), f"encoder.columns.{place}")
    if encoder.embedding:
        texts = sum(column.role == "text" for column in encoder.used)
        require(_embedding(encoder.embedding, texts), "encoder.embedding")
    if encoder.matrix:
        require(_matrix(encoder.matrix) and not encoder.blocks, "encoder.matrix")
        numbers = sum(column.role == "number" for column in encoder.used)
        fitting = numbers == len(encoder.used) == encoder.matrix.width
        require(fitting or not (encoder.columns or encoder.named), "encoder.columns")
        return
    require(len(encoder.blocks) == len(encoder.used), "encoder.blocks")
    kinds = {kind.cls: kind for kind in BLOCKS.values()}
    for place, (block, column) in enumerate(zip(encoder.blocks, encoder.used, strict=True)):
        kind = kinds[type(block)]
        require(kind.role == column.role and kind.is_sound(block), f"encoder.blocks.{place}")


def check_network(model: Model) -> None:
    require(model.activation in ACTIVATIONS, "activation")
    require(0 < len(model.weights) == len(model.biases), "weights")
    width = model.encoder.n_inputs
    for layer, (w, b) in enumerate(zip(model.weights, model.biases, strict=True)):
        require(b.ndim == 1 and _are_parameters(b), f"biases.{layer}")
        require(w.shape == (width, len(b)) and _are_parameters(w), f"weights.{layer}")
        width = len(b)
    require(width == model.labels.outputs, "labels")


def _are_parameters(values: NDArray[Any]) -> bool:
    return values.dtype in (np.float32, np.float64) and values.size > 0 and _finite(values)
