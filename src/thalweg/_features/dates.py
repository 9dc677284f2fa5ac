"""A date as several numbers: the time itself, and its place in the week, the month and the day."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from thalweg._features import scaling
from thalweg._features.interface import ColumnEncoder, FitContext
from thalweg._features.numeric import (
    LONG_REACH,
    REACH,
    Floats,
    NumberEncoder,
    NumberFitter,
    encode_distinct,
    explained_by_quantiles,
)
from thalweg._features.rows import Repeated, Rows, side_by_side
from thalweg._schema.column import Column
from thalweg._schema.dates import read_dates

DATE_PARTS = ("time", "day", "weekday", "month", "day of month", "hour")


def date_parts(seconds: Floats) -> list[Floats]:
    gap = np.isnan(seconds)
    day = np.floor(seconds / 86400)
    date = np.where(gap, 0, day).astype("datetime64[D]")
    month = date.astype("datetime64[M]")
    calendar = [month.astype(np.int64) % 12 + 1.0, (date - month).astype(np.int64) + 1.0]
    return [seconds, day, (day + 3) % 7, *np.where(gap, np.nan, calendar), seconds % 86400 / 3600]


@dataclass(frozen=True, eq=False)
class DateEncoder(ColumnEncoder):
    """A date is the numbers in DATE_PARTS; `parts` names those that varied in training."""

    parts: tuple[str, ...]
    encoders: tuple[NumberEncoder, ...]

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    def encode(self, cells: pa.Array, column: Column, threads: int) -> Rows | Repeated:
        return encode_distinct(self.rows, read_dates(cells, column))

    def rows(self, seconds: Floats) -> Rows:
        values = dict(zip(DATE_PARTS, date_parts(seconds), strict=True))
        parts = [encoder.rows(values[part]) for part, encoder in zip(self.parts, self.encoders, strict=True)]
        return side_by_side(parts, [encoder.width for encoder in self.encoders])


class DateFitter(NumberFitter):
    def evidence(self, context: FitContext) -> float:
        rows = scaling.sample_of(np.flatnonzero(context.rows))
        classes = context.classes[rows]
        return max(explained_by_quantiles(part, classes) for part in date_parts(self.values[rows]))

    def fit(self, context: FitContext) -> tuple[DateEncoder, Repeated]:  # type: ignore[override]
        encoded = pa.array(self.values).dictionary_encode()
        times, codes = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
        values = {name: part[codes] for name, part in zip(DATE_PARTS, date_parts(times), strict=True)}
        varied = {
            part
            for part, value in values.items()
            if np.fmin.reduce(value[context.rows]) < np.fmax.reduce(value[context.rows])
        }
        if context.rising:  # the calendar's parts fall back each week, month and day
            varied.clear()
        if "hour" not in varied:
            varied.discard("day")
        # Every later row is past the training range, so a season must not pass for a trend.
        known = scaling.sample_of(np.flatnonzero(context.rows & ~np.isnan(self.values)))
        steady = scaling.is_monotone(self.values[known], context.classes[known])
        reaches = dict.fromkeys(("time", "day"), REACH if steady else 0.0)
        if steady and context.y is not None and not context.plain:
            reaches = dict.fromkeys(reaches, LONG_REACH)
            # The month would learn a part of the trend, and take it back each January.
            if not scaling.is_seasonal(self.values[known], values["month"][known], context.y[known]):
                varied.discard("month")
        parts = tuple(part for part in DATE_PARTS if part in varied or part == "time")
        encoders = (NumberEncoder.fit(values[part], context, reaches.get(part, 0.0)) for part in parts)
        encoder = DateEncoder(parts, tuple(encoders))
        return encoder, Repeated(encoder.rows(times), codes)
