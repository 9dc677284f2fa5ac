import numpy as np
import pandas as pd
import pytest

from thalweg._cli import main


def _reviews(count, seed=0):
    """Noisy two-class texts, sorted by label."""
    random = np.random.default_rng(seed)
    labels = np.sort(random.choice(["bad", "good"], count))
    words = random.integers(300, size=(count, 12))
    words[:, :3] = 300 + random.integers(60, size=(count, 3)) + 40 * (labels == "good")[:, None]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"text": texts, "label": labels})


def _houses(count, seed=0):
    """A table, sorted by price."""
    random = np.random.default_rng(seed)
    area, town = random.uniform(30, 200, count).round(2), random.choice(["Ash", "Elm", "Oak"], count)
    price = (2 * area + 100 * (town == "Elm") + random.normal(0, 10, count)).round(2)
    return pd.DataFrame({"area": area, "town": town, "price": price}).sort_values("price", ignore_index=True)


@pytest.fixture(scope="session")
def reviews():
    return _reviews


@pytest.fixture(scope="session")
def houses():
    return _houses


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run the command in an empty folder, check its exit status, and return all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TMPDIR", raising=False)

    def run(line, status=0):
        returned, printed = main(line.split()), capsys.readouterr()
        assert returned == status, printed.err
        return " ".join((printed.out + printed.err).split())

    return run
