"""The parts of a Plotly chart. A colour is one of the page's, which the browser looks up for its theme."""

from html import escape
from typing import Any

Chart = dict[str, Any]
TEAL, BLUE, PURPLE, ORANGE = "var(--accent)", "var(--blue)", "var(--purple)", "var(--orange)"
INK, MUTED, RED, CARD = "var(--ink)", "var(--muted)", "var(--bad)", "var(--card)"


def chart(
    traces: list[Chart], x: str, y: str, xaxis: Chart | None = None, yaxis: Chart | None = None
) -> Chart:
    """`x` and `y` are the axes' titles, which also name the two numbers under the pointer."""
    hover = {"hovertemplate": f"{x or 'at'} %{{x}}<br>{y} %{{y}}<extra>%{{fullData.name}}</extra>"}
    across, up = ({"title": {"text": title}, "hoverformat": ",.4~r"} for title in (x, y))
    return {
        "data": [hover | trace for trace in traces],
        "layout": {
            "xaxis": across | (xaxis or {}),
            "yaxis": up | (yaxis or {}),
            "showlegend": len(traces) > 1,
        },
    }


def line(name: str, x: list[Any], y: list[Any], colour: str = TEAL) -> Chart:
    mode = "lines+markers" if len(x) <= 30 else "lines"
    return {"name": name, "x": x, "y": y, "mode": mode, "line": {"color": colour, "width": 2.2}}


def dots(name: str, x: list[Any], y: list[Any], **marker: Any) -> Chart:
    return {"name": name, "x": x, "y": y, "mode": "markers", "marker": marker}


def bars(x: list[Any], y: list[Any]) -> Chart:
    return {"name": "", "type": "bar", "x": x, "y": y, "marker": {"color": TEAL}}


def guide(name: str, x: list[float], y: list[float], colour: str = MUTED) -> Chart:
    dashes = {"color": colour, "width": 1.5, "dash": "dash"}
    return line(name, x, y) | {"mode": "lines", "line": dashes, "hoverinfo": "skip", "hovertemplate": ""}


def logarithmic(values: list[Any]) -> Chart:
    """An axis that is logarithmic if the values need it."""
    known = [value for value in values if value and value > 0]
    ratio = max(known) / min(known) if known else 1
    if ratio > 30:
        return {"type": "log", "dtick": 1, "exponentformat": "power"}
    return (
        {"type": "log", "dtick": "D2", "tickformat": ",.2~g" if max(known) < 100 else "~s"}
        if ratio > 6
        else {}
    )


def as_text(value: Any) -> str:
    """Plotly reads markup, so the user's own words must be escaped."""
    return escape(str(value), quote=False)
