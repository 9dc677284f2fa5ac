"""What must hold of a stored encoder and network before a kernel, which checks nothing, may see them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thalweg._features.categorical import CategoryEncoder
from thalweg._features.dates import DATE_PARTS, DateEncoder
from thalweg._features.embedding import EmbeddingEncoder
from thalweg._features.encoder import Encoder
from thalweg._features.matrices import MatrixEncoder
from thalweg._features.numeric import NumberEncoder
from thalweg._features.text.vocabulary import TextEncoder
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import LOSSES
from thalweg._maths.monotone import signed_rows
from thalweg._maths.optimizers import OPTIMIZERS
from thalweg._maths.table import CUSTOM
from thalweg._model.ensemble import Ensemble, Member
from thalweg._model.io.packing import require
from thalweg._model.model import Model
from thalweg._model.recipe import Recipe
from thalweg._schema.dates import DATES
from thalweg._schema.numbers import NUMBERS
from thalweg._schema.spelling import way_of
from thalweg._targets.scale import LogScale

_MOST_SCALE = 1e6  # of an input, so that none overflows float32
_WAYS = {"number": NUMBERS.ways, "date": DATES.ways, "text": ("list",)}


def _finite(*values: Any) -> bool:
    return all(np.isfinite(value).all() for value in values)


def _moderate(*values: Any) -> bool:
    return all((np.abs(value) <= _MOST_SCALE).all() for value in values)


def _rising(values: NDArray[Any], fewest: int = 0) -> bool:
    listed = values.ndim == 1 and len(values) >= fewest
    return listed and _finite(values) and bool((values[1:] > values[:-1]).all())


def _number(encoder: NumberEncoder) -> bool:
    return (
        _finite(encoder.centre, encoder.spread)
        and encoder.spread > 0
        and len(encoder.knots) == len(encoder.bin_scales)
        and all(_rising(knots, fewest=2) for knots in encoder.knots)
        and _rising(encoder.exact)
        and _moderate(encoder.bin_scales, encoder.exact_scale, encoder.scale, encoder.reach)
    )


def _only_rises(encoder: Any) -> bool:
    if isinstance(encoder, DateEncoder):
        return encoder.parts == ("time",) and all(map(_only_rises, encoder.encoders))
    return isinstance(encoder, NumberEncoder) and encoder.rising


def _category(encoder: CategoryEncoder) -> bool:
    return len(set(encoder.keys)) == len(encoder.keys) == len(encoder.spellings) and _moderate(encoder.scale)


def _date(encoder: DateEncoder) -> bool:
    parts = set(encoder.parts).intersection(DATE_PARTS)
    return 0 < len(parts) == len(encoder.parts) == len(encoder.encoders) and all(
        map(_number, encoder.encoders)
    )


def _text(encoder: TextEncoder) -> bool:
    """The tokeniser's scratch space is sized from `grams`, and a key of zero is an empty slot."""
    words, shortest, longest = encoder.grams
    return (
        1 <= words <= 3
        and (shortest == longest == 0 or 1 <= shortest <= longest <= 8)
        and encoder.keys.shape == encoder.scales.shape == encoder.rows.shape == (len(encoder.spellings),)
        and _rising(np.sort(encoder.keys))
        and bool(encoder.keys.all() and (encoder.rows >= 0).all())
        and min(encoder.gain, encoder.letter_gain) >= 0
        and _moderate(encoder.gain, encoder.letter_gain, encoder.scales)
    )


def _matrix(encoder: MatrixEncoder) -> bool:
    shapes = {"raw": (0, 0), "sparse": (0, encoder.width), "dense": (encoder.width, encoder.width)}
    return (
        encoder.centres.ndim == encoder.spreads.ndim == 1
        and shapes.get(encoder.form) == (len(encoder.centres), len(encoder.spreads))
        and _finite(encoder.centres, encoder.spreads)
        and bool((encoder.spreads > 0).all())
        and encoder.limit > 0
        and _moderate(encoder.limit)
    )


def _embedding(encoder: EmbeddingEncoder, texts: int) -> bool:
    return (
        encoder.source.is_sound()
        and encoder.centres.shape == (texts, len(encoder.source.probe))
        and encoder.gains.shape == (texts,)
        and encoder.width > 0
        and _moderate(encoder.source.probe, encoder.centres, encoder.gains, encoder.length)
    )


class Kind(NamedTuple):
    cls: type
    role: str  # of the columns that it encodes
    is_sound: Callable[[Any], bool]


# The keys are stored in files. A new kind of column needs only an entry here.
COLUMN_ENCODERS = {
    "number": Kind(NumberEncoder, "number", _number),
    "category": Kind(CategoryEncoder, "category", _category),
    "date": Kind(DateEncoder, "date", _date),
    "text": Kind(TextEncoder, "text", _text),
}


def check_model(model: Model) -> None:
    """What the fields' annotations cannot say."""
    require(model.labels.is_sound(), "labels")
    check_encoder(model.encoder)
    _check_ensemble(model)
    _check_training(model)


