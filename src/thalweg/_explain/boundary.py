"""The picture of a model of one or two numbers: its curve or its boundary, over some rows."""

import base64
import math
import zlib
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from thalweg._explain.naming import spelled
from thalweg._features.encoder import read_input
from thalweg._model.info import input_columns
from thalweg._model.model import Model
from thalweg._model.trust.prediction import Prediction
from thalweg._model.trust.profile import take
from thalweg._schema.column import Column
from thalweg._wording import short

Floats = NDArray[np.float64]

WIDTH, HEIGHT = 420, 340
_LEFT, _TOP, _SIZE = 62, 40, (344, 258)  # of the plot
_GRID = (172, 129)
_MOST_ROWS = 400
_BANDS = 4  # of a predicted number, on either side of its middle
_CLASSES = np.array(
    [(209, 73, 11), (11, 114, 133), (132, 56, 184), (176, 138, 0), (28, 100, 200), (214, 51, 132)]
)


class Sample(NamedTuple):
    """Rows to draw: each one's inputs, and its target or the place of its class."""

    inputs: Floats
    targets: Floats


def drawn_columns(model: Model) -> list[Column]:
    """The model's one or two numeric columns, or none if it cannot be drawn."""
    encoder, labels = model.encoder, model.labels
    most_outputs = {"regression": 1, "multilabel": 0}.get(labels.task, len(_CLASSES))
    if len(encoder.used or range(encoder.n_inputs)) > 2 or labels.outputs > most_outputs:
        return []
    columns = encoder.used or input_columns(model)
    return columns if all(column.role == "number" for column in columns) else []


def sample_rows(model: Model, X: Any, y: Any) -> Sample | None:
    """Some of the rows that have no gap, if the model can be drawn."""
    if not drawn_columns(model):
        return None
    X, labels = read_input(X), model.labels
    rows = np.sort(np.random.default_rng(0).permutation(X.shape[0])[:_MOST_ROWS])
    inputs = model.encoder.numbers(take(X, rows))
    if labels.task == "regression":
        targets = labels.values(y)[rows, 0]
    else:
        places = labels.locate(y)[0][rows].argmax(axis=1)
        targets = np.where(places < len(labels.classes), places, np.nan)
    whole = np.isfinite(inputs).all(axis=1) & np.isfinite(targets)
    return Sample(inputs[whole], targets[whole]) if whole.any() else None


def draw_boundary(model: Model, sample: Sample | None) -> str:
    """SVG marks that fill WIDTH × HEIGHT, or an empty text. With no rows, they span the training range."""
    if not (columns := drawn_columns(model)):
        return ""
    if sample:
        spans = [(own.min(), own.max()) for own in sample.inputs.T]
    else:
        counts = model.counts
        ranges = counts.each_ranges() if counts and counts.fits(model.encoder, model.labels) else []
        spans = [(own[0, -2], own[-1, -1]) for own in ranges if len(own)]
        sample = Sample(np.empty((0, len(columns))), np.empty(0))
    if len(spans) != len(columns) or not np.abs(spans).max() < 1e150:
        return ""
    names = [own.name if model.encoder.named else f"input {own.name}" for own in columns]
    axes = [_Axis.around(*span, name) for span, name in zip(spans, names, strict=True)]
    return (_curve if len(axes) == 1 else _plane)(model, sample, *axes)


