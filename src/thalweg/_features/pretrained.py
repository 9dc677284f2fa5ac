"""Fetching and running a frozen sentence encoder. Nothing here imports it until it is used."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError, import_extra

Vectors = NDArray[np.float32]
Progress = Callable[[int, int], None]  # texts done, and texts in all

# Stored models depend on this text. Its capitals, digits and several scripts try the tokeniser.
_PROBE = "The Thalweg follows a valley's lowest line: 12 km, déjà vu, река, 河谷!"
_TOLERANCE = 1e-3  # of the probe's length; another processor's rounding moves it by about 1e-6
_BATCH, _RUN = 32, 256
# The last layer is shaped for comparing sentences, and those below it keep more of their tone and grammar.
_DEPTHS = (1, 5 / 6, 4 / 6, 3 / 6)
# Families that were trained with a prompt, which their configuration does not name.
_PROMPTS = {r"\be5-(small|base|large)\b(?!-instruct)": "query: ", r"\bnomic-embed-text\b": "classification: "}

# Tokenisers cannot be shared between threads, and torch's thread count is the whole process's.
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Pretrained:
    """Says which encoder is meant. The network itself stays in this module, so it is never pickled."""

    name: str  # on Hugging Face, or a folder's absolute path
    revision: str  # the commit on Hugging Face; empty for a folder
    probe: NDArray[np.float32]  # its vector for a fixed text
    prompt: str | None = None  # before each text; None leaves it to the encoder
    layers: tuple[int, ...] = ()  # whose mean over the tokens is taken; with none, the encoder's own pooling

    @staticmethod
    def fetch(name: str, prompt: str | None = None) -> "Pretrained":
        """With no `prompt`, it gets the one that it was trained with."""
        with _lock:
            network, revision = _loaded(name, "")
            prompt = _usual_prompt(network, name) if prompt is None else prompt
            pooling = prompt, _upper_layers(network)
            return Pretrained(name, revision, _probe(name, revision, *pooling), *pooling)

    def moved(self, place: str) -> "Pretrained":
        name = located(place)
        return self if name == self.name else replace(self, name=name, revision="")

    def check(self) -> None:
        """Refuse an encoder that cannot be loaded, or is not the one that training had."""
        with _lock:
            self._network()

    def embed(self, texts: list[str], threads: int, progress: Progress | None = None) -> Vectors:
        vectors = np.empty((len(texts), len(self.probe)), np.float32)
        # Texts of like length need little padding.
        order = np.argsort([-len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), _RUN):
            places = order[start : start + _RUN]
            with _lock:
                some = [texts[place] for place in places]
                vectors[places] = _run(self._network(), some, threads, self.prompt, self.layers)
            if progress:
                progress(start + len(places), len(texts))
        return vectors

    def count_cut(self, texts: list[str]) -> tuple[int, int]:
        """How many of `texts` have more tokens than the encoder reads, and that limit."""
        with _lock:
            network = self._network()
            limit, cut = network.max_seq_length, 0
            if not (callable(network.tokenizer) and limit and limit < 2**31):
                return 0, 0
            # A token is at least a byte, but for the few that mark a text's ends.
            prompted = (f"{self.prompt or ''}{text}" for text in texts)
            long = [text for text in prompted if len(text.encode()) > limit - 8]
            for start in range(0, len(long), _RUN):
                tokens = network.tokenizer(long[start : start + _RUN], truncation=True, max_length=limit + 1)
                cut += sum(len(ids) > limit for ids in tokens["input_ids"])
        return cut, limit

    def _network(self) -> Any:
        network = _loaded(self.name, self.revision)[0]
        known = all(0 <= layer <= _depth(network) for layer in self.layers)
        probe = _probe(self.name, self.revision, self.prompt, self.layers) if known else np.empty(0)
        allowed = _TOLERANCE * np.linalg.norm(self.probe)
        if probe.shape != self.probe.shape or not np.linalg.norm(probe - self.probe) <= allowed:
            raise InputError(
                f"The encoder {self.name!r:.300} is not the one that this model was trained with: its "
                "vectors differ. Point --embedding (in Python, the embedding parameter) to the original, "
                "or train again."
            )
        return network


def located(place: Any) -> str:
    """A folder as its absolute path, which holds in any working folder, and a name as it is."""
    name = str(place)
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(name).expanduser()
        if not isinstance(place, str) or name.startswith((".", "~")) or path.exists():
            return str(path.resolve())
    return name


_networks: dict[tuple[str, str], tuple[Any, str]] = {}


def _loaded(name: str, revision: str) -> tuple[Any, str]:
    """The network and its revision. The caller holds the lock."""
    if (name, revision) not in _networks:
        loaded = _load(name, revision)
        _networks[name, revision] = _networks.setdefault((name, loaded[1]), loaded)
    return _networks[name, revision]


@cache
def _probe(name: str, revision: str, prompt: str | None, layers: tuple[int, ...]) -> Vectors:
    return _run(_loaded(name, revision)[0], [_PROBE], 1, prompt, layers)[0]


def _usual_prompt(network: Any, name: str) -> str:
    own = {key.lower(): prompt for key, prompt in network.prompts.items()}
    family = next((prompt for pattern, prompt in _PROMPTS.items() if re.search(pattern, name.lower())), "")
    return own.get("classification") or network.prompts.get(network.default_prompt_name) or family


def _depth(network: Any) -> int:
    """The transformer's layers, if the encoder does no more than pool its last. Otherwise it is 0."""
    kinds = [type(module).__name__ for module in network]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return 0
    config = network[0].auto_model.config
    return getattr(config, "num_hidden_layers", 0) if network[1].pooling_mode in ("mean", "cls") else 0


