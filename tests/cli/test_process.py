"""Outputs, exit statuses and start-up."""

import errno
import os
import resource
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thalweg import __version__

COMMAND = [sys.executable, "-m", "thalweg"]


def test_help_imports_nothing_heavy():
    script = "import sys; from thalweg._cli import main; main(['train', '--help']); print(*sys.modules)"
    words = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "click" in words
    assert not words & {"numpy", "numba", "pyarrow", "scipy", "sklearn", "pandas"}


def test_version_and_a_bare_command(thalweg):
    assert thalweg("--version").out == f"thalweg {__version__}\n"
    assert "predict" in thalweg("").out
    assert thalweg("trian").refuses("train")


def test_explore_writes_a_page(thalweg):
    assert thalweg("explore -o page.html").status == 0
    assert "<html" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("output", ["data.csv", "./data.csv", "soft.csv", "hard.csv"])
def test_an_output_never_overwrites_an_input(thalweg, models, output):
    shutil.copy(models / "two.csv", "data.csv")
    Path("soft.csv").symlink_to("data.csv")
    Path("hard.csv").hardlink_to("data.csv")
    assert thalweg(f"train data.csv -t label -o {output}").refuses("overwrite")
    assert thalweg(f"train -t label --validation data.csv -o {output}", models / "two.csv").refuses(
        "overwrite"
    )
    assert thalweg(f"predict -o {output}", models / "two.thalweg", ".").refuses("overwrite")
    assert Path("data.csv").read_bytes() == (models / "two.csv").read_bytes()


def test_predictions_never_overwrite_the_model(thalweg, models):
    shutil.copy(models / "two.thalweg", "m.thalweg")
    assert thalweg("predict m.thalweg -o m.thalweg", stdin="fine\n").refuses("overwrite")


@pytest.mark.parametrize(
    ("output", "cause"),
    [("absent/m.thalweg", "does not exist"), (".", "is a folder"), ("m" * 300, "too long")],
)
def test_an_unwritable_output_is_found_before_any_reading(thalweg, output, cause):
    assert thalweg(f"train - -t label -o {output}", stdin="").refuses(cause)


def test_a_named_pipe_is_written_to_and_not_replaced(thalweg, models):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert thalweg("predict -o pipe", models / "two.thalweg", stdin="superb\n").status == 0
    reader.join(30)
    assert Path("pipe").is_fifo()
    assert received[0].startswith("prediction,probability\ngood,")


@pytest.mark.parametrize("output", ["out.thalweg", "out.csv", "out.parquet"])
def test_a_full_disk_is_named_and_leaves_the_earlier_file_whole(thalweg, models, monkeypatch, output):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path(output).write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    command = ["train -t label"] if output == "out.thalweg" else ["predict", models / "two.thalweg"]
    assert thalweg(*command, models / "two.csv", "-o", output).refuses(output, "No space left", "Free some")
    assert Path(output).read_text() == "earlier"
    assert [path.name for path in Path().iterdir()] == [output]


def test_a_write_that_fails_midway_leaves_the_earlier_file_whole(models, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    (tmp_path / "new.txt").write_text("fine\n" * 100_000)
    run = subprocess.run(
        [*COMMAND, "predict", models / "two.thalweg", "new.txt", "-o", "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)
    assert "out.csv: File too large" in run.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_closed_pipe_is_quiet(models, tmp_path):
    (tmp_path / "new.txt").write_text("fine\n" * 100_000)
    arguments = [*COMMAND, "predict", models / "two.thalweg", tmp_path / "new.txt"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction,probability\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from thalweg._cli import main
print(*(main(line.split()) for line in sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_too_many_classes_and_too_large_a_network_are_refused_under_a_cap(models, save, tmp_path):
    save(tmp_path / "classes.csv", [["x", "label"], *([n % 7, f"c{n // 2}"] for n in range(60_000))])
    shutil.copy(models / "two.csv", tmp_path)
    lines = ["classes.csv", "two.csv --hidden 100000,100000", "two.csv --hidden " + "4," * 101]
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *(f"train -t label --n-jobs 1 {line}" for line in lines)],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.stdout == "2 2 2\n", run.stderr
    assert all(limit in run.stderr for limit in ("limit is 20,000", "limit is 500,000,000", "up to 100"))


@pytest.mark.parametrize("first", ["when", "shop"])
def test_nanoseconds_need_no_pandas(tmp_path, first):
    columns = {
        "when": pa.array(
            [1_700_000_000_000_000_001 + n * 86_400 * 10**9 for n in range(30)], "timestamp[ns]"
        ),
        "shop": ["north", "south"] * 14 + ["north", "Total"],
        "label": [None, *[1, 0] * 14, 1],
    }
    pq.write_table(pa.table({first: columns[first]} | columns), tmp_path / "rows.parquet")
    for line in (
        "train rows.parquet -t label --report r.html",
        "predict rows.thalweg rows.parquet --keep when",
    ):
        done = subprocess.run([*COMMAND, *line.split()], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert ("totals" in done.stderr) == (first == "shop")
    assert done.stdout.count("20.000000001") == 30


def test_the_main_jobs_import_nothing_that_they_do_not_need(tmp_path, save, reviews):
    """Arrow imports pandas to convert a list or an array, which takes as long as predicting 25,000 texts."""
    header, *rows = reviews(count=400)
    cells = ([*row, f"shop {k % 7}" * (k % 50 > 0), k % 90 / 4] for k, row in enumerate(rows))
    save(tmp_path / "r.csv", [[*header, "shop", "price"], *cells])
    script = (
        "import sys; from thalweg._cli import main; assert not main(); print(*sys.modules, file=sys.stderr)"
    )
    for line in "train r.csv -t label", "predict r.thalweg r.csv", "evaluate r.thalweg r.csv":
        command = [sys.executable, "-c", script, *line.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert not {"pandas", "sklearn", "joblib", "pydantic", "plotly"} & set(done.stderr.split()), line


def test_a_full_non_blocking_pipe_loses_no_prediction(models, tmp_path):
    (tmp_path / "new.txt").write_text("a fine film\n" * 20_000)
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    command = [sys.executable, "-m", "thalweg", "predict", models / "two.thalweg", tmp_path / "new.txt"]
    with subprocess.Popen(command, stdout=writing) as process, os.fdopen(reading) as answers:
        os.close(writing)
        first = answers.readline()
        time.sleep(0.3)
        assert len([first, *answers]) == 20_001
    assert process.returncode == 0
