import csv
import gzip
import io
import random

import pytest

from thalweg._errors import InputError
from thalweg._reading import ReadOptions, limits

CLEAN = 'text,price,label\n"good, cheap",1.50,007\n"two\nlines",2,None\n"a ""quote""",,yes\n'
CELLS = {
    "text": ["good, cheap", "two\nlines", 'a "quote"'],
    "price": ["1.50", "2", None],
    "label": ["007", "None", "yes"],
}


def separated(delimiter, **settings):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **settings).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "blank lines": "\n \n" + CLEAN.replace("007\n", "007\n\n   \n\t\n") + "\n\n",
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "all quoted": separated(",", quoting=csv.QUOTE_ALL),
    "excel's sep line": "sep=:\n" + separated(":"),
    "title": "Prices, 2024\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "export details": "# Exported today\nSource:,shop\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "padded header": CLEAN.replace("text,price,label", "text , price , label "),
    "separator after the header only": CLEAN.replace("label\n", "label,\n"),
    "separator after a row only": CLEAN.replace("007", "007,"),
    "aligned quotes": CLEAN.replace(",007", ',    "007"'),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_clean_files_cells(read, way):
    assert read(SAVED[way]) == CELLS


@pytest.mark.parametrize("size", [1, 7, 20, 33])
def test_rows_do_not_depend_on_where_blocks_end(read, monkeypatch, size):
    monkeypatch.setattr(limits, "BATCH_BYTES", size)
    assert read(SAVED["blank lines"]) == CELLS
    assert read(SAVED["export details"]) == CELLS
    assert read("text\na\n\n\nb\n\n") == {"text": ["a", None, None, "b"]}


def test_whatever_the_csv_module_writes_is_read_back(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 500)
    chance = random.Random(0)
    pieces = ["a", "é", "語", ",", ";", '"', "\n", " ", "  ", "\t", "\\", "#"]
    rows = [["".join(chance.choices(pieces, k=chance.randrange(8))) for _ in range(3)] for _ in range(300)]
    text = io.StringIO()
    csv.writer(text).writerows([["x", "y", "z"], *rows])
    found = read(text.getvalue())
    assert [[cell or "" for cell in row] for row in zip(*found.values(), strict=True)] == rows


def test_a_skipped_title_is_noted(source_of):
    assert "Prices" in source_of(SAVED["title"]).notes[0]
    assert source_of(SAVED["title"], skip=2).notes == []


def test_an_expected_name_finds_the_header_under_rows_as_wide_as_it(read):
    assert read("Source,shop\ntext,label\na,b\n", expected=("LABEL",)) == {"text": ["a"], "label": ["b"]}


def test_a_class_is_not_taken_for_an_expected_name(source_of):
    assert source_of("text,label\na,spam\nb,spam\n", expected=("spam",)).columns == ["text", "label"]


def test_decimal_commas_do_not_pass_for_separators(read):
    assert read("1,5;2,5\n3,5;4,5\n", header=False) == {"1": ["1,5", "3,5"], "2": ["2,5", "4,5"]}


def test_runs_of_spaces_are_one_separator_when_asked(read):
    assert read(' a   b\n 1   "x  y"\n22  z \n', delimiter="space") == {"a": ["1", "22"], "b": ["x  y", "z"]}


def test_one_column_may_hold_commas(read):
    assert read("text\nyes, please\nno, thanks\n", expected=("text",))["text"] == [
        "yes, please",
        "no, thanks",
    ]


def test_unnamed_and_repeated_columns_get_distinct_names(source_of):
    source = source_of(",a,a,A,,\n0,1,2,3,4,\n")
    assert source.columns == ["1", "a", "a_2", "A", "5", "6"]
    assert source.spare == ("1", "5", "6")
    assert "'a_2'" in source.notes[0]


def test_rows_of_bare_separators_are_records(read):
    assert read("a;b\n1;2\n;\n") == {"a": ["1", None], "b": ["2", None]}


def test_a_header_that_looks_like_data_is_noted(source_of):
    assert "--no-header" in source_of("39, clerk, 40\n50, nurse, 40\n").notes[0]


def test_a_repeated_header_is_skipped_with_a_note(source_of):
    source = source_of(CLEAN + CLEAN)
    assert source.read().num_rows == 6
    assert "repeat its header" in source.notes[0]


@pytest.mark.parametrize("size", [9, 2**20])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1", "has 2 cells where the table has 3"),
        ("a,1,b,c", "has 4 cells where the table has 3"),
        ('"a" b,1,c', "stray quote.*--no-quotes"),
        ('"a,1,c', "quote that is not closed.*--no-quotes"),
    ],
)
def test_a_malformed_row_is_named_by_its_line(read, monkeypatch, row, cause, size):
    monkeypatch.setattr(limits, "BATCH_BYTES", size)
    with pytest.raises(InputError, match=f"Line 8 of .*{cause}"):
        read(f"Title\n{CLEAN}\n{row}\nz,1,z\n")


