"""Whether scores and promises hold on new rows, with the share answered and the widths beside each.

python benchmarks/trust.py DATA [--tables TABLES] [--seeds 20] [--only precision groups series ...]

The parts from `precision` to `slices` make up their rows. `rare` and `hotel` read TABLES, and the rest DATA.
"""

import argparse
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sets import read_rows, read_set
from sklearn.metrics import roc_auc_score

import thalweg

# The sets whose test file is a random fifth of the rows.
RANDOM = (
    "mr",
    "sms_spam",
    "waimai",
    "bank",
    "telco",
    "titanic",
    "clothing",
    "california",
    "bike",
    "wine_quality",
)
SMALL = {"hidden": (32,)}  # for the simulations that train hundreds of networks


def fitted(data, **parameters):
    return data.estimator(random_state=0, **parameters).fit(data.X, data.y)


def for_mapie(data, rows) -> SimpleNamespace:
    """A model of these rows, less `n_features_in_`: MAPIE would try it on zeros, and 0 is no date."""
    model = data.estimator(random_state=0).fit(data.X[rows], data.y[rows])
    return SimpleNamespace(fit=model.fit, predict=model.predict, is_fitted=True)


def rule(folder: Path) -> None:
    data = read_set(folder, "banking77")
    model = fitted(data, precision=0.95)
    decided = model.decide(data.X_test)
    answered = np.array([label is not None for label in decided])
    foreign = np.mean([label is not None for label in model.decide(read_set(folder, "trec6").X_test)])
    right = np.mean((decided == data.y_test)[answered])
    print(f"banking77 at 0.95: answered {answered.mean():.1%} ({model.rule_['answered']:.1%} foreseen)")
    print(f"right {right:.1%}; of trec6's questions it answers {foreign:.1%}")


def intervals(folder: Path) -> None:
    from mapie.regression import SplitConformalRegressor

    for name in ("california", "bike"):
        data = read_set(folder, name)
        model, held = fitted(data), np.random.default_rng(0).random(len(data.y)) < 0.1
        inner = for_mapie(data, ~held)
        peer = SplitConformalRegressor(inner, confidence_level=0.9).conformalize(data.X[held], data.y[held])
        fifths = np.array_split(np.argsort(model.predict(data.X_test)), 5)
        both = {
            "Thalweg": model.predict_interval(data.X_test),
            "MAPIE": peer.predict_interval(data.X_test)[1][..., 0],
        }
        for who, bounds in both.items():
            covered = (bounds[:, 0] <= data.y_test) & (data.y_test <= bounds[:, 1])
            worst = min(covered[fifth].mean() for fifth in fifths)
            print(
                f"{name}, {who}: covered {covered.mean():.1%}, worst fifth {worst:.1%},",
                f"width {np.diff(bounds).mean():,.1f}",
            )


def sets(folder: Path) -> None:
    from mapie.classification import SplitConformalClassifier

    for name in ("telco", "mr", "tweet_emotion"):
        data = read_set(folder, name)
        model, held = fitted(data), np.random.default_rng(0).random(len(data.y)) < 0.1
        inner = data.estimator(random_state=0).fit(data.X[~held], data.y[~held])
        peer = SplitConformalClassifier(inner, confidence_level=0.9).conformalize(data.X[held], data.y[held])
        theirs = [list(inner.classes_[row]) for row in peer.predict_set(data.X_test)[1][..., 0]]
        for who, own in {"Thalweg": model.predict_set(data.X_test), "MAPIE": theirs}.items():
            covered = np.mean([label in labels for label, labels in zip(data.y_test, own, strict=True)])
            print(f"{name}, {who}: covered {covered:.1%}, {np.mean(list(map(len, own))):.2f} labels a set")


def novelty(folder: Path) -> None:
    for name, foreign in (("banking77", read_set(folder, "trec6").X_test), ("letter", None)):
        data = read_set(folder, name)
        withheld = np.unique(data.y)[::11]
        known, new = ~np.isin(data.y, withheld), np.isin(data.y_test, withheld)
        model = data.estimator(random_state=0).fit(data.X[known], data.y[known])
        for signal, score in (
            ("novelty", model.novelty),
            ("top probability", lambda X, m=model: -m.predict_proba(X).max(1)),
        ):
            usual = score(data.X_test[~new])
            for what, X in (("withheld classes", data.X_test[new]), ("trec6", foreign)):
                if X is not None:
                    auc = roc_auc_score([0] * len(usual) + [1] * len(X), np.concatenate([usual, score(X)]))
                    print(f"{name} against {what}, by {signal}: ROC AUC {auc:.3f}")


