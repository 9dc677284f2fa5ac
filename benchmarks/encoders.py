"""The sentence encoder beside its peers, on one thread.

python benchmarks/encoders.py DATA speed          texts a CPU second, against sentence-transformers
python benchmarks/encoders.py DATA cold           one review from a new process, and the export's agreement
python benchmarks/encoders.py DATA pieces         long reviews, cut and in pieces
python benchmarks/encoders.py DATA setfit         on the draws of `embedding.py --few`
python benchmarks/encoders.py DATA model2vec      likewise
python benchmarks/encoders.py DATA sizes          of what each one installs beside Thalweg's own needs

SetFit and Model2Vec pin other versions of transformers, so install them in an environment of their own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
from embedding import SETS, random_ten, with_500_test_rows
from packaging.requirements import Requirement
from sets import read_set
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

from thalweg._features.pretrained import Pretrained


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def speed(arguments) -> None:
    """They take turns, so that a busy machine slows both alike."""
    from sentence_transformers import SentenceTransformer

    ours, theirs = Pretrained.fetch(arguments.encoder), SentenceTransformer(arguments.encoder, device="cpu")
    texts = read_set(arguments.data, "sst2").X.text.tolist()[: arguments.rows]
    runs = {
        "Thalweg": lambda some: ours.last_layer(ours.embed(some, 1)),
        "sentence-transformers": lambda some: theirs.encode(
            some, prompt=ours.prompt, normalize_embeddings=True
        ),
    }
    seconds, vectors = dict.fromkeys(runs, 0.0), {}
    for some in texts[:32], texts, texts:
        for name, run in runs.items():
            vectors[name], spent = timed(run, some)
            seconds[name] += spent * (some is texts)
    print({name: f"{2 * len(texts) / spent:.0f} texts a CPU second" for name, spent in seconds.items()})
    print(f"least cosine {np.multiply(*vectors.values()).sum(axis=1).min():.4f}")


def cold(arguments) -> None:
    import onnxruntime
    from tokenizers import Tokenizer

    data = read_set(arguments.data, "sst2")
    rows, texts = random_ten(data, 0), data.X_test.text.tolist()[:200]
    model = data.estimator(embedding=arguments.encoder, n_jobs=1).fit(data.X.iloc[rows], data.y[rows])
    with tempfile.TemporaryDirectory() as name:
        model.save(path := Path(name, "m.thalweg"))
        (review := Path(name, "review.txt")).write_text(read_set(arguments.data, "imdb").X.text[0] + "\n")
        # A process's peak counts its parent's memory at the fork, so a small one starts the command.
        script = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{seconds:.2f} s, {used.ru_utime + used.ru_stime:.2f} CPU s, {used.ru_maxrss >> 10} MB")"""
        command = [sys.executable, "-c", script, sys.executable, "-m", "thalweg", "predict", path, review]
        for _ in range(3):
            subprocess.run(command, check=True, env=os.environ | {"HF_HOME": name, "HF_HUB_OFFLINE": "1"})
        model.export(graph := Path(name, "m.onnx"))
        print(f"model {path.stat().st_size / 1e6:.1f} MB, graph {graph.stat().st_size / 1e6:.1f} MB")
        tokenizer, options = Tokenizer.from_file(f"{name}/m.tokenizer.json"), onnxruntime.SessionOptions()
        tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        ids, parts = [tokenizer.encode(text).ids for text in texts], [text.encode() for text in texts]
        feed = {
            "text": np.frombuffer(b"".join(parts), np.uint8),
            "text_offsets": np.cumsum([0, *map(len, parts)]),
            "text_tokens": np.concatenate(ids),
            "text_token_offsets": np.cumsum([0, *map(len, ids)]),
        }
        options.intra_op_num_threads, expected = 1, model.predict_proba(texts)
        # Without its fused operators, the runtime rounds otherwise, as another processor would.
        for level in "ORT_ENABLE_ALL", "ORT_DISABLE_ALL":
            options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
            errors = abs(
                onnxruntime.InferenceSession(graph, options).run(["probabilities"], feed)[0] - expected
            )
            print(f"{level}: mean difference {errors.mean():.1e}, largest {errors.max():.1e}")


