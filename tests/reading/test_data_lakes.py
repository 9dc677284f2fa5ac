"""Folders that Spark and its relatives write."""

import pytest

from thalweg._errors import InputError
from thalweg._reading import open_source


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text,label\nfine,a\n")


def test_names_that_begin_with_an_underscore_are_no_data(tmp_path):
    write(tmp_path, "_day=1/a.csv", "_day=2/b.csv", "_temporary/0/a.csv", "_old/a.csv", "_committed_1")
    source = open_source(tmp_path)
    assert source.read()["_day"].to_pylist() == ["1", "2"]
    assert "_old" in source.notes[0]


def test_a_class_may_begin_with_an_underscore(tmp_path):
    write(tmp_path, "good/1.txt", "_other/_2.txt")
    assert open_source(tmp_path).read()["label"].to_pylist() == ["_other", "good"]


@pytest.mark.parametrize("named", ["", "t", "t/day=1", "t/*/*.csv"])
@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/1.metadata.json", "Iceberg")]
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, named, log, kind):
    write(tmp_path / "t", "day=1/a.csv", "day=1/b.csv", log)
    with pytest.raises(InputError, match=f"t is an? {kind} table"):
        open_source(tmp_path / named)
