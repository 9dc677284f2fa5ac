"""The report's charts, as Plotly's traces and layouts. Plotly reads markup, so they hold no user's text."""

from typing import Any

import numpy as np

from thalweg._explain.naming import figure
from thalweg._explain.report.advice import stable_limit
from thalweg._explain.report.examination import Examination
from thalweg._explain.report.surface import Surface
from thalweg._model.model import Model

Chart = dict[str, Any]
TEAL, ORANGE, INK, MUTED, RED = "#0b7285", "#d1490b", "#16262e", "#8a989e", "#b92d2d"
_LAYERS = (TEAL, ORANGE, "#8438b8", "#1c64c8", "#1d7346", "#8f5f00")
_TERRAIN = [[0, "#3f9fac"], [0.25, "#86c6c6"], [0.55, "#c9e4d6"], [0.8, "#eaf0dd"], [1, "#fbf6e4"]]
_MOST_EPOCHS = 1000
_FEWEST_ROWS = 15


def all_charts(model: Model, surface: Surface | None, examination: Examination | None) -> dict[str, Chart]:
    charts = {"loss": _curves(model, "loss"), "score": _curves(model, "score")}
    charts |= {"rate": _rate(model), "gradients": _gradients(model)}
    if model.summary.rate_search:
        charts["race"] = _race(model)
    if surface:
        charts["surface"] = _surface(surface)
    if examination and examination.residuals is not None:
        charts |= _residuals(*examination.residuals)
    elif examination:
        charts["calibration"] = _calibration(examination.scores["reliability"])
    return charts


def _chart(traces: list[Chart], x: str, y: Chart | None = None, **layout: Any) -> Chart:
    across = {"title": {"text": x}} | layout.pop("xaxis", {})
    return {"data": traces, "layout": {"xaxis": across, "yaxis": y or {}, **layout}}


def _by_epoch(name: str, values: list[Any], colour: str) -> Chart:
    step = len(values) // _MOST_EPOCHS | 1
    return {
        "name": name,
        "x": list(range(1, len(values) + 1, step)),
        "y": values[::step],
        "mode": "lines+markers" if len(values) <= 30 else "lines",
        "line": {"color": colour, "width": 2.2},
    }


def _epochs(model: Model) -> Chart:
    return {"dtick": 1} if len(model.history.loss) <= 8 else {}


def _guide(name: str, x: list[float], y: list[float], colour: str = MUTED) -> Chart:
    return {
        "name": name,
        "x": x,
        "y": y,
        "mode": "lines",
        "line": {"color": colour, "width": 1.5, "dash": "dash"},
    }


def _logarithmic(values: list[Any]) -> Chart:
    """An axis that is logarithmic if the values need it."""
    known = [value for value in values if value and value > 0]
    wide = known and max(known) > 30 * min(known)
    return {"type": "log", "dtick": 1, "exponentformat": "power"} if wide else {"rangemode": "tozero"}


def _curves(model: Model, name: str) -> Chart:
    training, held = getattr(model.history, name), getattr(model.history, f"validation_{name}")
    traces = [_by_epoch("training", training, TEAL)]
    if any(value is not None for value in held):
        traces.append(_by_epoch("held out", held, ORANGE))
        if 0 < (best := model.recipe.best_epoch) < len(held) and held[-1] is not None:
            ring = {"size": 13, "color": "rgba(0,0,0,0)", "line": {"color": INK, "width": 1.5}}
            traces.append(
                {"name": "kept", "x": [best], "y": [held[best - 1]], "mode": "markers", "marker": ring}
            )
    if name == "loss":
        return _chart(traces, "epoch", _logarithmic(training + held), xaxis=_epochs(model))
    shares = {} if model.summary.metric == "r2" else {"tickformat": ".1~%"}
    return _chart(traces, "epoch", shares, xaxis=_epochs(model))


def _rate(model: Model) -> Chart:
    rates, limit = model.history.learning_rate, stable_limit(model)
    traces = [_by_epoch("rate", rates, TEAL)]
    if limit:
        traces.append(_guide("stable limit", [0.8, len(rates) + 0.2], [limit, limit], RED))
    return _chart(traces, "epoch", _logarithmic([*rates, limit]), xaxis=_epochs(model))


