import datetime
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thalweg._errors import InputError
from thalweg._reading import limits

CELLS = {"text": ["café", "two\nlines", None], "price": [1.5, 2.0, 3e-12], "label": ["007", "None", "yes"]}
RECORDS = [dict(zip(CELLS, row, strict=True)) for row in zip(*CELLS.values(), strict=True)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
JSON = {
    "lines": LINES,
    "lines from windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped array": json.dumps({"count": 3, "rows": RECORDS}),
    "lists": json.dumps(CELLS),
    "missing key": LINES.replace('"text": null, ', ""),
    **{
        f"pandas {way}": pd.DataFrame(CELLS).to_json(orient=way, double_precision=15)
        for way in ("columns", "index", "split")
    },
}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def parquet(table):
    content = io.BytesIO()
    pq.write_table(table, content)
    return content.getvalue()


TABLE = [list(CELLS), *(list(record.values()) for record in RECORDS)]


@pytest.mark.parametrize("size", [16, 2**20])
@pytest.mark.parametrize("layout", JSON)
def test_json_in_any_layout_gives_the_same_table(read, monkeypatch, layout, size):
    monkeypatch.setattr(limits, "BATCH_BYTES", size)
    assert read(JSON[layout], "no-suffix") == CELLS


def test_a_late_key_or_type_changes_no_earlier_value(source_of, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 64)
    source = source_of('{"n": 1, "tag": "a"}\n' * 50 + '{"n": 1.5, "tag": ["b", 2], "user": {"id": 7}}\n')
    batches = list(source.batches())
    assert len(batches) > 5
    assert all(batch.schema == source.schema for batch in batches)
    assert source.read().to_pylist()[-2:] == [
        {"n": 1.0, "tag": ["a"], "user.id": None},
        {"n": 1.5, "tag": ["b", "2"], "user.id": 7},
    ]


def test_json_numbers_too_large_for_arrow_keep_their_digits(read):
    assert read('{"id": 123456789012345678901234}\n{"id": 1}\n')["id"] == ["123456789012345678901234", "1"]


def test_half_an_emoji_is_replaced_with_a_note(source_of):
    source = source_of('{"text": "cut \\ud83d"}\n')
    assert source.read()["text"].to_pylist() == ["cut \ufffd"]
    assert "incomplete" in source.notes[0]


@pytest.mark.parametrize("line", ['{"text": "cut', "{'text': 1}", '{"text": 1,}', "12"])
def test_malformed_json_is_named_by_its_line(read, line):
    with pytest.raises(InputError, match="Line 4 of"):
        read(LINES + line + "\n" + LINES, "data.jsonl")


def test_an_array_that_is_cut_short_is_refused(read):
    with pytest.raises(InputError, match="ends before its array"):
        read(json.dumps(RECORDS)[:-1], "data.json")


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": TABLE},
        {"data": [["Prices"], [], *TABLE]},
        {"data": [[], *([None, *row] for row in TABLE)]},
        {
            "about": [["Notes"], *([name, "a column"] for name in CELLS), *[["more", "words"]] * 9],
            "data": TABLE,
        },
    ],
)
def test_a_workbook_gives_the_same_table_wherever_it_stands(read, sheets):
    assert read(workbook(**sheets), "data.xlsx", expected=("label",)) == CELLS


def test_a_workbooks_cells_keep_their_types(read):
    day = datetime.datetime(2024, 1, 2)
    rows = [["day", "count", "mixed", "label"], [day, 1, 3e-12, 1], [day, 2, "n/a", "None"]]
    found = read(workbook(data=rows), "data.xlsx")
    assert (found["day"], found["count"], found["label"]) == ([day, day], [1, 2], ["1", "None"])
    assert (float(found["mixed"][0]), found["mixed"][1]) == (3e-12, "n/a")


def test_a_sheet_is_chosen_by_name(read):
    content = workbook(first=[["a"], [1], [2]], second=[["b"], [3]])
    assert read(content, "data.xlsx", sheet="Second") == {"b": [3]}
    with pytest.raises(InputError, match="'first', 'second'"):
        read(content, "data.xlsx", sheet="third")


def test_parquet_keeps_its_types_and_flattens_structs(read):
    table = pa.table(
        {**CELLS, "kind": pa.array(["a", "b", "a"]).dictionary_encode(), "user": [{"id": 1}] * 3}
    )
    assert read(parquet(table), "no-suffix") == {**CELLS, "kind": ["a", "b", "a"], "user.id": [1, 1, 1]}


def test_parquet_that_compresses_well_still_comes_in_small_batches(source_of, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100_000)
    source = source_of(parquet(pa.table({"text": ["word " * 1000] * 500})), "data.parquet")
    assert max(batch.nbytes for batch in source.batches()) <= 100_000


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.parquet", parquet(pa.table(CELLS))), ("a.xlsx", workbook(a=TABLE))],
    ids=["parquet", "xlsx"],
)
def test_a_truncated_binary_file_is_refused_by_name(read, name, content):
    with pytest.raises(InputError, match=f"{name} is a damaged or incomplete"):
        read(content[:-30], name)


@pytest.mark.parametrize(
    "kind", [pa.list_view, pa.large_list_view, pa.large_list, lambda item: pa.list_(item, 2)]
)
def test_every_kind_of_parquet_list_is_a_list(read, kind):
    lists = [["a", "b"], ["c", "d"], ["a", "d"]]
    assert read(parquet(pa.table({"tags": pa.array(lists, kind(pa.string()))}))) == {"tags": lists}


def test_parquet_strings_stored_as_binary_are_text(source_of):
    table = pa.table(
        {
            "text": ["café".encode()] * 40 + [b"caf\xe9", b""],
            "tags": [[b"a"]] * 42,
            "image": [b"\x89PNG"] * 42,
        }
    )
    source = source_of(parquet(table))
    rows = source.read().to_pylist()
    assert rows[0] == {"text": "café", "tags": ["a"], "image": b"\x89PNG"}
    assert [row["text"] for row in rows[-2:]] == ["caf\ufffd", ""]
    assert "'text'" in source.notes[0]
