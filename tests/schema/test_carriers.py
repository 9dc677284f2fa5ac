"""A value means the same however it travels: in a frame, an array, records or a file."""

import subprocess
import sys
import warnings
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thalweg
from thalweg._errors import InputError

ROWS, LEVELS = 120, 12
DENVER = ZoneInfo("America/Denver")


def moment(k, first=datetime(2023, 1, 5, 9, 30)):
    return first + timedelta(days=29 * k, hours=5 * k)


# Each type, with its k-th value.
TYPES = {
    "bool": (pa.bool_(), lambda k: k % 2 == 0),
    "int8": (pa.int8(), lambda k: 7 * k - 30),
    "uint64": (pa.uint64(), lambda k: 1000 * k),
    "long_ids": (pa.int64(), lambda k: 1234567890123456700 + k),
    "float32": (pa.float32(), lambda k: k / 10),
    "float64": (pa.float64(), lambda k: 1.001 + k / 7),
    "decimal": (pa.decimal128(9, 2), lambda k: Decimal(k * 125) / 100),
    "string": (pa.string(), lambda k: f"Shop {'é' * k}"),
    "versions": (pa.string(), lambda k: ["3.1", "3.10", "3.9"][k % 3]),
    "category": (pa.dictionary(pa.int32(), pa.string()), lambda k: f"c{k}"),
    "date": (pa.date32(), lambda k: moment(k).date()),
    "birthday": (pa.date32(), lambda k: date(1970, 1, 1) + timedelta(days=(k - 6) ** 3 * 9)),
    "last_day": (pa.date32(), lambda k: date(9999, 12, 31) if k < 3 else moment(k).date()),
    "timestamp": (pa.timestamp("us"), moment),
    "sixties": (pa.timestamp("us"), lambda k: moment(k, datetime(1965, 3, 1))),
    "denver": (pa.timestamp("us", "America/Denver"), lambda k: moment(k).replace(tzinfo=DENVER)),
    "time": (pa.time64("us"), lambda k: time(2 * k, 5 * k)),
    "duration": (pa.duration("us"), lambda k: timedelta(hours=7 * k - 9, seconds=k)),
    "numbers": (pa.list_(pa.float64()), lambda k: [-87.6 + k, 41.9 - k / 2]),
    "words": (pa.list_(pa.string()), lambda k: [f"tag{k}", "it's"][: 1 + k % 2]),
    "object": (
        pa.struct({"age": pa.int64(), "town": pa.string()}),
        lambda k: {"age": 20 + k, "town": "ab"[k % 2]},
    ),
}
WRITERS = {
    "pandas.csv": lambda table, path: as_pandas(table).to_csv(path, index=False),
    "pandas.json": lambda table, path: as_pandas(table).to_json(path),
    "pandas.parquet": lambda table, path: as_pandas(table).to_parquet(path),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "polars.json": lambda table, path: pl.from_arrow(table).write_json(path),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "arrow.csv": pyarrow.csv.write_csv,
    "arrow.parquet": pyarrow.parquet.write_table,
}


def as_pandas(table):
    return table.to_pandas(integer_object_nulls=True)


def example(name):
    kind, value = TYPES[name]
    rng = np.random.default_rng(0)
    levels, x = rng.integers(LEVELS, size=ROWS), rng.normal(size=ROWS).round(2)
    cells = [None if row % 30 == 29 else value(k) for row, k in enumerate(levels.tolist())]
    return pa.table({"v": pa.array(cells, kind), "x": x}), x + np.sin(levels)


def carriers(table, folder):
    """The table in each form that its library can give it."""
    found = {"arrow": table, "records": table.to_pylist()}
    for name, frame in ("pandas", as_pandas(table)), ("polars", pl.from_arrow(table)):
        found |= {name: frame, f"{name}.numpy": frame.to_numpy()}
    found["pandas.records"] = found["pandas"].to_dict("records")
    for name, write in WRITERS.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                write(table, folder / name)
        except (pl.exceptions.PolarsError, pa.ArrowException, OverflowError):
            continue
        found[name] = thalweg.read(folder / name)
    return found


def fit(X, y, **settings):
    with warnings.catch_warnings(action="ignore"):
        return thalweg.Regressor(
            epochs=2, hidden=(8,), learning_rate=0.01, random_state=0, n_jobs=1, **settings
        ).fit(X, y)


# What the library itself loses on the way, which is then refused.
LOST = {
    ("long_ids", "polars.numpy"): "lost their last digits",
    ("object", "polars.numpy"): "in a table with names",
}


@pytest.mark.parametrize("name", TYPES)
def test_a_model_predicts_the_same_from_every_carrier(name, tmp_path):
    table, y = example(name)
    forms = carriers(table, tmp_path)
    sources = ["arrow", "pandas.records", "polars.json", "pandas.csv"][: 3 if name == "object" else 4]
    sources += ["pandas.json"] * (name in ("date", "birthday", "timestamp"))
    first = None
    for source in sources:
        model = fit(forms[source], y)
        assert "ignore" not in model.recipe_["roles"].values()
        expected = model.predict(forms[source])
        first = expected if first is None else first
        assert_allclose(expected, first, atol=1e-3, err_msg=f"trained from {source}")
        for carrier, X in forms.items():
            with warnings.catch_warnings(record=True) as told:
                warnings.simplefilter("always")
                try:
                    assert_allclose(model.predict(X), expected, atol=1e-5, err_msg=f"{source} to {carrier}")
                except InputError as error:
                    assert LOST.get((name, carrier)), f"{source} to {carrier}: {error}"
                    assert LOST[name, carrier] in str(error)
            assert not told or name == "duration", f"{source} to {carrier}: {told[0].message}"