def drift(folder: Path) -> None:
    alarms = files = 0
    for name in RANDOM:
        data = read_set(folder, name)
        model, X = fitted(data), data.X_test
        for rows in (
            X,
            X[:20],
            *(X.sample(count, random_state=seed) for seed in range(10) for count in (20, 150)),
        ):
            found = model.drift(rows)
            alarms, files = alarms + bool(found), files + 1
            print(*(f"{name}, {len(rows)} rows: {own['message']}\n" for own in found), end="")
        if name == "telco":
            cents, blank = X.assign(MonthlyCharges=100 * X.MonthlyCharges), X.assign(tenure=np.nan)
            for broken in (cents, X.replace("Month-to-month", "Monthly"), blank):
                print("telco, broken:", model.drift(broken)[0]["message"])
    print(f"{alarms} false alarms in {files} files")


def folds(folder: Path) -> None:
    for name in ("mr", "telco", "banking77"):
        data, seconds = read_set(folder, name), []
        model = data.estimator(random_state=0).fit(data.X[:200], data.y[:200])
        for work in (model.fit, lambda X, y, m=model: thalweg.cross_validate(m, X, y)):
            start = time.process_time()
            work(data.X, data.y)
            seconds.append(time.process_time() - start)
        print(f"{name}: five folds take {seconds[1] / seconds[0]:.1f} times a fit's CPU time")
        if name == "mr":
            shuffled = thalweg.cross_validate(model, data.X, np.random.default_rng(0).permutation(data.y))
            print(f"{name} with shuffled labels: {np.mean(shuffled.scores):.1%}")