def pieces(arguments) -> None:
    """A linear model's cross-validated scores on the vectors of training reviews that are too long."""
    cut, data = replace(Pretrained.fetch(arguments.encoder), pieces=1), read_set(arguments.data, "imdb")
    order = np.random.default_rng(0).permutation(np.flatnonzero(data.X.text.str.len() > 2000))
    rows = [row for row in order[: 3 * arguments.rows] if cut.count_cut([data.X.text[row]])[0]][
        : arguments.rows
    ]
    for encoder in cut, replace(cut, pieces=4):
        x = encoder.embed(data.X.text[rows].tolist(), 1)
        x = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).sum())
        folds, scoring = RepeatedStratifiedKFold(n_repeats=4, random_state=0), ["accuracy", "neg_log_loss"]
        scores = cross_validate(LogisticRegression(C=10), x, data.y[rows], cv=folds, scoring=scoring)
        print(encoder.pieces, {name: round(scores[f"test_{name}"].mean(), 3) for name in scoring}, flush=True)


def setfit(encoder: str, texts: list[str], y: np.ndarray, seed: int):
    """With 20 pairs of each kind for a row, as in its paper, and the encoder's prompt."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    prompt, model = Pretrained.fetch(encoder).prompt, SetFitModel.from_pretrained(encoder, device="cpu")
    rows = Dataset.from_dict({"text": [prompt + text for text in texts], "label": y})
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        Trainer(model, TrainingArguments(folder, num_iterations=20, seed=seed, **quiet), rows).train()
    return lambda new: model.predict([prompt + text for text in new], as_numpy=True)


def model2vec(encoder: str, texts: list[str], y: np.ndarray, seed: int):
    """With a logistic regression on its vectors."""
    from model2vec import StaticModel

    model = StaticModel.from_pretrained(encoder, normalize=True)
    linear = LogisticRegression(C=10).fit(model.encode(texts), y)
    return lambda new: linear.predict(model.encode(new))


def few(arguments) -> None:
    fit, encoder = (
        (setfit, arguments.encoder) if arguments.what == "setfit" else (model2vec, arguments.static)
    )
    for name in arguments.sets:
        data = with_500_test_rows(read_set(arguments.data, name))
        classes, codes = np.unique(data.y, return_inverse=True)
        for seed in arguments.draws:
            rows = random_ten(data, seed)
            predict, training = timed(fit, encoder, data.X.text[rows].tolist(), codes[rows], seed)
            found, predicting = timed(predict, data.X_test.text.tolist())
            figures = f"{np.mean(classes[found] == data.y_test):.4f} in {training:.1f} CPU s"
            print(
                f"{name}  draw {seed}  {figures}  {len(found) / predicting:.0f} texts a CPU second",
                flush=True,
            )


def sizes(arguments) -> None:
    def closure(texts: list[str], found: set[str], extra: str = "") -> set[str]:
        for need in map(Requirement, texts):
            wanted = not need.marker or need.marker.evaluate({"extra": extra})
            if wanted and ((name := metadata.distribution(need.name).name) not in found or need.extras):
                found.add(name)
                for own in need.extras or [""]:
                    closure(metadata.requires(name) or [], found, own)
        return found

    base = closure(["thalweg"], set())
    for needs in ["onnxruntime", "tokenizers"], ["sentence-transformers"], ["setfit"], ["model2vec"]:
        files = (file.locate() for name in closure(needs, set()) - base for file in metadata.files(name))
        print(*needs, f"{sum(file.stat().st_size for file in files if file.exists()) / 1e6:.0f} MB")


def main() -> None:
    jobs = {"speed": speed, "cold": cold, "pieces": pieces, "setfit": few, "model2vec": few, "sizes": sizes}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("--encoder", default="intfloat/e5-small-v2")
    parser.add_argument("--static", default="minishlab/potion-base-8M", help="Model2Vec's encoder")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--sets", nargs="+", default=SETS[:4])
    parser.add_argument("--draws", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"
    jobs[arguments.what](arguments)


if __name__ == "__main__":
    main()
