"""The stored trees of earlier formats, rewritten as today's."""

from typing import Any

from thalweg._model.io.packing import Unsound

_ENCODER_KEYS = {
    "blocks": "encoders",
    "height": "scale",
    "heights": "bin_scales",
    "exact_height": "exact_scale",
}
_OUTPUT_ACTIVATIONS = {"multiclass": "softmax", "regression": "linear"}


def migrated(model: Any, version: int) -> Any:
    """A model's tree in today's format. `version` is the format that it was written in."""
    try:
        for step in (_from_format_1, _from_format_2)[version - 1 :]:
            step(model)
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
    encoder_from_format_2(model["encoder"])


def encoder_from_format_2(encoder: Any) -> None:
    """Sets what keeps an older encoder's inputs as they were. Checkpoints hold encoders too."""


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
