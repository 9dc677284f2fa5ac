import csv
import io
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from thalweg._cli import main

WORDS = {
    "good": ["fine", "lovely", "superb"],
    "bad": ["awful", "dull", "broken"],
    "odd": ["weird", "eerie", "quirky"],
}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return [row[name] for row in self.rows]

    def refuses(self, *phrases):
        assert self.status == 2, self.out + self.err
        assert all(phrase in self.err for phrase in phrases), self.err
        return True


@pytest.fixture
def thalweg(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in an empty folder. A string is split at its spaces."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Result(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return run


def _save(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _reviews(labels=("good", "bad"), count=120):
    chance = random.Random(0)
    filler = [
        "the",
        "a",
        "film",
        "plot",
        "was",
        "is",
        "very",
        "quite",
        "and",
        "story",
        "cast",
        "end",
        "music",
    ]
    kinds = list(zip(labels, WORDS.values(), strict=False))
    rows = [["text", "label"]]
    for index in range(count):
        label, words = kinds[index % len(kinds)]
        rows.append([" ".join([*chance.sample(filler, 4), *chance.sample(words, 2)]), label])
    return rows


def _houses(count=200):
    chance = random.Random(0)
    rows = [["area", "town", "sold", "agent", "price"]]
    for index in range(count):
        area, town = round(chance.uniform(30, 200), 1), chance.choice(["Ash", "Elm"])
        sold = f"2024-{1 + index % 12:02}-{1 + index % 28:02}"
        rows.append([area, town, sold, f"agent {index % 20}", round(area * 2 + 100 * (town == "Elm"), 2)])
    return rows


@pytest.fixture(scope="session")
def save():
    return _save


@pytest.fixture(scope="session")
def reviews():
    return _reviews


@pytest.fixture(scope="session")
def houses():
    return _houses


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with NAME.csv and NAME.thalweg for two classes, three, several labels, and a number."""
    folder = tmp_path_factory.mktemp("models")
    sets = {
        "two": (_reviews(), "--target label"),
        "three": (_reviews(("=1+1", "-1", "[red]\x1b[2J")), "--target label"),
        "several": (_reviews(("a;b", "b;c", "d")), "--target label --label-separator ;"),
        "number": (_houses(), "--target price"),
    }
    for name, (rows, flags) in sets.items():
        _save(folder / f"{name}.csv", rows)
        assert main(["train", f"{folder}/{name}.csv", "-o", f"{folder}/{name}.thalweg", *flags.split()]) == 0
    return folder