@pytest.mark.parametrize(
    "name", ["bool", "int8", "long_ids", "float32", "decimal", "versions", "date", "duration"]
)
def test_a_target_is_the_same_from_every_carrier(name, tmp_path):
    kind, value = TYPES[name]
    levels = np.arange(ROWS) % LEVELS
    table = pa.table({"v": pa.array(map(value, levels.tolist()), kind), "x": levels + 0.5})
    estimator = thalweg.Regressor if name in ("float32", "decimal", "duration") else thalweg.Classifier
    X = table.select(["x"])
    model = estimator(epochs=2, hidden=(8,), learning_rate=0.01, random_state=0, n_jobs=1).fit(X, table["v"])
    expected = model.score(X, table["v"])
    for carrier, form in carriers(table, tmp_path).items():
        unitless = name in ("date", "duration") and carrier in ("pandas.json", "arrow.csv")
        if "numpy" not in carrier and not unitless:
            y = [row["v"] for row in form] if isinstance(form, list) else form["v"]
            assert model.score(X, y) == pytest.approx(expected, abs=1e-5), carrier


def test_what_a_mask_hides_is_missing():
    table, y = example("int8")
    x = as_pandas(table).to_numpy(float, na_value=np.nan)
    model, hidden = fit(x, y), np.ma.masked_equal(np.nan_to_num(x, nan=-9999), -9999)
    for X in hidden, list(hidden), {"1": hidden[:, 0], "2": hidden[:, 1]}:
        assert_array_equal(model.predict(X), model.predict(x))
    assert_array_equal(fit(hidden, y).predict(x), model.predict(x))
    with pytest.raises(InputError, match="4 missing"):
        fit(x, hidden[:, 0])


def test_times_without_a_zone_are_on_the_training_clock_and_other_zones_are_converted():
    table, y = example("denver")
    frame, model = as_pandas(table), fit(table, y)
    for times in frame.v.dt.tz_localize(None), frame.v.dt.tz_convert("Asia/Tokyo"):
        for X in frame.assign(v=times), frame.assign(v=times.astype(str)):
            assert_array_equal(model.predict(X), model.predict(table))


def test_the_hour_where_a_time_was_written_is_learned():
    rng = np.random.default_rng(0)
    zones = [timezone(timedelta(hours=hours)) for hours in (-8, -3, 1, 5.5, 9)]
    times = [
        datetime(2023, 1, 1, tzinfo=zones[row % 5]) + timedelta(minutes=int(minutes))
        for row, minutes in enumerate(rng.integers(500_000, size=1000))
    ]
    y = [9 <= own.hour < 17 for own in times]
    model = thalweg.Classifier(random_state=0, n_jobs=1).fit({"at": times[:800]}, y[:800])
    assert model.score({"at": [own.isoformat() for own in times[800:]]}, y[800:]) > 0.95
    with pytest.raises(InputError, match="row 1 has a Unix time"):
        model.predict({"at": [1_700_000_000]})


def test_british_summer_time_is_a_zone():
    times = pd.Series(pd.date_range("2023-01-01 09:30", periods=ROWS, freq="50h", tz="Europe/London"))
    written = times.dt.strftime("%Y-%m-%d %H:%M:%S %Z")
    model = fit({"at": written}, np.arange(ROWS))
    assert model.recipe_["roles"] == {"at": "date"}
    assert_array_equal(model.predict({"at": written}), model.predict({"at": times.dt.tz_convert("UTC")}))


@pytest.mark.parametrize(("name", "count"), [("long_ids", 12), ("versions", 3)])
def test_values_that_are_equal_as_floats_are_separate_categories(name, count):
    table, y = example(name)
    cells = table["v"].drop_null().unique()
    assert len(set(fit(table, y).predict({"v": cells, "x": [0] * count}))) == count


def test_a_list_of_another_length_is_refused_by_its_row():
    model = fit(*example("numbers"))
    assert list(model.recipe_["roles"]) == ["v[0]", "v[1]", "x"]
    with pytest.raises(InputError, match="'v' needs a list of the same length in row 2"):
        model.predict({"v": [[1.5, 2], [1.5, 2, 3]], "x": [0, 0]})


def test_a_price_point_is_known_again_as_float32_or_as_written():
    rng = np.random.default_rng(0)
    levels = rng.integers(100, size=2000)
    prices = (np.arange(100) + 0.99).round(2)
    model = fit({"price": prices.astype(np.float32)[levels]}, rng.normal(size=100)[levels])
    assert len(model._model.encoder.encoders[0].exact) > 90
    assert_allclose(
        model.predict({"price": prices}), model.predict({"price": prices.astype(np.float32)}), atol=1e-4
    )


def test_a_spreadsheets_serial_dates_are_read_by_a_model_of_dates():
    table, y = example("date")
    serial = table.set_column(0, "v", pa.compute.add(table["v"].cast(pa.int32()), 25_569))
    model = fit(table, y)
    assert_array_equal(model.predict(serial), model.predict(table))


def test_periods_and_intervals_in_parquet_are_spelled_as_in_a_frame(tmp_path):
    months = pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M")
    pd.DataFrame({"month": months, "band": pd.interval_range(0, 3)}).to_parquet(tmp_path / "rows.parquet")
    expected = {"month": ["2024-01", None, "2024-03"], "band": ["(0, 1]", "(1, 2]", "(2, 3]"]}
    assert thalweg.read(tmp_path / "rows.parquet").to_pydict() == expected
    # A new process has not been taught pandas' types.
    script = "import sys, thalweg; print(thalweg.read(sys.argv[1]).to_pydict())"
    command = [sys.executable, "-c", script, tmp_path / "rows.parquet"]
    assert subprocess.check_output(command, text=True).strip() == str(expected)
