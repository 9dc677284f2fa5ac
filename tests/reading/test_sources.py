import io
import os
import pickle
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, open_source


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return [folder / name for name in files]


def test_several_files_are_joined_by_column_name(tmp_path):
    paths = write(tmp_path, {"a.csv": "n,label\n1,x\n", "b.jsonl": '{"Label": "y", "N": 2}\n'})
    assert open_source(paths).read().to_pydict() == {"n": ["1", "2"], "label": ["x", "y"]}


def test_a_file_that_lacks_a_column_is_named(tmp_path):
    paths = write(tmp_path, {"a.csv": "n,label\n1,x\n", "b.csv": "label\ny\n"})
    for order in (paths, paths[::-1]):
        with pytest.raises(InputError, match=r"b\.csv has no column 'n'"):
            open_source(order)


def test_single_and_multiple_labels_join_as_lists(tmp_path):
    paths = write(tmp_path, {"a.txt": "__label__a one\n", "b.txt": "__label__a __label__b two\n"})
    assert open_source(paths).read()["label"].to_pylist() == [["a"], ["a", "b"]]


def test_a_folder_of_tables_or_a_pattern_stands_for_its_files(tmp_path):
    write(tmp_path, {"1.csv": "n\n1\n", "2.csv": "n\n2\n", "_SUCCESS": ""})
    for path in (tmp_path, tmp_path / "*.csv"):
        assert open_source(path).read().to_pydict() == {"n": ["1", "2"]}


def test_a_name_with_pattern_characters_means_only_itself(tmp_path):
    paths = write(tmp_path, {"k=v/a[1]*.csv": "n\n1\n", "k=v/a1.csv": "n\n2\n"})
    assert open_source(paths[0]).read().to_pydict() == {"n": ["1"]}


def test_a_folder_for_each_class(tmp_path):
    write(
        tmp_path, {"bad/1.txt": "no\r\nway", "good/old/2.txt": "yes", "good/.DS_Store": "", "README": "about"}
    )
    source = open_source(tmp_path)
    assert (source.target, source.spare) == ("label", ("file",))
    assert source.read().to_pydict() == {
        "text": ["no\nway", "yes"],
        "label": ["bad", "good"],
        "file": ["bad/1.txt", "good/old/2.txt"],
    }
    assert "Skipped 1 file" in source.notes[0]


def test_standard_input_can_be_read_twice_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n")))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = open_source("-")
    assert source.read().to_pydict() == source.read().to_pydict() == {"a": ["1"], "b": ["2"]}
    del source
    assert not list(tmp_path.iterdir())


def test_a_named_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a,b\n1,2\n"], daemon=True).start()
    assert open_source(tmp_path / "pipe").read().num_rows == 1


def test_a_missing_file_is_named_with_its_likely_spelling(tmp_path):
    write(tmp_path, {"reviews.csv": "a\n"})
    with pytest.raises(InputError, match=r"review\.csv does not exist.*reviews\.csv"):
        open_source(tmp_path / "review.csv")


def test_an_address_is_not_a_file():
    with pytest.raises(InputError, match="local files only"):
        open_source("scheme://no-such-place/data.csv")


def test_options_travel_to_other_processes():
    options = ReadOptions(delimiter="tab", expected=("label",))
    assert pickle.loads(pickle.dumps(options)) == ReadOptions(delimiter="\t", expected=("label",))


def test_a_partitions_folder_is_a_column(tmp_path):
    rows = {"n": [1, 2, 3], "shop": ["Ash/Elm & Co", "Oak", None], "year": ["2023", "2024", "2024"]}
    folder = tmp_path / "run=7" / "sales"
    pq.write_to_dataset(pa.table(rows), folder, partition_cols=["shop", "year"])
    write(folder, {"_committed_1": "{}"})
    for path in (folder, folder / "*/*/*.parquet"):
        assert open_source(path).read().to_pydict() == rows
    assert open_source(folder / "shop=Oak").columns == ["n", "year"]
    assert open_source(folder / "shop=Oak", ReadOptions(expected=("shop",))).columns == list(rows)
    write(folder, {"README.md": "Sales"})
    with pytest.raises(InputError, match=r"sales/\*/\*/\*\.parquet"):
        open_source(folder)


def test_a_csv_file_is_read_without_the_temporary_folder_or_other_formats_libraries(tmp_path):
    (path,) = write(tmp_path, {"a.csv": "a,b\n1,2\n"})
    script = (
        "import sys, tempfile; tempfile.tempdir = 'missing'\n"
        "from thalweg._reading import open_source\n"
        "print(open_source(sys.argv[1]).read().num_rows, *sys.modules)"
    )
    rows, *modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert rows == "1"
    assert not {"fastexcel", "pyarrow.parquet", "scipy"}.intersection(modules)


def test_durations_keep_their_length_when_files_store_them_differently(tmp_path):
    for unit, ticks in {"s": 90_061, "ms": -1500, "ns": None}.items():
        pq.write_table(pa.table({"wait": pa.array([ticks], pa.duration(unit))}), tmp_path / f"{unit}.parquet")
    assert open_source(tmp_path).read()["wait"].to_pylist() == [
        "-1 days 23:59:58.500",
        None,
        "1 days 01:01:01",
    ]


def test_two_stars_reach_every_depth_but_no_folder_of_a_tool(tmp_path):
    names = ["a.csv", "b/b.csv", "c/c/c.csv", "c/_temporary/c.csv"]
    write(tmp_path / "_lake", {name: f"n,label\n{n},x\n" for n, name in enumerate(names)})
    for pattern in ("**/*.csv", "**"):
        assert open_source(tmp_path / "_lake" / pattern).read()["n"].to_pylist() == ["0", "1", "2"]


def test_an_empty_part_of_a_folder_is_skipped_with_a_note(tmp_path):
    write(tmp_path, {"part-0.csv": "", "part-1.csv": "n,label\n1,x\n"})
    source = open_source(tmp_path)
    assert source.read().num_rows == 1
    assert source.notes == [f"Skipped what is empty in {tmp_path}: 'part-0.csv'."]


def test_a_file_that_is_read_twice_gets_a_note(tmp_path):
    first, _ = write(tmp_path, {"a.csv": "n,label\n1,x\n", "b.csv": "n,label\n2,x\n"})
    assert open_source([tmp_path, first]).notes == [
        f"{first} is among the files more than once, so its rows are repeated."
    ]