def test_stray_quotes_that_pair_up_never_swallow_rows_in_silence(source_of):
    content = 'fine\t1\n"opens\t0\nbetween\t1\ncloses"\t0\n'
    source = source_of(content, header=False)
    assert source.read().num_rows == 2
    assert "--no-quotes" in source.notes[0]
    assert source_of(content, header=False, quotes=False).read().num_rows == 4


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    content = "text,label\nplain,a\ncafé,b\n".encode(encoding)
    with pytest.raises(InputError, match=r"line [13]\).*--encoding"):
        read(content)
    assert read(content, encoding=encoding)["text"] == ["plain", "café"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "incomplete gzip"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"%PDF-1.7", "PDF"),
    ],
)
def test_a_file_that_holds_no_table_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "option",
    [{"delimiter": ";;"}, {"encoding": "runes"}, {"encoding": "hex"}, {"skip": -1}, {"format": "doc"}],
)
def test_a_nonsensical_option_names_its_flag(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        ReadOptions(**option)


CARS = '18.0   8   307.0      3504.   1\t"chevrolet  malibu"\n25.0   4   ?          2046.   3\t"ford pinto"\n'


def test_columns_aligned_by_spaces_need_no_delimiter(read):
    cells = [["18.0", "25.0"], ["8", "4"], ["307.0", "?"], ["3504.", "2046."], ["1", "3"]]
    cells.append(["chevrolet  malibu", "ford pinto"])
    assert list(read(CARS, "cars.data", header=False).values()) == cells
    named = read("mpg  cyl  size  mass  origin\tname\n" + CARS, "cars.data", expected=("name",))
    assert list(named.values()) == cells
    assert read(" A11 6 1169\n A12 48 5951\n", "loans.data", header=False)["3"] == ["1169", "5951"]


@pytest.mark.parametrize(
    "content", ["2024-01-02 10:00\t5\t6\n" * 3, "12 45 78\t1\t2\n" * 3, "1,  2,  3\n" * 3]
)
def test_spaces_inside_cells_do_not_pass_for_separators(source_of, content):
    assert source_of(content, header=False).columns == ["1", "2", "3"]


def test_a_separator_may_be_any_character(read):
    assert read('a¦b\n"x¦y"¦2\n', delimiter="¦") == {"a": ["x¦y"], "b": ["2"]}


def test_a_quote_inside_an_unquoted_cell_stays(read):
    assert read('a,b\n5" disk, "x, y" \nsay "so" ,\0\n') == {
        "a": ['5" disk', 'say "so" '],
        "b": ["x, y", "\0"],
    }


def test_arff_is_refused_by_its_name(read):
    with pytest.raises(InputError, match=r"ARFF.*CSV"):
        read("% Iris\n@RELATION iris\n\n@ATTRIBUTE width REAL\n@ATTRIBUTE class {a,b}\n@DATA\n1,a\n", "iris")


def test_a_true_line_break_elsewhere_does_not_hide_swallowed_rows(source_of):
    source = source_of('text,label\n"two\nlines",a\nfine,b\n"opens,a\nbetween,b\ncloses",a\n')
    assert source.read().num_rows == 3
    assert "join 3 lines" in source.notes[0]
    source = source_of('text,label\n"two\nlines",a\n"Dear Ann, hello\nBob",b\n')
    assert (source.read().num_rows, source.notes) == (2, [])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('"text,label\ngood,a\nbad,b\n', 1),
        ('text,"label\n"good, fine",a\nbad,b\ndull,b\n', 1),
        ('text,label\ngood,a\n"open text,a"\nbad,b\n', 3),
    ],
)
def test_a_stray_quote_is_blamed_by_its_line(read, content, line):
    with pytest.raises(InputError, match=f"Line {line} .*--no-quotes"):
        read(content)


@pytest.mark.parametrize(
    "below", [",Response,Response\n", 'ID,Why?,Happy?\n"{""ImportId"":""id""}","{""ImportId"":""Q1""}",\n']
)
def test_a_surveys_header_has_more_rows(source_of, below):
    source = source_of(f"id,why,happy\n{below}1,cost,no\n2,taste,yes\n")
    assert source.read()["happy"].to_pylist() == ["no", "yes"]
    assert "survey" in source.notes[0]
    assert source_of("id,kind\n1,Response\n2,Request\n3,Response\n").read().num_rows == 3
