"""Running a transformer with ONNX Runtime."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from thalweg._compiled.threads import in_parallel
from thalweg._errors import InputError, import_extra
from thalweg._features.sentences.graph import Operator, token_sums
from thalweg._features.sentences.transformer import Floats, Transformer
from thalweg._features.sentences.wire import serialised

_BATCH_TOKENS = 256  # few enough for the states to stay in the processor's cache
_CHARACTERS_A_TOKEN = 64  # at most; the rest of a huge text is never tokenised


class Runtime:
    """Gives each text's mean state in each of `layers`. Any number of threads may share one.

    A text that is longer than the transformer reads at once is read in up to `pieces` pieces.
    """

    def __init__(
        self, transformer: Transformer, layers: tuple[int, ...], pieces: int = 1, default_prompt: str = ""
    ) -> None:
        self.transformer, self.layers, self.pieces = transformer, layers, pieces
        self.default_prompt = default_prompt
        self.limit = pieces * len(transformer.positions)  # tokens, with those that mark a piece's ends
        self._starting = threading.Lock()

    @cached_property
    def tokenizer(self) -> Any:
        """It neither cuts nor pads."""
        library = import_extra("tokenizers", "embedding")
        with _refusing_damage():
            tokenizer = library.Tokenizer.from_str(self.transformer.tokenizer[0].as_py())
            if hasattr(tokenizer, "compile"):  # from version 1; transformers may ask for an earlier one
                tokenizer.padding = tokenizer.truncation = None
                return tokenizer.compile()
            tokenizer.no_padding()
            tokenizer.no_truncation()
        return tokenizer

    def token_ids(self, text: str) -> list[list[int]]:
        """For each piece, with the marks of its ends. A text past the limit gets one piece too many."""
        tokenizer = self.tokenizer
        with _refusing_damage():
            marks = tokenizer.encode("").ids
            ids = tokenizer.encode(text[: _CHARACTERS_A_TOKEN * self.limit], add_special_tokens=False).ids
        room = max(len(self.transformer.positions) - len(marks), 1)
        starts = range(0, max(len(ids), 1), room)[: self.pieces + 1]
        return [marks[:1] + ids[start : start + room] + marks[1:] for start in starts]

    def unknown_share(self, texts: list[str]) -> float:
        """The share of the texts' tokens for which the vocabulary has no entry."""
        unknown = {self.tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
        ids = [own for text in texts for own in self.token_ids(text)[0][1:-1]]
        return sum(own in unknown for own in ids) / max(len(ids), 1)

    def is_cut(self, text: str) -> bool:
        return len(text.encode()) > self.limit - 8 * self.pieces and len(self.token_ids(text)) > self.pieces

    def embed(self, texts: list[str], threads: int, prompt: str | None) -> Floats:
        """The layers' means side by side, each of unit length."""
        texts = [f"{self.default_prompt if prompt is None else prompt}{text}" for text in texts]
        pieces = [
            (k, ids) for k, text in enumerate(texts) for ids in self.token_ids(text)[: self.pieces] if ids
        ]
        by_length = defaultdict(list)
        for place, (_, ids) in enumerate(pieces):
            by_length[len(ids)].append(place)
        batches = [
            places[start : start + size]
            for length, places in by_length.items()
            for size in [max(_BATCH_TOKENS // length, 1)]
            for start in range(0, len(places), size)
        ]
        with self._starting:
            session = self._session
        sums = np.empty((len(pieces), len(self.layers), self.transformer.width), np.float32)

        def run(places: list[int]) -> None:
            with _refusing_damage():
                sums[places] = session.run(None, {"ids": np.array([pieces[k][1] for k in places], np.int64)})[
                    0
                ]

        in_parallel(run, batches, threads)
        vectors = np.zeros((len(texts), *sums.shape[1:]), np.float32)
        for (text, _), own in zip(pieces, sums, strict=True):
            vectors[text] += own
        vectors /= np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), np.float32(1e-12))
        return vectors.reshape(len(texts), -1)

    @cached_property
    def _session(self) -> Any:
        return start_session(lambda op, ids: token_sums(op, self.transformer, ids, self.layers))


def start_session(function: Callable[[Operator, str], str]) -> Any:
    """It has no threads of its own, which could change the rounding and would not survive a fork."""
    runtime = import_extra("onnxruntime", "embedding")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.enable_mem_pattern = 1, 4, False
    return runtime.InferenceSession(serialised(function), options, ["CPUExecutionProvider"])


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Neither library has a class for its errors, and a panic of the tokeniser is no `Exception`."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException" and (
            isinstance(error, MemoryError) or not isinstance(error, Exception)
        ):
            raise
        raise InputError(f"The sentence encoder cannot be run ({str(error)!r:.200}). Train again.") from None
