"""The charts of a training run."""

from typing import Any

import numpy as np

from thalweg._explain.naming import figure
from thalweg._explain.report.surface import Surface
from thalweg._explain.report.traces import (
    BLUE,
    CARD,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    TEAL,
    Chart,
    chart,
    dots,
    guide,
    line,
    logarithmic,
)
from thalweg._explain.report.wording import loss_name, stable_limit
from thalweg._model.model import Model
from thalweg._model.summary import RateSearch
from thalweg._wording import METRIC_NAMES

_LAYERS = (TEAL, PURPLE, BLUE, ORANGE, MUTED)
_TERRAIN = [[height, f"var(--ground-{k})"] for k, height in enumerate([0, 0.3, 0.65, 1])]
_MOST_EPOCHS = 1000


def charts(model: Model, surface: Surface | None) -> dict[str, Chart]:
    history, metric, search = model.history, model.summary.metric, model.summary.rate_search
    shares = {} if metric == "r2" else {"tickformat": ".1~%", "hoverformat": ".1%"}
    where = ", on the log scale" * bool(model.ensemble.scale and model.ensemble.scale.log)
    found = {
        "loss": _curves(
            model, "loss", loss_name(model) + where, logarithmic(history.loss + history.validation_loss)
        ),
        "score": _curves(
            model, "score", "share" if model.summary.teaching else METRIC_NAMES[metric] + where, shares
        ),
        "rate": _rate(model),
        "gradients": _gradients(model),
    }
    if search and len(search.trials) > 1:
        found["trials"] = _trials(search, model.recipe.learning_rate)
    if surface:
        found["surface"] = _surface(surface)
    return found


def _by_epoch(name: str, values: list[Any], colour: str) -> Chart:
    step = len(values) // _MOST_EPOCHS | 1
    return line(name, list(range(1, len(values) + 1, step)), values[::step], colour)


def _over_epochs(model: Model, traces: list[Chart], title: str, axis: Chart) -> Chart:
    return chart(traces, "epoch", title, {"dtick": 1} if len(model.history.loss) <= 8 else {}, axis)


def _curves(model: Model, name: str, title: str, axis: Chart) -> Chart:
    training, held = getattr(model.history, name), getattr(model.history, f"validation_{name}")
    taught = name == "score" and model.summary.teaching
    traces = [_by_epoch("agreement with the teacher" if taught else "training", training, MUTED)]
    if any(value is not None for value in held):
        traces.append(_by_epoch("held out", held, PURPLE))
        if 0 < (best := model.recipe.best_epoch) < len(held) and held[-1] is not None:
            traces.append(dots("kept", [best], [held[best - 1]], symbol="circle-open", size=13, color=INK))
    return _over_epochs(model, traces, title, axis)


def _rate(model: Model) -> Chart:
    rates, limit = model.history.learning_rate, stable_limit(model)
    traces = [_by_epoch("rate", rates, TEAL)]
    if limit:
        traces.append(guide("stable limit", [0.8, len(rates) + 0.2], [limit, limit], RED))
    axis = logarithmic([*rates, limit]) | {"rangemode": "tozero", "exponentformat": "power"}
    return _over_epochs(model, traces, "learning rate", axis)


def _trials(search: RateSearch, rate: float) -> Chart:
    rates, losses = [tried for tried, _ in search.trials], [loss for _, loss in search.trials]
    traces = [line("trial", rates, losses)]
    if chosen := [loss for tried, loss in search.trials if tried == rate]:
        traces.append(dots("chosen", [rate], chosen, symbol="circle-open", size=13, color=INK))
    if lost := [tried for tried, loss in search.trials if loss is None]:
        top = max(filter(None, losses), default=1)
        cross = dots("blew up", lost, [top] * len(lost), symbol="x", size=9, color=RED)
        traces.append(cross | {"hovertemplate": "rate %{x} blew up<extra></extra>"})
    ticks = {"type": "log", "tickvals": rates[:: len(rates) // 6 + 1], "tickformat": ".2~g"}
    return chart(traces, "rate", "loss", ticks, logarithmic(losses))


def _gradients(model: Model) -> Chart:
    layers = list(zip(*model.summary.layer_gradients, strict=False))
    names = [*(f"layer {k}" for k in range(1, len(layers))), "output"]
    traces = [_by_epoch(names[k], list(sizes), _LAYERS[k % len(_LAYERS)]) for k, sizes in enumerate(layers)]
    axis = logarithmic([size for sizes in layers for size in sizes]) | {"exponentformat": "power"}
    return _over_epochs(model, traces, "gradient norm", axis)


def _surface(surface: Surface) -> Chart:
    epochs, across, up, losses = surface.path.T.tolist()
    low, high = float(surface.heights.min()), float(np.quantile(surface.heights, 0.97))
    terrain = {
        "type": "contour",
        "x": surface.axes[0].tolist(),
        "y": surface.axes[1].tolist(),
        "z": surface.heights.round(5).tolist(),
        "text": [list(map(figure, row)) for row in np.maximum(np.exp(surface.heights) - surface.floor, 0)],
        "hovertemplate": "loss %{text}<extra></extra>",
        "colorscale": _TERRAIN,
        "showscale": False,
        "contours": {"start": low + (high - low) / 40, "end": high, "size": (high - low) / 15},
        "line": {"color": "rgba(100,130,138,0.3)", "width": 1},
    }
    ends = [0] * (len(epochs) - 2)
    path = {
        "x": across,
        "y": up,
        "mode": "lines+markers",
        "line": {"color": ORANGE, "width": 2.5},
        "marker": {
            "size": [15, *[7] * len(ends), 15],
            "color": [CARD, *[ORANGE] * (len(epochs) - 1)],
            "line": {"color": [INK, *[CARD] * (len(epochs) - 1)], "width": [2.5, *ends, 2.5]},
            "opacity": 1,
        },
        "text": [
            f"epoch {epoch:.3g}, loss {figure(loss)}" for epoch, loss in zip(epochs, losses, strict=True)
        ],
        "hovertemplate": "%{text}<extra></extra>",
    }
    style = {"showarrow": False, "font": {"color": INK}, "bgcolor": CARD, "opacity": 0.9, "borderpad": 3}
    notes = [
        style | {"x": across[k], "y": up[k], "text": f"<b>{name}</b><br>loss {figure(losses[k])}"}
        | {"yshift": 29 if up[k] >= np.mean(up) else -29}
        for k, name in ((0, "start"), (-1, f"epoch {epochs[-1]:.3g}"))
    ]  # fmt: skip
    x, y = ({"visible": False, "range": [axis[0], axis[-1]]} for axis in surface.axes.tolist())
    layout = {"xaxis": x, "yaxis": y, "annotations": notes, "margin": dict.fromkeys("lrtb", 0)}
    description = (
        "A contour map of the loss, with the path of the weights. The loss goes from "
        f"{figure(losses[0])} at the start to {figure(losses[-1])} at epoch {epochs[-1]:.3g}."
    )
    return {"data": [terrain, path], "layout": layout | {"showlegend": False}, "description": description}
