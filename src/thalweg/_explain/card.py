"""The card with which a fitted model shows itself in a notebook."""

from collections.abc import Sequence
from html import escape

import numpy as np

from thalweg._errors import InputError
from thalweg._explain.boundary import HEIGHT, WIDTH, Sample, draw_boundary
from thalweg._explain.findings import findings
from thalweg._explain.naming import network_shape, score
from thalweg._explain.path_drawing import ORANGE, TEAL, Panel, picture
from thalweg._model.model import Model
from thalweg._wording import METRIC_NAMES, short

_SHOWN = 9


def draw_model(model: Model, name: str, sample: Sample | None = None) -> str:
    """The loss by epoch on the left. On the right is its curve or boundary, or else its findings."""
    summary, result = model.summary, "No rows were held out."
    if summary.score is not None and summary.baseline is not None:
        metric = summary.metric
        result = (
            f"Held-out {METRIC_NAMES[metric]} {score(metric, summary.score)}, "
            f"where a constant guess gets {score(metric, summary.baseline)}."
        )
    body, title = f'<text x="16" y="43" font-size="12">{result}</text>{_losses(model)}', escape(name)
    title += f" {network_shape(model)}"
    if not (boundary := draw_boundary(model, sample)):
        return picture(720, 290, title, body + _findings(model))
    return picture(330 + WIDTH, 50 + HEIGHT, title, f'{body}<g transform="translate(324 44)">{boundary}</g>')


def _losses(model: Model) -> str:
    history, curves = model.history, []
    both: list[tuple[str, Sequence[float | None], str]] = [
        ("training", history.loss, TEAL),
        ("held-out", history.validation_loss, ORANGE),
    ]
    for name, losses, colour in both:
        places = np.column_stack([np.arange(len(losses)) + 1, np.array(losses, float)])
        if len(places := places[np.isfinite(places[:, 1])]):
            curves.append((name, np.vstack([places[:: len(places) // 400 | 1], places[-1]]), colour))
    if not curves:
        return ""
    panel = Panel.around(np.vstack([places for _, places, _ in curves]))
    marks = "".join(panel.line(places, c) + panel.dots(places[-1:], 3, c) for _, places, c in curves)
    key = " and ".join(
        f'<tspan fill="{colour}" font-weight="600">{name}</tspan>' for name, _, colour in curves
    )
    return f'<g transform="translate(0 26)">{panel.framed(64, marks, "epoch", f"{key} loss")}</g>'


def _findings(model: Model) -> str:
    try:
        records = findings(model, _SHOWN)
    except InputError:
        return ""
    marks = ['<text x="336" y="72">leans on</text>']
    for line, record in enumerate(records):
        y, tone = 92 + 20 * line, "#1d7346" if record["verdict"] == "evidence" else "#8f5f00"
        label = "" if record["label"] is None else short(record["label"], 14)
        feature = short(record["feature"], 28)
        marks.append(
            f'<text x="336" y="{y}" font-size="12" fill="#16262e">{escape(feature)}</text>'
            f'<text x="524" y="{y}">{escape(label)}</text>'
            f'<text x="640" y="{y}" text-anchor="end">{record["effect"]:+.3g}</text>'
            f'<text x="652" y="{y}" fill="{tone}">{record["verdict"]}</text>'
        )
    return "".join(marks)