def _race(model: Model) -> Chart:
    assert model.summary.rate_search
    laps, rate = model.summary.rate_search.trials, model.recipe.learning_rate
    rates, losses = [lap[0] for lap in laps], [lap[1] for lap in laps]
    traces = [_by_epoch("lap", losses, TEAL) | {"x": rates}]
    if chosen := [loss for tried, loss in laps if tried == rate]:
        marker = {"size": 12, "color": ORANGE}
        traces.append({"name": "chosen", "x": [rate], "y": chosen, "mode": "markers", "marker": marker})
    if lost := [tried for tried, loss in laps if loss is None]:
        top, cross = max(filter(None, losses), default=1), {"symbol": "x", "size": 9, "color": RED}
        traces.append(
            {"name": "blew up", "x": lost, "y": [top] * len(lost), "mode": "markers", "marker": cross}
        )
    ticks = {"type": "log", "tickvals": rates[:: len(rates) // 6 + 1], "tickformat": ".2~g"}
    return _chart(traces, "rate", _logarithmic(losses) | {"rangemode": "normal"}, xaxis=ticks)


def _gradients(model: Model) -> Chart:
    layers = list(zip(*model.summary.layer_gradients, strict=False))
    traces = [_by_epoch(f"layer {k + 1}", list(sizes), _LAYERS[k % 6]) for k, sizes in enumerate(layers)]
    return _chart(traces, "epoch", _logarithmic([s for sizes in layers for s in sizes]), xaxis=_epochs(model))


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
        "line": {"color": "rgba(15,54,68,0.16)", "width": 1},
    }
    ends = [0] * (len(epochs) - 2)
    path = {
        "x": across,
        "y": up,
        "mode": "lines+markers",
        "line": {"color": ORANGE, "width": 2.5},
        "marker": {
            "size": [15, *[7] * len(ends), 15],
            "color": ["#fff", *[ORANGE] * (len(epochs) - 1)],
            "line": {"color": [INK, *["#fff"] * (len(epochs) - 1)], "width": [2.5, *ends, 2.5]},
            "opacity": 1,
        },
        "text": [
            f"epoch {epoch:.3g}, loss {figure(loss)}" for epoch, loss in zip(epochs, losses, strict=True)
        ],
        "hovertemplate": "%{text}<extra></extra>",
    }
    style = {"showarrow": False, "font": {"color": INK}, "bgcolor": "rgba(255,255,255,0.8)", "borderpad": 3}
    notes = [
        style | {"x": across[k], "y": up[k], "text": f"<b>{name}</b><br>loss {figure(losses[k])}"}
        | {"yshift": 29 if up[k] >= np.mean(up) else -29}
        for k, name in ((0, "start"), (-1, f"epoch {epochs[-1]:.3g}"))
    ]  # fmt: skip
    x, y = ({"visible": False, "range": [axis[0], axis[-1]]} for axis in surface.axes.tolist())
    margin = dict.fromkeys("lrtb", 0)
    return _chart([terrain, path], "", y, xaxis=x, annotations=notes, margin=margin, showlegend=False)


def _calibration(bins: list[dict[str, Any]]) -> Chart:
    """A bin of a few rows is only noise, so it joins the next."""
    groups = [np.zeros(3)]
    for part in bins:
        if groups[-1][0] >= _FEWEST_ROWS:
            groups.append(np.zeros(3))
        groups[-1] += part["rows"] * np.array([1, part["confidence"], part["accuracy"]])
    rows, claimed, right = np.array(groups).T
    measured = _by_epoch("measured", (right / rows).tolist(), TEAL) | {
        "x": (claimed / rows).tolist(),
        "marker": {"size": (6 + 12 * np.sqrt(rows / rows.max())).tolist(), "opacity": 1},
        "text": [f"{count:,.0f} rows" for count in rows],
    }
    ends, shares = [bins[0]["low"], 1], {"tickformat": ".0%"}
    y = shares | {"title": {"text": "right"}}
    return _chart([measured, _guide("ideal", ends, ends)], "probability given", y, xaxis=shares)


def _residuals(predicted: Any, true: Any) -> dict[str, Chart]:
    ends = [float(predicted.min()), float(predicted.max())]
    dots = {"name": "row", "mode": "markers", "marker": {"color": TEAL, "size": 4, "opacity": 0.4}}
    dots |= {"x": predicted.tolist(), "y": (true - predicted).tolist()}
    groups = np.array_split(np.argsort(predicted), min(10, len(true)))
    means = _by_epoch("measured", [float(true[rows].mean()) for rows in groups], TEAL)
    means |= {"x": [float(predicted[rows].mean()) for rows in groups]}
    return {
        "residuals": _chart(
            [dots, _guide("ideal", ends, [0, 0])], "predicted", {"title": {"text": "true − predicted"}}
        ),
        "calibration": _chart([means, _guide("ideal", ends, ends)], "predicted", {"title": {"text": "true"}}),
    }
