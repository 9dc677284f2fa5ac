"""Checkpoints, from which a run goes on to the very weights that it would have reached unbroken.

Everything before the descents is a function of the data, the settings and the seed, so it is done again on
resuming, and only the descents are stored. The clock decides when to write, never what is computed.
"""

import json
import os
import time
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from thalweg._atomic import replacing
from thalweg._engines.interface import State
from thalweg._errors import InputError
from thalweg._training.calibration import Judgement
from thalweg._training.loop import Descent

FORMAT = 1
_ARRAY_FIELDS = ("states", "averages", "kept")
_STATE_ARRAYS = ("theta", "first", "second")


class Checkpoint:
    """Written every `interval` seconds, or less often if writing would take over a tenth of the time."""

    def __init__(self, path: str | os.PathLike[str], resume: bool, interval: float = 10.0) -> None:
        self.path, self.resume, self.interval = Path(path), resume, interval
        self.descents: dict[str, Descent] = {}
        self.identity: dict[str, Any] = {}
        self._due = time.monotonic() + interval

    def bind(self, identity: dict[str, Any]) -> bool:
        """Name the run by its data and settings. When resuming, load it; says whether there was one to load."""
        self.identity = json.loads(json.dumps(identity))
        if not (self.resume and self.path.exists()):
            return False
        stored, descents = self._read()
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
            self._due = time.monotonic() + min(
                max(self.interval, 10 * (time.monotonic() - started)), 60 * self.interval
            )

    def write(self) -> None:
        arrays, runs = {}, {}
        for name, descent in self.descents.items():
            runs[name] = {
                f.name: getattr(descent, f.name) for f in fields(descent) if f.name not in _ARRAY_FIELDS
            }
            runs[name]["states"] = [(state.seed, state.steps) for state in descent.states]
            parts = {part: [getattr(state, part) for state in descent.states] for part in _STATE_ARRAYS}
            for part, members in (parts | {"averages": descent.averages, "kept": descent.kept}).items():
                arrays |= {f"{name}/{part}/{member}": array for member, array in enumerate(members)}
        text = json.dumps({"format": FORMAT, "identity": self.identity, "runs": runs})
        with replacing(self.path) as scratch:
            try:
                save_file(arrays, scratch, {"thalweg_checkpoint": text, "checksum": _checksum(text, arrays)})
            except SafetensorError as error:
                raise OSError(f"{error}") from error

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _read(self) -> tuple[dict[str, Any], dict[str, Descent]]:
        try:
            with safe_open(self.path, "numpy") as file:
                metadata, names = file.metadata(), file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
            text = metadata["thalweg_checkpoint"]
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise InputError(f"{self.path} was written by a newer Thalweg. Upgrade to resume from it.")
            if metadata["checksum"] == _checksum(text, arrays):
                return stored["identity"], {
                    name: _descent(name, run, arrays) for name, run in stored["runs"].items()
                }
        except InputError:
            raise
        except (SafetensorError, KeyError, TypeError, ValueError):
            pass
        raise InputError(
            f"{self.path} is damaged, or is not a checkpoint. Leave out --resume to start afresh."
        )


def _descent(name: str, run: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Descent:
    def members(part: str) -> list[NDArray[Any]]:
        names = (f"{name}/{part}/{member}" for member in range(len(run["states"])))
        return [np.array(arrays[name]) for name in names if name in arrays]

    parts = zip(*map(members, _STATE_ARRAYS), run["states"], strict=True)
    states = [State(theta, first, second, *counts) for theta, first, second, counts in parts]
    restored = {"states": states, "best": run["best"] and Judgement(*run["best"])}
    return Descent(**(run | restored), averages=members("averages"), kept=members("kept"))


def _checksum(text: str, arrays: dict[str, NDArray[Any]]) -> str:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return f"{checksum:08x}"
