"""Checkpoints, from which a run goes on to the very weights that it would have reached unbroken.

Everything before the descents is a function of the data, the settings and the seed, so it is done again on
resuming, and only the descents are stored. The clock decides when to write, never what is computed.
"""

import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from thalweg import __version__
from thalweg._atomic import sweep
from thalweg._engines.interface import aligned_zeros
from thalweg._errors import InputError
from thalweg._model.container import Container
from thalweg._model.packing import Packer, Tensors, require
from thalweg._training.loop import Descent
from thalweg._training.options import MAX_PARAMETERS

CHECKPOINT_FILE = Container("checkpoint", {"format": 1}, "Leave out --resume to start afresh.")
_DESCENTS = dict[str, Descent]
_PIECE = 1 << 18


class Checkpoint:
    """Written every `interval` seconds, or less often if writing would take over a tenth of the time."""

    def __init__(self, path: str | os.PathLike[str], resume: bool, interval: float = 10.0) -> None:
        self.path, self.resume, self.interval = Path(path), resume, interval
        self.descents: dict[str, Descent] = {}
        self.identity: dict[str, Any] = {}
        self._due = time.monotonic() + interval

    def bind(self, identity: dict[str, Any]) -> bool:
        """Name the run by its data and settings. When resuming, load it; says whether there was one."""
        # Another release may choose another recipe, for which the stored weights would mean nothing.
        self.identity = json.loads(json.dumps(identity | {"Thalweg's version": __version__}))
        if not (self.resume and self.path.exists()):
            return False
        stored, descents = read_checkpoint(self.path)
        changed = [name for name, value in self.identity.items() if stored.get(name) != value]
        if changed:
            raise InputError(
                f"Cannot resume from {self.path}, because this has changed since it was written: "
                f"{', '.join(changed)}. Put that back, or leave out --resume to start afresh."
            )
        self.descents = descents
        return True

    def write_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._due:
            self.write()
            ended = time.monotonic()
            self._due = ended + min(max(self.interval, 10 * (ended - started)), 60 * self.interval)

    def write(self) -> None:
        packer = Packer()
        document = {"identity": self.identity, "descents": packer.pack(self.descents, _DESCENTS, "descents")}
        document["vectors"] = {name: [len(v), v.dtype.name] for name, v in packer.tensors.items()}
        CHECKPOINT_FILE.write(self.path, document, _pieces(packer.tensors))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        sweep(self.path)


def read_checkpoint(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Descent]]:
    """The run's identity, and the descent of each stage that it had begun."""
    with CHECKPOINT_FILE.reading(path) as (document, pieces):
        plain = Packer()
        identity = plain.unpack(document.get("identity"), dict[str, Any], "identity")
        vectors = _joined(plain.unpack(document.get("vectors"), dict[str, list[Any]], "vectors"), pieces)
        descents = Packer(tensors=vectors).unpack(document.get("descents"), _DESCENTS, "descents")
        for stage, descent in descents.items():
            require(_is_sound(descent), f"descents.{stage}")
    return identity, descents


def _pieces(vectors: Tensors) -> Tensors:
    """The stretches that are not all zeros. For text, that leaves out most of the optimizer's sums."""
    return {
        f"{name}@{start}": vector[start : start + _PIECE]
        for name, vector in vectors.items()
        for start in range(0, len(vector), _PIECE)
        if vector[start : start + _PIECE].view(np.uint32).any()
    }


def _joined(layout: dict[str, list[Any]], pieces: Tensors) -> Tensors:
    vectors = {}
    for name, described in layout.items():
        require(len(described) == 2, name)
        size, dtype = described
        require(type(size) is int and 0 < size <= MAX_PARAMETERS and dtype in ("float32", "float64"), name)
        vectors[name] = aligned_zeros(size, dtype)
        for start in range(0, size, _PIECE):
            stretch = vectors[name][start : start + _PIECE]
            if (piece := pieces.get(f"{name}@{start}")) is not None:
                require((piece.shape, piece.dtype) == (stretch.shape, stretch.dtype), name)
                stretch[:] = piece
    return vectors


def _is_sound(descent: Descent) -> bool:
    """The engine checks that the states fit its network, so the rest need only fit the states."""
    states = descent.states
    vectors = [vector for state in states for vector in (state.theta, state.first, state.second)]
    return (
        len({(vector.shape, vector.dtype) for vector in (*vectors, *descent.averages, *descent.kept)}) == 1
        and {len(descent.averages), len(descent.kept)} <= {0, len(states)}
        and all(0 <= count < 2**62 for state in states for count in (state.seed, state.steps))
        and all(len(entries) == descent.epoch for entries in descent.history.values())
        and min(descent.leg, descent.averaged) >= 0
    )
