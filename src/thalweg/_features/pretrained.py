"""A pretrained sentence encoder, which a model holds if it is a BERT, and otherwise names."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._features.sentences.fallback import Fallback
from thalweg._features.sentences.quantisation import quantised
from thalweg._features.sentences.repository import Repository
from thalweg._features.sentences.runtime import Runtime
from thalweg._features.sentences.transformer import Transformer

Vectors = NDArray[np.float32]
Progress = Callable[[int, int], None]  # texts done, and texts in all

# Stored models depend on this text. Its capitals, digits and several scripts try the tokeniser.
_PROBE = "The Thalweg follows a valley's lowest line: 12 km, déjà vu, река, 河谷!"
# How far the probe's direction may move. Another processor moves it by about 1e-6, or 0.02 with 8 bits.
_EXACT, _ROUNDED = 1e-3, 0.1
_RUN_TEXTS, _RUN_CHARACTERS = 256, 20_000  # for each thread, between two reports of progress
# The last layer is shaped for comparing sentences, and those below it keep more of their tone and grammar.
_DEPTHS = (1, 5 / 6, 4 / 6, 3 / 6)
_PIECES = 4  # of a long text. On film reviews, the later ones are worth four points of accuracy

_lock = threading.RLock()  # so that threads load an encoder once


@dataclass(frozen=True, eq=False)
class Pretrained:
    """Turns texts into vectors. Without a `transformer`, the encoder is found by its name."""

    name: str  # on Hugging Face, or a folder's absolute path
    revision: str  # the commit on Hugging Face; empty for a folder
    probe: NDArray[np.float32]  # its vector for a fixed text
    prompt: str | None = None  # before each text; None leaves it to the encoder
    layers: tuple[int, ...] = ()  # whose mean over the tokens is taken; with none, the encoder's own pooling
    transformer: Transformer | None = None
    pieces: int = 1  # the most in which a long text is read

    may_download: ClassVar[bool] = False  # a name that came from a file is not the user's wish

    @staticmethod
    def fetch(name: str, prompt: str | None = None) -> "Pretrained":
        """The encoder that the user named. With no `prompt`, it gets the one that it was trained with."""
        with _loading(name):
            repository = Repository.open(name, "", download=True)
            layers = tuple(
                sorted({round(repository.depth() * depth) for depth in _DEPTHS} - {0}, reverse=True)
            )
            prompt = repository.prompts()[0] if prompt is None else prompt
            found = Pretrained(name, repository.revision, np.empty(0, np.float32), prompt, layers)
            if transformer := _quantised(repository):
                return replace(found, pieces=_PIECES).holding(transformer)
            return replace(found, probe=_probe(_fallback(repository, layers), prompt))

    def holding(self, transformer: Transformer) -> Self:
        probe = _probe(_runtime(transformer, self.layers, self.pieces), self.prompt)
        return replace(self, transformer=transformer, probe=probe)

    def original(self) -> Transformer | None:
        """The published float32 weights, if the encoder is a BERT."""
        with _loading(self.name):
            return Repository.open(self.name, self.revision, self.may_download).transformer()

    def moved(self, place: str) -> "Pretrained":
        """With the encoder at `place`, which the user named, and so may be downloaded."""
        name = located(place)
        if not self.transformer:
            found = self if name == self.name else replace(self, name=name, revision="")
            found._find(download=True)
            return found
        other = self if name == self.name else Pretrained.fetch(name, self.prompt)
        if not _is_alike(other.probe[: len(self.probe)], self.probe, _ROUNDED):
            raise InputError(
                f"The encoder {name!r:.300} is not the one that this model holds. Leave out --embedding (in "
                "Python, the embedding parameter), or train again."
            )
        return self

    def through_library(self) -> "Pretrained":
        """As the second release ran it, to the last digit, which its checkpoints' digests depend on."""
        if self.transformer:
            return self
        with _loading(self.name):
            runner = _fallback(Repository.open(self.name, self.revision, download=False), self.layers)
        vars(copy := replace(self))["_runner"] = runner
        return copy

    def with_last_layer_alone(self) -> "Pretrained":
        return replace(self, layers=self.layers[:1], probe=self.last_layer(self.probe[None])[0])

    def is_sound(self) -> bool:
        named = self.name.isprintable() and self.name and re.fullmatch("[0-9a-f]{0,64}", self.revision)
        if not (named and self.probe.ndim == 1 and 1 <= self.pieces <= 64):
            return False
        return not (held := self.transformer) or (
            held.is_sound()
            and 0 < len(self.probe) == len(self.layers) * held.width
            and all(0 <= layer <= len(held.blocks) for layer in self.layers)
        )

    def check(self) -> None:
        """Refuse an encoder that cannot be loaded, or is not the one that training had."""
        _probe(self._runner, self.prompt)

    def embed(self, texts: list[str], threads: int, progress: Progress | None = None) -> Vectors:
        """A row for each text, with the mean of each of `layers` at unit length."""
        vectors, done = np.empty((len(texts), len(self.probe)), np.float32), 0
        # Texts of like length share batches. The cost follows the characters, and so does the progress.
        order = np.argsort([-len(text) for text in texts], kind="stable")
        while done < len(texts):
            count = np.clip(_RUN_CHARACTERS // (len(texts[order[done]]) + 1), 4, _RUN_TEXTS)
            places = order[done : done + (count * threads if self.transformer else _RUN_TEXTS)]
            vectors[places] = self._runner.embed([texts[place] for place in places], threads, self.prompt)
            done += len(places)
            if progress:
                progress(done, len(texts))
        if not np.isfinite(vectors).all():
            raise InputError("The encoder gives vectors that are not finite. Choose another encoder.")
        return vectors

    def last_layer(self, vectors: Vectors) -> Vectors:
        """The part of `embed`'s vectors that was trained for comparing sentences."""
        return vectors[:, : len(self.probe) // max(len(self.layers), 1)]

    def has_tokens(self, text: str) -> bool:
        """Whether a text is not blank to the encoder, whose tokeniser may drop invisible characters."""
        if not text or text[0].isalnum() or not self.transformer:
            return bool(text)
        return len(cast(Runtime, self._runner).token_ids(f"{self.prompt or ''}{text}")[0]) > 2

    def unknown_share(self, texts: list[str]) -> float:
        """The share of the texts' tokens that a BERT cannot read, and 0 for any other encoder."""
        return self._runner.unknown_share(texts) if isinstance(self._runner, Runtime) else 0.0

    def count_cut(self, texts: list[str]) -> tuple[int, int]:
        """How many of `texts` have more tokens than the encoder reads, and that limit."""
        return sum(self._runner.is_cut(f"{self.prompt or ''}{text}") for text in texts), self._runner.limit

    @cached_property
    def _runner(self) -> Runtime | Fallback:
        if self.transformer:
            return _runtime(self.transformer, self.layers, self.pieces)
        return self._find(self.may_download)

    def _find(self, download: bool) -> Runtime | Fallback:
        with _loading(self.name, download):
            repository = Repository.open(self.name, self.revision, download)
            if all(0 <= layer <= repository.depth() for layer in self.layers):
                for runner in _runners(repository, self.layers):
                    if _is_alike(_probe(runner, self.prompt), self.probe, _EXACT):
                        return runner
        raise InputError(
            f"The encoder {self.name!r:.300} is not the one that this model was trained with: its "
            "vectors differ. Point --embedding (in Python, the embedding parameter) to the original, "
            "or train again."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Pretrained)}


def located(place: Any) -> str:
    """A folder as its absolute path, which holds in any working folder, and a name as it is."""
    name = str(place)
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(name).expanduser()
        if not isinstance(place, str) or name.startswith((".", "~")) or path.exists():
            return str(path.resolve())
    return name


def _runners(repository: Repository, layers: tuple[int, ...]) -> Iterator[Runtime | Fallback]:
    """For a model that names its encoder, and so was trained on float32 weights."""
    if runtime := _float_runtime(repository, layers):
        yield runtime
    if not runtime or not layers:  # its own pooling may be no mean
        yield _fallback(repository, layers)


@lru_cache(2)
def _float_runtime(repository: Repository, layers: tuple[int, ...]) -> Runtime | None:
    if not (transformer := repository.transformer()):
        return None
    return Runtime(transformer, layers or (len(transformer.blocks),), 1, repository.prompts()[1])


@lru_cache(2)
def _quantised(repository: Repository) -> Transformer | None:
    transformer = repository.transformer()
    return transformer and quantised(transformer)


_fallback, _runtime = lru_cache(2)(Fallback), lru_cache(2)(Runtime)


@lru_cache(2)
def _probe(runner: Runtime | Fallback, prompt: str | None) -> Vectors:
    return runner.embed([_PROBE], 1, prompt)[0]


def _is_alike(found: Vectors, probe: Vectors, tolerance: float) -> bool:
    if found.shape != probe.shape:
        return False
    first, second = (own / np.maximum(np.linalg.norm(own), 1e-12) for own in (found, probe))
    return bool(np.linalg.norm(first - second) <= tolerance)


@contextmanager
def _loading(name: str, download: bool = True) -> Iterator[None]:
    try:
        with _lock:
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hub, torch and the tokenisers share no narrower class
        cause = (str(error).strip() or repr(error)).splitlines()[0][:300].rstrip(".")
        setting = "" if download else " --embedding (in Python, the embedding parameter)"
        cure = f"Give{setting} the folder of a sentence encoder, or its name on Hugging Face while online."
        if not download and not Path(name).is_absolute():
            cure = (
                "Nothing is downloaded because a model file names it. If you trust that name, give it once "
                "as --embedding (in Python, as the embedding of thalweg.Predictor), or give a folder."
            )
        raise InputError(f"Cannot load the encoder {name!r:.300}: {cause}. {cure}") from error
