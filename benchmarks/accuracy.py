"""Defaults against the peers' best scores on every set, with calibration and ROC AUC.

python benchmarks/accuracy.py DATA [SET ...] [--seeds 3] [--effort thorough] [--tuning]
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sets import Set, for_trees, peers, read_set
from sklearn.metrics import roc_auc_score

TEXTS = ["Title", "Review Text"]
RANKED = ("adult", "bank", "telco", "flights")


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over 15 bins of equal width."""
    bins = np.minimum((confidence * 15).astype(int), 14)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def measure(data: Set, seed: int, effort: str) -> dict[str, float]:
    started = time.perf_counter()
    model = data.estimator(random_state=seed, effort=effort).fit(data.X, data.y)
    found = {"seconds": time.perf_counter() - started, "score": data.score(model)}
    if data.metric == "accuracy":
        probabilities = model.predict_proba(data.X_test)
        if len(probabilities) >= 1000:
            right = model.classes_[probabilities.argmax(axis=1)] == data.y_test
            found["ece"] = calibration_error(probabilities.max(axis=1), right)
        if data.name in RANKED:
            found["auc"] = roc_auc_score(data.y_test == model.classes_[1], probabilities[:, 1])
    return found


def lightgbm_auc(data: Set) -> float:
    """Defaults, with native categories."""
    from lightgbm import LGBMClassifier

    X, X_test = for_trees(data.X, data.X_test)
    model = LGBMClassifier(verbose=-1).fit(X, data.y)
    return roc_auc_score(data.y_test == model.classes_[1], model.predict_proba(X_test)[:, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="auto")
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of each training file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    scores, rows, seeds = peers(arguments.folder), [], range(arguments.seeds)
    print("| Set | Metric | Thalweg | Best peer | Gap | ECE | AUC (LightGBM) | Fit, s |\n" + "|---" * 8 + "|")
    for name in arguments.sets or scores.set.unique():
        data = read_set(arguments.folder, name, arguments.tuning)
        if not rows:  # loads the kernels
            data.estimator().fit(data.X[::10], data.y[::10])
        row = pd.DataFrame([measure(data, seed, arguments.effort) for seed in seeds]).mean().to_dict()
        best = scores.loc[scores[scores.set == name].score.idxmax()]
        # The peers' scores are of the test files.
        row |= {
            "gap": np.nan if arguments.tuning else 100 * (row["score"] - best.score),
            "text": data.is_text,
        }
        if "auc" in row:
            row["lightgbm"] = lightgbm_auc(data)
        rows.append(row)
        ece = f"{row['ece']:.3f}" if "ece" in row else ""
        auc = f"{row['auc']:.4f} ({row['lightgbm']:.4f})" if "auc" in row else ""
        cells = (
            name,
            data.metric,
            f"{row['score']:.4f}",
            f"{best.score:.4f} {best.peer}",
            f"{row['gap']:+.2f}",
        )
        print("|", " | ".join([*cells, ece, auc, f"{row['seconds']:.2f}"]), "|", flush=True)
        if name == "clothing":
            parts = {"text": TEXTS, "other": [column for column in data.X if column not in TEXTS]}
            for part, columns in parts.items():
                alone = replace(data, X=data.X[columns], X_test=data.X_test[columns])
                score = np.mean([measure(alone, seed, arguments.effort)["score"] for seed in seeds])
                print(f"| clothing, {part} columns alone | accuracy | {score:.4f} |" + " |" * 5)
    table = pd.DataFrame(rows).reindex(columns=["text", "gap", "seconds", "ece", "auc", "lightgbm"])
    for is_text, group in table.groupby("text"):
        kind, gaps = "Text" if is_text else "Tables", group.gap
        print(f"{kind}: mean gap {gaps.mean():+.2f}, worst {gaps.min():+.2f}, {group.seconds.sum():.1f} s")
    means = table[["ece", "auc", "lightgbm"]].mean()
    print(f"Mean ECE {means.ece:.3f}; mean AUC {means.auc:.4f}, LightGBM's {means.lightgbm:.4f}")


if __name__ == "__main__":
    main()
