"""A checkpoint's file, which docs/model-file.md describes."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._engines.interface import aligned_zeros
from thalweg._features.encoder import Encoder
from thalweg._model.io.container import Container
from thalweg._model.io.file import KINDS
from thalweg._model.io.packing import Tensors, Unsound, attach, detach, from_tree, require, to_tree
from thalweg._model.io.soundness import check_encoder, check_recipe
from thalweg._model.recipe import Recipe, Size
from thalweg._targets.encoded import TargetScale
from thalweg._training.config.options import MAX_PARAMETERS
from thalweg._training.optimize.loop import TrainState

CHECKPOINT_FILE = Container("checkpoint", {"format": 3}, "Leave out --resume to start afresh.")
_PIECE = 1 << 18


@dataclass(frozen=True, eq=False)
class SavedStage:
    """Format 1 stored nothing after the `digest` of the encoded rows."""

    state: TrainState
    digest: str
    recipe: Recipe | None = None
    encoder: Encoder | None = None
    validation: NDArray[np.bool_] | None = None
    scale: TargetScale | None = None


@dataclass(frozen=True)
class SavedRun:
    settings: dict[str, str]
    stages: dict[str, SavedStage]
    format: int = 3
    checksum: int | None = None  # of all the rows, if they were not in memory


def write_checkpoint(run: SavedRun, path: str | os.PathLike[str]) -> None:
    tensors = Tensors()
    document = detach(to_tree(run, KINDS), tensors)
    vectors = {name: tensors.pop(name) for name in list(tensors) if ".state." in name}
    document["vectors"] = {name: [len(vector), vector.dtype.name] for name, vector in vectors.items()}
    CHECKPOINT_FILE.write(path, document, tensors | _pieces(vectors))


def read_checkpoint(path: str | os.PathLike[str]) -> SavedRun:
    with CHECKPOINT_FILE.reading(path) as (document, tensors):
        layout = from_tree(document.get("vectors"), dict[str, tuple[Size, str]])
        tree = attach(document, tensors | _joined(layout, tensors))
        run = from_tree(_migrated(tree), SavedRun, KINDS)
        for name, stage in run.stages.items():
            require(_is_sound(stage.state), f"stages.{name}")
            if stage.encoder:
                check_encoder(stage.encoder)
            if stage.recipe:
                check_recipe(stage.recipe)
    return run


def _migrated(tree: Any) -> Any:
    try:
        return _from_format_1(tree) if tree["format"] == 1 else tree
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise Unsound("a field is missing or invalid") from None


def _from_format_1(tree: Any) -> Any:
    identity, stages = tree["identity"], {}
    for name, state in tree["descents"].items():
        best = state["best"] and state["best"] | {"inverse_temperature": state["best"]["sharpness"]}
        state |= {"members": state["states"], "chunk": state["leg"], "best": best}
        stages[name] = {"state": state, "digest": identity["the data"]}
    settings = {name: value for name, value in identity.items() if name.isidentifier() and value != "None"}
    return {"settings": settings, "stages": stages, "format": 1}


def _pieces(vectors: Tensors) -> Tensors:
    """The stretches that are not all zeros. For text, that leaves out most of the optimizer's sums."""
    return {
        f"{name}@{start}": vector[start : start + _PIECE]
        for name, vector in vectors.items()
        for start in range(0, len(vector), _PIECE)
        if vector[start : start + _PIECE].view(np.uint32).any()
    }


def _joined(layout: dict[str, tuple[int, str]], pieces: Tensors) -> Tensors:
    vectors = {}
    for name, (size, dtype) in layout.items():
        require(size <= MAX_PARAMETERS and dtype in ("float32", "float64"), name)
        vectors[name] = aligned_zeros(size, dtype)
        for start in range(0, size, _PIECE):
            stretch = vectors[name][start : start + _PIECE]
            if (piece := pieces.get(f"{name}@{start}")) is not None:
                require((piece.shape, piece.dtype) == (stretch.shape, stretch.dtype), name)
                stretch[:] = piece
    return vectors


def _is_sound(state: TrainState) -> bool:
    """The engine checks that the members fit its network, so the rest need only fit the members."""
    members = state.members
    vectors = [vector for member in members for vector in (member.theta, member.first, member.second)]
    return (
        len({(vector.shape, vector.dtype) for vector in (*vectors, *state.averages, *state.kept)}) == 1
        and {len(state.averages), len(state.kept)} <= {0, len(members)}
        and all(0 <= count < 2**62 for member in members for count in (member.seed, member.steps))
        and all(len(entries) == state.epoch for entries in vars(state.history).values())
        and min(state.chunk, state.averaged) >= 0
    )
