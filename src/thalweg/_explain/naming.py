"""Numbers, dates, ranges and scores, as a person would write them."""

import calendar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._model.model import Model
from thalweg._wording import written_score


def spelled(value: float, part: str = "") -> str:
    """A number or, with `part`, that part of a date."""
    if part == "weekday":
        return calendar.day_name[int(value) % 7]
    if part == "month":
        return calendar.month_name[(int(value) - 1) % 12 + 1]
    if part == "hour":
        return "{:02}:{:02}".format(*divmod(int(value * 60 + 1e-6), 60))
    if part in ("time", "day") and abs(seconds := value * (86400 if part == "day" else 1)) < 1e15:
        moment = str(np.datetime64(int(seconds), "s")).replace("T", " ")
        return moment.removesuffix(":00").removesuffix(" 00:00").removeprefix("1970-01-01 ")
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"


def range_names(column: str, part: str, ranges: NDArray[Any]) -> list[str]:
    """A name for each of `cut_ranges`' rows, and one for a gap."""
    name = f"{column} ({part})" if part not in ("", "time") else column
    names = []
    for place, (least, greatest) in enumerate(ranges[:, -2:].tolist()):
        low, high = spelled(least, part), spelled(greatest, part)
        if least == greatest:
            names.append(f"{name} = {low}")
        elif place == 0:
            names.append(f"{name} ≤ {high}")
        else:
            names.append(f"{name} ≥ {low}" if place == len(ranges) - 1 else f"{name} {low} to {high}")
    return [*names, f"{column} is missing"]


def figure(value: float) -> str:
    """To about three significant digits."""
    return "−" * bool(value < 0) + format(abs(value), ",.0f" if 100 <= abs(value) < 1e12 else ".3g")


def score(metric: str, value: float) -> str:
    """With a true minus sign, for a page."""
    return written_score(metric, value).replace("-", "−")


def network_shape(model: Model) -> str:
    return " → ".join(f"{width:,}" for width in model.network.widths)