def grouped(groups: int, seed: int, alike: bool = True, sizes: tuple[int, int] = (10, 26)):
    """Rows with a class, a number and a group. Alike rows share most of their inputs, and their luck."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), random.integers(*sizes, groups))
    own = group if alike else np.arange(len(group))
    X = random.normal(size=(len(group), 5))[own] + 0.2 * random.normal(size=(len(group), 5))
    signal, luck = X @ [4, -3, 2, 0, 0], random.logistic(size=len(group))[own]
    return pd.DataFrame(X, columns=list("abcde")), signal + luck > 0, signal + luck, group


def precision(seeds: int) -> None:
    cases = {
        "independent rows, hidden=()": (100, False, {"hidden": ()}),
        "independent rows": (100, False, SMALL),
        "100 groups": (100, True, SMALL),
        "300 groups": (300, True, SMALL),
    }
    for name, (count, alike, parameters) in cases.items():
        (new, truth, _, _), broken, shares = grouped(20_000, 10**6, alike, (2, 3)), 0, []
        for seed in range(seeds):
            X, y, _, group = grouped(count, seed, alike)
            model = thalweg.Classifier(precision=0.95, random_state=seed, **parameters)
            rule = model.fit(X, y, groups=group if alike else None).evaluate(new, truth)["rule"]
            broken, shares = broken + ((rule["right"] or 1) < 0.95), [*shares, rule["answered"]]
        print(
            f"{name}: broken for {broken} of {seeds}, answered {np.mean(shares):.0%},",
            f"nothing for {shares.count(0)}",
        )


def groups(seeds: int) -> None:
    (new, truth, amounts, _), held, widths, covered = grouped(10_000, 10**6, sizes=(2, 3)), [], [], []
    for seed in range(seeds):
        X, y, amount, group = grouped(100, seed)
        model = thalweg.Classifier(random_state=seed, **SMALL).fit(X, y, groups=group)
        accuracy, fresh = model.score(new, truth), [grouped(100, 1000 * seed + k + 100) for k in range(10)]
        results = [[model.evaluate(X, y, groups=own) for own in (None, group)] for X, y, _, group in fresh]
        ends = np.array([[own["interval"] for own in pair] for pair in results])
        alarms = [bool(model.drift(X)) for X, *_ in fresh]
        held.append(
            [*((ends[..., 0] <= accuracy) & (accuracy <= ends[..., 1])).mean(axis=0), np.mean(alarms)]
        )
        widths.append(np.diff(ends).mean(axis=0)[:, 0])
        own = (
            thalweg.Regressor(random_state=seed, **SMALL).fit(X, amount, groups=group).evaluate(new, amounts)
        )
        covered.append([own["promises"]["coverage"][key] for key in ("measured", "size")])
    (rows, whole, alarms), widths, covered = (np.mean(own, axis=0) for own in (held, widths, covered))
    print(f"95% intervals of the accuracy hold it {whole:.0%} of the time, {widths[1]:.1%} wide;")
    print(f"counting rows, {rows:.0%} of the time, {widths[0]:.1%} wide")
    print(f"drift raises an alarm for {alarms * seeds * 10:.0f} of {seeds * 10} fresh draws")
    print(f"90% intervals cover {covered[0]:.1%}, {covered[1]:.1f} wide, where the noise needs 5.9")


def series(seeds: int) -> None:
    days = np.arange(820)
    shapes = {
        "level": 0 * days,
        "rising": 0.3 * days,
        "rising with a season": 0.3 * days + 25 * np.sin(days * 2 * np.pi / 365),
        "growing": 100 * np.exp(days / 400),
        "a random walk": None,
    }
    for name, shape in shapes.items():
        found = []
        for seed in range(seeds // 4):
            random = np.random.default_rng(seed)
            X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=820), "x": random.normal(size=820)})
            level = np.cumsum(random.normal(size=820)) if shape is None else shape
            y = 100 + level + 8 * X.x + 5 * random.normal(size=820)
            model = thalweg.Regressor(random_state=seed).fit(X[:730], y[:730], time="day")
            own = model.evaluate(X[730:], y[730:])["promises"]["coverage"]
            found.append([own["measured"], own["size"], bool(model.drift(X[:730]) + model.drift(X[730:]))])
        (covered, width, alarms), worst = np.mean(found, axis=0), np.min(found, axis=0)[0]
        print(
            f"{name}: covered {covered:.0%}, at worst {worst:.0%}, {width:.0f} wide, drift for {alarms:.0%}"
        )
    x = np.random.default_rng(0).uniform(0, 100, (1000, 1))
    model = thalweg.Regressor(random_state=0).fit(x, 3 * x[:, 0])
    print(
        "y = 3x at 50 and at 200:",
        model.predict([[50], [200]]).round(),
        model.predict_interval([[50], [200]]).round(),
    )


def slices(seeds: int) -> None:
    X, y, _, _ = grouped(100, 0, alike=False)
    model = thalweg.Classifier(random_state=0, **SMALL).fit(X, y)
    for name, alike, spoiled in (("rows", False, 0), ("groups", True, 0), ("one worse region", False, 0.15)):
        marked = []
        for seed in range(1, 10 * seeds + 1):
            (X, y, _, group), random = grouped(200, seed, alike), np.random.default_rng([seed, 1])
            region = random.integers(10, size=200)[group]
            y = y ^ ((region == 0) & (random.random(len(y)) < spoiled))
            found = model.evaluate(X, y, groups=group if alike else None, by={"region": region})["by"][
                "region"
            ]
            marked.append([found["0"]["worse"], any(own["worse"] for own in found.values())])
        first, some = np.mean(marked, axis=0)
        print(f"{name}: some region is marked in {some:.1%} of {10 * seeds} draws, the first in {first:.1%}")


def quarters(name: str, folder: Path, date: str, starts: list[str]) -> None:
    """Each quarter is predicted from all the rows before it."""
    X = pd.concat(X.assign(y=y) for X, y in (read_rows(folder / name, part) for part in ("train", "test")))
    y = (X := X.sort_values(date, kind="stable")).pop("y")
    for start in starts:
        past, following = X[date] < start, X[date].between(start, str(pd.Period(start) + 3))
        model = thalweg.Regressor(random_state=0).fit(X[past], y[past], time=date)
        own = model.evaluate(X[following], y[following])["promises"]["coverage"]
        print(
            f"{name}, the quarter from {start}: covered {own['measured']:.0%}, {own['size']:.0f} wide,",
            f"where the mean is {y[following].mean():.0f}",
        )


def quarter(folder: Path) -> None:
    quarters("bike", folder, "dteday", ["2012-01", "2012-04", "2012-07", "2012-10"])


def hotel(folder: Path) -> None:
    quarters("hotel_rates", folder, "arrival_date", ["2017-01", "2017-04", "2017-07"])


def rare(folder: Path) -> None:
    for name in ("caravan", "taxi"):
        (X, y), (new, truth) = (read_rows(folder / name, part) for part in ("train", "test"))
        result = thalweg.Classifier(random_state=0).fit(X, y).evaluate(new, truth)
        each = ", ".join(f"{own['covered']:.0%} of {own['rows']:,}" for own in result["per_class"])
        print(f"{name}: sets hold {each}, with {result['promises']['coverage']['size']:.2f} labels")


def classes(folder: Path) -> None:
    data = read_set(folder, "banking77")
    withheld = np.unique(data.y)[::11]
    known, new = ~np.isin(data.y, withheld), np.isin(data.y_test, withheld)
    model = data.estimator(random_state=0).fit(data.X[known], data.y[known])
    for count in (150, 0):
        draws = (
            pd.concat(
                [
                    data.X_test[new].sample(count, random_state=k),
                    data.X_test[~new].sample(900 - count, random_state=k),
                ]
            )
            for k in range(20)
        )
        print(
            f"{count} of 900 texts of new classes: drift in {sum(bool(model.drift(X)) for X in draws)} of 20"
        )


def main() -> None:
    made_up = precision, groups, series, slices
    real = rule, intervals, sets, rare, quarter, hotel, novelty, drift, classes, folds
    parts = {part.__name__: part for part in (*made_up, *real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in map(parts.get, arguments.only):
        folder = arguments.tables if part in (rare, hotel) else arguments.data
        if given := arguments.seeds if part in made_up else folder:
            part(given)


if __name__ == "__main__":
    main()
