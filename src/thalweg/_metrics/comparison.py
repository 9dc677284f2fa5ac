"""Testing two models on the same rows. Pairing cancels the luck of the rows, which both models share."""

import math
from typing import Any

import numpy as np

from thalweg._errors import InputError
from thalweg._metrics.evaluation import Evaluation
from thalweg._metrics.intervals import Estimate, Floats
from thalweg._targets.labels import Labels


def check_comparable(first: Labels, second: Labels) -> None:
    kinds = {"regression": "a number", "multilabel": "several labels a row"}
    one, other = (
        f"{own.outputs} numbers"
        if own.task == "regression" and own.outputs > 1
        else kinds.get(own.task, "a class")
        for own in (first, second)
    )
    if one != other:
        raise InputError(f"The first model predicts {one}, and the second {other}. Give two of one kind.")


def compare(first: Evaluation, second: Evaluation) -> dict[str, Any]:
    """Each figure's change from the first model to the second, on the same rows in the same order.

    The main score's test decides which is `better`: "first", "second", or None if the rows cannot tell.
    """
    results, weight = [first.result(), second.result()], first.weight
    metric, (before, _), (after, _) = results[0]["metric"], first.scores, second.scores
    figures = {name: _change(before[name], after[name], weight) for name in before}
    losses = {(result["loss_name"], result.get("quantile")) for result in results}
    if len(losses) == 1 and results[0]["loss_name"] in ("absolute_error", "poisson", "quantile"):
        metric = "loss"  # R² would favour the one that is nearer the mean, which neither aims at
    else:
        del figures["loss"]
    main, counts = figures[metric], {}
    if first.model.labels.task != "regression":
        gains = after[metric].influence - before[metric].influence  # type: ignore[operator]
        only = [int((gains[weight > 0] == sign).sum()) for sign in (-1, 1)]
        counts = {"only_first_right": only[0], "only_second_right": only[1]}
        if not np.ptp(weight[weight > 0]):
            from scipy.special import bdtr

            # McNemar's exact test: were the models equally good, each such row would be a coin's toss.
            main["p_value"] = min(1.0, 2 * float(bdtr(min(only), sum(only), 0.5)))
    clear = main["p_value"] is not None and main["p_value"] < 0.05
    return {
        "rows": len(weight),
        "weighted": first.weighted,
        "metric": metric,
        **main,
        "better": ("second" if (main["difference"] > 0) != (metric == "loss") else "first")
        if clear
        else None,
        **counts,
        "figures": figures,
    }


def _change(first: Estimate, second: Estimate, weight: Floats) -> dict[str, Any]:
    change = Estimate(
        None if first.value is None or second.value is None else second.value - first.value,
        None if first.influence is None or second.influence is None else second.influence - first.influence,
    )
    p_value = None
    if change.value is not None and (error := change.error(weight)) is not None:
        p_value = math.erfc(abs(change.value) / error / math.sqrt(2)) if error else float(not change.value)
    return {
        "first": first.value,
        "second": second.value,
        "difference": change.value,
        "interval": change.interval(weight),
        "p_value": p_value,
    }
