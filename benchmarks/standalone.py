"""Standalone ONNX graphs: how closely they match Thalweg, and how quickly one starts beside fastText.

    python benchmarks/standalone.py agreement DATA [SET ...] [--rows N]
    python benchmarks/standalone.py startup DATA

DATA has a folder for each set, with train.csv.gz and test.csv.gz, whose target is `label`.
"""

import argparse
import contextlib
import io
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import fasttext
import numpy as np
import onnxruntime
import pandas as pd

import thalweg
from thalweg._cli import main as command

TOLERANCE = 1e-4
GRAPH = """
import numpy as np, onnxruntime
data = np.frombuffer(sys.argv[2].encode(), np.uint8)
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"text": data, "text_offsets": np.array([0, len(data)])})
"""
FASTTEXT = "import fasttext; fasttext.load_model(sys.argv[1]).predict([sys.argv[2]])"
# A child's own ru_maxrss starts from its parent's, so it reports the peak of its new address space.
PEAK = "print(next(line for line in open('/proc/self/status') if line.startswith('VmHWM')).split()[1])"


def read(data, name, part, rows=None):
    table = pd.read_csv(data / name / f"{part}.csv.gz", keep_default_na=False, na_values=[""])
    table = table.sample(rows, random_state=0) if rows and rows < len(table) else table
    return table.drop(columns="label"), table.label


def export(model, folder):
    saved, graph = folder / "model.thalweg", folder / "model.onnx"
    model.save(saved)
    with contextlib.redirect_stdout(io.StringIO()):
        command(["export", str(saved), "--standalone", "-o", str(graph)])
    return graph


def feed(session, X):
    """The columns are parsed by pandas, as a program without Thalweg might."""
    arrays = {}
    for column in json.loads(session.get_modelmeta().custom_metadata_map["columns"]):
        cells = X[column["name"]]
        if column["role"] == "text":
            parts = [text.encode() for text in cells.fillna("")]
            values = np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)])
        elif column["role"] == "category":
            values = [cells.astype("string").fillna("").to_numpy(object)]
        elif column["role"] == "date":
            since = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
            values = [since.dt.total_seconds().to_numpy()]
        else:
            values = [pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)]
        arrays |= zip(column["inputs"], values, strict=True)
    return arrays


def agreement(data, names, rows, folder):
    options, worst = onnxruntime.SessionOptions(), 0.0
    options.intra_op_num_threads = 1
    print("The largest difference from Thalweg in each output:")
    heads = f"{'predictions':>13}{'novelty':>9}{'intervals':>11}"
    print(f"{'set':16}{'test rows':>10}{heads}{'type':>9}{'MB':>7}{'CPU ms a row':>14}")
    for name in names or sorted(path.parent.name for path in data.glob("*/train.csv.gz")):
        (X, y), (X_test, _) = read(data, name, "train", rows), read(data, name, "test", rows)
        numeric = pd.api.types.is_numeric_dtype(y)
        if not numeric and y.str.contains("|", regex=False).any():
            y = y.str.split("|").tolist()
        regression = is_regression(data, name)
        model = (thalweg.Regressor if regression else thalweg.Classifier)(random_state=0).fit(X, y)
        graph = export(model, folder)
        session = onnxruntime.InferenceSession(graph, options)
        arrays, started = feed(session, X_test), time.process_time()
        found = dict(
            zip((each.name for each in session.get_outputs()), session.run(None, arrays), strict=True)
        )
        each = 1000 * (time.process_time() - started) / len(X_test)
        own = found["prediction" if regression else "probabilities"]
        gaps = [
            abs(own - (model.predict if regression else model.predict_proba)(X_test)).max(),
            np.nan,
            np.nan,
        ]
        if "novelty" in found:
            gaps[1] = abs(found["novelty"] - model.novelty(X_test)).max()
        if "lower" in found:
            gaps[2] = abs(
                np.column_stack([found["lower"], found["upper"]]) - model.predict_interval(X_test)
            ).max()
        worst = np.max([worst, gaps[0], np.nanmax(gaps)])
        shown = [f"{gap:.1e}".replace("nan", "") for gap in gaps]
        figures = (
            f"{shown[0]:>13}{shown[1]:>9}{shown[2]:>11}{own.dtype!s:>9}{graph.stat().st_size / 1e6:7.1f}"
        )
        print(f"{name:16}{len(X_test):10,}{figures}{each:14.3f}", flush=True)
    if not worst <= TOLERANCE:
        sys.exit(f"The largest gap, {worst:.1e}, is over {TOLERANCE:.0e}.")


def is_regression(data, name):
    listing = pd.read_csv(data / ("sets.csv" if (data / "sets.csv").exists() else "peers.csv"))
    return listing[listing.set == name].isin(["r2", "regression"]).any(axis=None)


def cost(code, path, review):
    """A new process's seconds on the clock, its CPU seconds, and its peak memory in MB."""
    started = time.perf_counter()
    line = [sys.executable, "-c", f"import sys\n{code}\n{PEAK}", path, review]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as child:
        peak = int(child.stdout.read())
        usage = os.wait4(child.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak / 1000


def startup(data, rows, folder):
    """fastText runs with no options, and with pairs of words, which Thalweg has too."""
    X, y = read(data, "imdb", "train", rows)
    programs = {"ONNX Runtime": (GRAPH, export(thalweg.Classifier(random_state=0).fit(X, y), folder))}
    texts = [" ".join(re.findall(r"\w+|[^\w\s]", text.lower())) for text in X.text]
    lines = pd.Series([f"__label__{label} {text}\n" for label, text in zip(y, texts, strict=True)])
    (folder / "train.txt").write_text("".join(lines.sample(frac=1, random_state=0)), "utf-8")
    for name, options in (("fastText", {}), ("fastText, pairs", {"wordNgrams": 2, "dim": 10})):
        path = folder / f"{len(programs)}.bin"
        # The length of training changes neither the file's size nor the time to load it.
        peer = fasttext.train_supervised(str(folder / "train.txt"), epoch=1, thread=1, verbose=0, **options)
        peer.save_model(str(path))
        programs[name] = FASTTEXT, path
    rounds = [{name: cost(*program, texts[0]) for name, program in programs.items()} for _ in range(9)]
    print(f"{'':16}{'file MB':>9}{'seconds':>9}{'CPU seconds':>13}{'peak MB':>9}")
    for name, (_, path) in programs.items():
        clock, cpu, peak = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
        print(f"{name:16}{path.stat().st_size / 1e6:9.1f}{clock:9.2f}{cpu:13.2f}{peak:9.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["agreement", "startup"])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--rows", type=int, help="train and test on samples of this many rows")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "startup":
            startup(arguments.data, arguments.rows, Path(folder))
        else:
            agreement(arguments.data, arguments.sets, arguments.rows, Path(folder))


if __name__ == "__main__":
    main()
