"""What model files and checkpoints share: one safetensors file with a JSON document and a checksum."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from thalweg._atomic import replacing
from thalweg._errors import InputError
from thalweg._model.io.packing import Tensors, Unsound, require

_CHECKSUM = "checksum"
_MOST_HEADER_BYTES = 100_000_000  # that safetensors will read


@dataclass(frozen=True)
class Container:
    """One kind of file. `versions` are the newest that this release knows, and `cure` is for a bad file."""

    noun: str
    versions: dict[str, int]
    cure: str

    @property
    def key(self) -> str:
        """The one entry of the metadata."""
        return f"thalweg.{self.noun}"

    def write(self, path: str | os.PathLike[str], document: dict[str, Any], tensors: Tensors) -> None:
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines(self.parts(document, tensors))

    def parts(self, document: dict[str, Any], tensors: Tensors) -> list[bytes | memoryview]:
        """The file's bytes."""
        text = json.dumps(self.versions | document, separators=(",", ":"), default=np.generic.item)
        sealed = tensors | {_CHECKSUM: np.array([checksum(text, tensors)], np.uint32)}
        return _as_safetensors({self.key: text}, sealed)

    @contextmanager
    def reading(self, path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Tensors]]:
        """Yield the document and the tensors. If the block finds them `Unsound`, the file is refused too."""
        try:
            yield self._read(Path(path))
        except Unsound as error:
            raise InputError(f"{path} is damaged: {error}. {self.cure}") from None

    def _read(self, path: Path) -> tuple[dict[str, Any], Tensors]:
        foreign = InputError(f"{path} is not a Thalweg {self.noun}. {self.cure}")
        if path.exists() and not path.is_file():
            raise foreign
        with path.open("rb") as file:
            ours = self.key.encode() in file.read(64)
        try:
            with safe_open(path, "numpy") as opened:
                if (text := (opened.metadata() or {}).get(self.key)) is None:
                    raise foreign
                document = json.loads(text)
                self.check_versions(path, document)
                tensors = {name: opened.get_tensor(name) for name in opened.offset_keys()}
        except (InputError, Unsound):
            raise
        except (SafetensorError, ValueError, TypeError, AttributeError, RecursionError):
            if not ours:
                raise foreign from None
            raise Unsound("it was cut short or altered") from None
        if tensors.pop(_CHECKSUM, np.empty(0)).tolist() != [checksum(text, tensors)]:
            raise Unsound("its checksum does not match")
        return document, tensors

    def check_versions(self, path: Path | str, document: dict[str, Any]) -> None:
        for name, known in self.versions.items():
            version = document.get(name)
            require(type(version) is int and version >= 1, name)
            if document[name] > known:
                raise InputError(
                    f"{path} was written by a newer Thalweg: its {name} is {version}, and this release "
                    f"reads up to {known}. Upgrade Thalweg to open it."
                )


def checksum(text: str, tensors: Tensors) -> int:
    """CRC-32 of the document, and then of each tensor's description and bytes, in the order of the names."""
    crc = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(_bytes(tensor), crc)
    return crc


def _as_safetensors(metadata: dict[str, str], tensors: Tensors) -> list[bytes | memoryview]:
    """The library's writers either copy every tensor twice, or leave a file of their own behind a kill."""
    header: dict[str, Any] = {"__metadata__": metadata}
    widest_first, start = sorted(tensors.items(), key=lambda item: (-item[1].itemsize, item[0])), 0
    for name, tensor in widest_first:
        dtype = "BOOL" if tensor.dtype == bool else f"{tensor.dtype.kind.upper()}{8 * tensor.itemsize}"
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, start + tensor.nbytes]}
        start += tensor.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MOST_HEADER_BYTES:
        raise InputError(
            "The categories and the history take over 100 MB, which is a file's limit. "
            "Ignore the columns with the most categories, or train for fewer epochs."
        )
    return [len(text).to_bytes(8, "little") + text, *(_bytes(tensor) for _, tensor in widest_first)]


def _bytes(tensor: NDArray[Any]) -> memoryview:
    return tensor.reshape(-1).view(np.uint8).data