def _upper_layers(network: Any) -> tuple[int, ...]:
    return tuple(sorted({round(_depth(network) * depth) for depth in _DEPTHS} - {0}, reverse=True))


def _load(name: str, revision: str) -> tuple[Any, str]:
    def failure(cause: str) -> InputError:
        return InputError(
            f"Cannot load the encoder {name!r:.300}: {cause}. Give --embedding (in Python, the embedding "
            "parameter) the folder of a sentence encoder, or its name on Hugging Face while online."
        )

    folder = Path(name).is_absolute()
    if folder and not _is_folder(name):
        raise failure("there is no such folder")
    library = import_extra("sentence_transformers", "embedding")
    # The cache comes first, so that no time is spent waiting on a network that may not be there.
    for cached in (True,) if folder else (True, False):
        try:
            with _without_bars():
                network = library.SentenceTransformer(
                    name, device="cpu", revision=revision or None, trust_remote_code=False,
                    local_files_only=cached,
                )  # fmt: skip
            if folder:
                return network.float(), ""
            found = revision or _cached_revision(network)
            _check_cache(network, found, cached)
            return network.float(), found
        except Exception as error:  # the hub, torch and the tokenisers share no narrower class
            reason = error
    raise failure((str(reason).strip() or repr(reason)).splitlines()[0][:300].rstrip(".")) from reason


def _is_folder(name: str) -> bool:
    try:
        return Path(name).is_dir()
    except OSError:
        return False


def _cached_revision(network: Any) -> str:
    """The hub's cache keeps a commit's files in a folder of that name."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(AttributeError, ValueError):
        repository, cache = network.tokenizer.name_or_path, os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        if isinstance(path := try_to_load_from_cache(repository, "config.json", cache), str):
            return Path(path).parent.name
    return ""


def _check_cache(network: Any, revision: str, cached: bool) -> None:
    """Without these two files, the library silently builds another encoder on the same weights."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    repository, cache = network.tokenizer.name_or_path, os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    for file in ("modules.json", "sentence_bert_config.json") if revision else ():
        if try_to_load_from_cache(repository, file, cache, revision) is None:
            with suppress(RemoteEntryNotFoundError):  # it was published without one
                if not cached:
                    with suppress(LocalEntryNotFoundError):  # the hub is out of reach
                        hf_hub_download(repository, file, revision=revision, cache_dir=cache)
                raise OSError(f"the cache lacks its {file}")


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


def _run(
    network: Any, texts: list[str], threads: int, prompt: str | None, layers: tuple[int, ...]
) -> Vectors:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        if layers:
            with torch.inference_mode():
                batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
                vectors = torch.cat(
                    [_pooled(network, batch, prompt or "", layers) for batch in batches]
                ).numpy()
        else:
            vectors = network.encode(texts, prompt=prompt, batch_size=_BATCH, show_progress_bar=False)
    finally:
        torch.set_num_threads(before)
    if not np.isfinite(vectors).all():
        raise InputError("The encoder gives vectors that are not finite. Choose another encoder.")
    return vectors


def _pooled(network: Any, texts: list[str], prompt: str, layers: tuple[int, ...]) -> Any:
    """The layers' means side by side, each of unit length."""
    import torch

    tokens = network.tokenizer(
        [prompt + text for text in texts], padding=True, truncation=True, max_length=network.max_seq_length,
        return_tensors="pt",
    )  # fmt: skip
    states = network[0].auto_model.eval()(**tokens, output_hidden_states=True).hidden_states
    sums = (torch.einsum("bt,btd->bd", tokens["attention_mask"].float(), states[layer]) for layer in layers)
    return torch.cat([torch.nn.functional.normalize(own, dim=1) for own in sums], dim=1)
