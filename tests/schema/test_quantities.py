"""Numbers with units, magnitudes and ranges."""

import re
import shlex
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thalweg

AMOUNTS = np.random.default_rng(0).integers(11, 4000, 120).tolist()


def fitted(cells, y=None, **settings):
    """A model of the column x, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = thalweg.Regressor(random_state=0, n_jobs=1, epochs=1, learning_rate=0.01, **settings)
        model.fit({"x": cells}, np.arange(len(cells)) % 7 if y is None else y)
    return model, " ".join(str(warning.message) for warning in caught)


def inputs(model, cells):
    return model.encode({"x": cells}).toarray()


# How an amount is written, and what it then is in the column's commonest unit.
WRITINGS = {
    "magnitudes": (lambda n: f"{n / 1000}M" if n > 999 else f"{n}k", lambda n: n * 1000),
    "words": (lambda n: f"${n / 1000} billion" if n > 999 else f"${n}m", lambda n: n * 10**6),
    "indian": (lambda n: f"₹{n / 100} Cr" if n > 99 else f"₹{n} Lac", lambda n: n * 10**5),
    "chinese": (lambda n: f"{n / 10}万円", lambda n: n * 1000),
    "counted": (lambda n: f"{n / 1000}K views" if n > 999 else f"{n} views", lambda n: n),
    "lengths": (lambda n: f"{n / 1000} km" if n > 999 else f"{n} m", lambda n: n / 1000),
    "commas": (lambda n: f"{n / 1000} Kg".replace(".", ",") if n > 999 else f"{n}g", lambda n: n / 1000),
    "areas": (lambda n: f"{n / 10_000} ha" if n > 3000 else f"{n} m²", lambda n: n),
    "bytes": (lambda n: f"{n / 1000} GB" if n > 3000 else f"{n}mb", lambda n: n),
    "durations": (lambda n: f"{n // 60}h {n % 60}m" if n > 59 else f"{n} mins", lambda n: n / 60),
    "heights": (lambda n: f"{n // 12}'{n % 12}\"", lambda n: n / 12),
    "temperatures": (lambda n: f"{n * 1.8 + 32:.1f} °F" if n > 3000 else f"{n}°C", lambda n: n),
    "fractions": (lambda n: f"{n} 1/2 cups" if n % 2 else f"{n}½ cup", lambda n: n + 0.5),
    "rough": (lambda n: f"{n:,},000+" if n % 2 else f"about {n}k", lambda n: n * 1000),
    "a few ranges": (lambda n: f"{n - 5} - {n + 5}" if n % 5 == 0 else str(n), lambda n: n),
    "salaries": (lambda n: f"${n - 5}-{n + 5}k" if n % 2 else f"${n - 5}K to ${n + 5}K", lambda n: n * 1000),
}


@pytest.mark.parametrize(("write", "value"), WRITINGS.values(), ids=WRITINGS)
def test_quantities_are_numbers_on_one_scale(write, value):
    cells, values = [write(n) for n in AMOUNTS], [float(value(n)) for n in AMOUNTS]
    model, notes = fitted(cells)
    assert "read as numbers" in notes
    assert_allclose(inputs(model, cells), inputs(model, values), atol=1e-5)
    assert_allclose(inputs(model, cells[:1]), inputs(model, values[:1]), atol=1e-5)
    assert len(np.unique(inputs(model, cells), axis=0)) == len(set(AMOUNTS))


def test_a_stored_model_converts_a_unit_that_training_never_had(tmp_path):
    fitted([f"{n} m" for n in AMOUNTS])[0].save(tmp_path / "m.thalweg")
    model = thalweg.load(tmp_path / "m.thalweg")
    assert_array_equal(inputs(model, ["1.2 km", "1 mile"]), inputs(model, [1200, 1609.344]))
    with pytest.raises(ValueError, match="'5 kg' in row 1"):
        model.predict({"x": ["5 kg"]})


def test_a_few_units_do_not_name_that_of_bare_numbers():
    model, notes = fitted([*map(str, AMOUNTS), "3 acres", "34 sq. m"])
    assert "'3 acres' in row 121 is not a number" in notes
    assert_array_equal(inputs(model, ["3 acres"]), inputs(model, [None]))


def test_signs_that_differ_are_not_dropped_in_silence():
    assert "only some cells have '%'" in fitted([f"{n}%" if n % 2 else f"{n / 100}" for n in AMOUNTS])[1]
    assert "'$', '€'" in fitted([f"${n}" if n % 2 else f"{n} EUR" for n in AMOUNTS])[1]
    assert not fitted([f"${n}" if n % 2 else f"{n} USD" for n in AMOUNTS])[1]


@pytest.mark.parametrize(
    "write",
    [lambda n: f"555-{n:04}", lambda n: f"{n % 40}{'ABCDEF'[n % 6]}", lambda n: f"{n % 3 * 12 + 36} months"],
    ids=["telephones", "seats", "levels"],
)
def test_codes_and_levels_are_not_quantities(write):
    assert "numbers" not in fitted([write(n) for n in AMOUNTS] * 3)[1]


def test_a_target_may_be_a_quantity():
    y = [f"{n / 1000}M" if n > 999 else f"{n}k" for n in AMOUNTS]
    model, notes = fitted(AMOUNTS, y)
    assert "read as numbers" in notes
    clean = fitted(AMOUNTS, np.multiply(AMOUNTS, 1000))[0]
    assert_array_equal(model.predict({"x": AMOUNTS}), clean.predict({"x": AMOUNTS}))


AWKWARD = {
    "unlike units": [f"{n} km" if n % 3 else f"{n} kg" for n in AMOUNTS],
    "many words": [*map(str, AMOUNTS), *(f"ask {letter}" for letter in "abcdefghijklmnopqrstuvwxy")],
    "few words": [*map(str, AMOUNTS), "refused"],
    "codes": [f"{n % 30:05}" for n in AMOUNTS],
    "levels": ["0", "1", "2", "3+"] * 30,
    "dates": [f"{1900 + n}-01-15" for n in range(120)]
    + [f"lost {word}" for word in "abcdefghijklmnopqrstuvwxy"],
}


@pytest.mark.parametrize("cells", AWKWARD.values(), ids=AWKWARD)
def test_every_role_that_a_note_offers_works(cells):
    offered = re.findall(r"roles=\{'x': '(\w+)'\}", fitted(cells)[1])
    assert offered
    for role in offered:
        assert np.isfinite(fitted(cells, roles={"x": role})[0].predict({"x": cells})).all()


def test_after_many_words_in_training_a_new_one_is_missing_too():
    model, _ = fitted(AWKWARD["many words"], roles={"x": "number"})
    assert_array_equal(inputs(model, ["ask later"]), inputs(model, [None]))


def test_the_commands_cure_can_be_pasted(tmp_path):
    def train(*flags):
        command = [
            sys.executable,
            "-m",
            "thalweg",
            "train",
            "t.csv",
            "--target",
            "y",
            "--epochs",
            "1",
            *flags,
        ]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return " ".join((ran.stdout + ran.stderr).split())

    pd.DataFrame({"net size": AWKWARD["unlike units"], "y": AMOUNTS}).to_csv(tmp_path / "t.csv", index=False)
    said = train()
    assert "'km' and 'kg' cannot be put on one scale" in said
    assert "read as numbers in 'km'" in train(*shlex.split(re.search("--roles '.*?'", said)[0]))
