"""Running an encoder of any other architecture through sentence-transformers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from thalweg._errors import import_extra
from thalweg._features.sentences.repository import Repository
from thalweg._features.sentences.transformer import Floats

_BATCH = 32
# Tokenisers cannot be shared between threads, and torch's thread count is the whole process's.
_lock = threading.Lock()


def _load(repository: Repository) -> Any:
    library = import_extra("sentence_transformers", "transformers")

    def load(cached: bool) -> Any:
        with _lock, _without_bars():
            network = library.SentenceTransformer(
                repository.name, device="cpu", revision=repository.revision or None, trust_remote_code=False,
                local_files_only=cached,
            )  # fmt: skip
        return network.float().eval()

    # The cache comes first, so that no time is spent waiting on a network that may not be there.
    try:
        return load(cached=True)
    except Exception:  # the hub, torch and the tokenisers share no narrower class
        if not repository.download:
            raise
    return load(cached=False)


class Fallback:
    """Stands in for a `Runtime`. With no `layers`, a vector is the encoder's own."""

    def __init__(self, repository: Repository, layers: tuple[int, ...]) -> None:
        network = _load(repository)
        self.network, self.layers = network, layers
        limit = network.max_seq_length if callable(network.tokenizer) else None  # a static one has none
        self.limit = limit if limit and limit < 2**31 else 0

    def is_cut(self, text: str) -> bool:
        # A token is at least a byte, but for the few that mark a text's ends.
        if not self.limit or len(text.encode()) <= self.limit - 8:
            return False
        with _lock:
            tokens = self.network.tokenizer(text, truncation=True, max_length=self.limit + 1)
        return len(tokens["input_ids"]) > self.limit

    def embed(self, texts: list[str], threads: int, prompt: str | None) -> Floats:
        import torch

        with _lock, torch_threads(threads), torch.inference_mode():
            if not self.layers:
                return self.network.encode(texts, prompt=prompt, batch_size=_BATCH, show_progress_bar=False)
            texts = [f"{prompt or ''}{text}" for text in texts]
            return np.vstack([self._pooled(texts[k : k + _BATCH]) for k in range(0, len(texts), _BATCH)])

    def _pooled(self, texts: list[str]) -> Floats:
        """The layers' means side by side, each of unit length."""
        import torch

        tokens = self.network.tokenizer(
            texts, padding=True, truncation=True, max_length=self.network.max_seq_length, return_tensors="pt"
        )
        states = self.network[0].auto_model(**tokens, output_hidden_states=True).hidden_states
        sums = (torch.einsum("bt,btd->bd", tokens["attention_mask"].float(), states[k]) for k in self.layers)
        return torch.cat([torch.nn.functional.normalize(own, dim=1) for own in sums], dim=1).numpy()


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _without_bars() -> Iterator[None]:
    """Transformers' own bar would break into the command's."""
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()
