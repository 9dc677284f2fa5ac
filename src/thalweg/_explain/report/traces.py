"""The parts of a Plotly chart. A colour is one of the page's, which the browser looks up for its theme."""

from html import escape, unescape
from typing import Any

from thalweg._explain.naming import figure

Chart = dict[str, Any]
TEAL, BLUE, PURPLE, ORANGE = "var(--accent)", "var(--blue)", "var(--purple)", "var(--orange)"
INK, MUTED, RED, CARD = "var(--ink)", "var(--muted)", "var(--bad)", "var(--card)"
_MOST_SAID = 10  # points that a description lists one by one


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


def describe(plot: Chart) -> str:
    """A chart in words, for a reader who cannot see it: each trace's points, or its ends and extremes."""
    if "description" in plot:
        return plot["description"]
    across, up = (plot["layout"][axis]["title"]["text"] for axis in ("xaxis", "yaxis"))
    sentences = [f"A chart of {up} by {across or 'value'}."]
    for trace in plot["data"]:
        points = [(x, y) for x, y in zip(trace["x"], trace["y"], strict=True) if y is not None]
        if not points:
            continue
        said = [f"{figure(y)} at {unescape(x) if isinstance(x, str) else figure(x)}" for x, y in points]
        lowest, highest = (said[end(range(len(points)), key=lambda k: points[k][1])] for end in (min, max))
        if len(points) <= _MOST_SAID:
            words = ", ".join(said)
        else:
            ends = (
                f"from {said[0]} to {said[-1]}"
                if "lines" in trace.get("mode", "")
                else f"{len(said):,} points"
            )
            words = f"{ends}; the lowest is {lowest}, and the highest {highest}"
        sentences.append(f"{trace['name'].capitalize() or 'It has'}: {words}.")
    return " ".join(sentences)


def as_text(value: Any) -> str:
    """Plotly reads markup, so the user's own words must be escaped."""
    return escape(str(value), quote=False)