def check_encoder(encoder: Encoder) -> None:
    for place, column in enumerate(encoder.columns):
        require(way_of(column.style) in ("", *_WAYS.get(column.role, ())), f"encoder.columns.{place}")
    if encoder.embedding:
        texts = sum(column.role == "text" for column in encoder.used)
        require(_embedding(encoder.embedding, texts), "encoder.embedding")
    count = encoder.matrix.width if encoder.matrix else len(encoder.encoders)
    for place, sign in encoder.monotone:
        require(0 <= place < count and sign in (1, -1), "encoder.monotone")
        require(encoder.matrix or _only_rises(encoder.encoders[place]), "encoder.monotone")
    if encoder.matrix:
        require(_matrix(encoder.matrix) and not encoder.encoders, "encoder.matrix")
        numbers = sum(column.role == "number" for column in encoder.used)
        fitting = numbers == len(encoder.used) == encoder.matrix.width
        require(fitting or not (encoder.columns or encoder.named), "encoder.columns")
        return
    require(len(encoder.encoders) == len(encoder.used), "encoder.encoders")
    kinds = {kind.cls: kind for kind in COLUMN_ENCODERS.values()}
    for place, (own, column) in enumerate(zip(encoder.encoders, encoder.used, strict=True)):
        kind = kinds[type(own)]
        require(kind.role == column.role and kind.is_sound(own), f"encoder.encoders.{place}")


def _check_ensemble(model: Model) -> None:
    ensemble, recipe, first = model.ensemble, model.recipe, model.ensemble.input_weights
    require(ensemble.activation == recipe.activation, "activation")
    require(ensemble.output_activation == recipe.output_activation, "output_activation")
    require(len({len(member.weights) for member in ensemble.members}) == 1, "ensemble.members")
    for place, member in enumerate(ensemble.members):
        require(_member(member, ensemble, model.labels.outputs), f"ensemble.members.{place}")
    units = sum(len(member.biases[0]) for member in ensemble.members)
    require(first.shape == (model.encoder.n_inputs, units) and _are_parameters(first), "input_weights")
    require(ensemble.hidden or len(ensemble.members) == 1, "ensemble.members")
    centre, scale, each = ensemble.centre, ensemble.scale, (model.labels.outputs,)
    require(centre is None or (centre.shape == each and _finite(centre)), "ensemble.centre")
    if scale:
        require(scale.centre.shape == scale.spread.shape == each, "ensemble.scale")
        require(_finite(scale.centre, scale.spread) and (scale.spread > 0).all(), "ensemble.scale")
        require(model.labels.task == "regression" and _log_scale(scale.log, *each), "ensemble.scale")
    require(_keeps_its_signs(ensemble, model.encoder.signed_inputs), "ensemble.members")


def _keeps_its_signs(ensemble: Ensemble, inputs: tuple[tuple[int, int], ...]) -> bool:
    """A file that says that it is monotone is."""
    for member, (weights, biases) in (
        zip(ensemble.members, ensemble.trained_layers(), strict=True) if inputs else ()
    ):
        signs = signed_rows((len(weights[0]), *map(len, biases)), inputs, member.linear_units)
        for w, (rows, sources, targets) in zip(weights, signs, strict=True):
            if w[rows][w[rows] * np.outer(sources, targets) <= 0].any():
                return False
        if member.share < 0 or (member.gates is not None and (member.gates < 0).any()):
            return False
    return True


def _member(member: Member, ensemble: Ensemble, outputs: int) -> bool:
    widths, gates = [b.size for b in member.biases], member.gates
    return (
        all(b.ndim == 1 for b in member.biases)
        and widths[-1:] == [outputs]
        and [w.shape for w in member.weights] == list(pairwise(widths))
        and all(map(_are_parameters, member.weights + member.biases))
        and all(member.linear_units <= width for width in widths[:-1])
        and (gates is None or (gates.shape == (len(ensemble.gate_widths),) and _are_parameters(gates)))
        and (gates is None or (sum(ensemble.gate_widths),) == ensemble.input_weights.shape[:1])
    )


def _log_scale(log: LogScale | None, outputs: int) -> bool:
    return not log or (
        outputs == 1 and 0 < log.offset < np.inf and 0 < log.top < 700 and abs(log.shift) < 700
    )


def check_recipe(recipe: Recipe) -> None:
    require(recipe.activation in ACTIVATIONS and recipe.optimizer in (*OPTIMIZERS, CUSTOM), "recipe")
    known = recipe.loss in (*LOSSES, CUSTOM)
    require(known and recipe.output_activation in LOSSES[recipe.loss].output_activations, "recipe.loss")


def _check_training(model: Model) -> None:
    summary = model.summary
    check_recipe(model.recipe)
    require(len(set(map(len, vars(model.history).values()))) == 1, "history")
    layers = len(model.ensemble.widths) - 1
    require(
        all(layers - 1 <= len(norms) <= layers for norms in summary.layer_gradients),
        "summary.layer_gradients",
    )
    require(not summary.columns or len(summary.columns) == model.encoder.n_features, "summary.columns")


def _are_parameters(values: NDArray[Any]) -> bool:
    return values.dtype in (np.float32, np.float64) and values.size > 0 and _finite(values)
