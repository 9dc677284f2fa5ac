"""Durations as text. Arrow's own cast gives a bare count of ticks, which says nothing of their unit."""

import pyarrow as pa

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def durations_written(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Durations as pandas writes them, such as "0 days 00:30:21". Other cells stay as they are."""
    if not pa.types.is_duration(cells.type):
        return cells
    digits = _DIGITS[cells.type.unit]

    def written(ticks: int) -> str:
        seconds, fraction = divmod(ticks, 10**digits)
        days, seconds = divmod(seconds, 86_400)
        clock = f"{days} days {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}.{fraction:0{digits}}" if fraction else clock

    counts = cells.cast(pa.int64()).to_pylist()
    return pa.array([None if ticks is None else written(ticks) for ticks in counts], pa.string())
