"""The charts that need labelled rows."""

from typing import Any

import numpy as np

from thalweg._explain.naming import spelled
from thalweg._explain.report.examination import Examination
from thalweg._explain.report.traces import TEAL, Chart, as_text, bars, chart, dots, guide, line

_FEWEST_ROWS = 15
_CURVES = 3
_FEW_VALUES = 3  # of a number, which are then drawn as bars
_SHARES = {"tickformat": ".0%", "hoverformat": ".1%"}


def charts(examination: Examination) -> dict[str, Chart]:
    scores = examination.scores
    if examination.residuals is not None:
        found = _residuals(*examination.residuals)
    else:
        found = {"calibration": _calibration(scores["reliability"])}
    if lift := scores.get("lift"):
        tenths = bars([part["decile"] for part in lift], [part["lift"] for part in lift]) | {
            "showlegend": False
        }
        found["lift"] = chart([tenths, guide("chance", [0.5, 10.5], [1, 1])], "tenth", "lift", {"dtick": 1})
    drawable = [place for place, column in enumerate(examination.columns) if len(column["curve"]) > 1]
    for place in drawable[:_CURVES]:
        found[f"column-{place}"] = _curve(examination.columns[place], scores["task"] == "regression")
    return found


def _calibration(bins: list[dict[str, Any]]) -> Chart:
    """How often answers are right, by their probability. A bin of a few rows joins the next."""
    groups = [np.zeros(3)]
    for part in bins:
        if groups[-1][0] >= _FEWEST_ROWS:
            groups.append(np.zeros(3))
        groups[-1] += part["rows"] * np.array([1, part["confidence"], part["accuracy"]])
    rows, claimed, right = np.array(groups).T
    measured = line("measured", (claimed / rows).tolist(), (right / rows).tolist()) | {
        "marker": {"size": (6 + 12 * np.sqrt(rows / rows.max())).tolist(), "opacity": 1},
        "text": [f"{count:,.0f} rows" for count in rows],
        "hovertemplate": "%{text}<br>given %{x}, right %{y}<extra></extra>",
    }
    ends = [bins[0]["low"], 1]
    return chart([measured, guide("ideal", ends, ends)], "probability given", "share right", _SHARES, _SHARES)


def _residuals(predicted: Any, true: Any) -> dict[str, Chart]:
    ends = [float(predicted.min()), float(predicted.max())]
    rows = dots("row", predicted.tolist(), (true - predicted).tolist(), color=TEAL, size=4, opacity=0.4)
    groups = np.array_split(np.argsort(predicted), min(10, len(true)))
    across, up = ([float(values[group].mean()) for group in groups] for values in (predicted, true))
    means = line("measured", across, up)
    return {
        "residuals": chart([rows, guide("ideal", ends, [0, 0])], "predicted", "true − predicted"),
        "calibration": chart([means, guide("ideal", ends, ends)], "predicted", "true"),
    }


def _curve(column: dict[str, Any], regression: bool) -> Chart:
    """The mean prediction at each of a column's values. A date shows its part with the largest effect."""
    curves = {"": column["curve"]} | {part: points for part, points in column["parts"].items() if points}
    part = max(curves, key=lambda name: np.ptp([point["prediction"] for point in curves[name]]))
    points, axis = curves[part], {}
    if numeric := sum(isinstance(point["value"], float) for point in points) > _FEW_VALUES:
        points = [point for point in points if point["value"] is not None]
    values, heights = ([point[key] for point in points] for key in ("value", "prediction"))
    if not numeric:
        names = [
            "missing" if value is None else spelled(value) if isinstance(value, float) else value
            for value in values
        ]
        values, stride = [as_text(name) for name in names], len(names) // 9 + 1
        ticks = [as_text(name[:15] + "…" * (len(name) > 15)) for name in names]
        axis = {"type": "category", "tickvals": values[::stride], "ticktext": ticks[::stride]}
    trace = line("", values, heights) if numeric or column["parts"] else bars(values, heights)
    return chart(
        [trace],
        part,
        "mean prediction" if regression else "mean probability",
        axis,
        {} if regression else _SHARES,
    )
