"""The card with which a fitted model shows itself in a notebook."""

from html import escape

import numpy as np

from thalweg._errors import InputError
from thalweg._explain.findings import findings
from thalweg._explain.naming import METRICS, network_shape, score
from thalweg._explain.path_drawing import panel
from thalweg._model.model import Model

_SHOWN = 9


def draw_model(model: Model, name: str) -> str:
    """The loss by epoch on the left, and the strongest findings on the right."""
    summary, result = model.summary, "No rows were held out."
    if summary.score is not None and summary.baseline is not None:
        metric = summary.metric
        result = (
            f"Held-out {METRICS[metric]} {score(metric, summary.score)}, "
            f"where a constant guess gets {score(metric, summary.baseline)}."
        )
    losses = np.array(model.history.loss, float)
    epochs = np.flatnonzero(np.isfinite(losses))
    epochs = epochs[:: len(epochs) // 400 | 1]
    curve = (
        panel(64, epochs.astype(float) + 1, losses[epochs], "epoch", "training loss") if len(epochs) else ""
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 290" width="720" role="img" '
        'style="max-width:100%" font-family="system-ui,sans-serif" font-size="11" fill="#5a6b73">'
        '<rect width="720" height="290" rx="10" fill="#fff"/>'
        f'<text x="16" y="24" font-size="14" font-weight="600" fill="#16262e">{escape(name)} '
        f'{network_shape(model)}</text><text x="16" y="43" font-size="12">{result}</text>'
        f'<g transform="translate(0 26)">{curve}</g>{_findings(model)}</svg>'
    )


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _findings(model: Model) -> str:
    try:
        records = findings(model, _SHOWN)
    except InputError:
        return ""
    marks = ['<text x="336" y="72">leans on</text>']
    for line, record in enumerate(records):
        y, tone = 92 + 20 * line, "#1d7346" if record["verdict"] == "evidence" else "#8f5f00"
        label = "" if record["label"] is None else _cut(str(record["label"]), 12)
        feature = _cut(record["feature"], 28)
        marks.append(
            f'<text x="336" y="{y}" font-size="12" fill="#16262e">{escape(feature)}</text>'
            f'<text x="524" y="{y}">{escape(label)}</text>'
            f'<text x="640" y="{y}" text-anchor="end">{record["effect"]:+.3g}</text>'
            f'<text x="652" y="{y}" fill="{tone}">{record["verdict"]}</text>'
        )
    return "".join(marks)
