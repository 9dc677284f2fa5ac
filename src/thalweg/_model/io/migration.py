"""The stored trees of earlier formats, rewritten as today's."""

from itertools import pairwise
from typing import Any

import numpy as np

from thalweg._model.io.packing import Unsound, from_tree
from thalweg._targets.scale import TargetScale

_ENCODER_KEYS = {
    "blocks": "encoders",
    "height": "scale",
    "heights": "bin_scales",
    "exact_height": "exact_scale",
}
_WIDE = 256  # units
_OUTPUT_ACTIVATIONS = {"multiclass": "softmax", "regression": "linear"}


def migrated(model: Any, version: int) -> Any:
    """A model's tree in today's format. `version` is the format that it was written in."""
    try:
        for step in (_from_format_1, _from_format_2)[version - 1 :]:
            step(model)
    except Unsound:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise Unsound("a field is missing or invalid") from None
    return model


def _from_format_1(model: Any) -> None:
    """Format 1 had other names in its encoder, one loss for each task, and loose `records`."""
    task, summary, records = model["labels"]["task"], model["summary"], model.pop("records", {})
    model["encoder"] = encoder_from_format_1(model["encoder"])
    model["recipe"] |= {
        "loss": "squared_error" if task == "regression" else "cross_entropy",
        "output_activation": _OUTPUT_ACTIVATIONS.get(task, "sigmoid"),
    }
    if race := summary.pop("race"):
        summary["rate_search"] = race | {"trials": race["laps"]}
    if "final_limit" in records:
        summary["final_limit"] = records["final_limit"].item()
    if surface := _under("surface/", records):
        model["surface"] = surface | {name: surface[name].item() for name in ("share", "rows")}
    if counts := _under("tally/", records):
        shape = [len(counts["side_totals"]), len(counts["totals"])]
        parts = [counts.pop(name) for name in ("data", "indices", "indptr")]
        model["counts"] = counts | {"together": {"shape": shape, "parts": parts}}


def _from_format_2(model: Any) -> None:
    way = model["recipe"].get("reasons", {}).get("validation_fraction", "")  # its only record of the split
    held_out = (
        "groups" if way.startswith("whole groups") else "time" if way.startswith("the latest") else "auto"
    )
    model["seen"] = {"held_out": held_out, "filter": {"rows": model["summary"]["rows"]}}
    model["ensemble"] = _ensemble_from_format_2(model)


def _ensemble_from_format_2(model: Any) -> Any:
    """Format 2 had one merged network. Gates, a linear path and a temperature stay multiplied into it."""
    weights, biases, scale = model["weights"], model["biases"], model["summary"].get("scale")
    output_activation = model["recipe"]["output_activation"]
    if scale:
        scale = scale | {name: np.array(scale[name], np.float64) for name in ("centre", "spread")}
        known = from_tree(scale, TargetScale)
        model["summary"]["loss_unit"] = known.loss_unit(model["recipe"]["loss"])
        if known.floor or known.log:
            del weights[-1], biases[-1]
        with np.errstate(all="ignore"):
            factor, shift = known.on_logits(output_activation)
            own = slice(len(shift))  # of a log scale's units, the first has the trained weights
            weights[-1], biases[-1] = weights[-1][:, own] / factor, (biases[-1][own] - shift) / factor
    members = [{"weights": weights[1:], "biases": biases}]
    if len(weights) == 3 and len(blocks := _diagonal_blocks(weights[1])) > 1:
        members = [
            {
                "weights": [weights[1][own, own].copy(), weights[2][own]],
                "biases": [biases[0][own], biases[1][own], biases[2] * (own.start == 0)],
            }
            for own in blocks
        ]
    activations = {"activation": model["activation"], "output_activation": output_activation}
    return activations | {"input_weights": weights[0], "members": members, "scale": scale}


def _diagonal_blocks(weights: Any) -> list[slice]:
    """The members of a wide, square layer, which are far quicker apart."""
    size = len(weights)
    if weights.shape != (size, size) or size < _WIDE:
        return []
    linked = (weights != 0) | (weights.T != 0) | np.eye(size, dtype=bool)
    reach = np.maximum.accumulate(size - linked[:, ::-1].argmax(axis=1))
    return [slice(*ends) for ends in pairwise([0, *reach[reach == np.arange(1, size + 1)].tolist()])]


def encoder_from_format_1(tree: Any) -> Any:
    if isinstance(tree, list):
        return [encoder_from_format_1(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "longest" in tree:
        return [tree["words"], tree["shortest"], tree["longest"]]
    return {_ENCODER_KEYS.get(key, key): encoder_from_format_1(item) for key, item in tree.items()}


def _under(prefix: str, records: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in records.items() if name.startswith(prefix)}