class _Axis(NamedTuple):
    low: float
    high: float
    title: str

    @classmethod
    def around(cls, low: float, high: float, title: str) -> "_Axis":
        spare = 0.06 * (high - low) or 0.1 * max(abs(low), 1)
        return cls(low - spare, high + spare, escape(short(title)))

    def share(self, values: Any) -> Any:
        return (values - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        """Three to six round numbers."""
        least = (self.high - self.low) / 5.5
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least)
        return [k * step for k in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def _predict(model: Model, inputs: Floats) -> Prediction:
    encoder = model.encoder
    if encoder.named and not encoder.matrix:
        return Prediction(model, pa.table(list(inputs.T), [own.name for own in encoder.used]))
    X = np.zeros((len(inputs), encoder.n_features))
    X[:, encoder.places or slice(None)] = inputs
    return Prediction(model, X)


def _curve(model: Model, sample: Sample, across: _Axis) -> str:
    """The predicted number or each class's probability. A row stands at its target, or at 0 or 1."""
    labels, x = model.labels, np.linspace(across.low, across.high, _SIZE[0])
    prediction, targets = _predict(model, x[:, None]), sample.targets
    if labels.task == "regression":
        lines, heights, key = {1: prediction.outputs[:, 0]}, targets, []
        known = np.append(lines[1], targets)
        up = _Axis.around(known.min(), known.max(), labels.name or "prediction")
        colours = np.tile(_CLASSES[0], (len(targets), 1))
    else:
        lines, key, binary = dict(enumerate(prediction.probabilities.T)), _classes(model), labels.outputs == 1
        lines, heights = ({1: lines[1]}, targets) if binary else (lines, 1.03 + targets * 0.03)
        title = f"probability of {labels.classes[1]}" if binary else "probability"
        up, colours = _Axis.around(0, heights.max(initial=1), title), _CLASSES[targets.astype(int)]
    marks = _dots(_placed(across, up, sample.inputs[:, 0], heights), colours)
    for place, values in lines.items():
        corners = " ".join(f"{a:.1f},{b:.1f}" for a, b in _placed(across, up, x, values))
        marks += (
            f'<polyline points="{corners}" fill="none" stroke="{_css(_CLASSES[place])}" stroke-width="2.2"/>'
        )
    return _framed(across, up, marks, key)


def _plane(model: Model, sample: Sample, across: _Axis, up: _Axis) -> str:
    """Each place has its answer's colour, deeper where the model is surer. A number is shaded in bands."""
    x, y = np.meshgrid(np.linspace(across.low, across.high, _GRID[0]), np.linspace(up.high, up.low, _GRID[1]))
    prediction = _predict(model, np.column_stack([x.ravel(), y.ravel()]))
    if model.labels.task == "regression":
        known = sample.targets if len(sample.targets) else prediction.outputs[:, 0]
        scale = _Axis.around(known.min(), known.max(), "")

        def shaded(values: Floats) -> Floats:
            signed = np.round(_BANDS * np.clip(2 * scale.share(values) - 1, -1, 1))[:, None] / _BANDS
            return 255 - 0.8 * abs(signed) * (255 - np.where(signed > 0, _CLASSES[1], _CLASSES[0]))

        pixels, colours = shaded(prediction.outputs[:, 0]), shaded(sample.targets)
        ends = np.linspace(known.min(), known.max(), 3)
        key = [(spelled(float(f"{end:.3g}")), own) for end, own in zip(ends, shaded(ends), strict=True)]
    else:
        answers, chances = np.ravel(prediction.answers), prediction.probabilities
        depth = 0.1 + 0.25 * np.clip(2 * chances[np.arange(len(answers)), answers, None] - 1, 0, 1)
        pixels, colours = 255 - depth * (255 - _CLASSES[answers]), _CLASSES[sample.targets.astype(int)]
        key = _classes(model)
    ground = (
        f'<image x="{_LEFT}" y="{_TOP}" width="{_SIZE[0]}" height="{_SIZE[1]}" preserveAspectRatio="none" '
        f'href="data:image/png;base64,{_png(pixels.reshape(*x.shape, 3))}"/>'
    )
    return _framed(across, up, ground + _dots(_placed(across, up, *sample.inputs.T), colours), key)


def _classes(model: Model) -> list[tuple[str, Any]]:
    return [(short(label, 14), colour) for label, colour in zip(model.labels.classes, _CLASSES, strict=False)]


def _placed(across: _Axis, up: _Axis, x: Any, y: Any) -> Floats:
    return np.column_stack([_LEFT + _SIZE[0] * across.share(x), _TOP + _SIZE[1] * (1 - up.share(y))])


def _css(colour: Any) -> str:
    return "#{:02x}{:02x}{:02x}".format(*map(int, colour))


def _dots(places: Any, colours: Any) -> str:
    circles = "".join(
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{_css(colour)}"/>'
        for (x, y), colour in zip(places, colours, strict=True)
    )
    return f'<g stroke="#16262e" stroke-opacity="0.5" stroke-width="0.6">{circles}</g>'


def _framed(across: _Axis, up: _Axis, marks: str, key: list[tuple[str, Any]]) -> str:
    """The marks, with the axes' numbers and titles around them, and above them three keys to a line."""
    (width, height), right = _SIZE, _LEFT + _SIZE[0]
    texts = [(_LEFT + width / 2, HEIGHT - 6, "middle", across.title), (4, _TOP - 8, "start", up.title)]
    for tick in across.ticks():
        texts.append((_LEFT + width * across.share(tick), _TOP + height + 16, "middle", spelled(tick)))
    texts += [
        (_LEFT - 6, _TOP + 4 + height * (1 - up.share(tick)), "end", spelled(tick)) for tick in up.ticks()
    ]
    for line, first in enumerate(range(0, len(key), 3)):
        entries = (
            f'<tspan fill="{_css(own)}">●</tspan> {escape(name)}' for name, own in key[first : first + 3]
        )
        texts.append((right, 12 + 14 * line + 8 * (len(key) <= 3), "end", " ".join(entries)))
    words = "".join(
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{at}">{text}</text>' for x, y, at, text in texts
    )
    frame = f'<rect x="{_LEFT}" y="{_TOP}" width="{width}" height="{height}" fill="none" stroke="#8a9aa1"/>'
    return marks + frame + words


def _png(pixels: Floats) -> str:
    """An image of (height, width, 3) values up to 255, in base 64."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    height, width, _ = pixels.shape
    lines = np.pad(pixels.reshape(height, -1).astype(np.uint8), [(0, 0), (1, 0)])  # 0: a line has no filter
    header = chunk(b"IHDR", width.to_bytes(4) + height.to_bytes(4) + bytes([8, 2, 0, 0, 0]))
    image = (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(lines.tobytes())) + chunk(b"IEND", b"")
    )
    return base64.b64encode(image).decode()
