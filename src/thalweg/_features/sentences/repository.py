"""An encoder's files, in a folder or on Hugging Face, in the layout of sentence-transformers."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from safetensors import safe_open

from thalweg._errors import import_extra
from thalweg._features.sentences.transformer import Block, Dense, Floats, Matrix, Norm, Transformer

# Families that were trained with a prompt, which their configuration does not name.
_PROMPTS = {r"\be5-(small|base|large)\b(?!-instruct)": "query: ", r"\bnomic-embed-text\b": "classification: "}
_BERT = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
}


class NotCached(OSError):
    """A file is not in the cache, and may not be downloaded or could not be."""


@dataclass(frozen=True)
class Repository:
    name: str  # on Hugging Face, or a folder's absolute path
    revision: str  # the commit on Hugging Face; empty for a folder
    download: bool = field(compare=False)  # whether what the cache lacks may be fetched

    @staticmethod
    def open(name: str, revision: str, download: bool) -> "Repository":
        """With no `revision`, it is the one in the cache, or else the latest."""
        if Path(name).is_absolute():
            if not Path(name).is_dir():
                raise OSError("there is no such folder")
            return Repository(name, "", False)
        if "/" not in name:  # as sentence-transformers reads a name with no owner
            with suppress(OSError):
                return Repository.open(f"sentence-transformers/{name}", revision, download)
        found = Repository(name, revision, download)
        if not (first := found.file("modules.json") or found.file("config.json")):
            raise OSError("it has no config.json")
        return replace(found, revision=first.parent.name)  # the cache's folder for a commit has its name

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def file(self, name: str) -> Path | None:
        """None if it was published without one. The cache comes first, since the network may not be there."""
        if self.is_folder:
            return path if (path := Path(self.name, name)).is_file() else None
        hub, cache = (
            import_extra("huggingface_hub", "embedding"),
            os.environ.get("SENTENCE_TRANSFORMERS_HOME"),
        )
        if (known := hub.try_to_load_from_cache(self.name, name, cache, self.revision or None)) is not None:
            return Path(known) if isinstance(known, str) else None
        try:
            if self.download:
                return Path(
                    hub.hf_hub_download(self.name, name, revision=self.revision or None, cache_dir=cache)
                )
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except hub.errors.LocalEntryNotFoundError:
            pass
        raise NotCached(f"the cache lacks its {name}" + ", and the hub does not give it" * self.download)

    def settings(self, name: str, needed: bool = True) -> Any:
        try:
            path = self.file(name)
        except NotCached:
            if needed:
                raise
            return {}
        return json.loads(path.read_bytes()) if path else {}

    def prompts(self) -> tuple[str, str]:
        """The one for classifying, and the encoder's default."""
        config = self.settings("config_sentence_transformers.json", needed=False)
        prompts = config.get("prompts") or {}
        default = prompts.get(config.get("default_prompt_name")) or ""
        own = {key.lower(): prompt for key, prompt in prompts.items()}.get("classification")
        family = next((text for form, text in _PROMPTS.items() if re.search(form, self.name.lower())), "")
        return own or default or family, default

    def depth(self) -> int:
        """The transformer's layers, if the encoder does no more than pool its last. Otherwise it is 0."""
        if self._modules()[0][0] != "Transformer":
            return 0
        self._part("sentence_bert_config.json")  # without which it would silently be another encoder
        kinds, pooling = [kind for kind, _ in self._modules()], [["mean"]]
        if kinds[1:] not in (["Pooling"], ["Pooling", "Normalize"]):
            return 0
        if place := self._modules()[1][1]:
            config = self.settings(f"{place}/config.json")
            modes = [
                key.split("_")[2] for key, on in config.items() if key.startswith("pooling_mode_") and on
            ]
            pooling = [np.ravel(config.get("pooling_mode", modes)).tolist()]
        config = self._part("config.json")
        depth = config.get("num_hidden_layers") or config.get("n_layers") or 0
        return depth if pooling in ([["mean"]], [["cls"]]) else 0

    def transformer(self) -> Transformer | None:
        """In float32. None if the encoder is not a plain BERT with safetensors and a tokenizer.json."""
        config = self._part("config.json") if self.depth() else {}
        if "model_type" not in config or any(config.get(key, usual) != usual for key, usual in _BERT.items()):
            return None
        place = self._modules()[0][1]
        if not (words := self.file(_within(place, "tokenizer.json"))):
            return None
        if not (weights := self.file(_within(place, "model.safetensors"))):
            return None
        with safe_open(weights, "numpy") as opened:
            names = opened.offset_keys()
            if any(opened.get_slice(name).get_dtype() == "BF16" for name in names):
                return None
            tensors = {_usual(name): opened.get_tensor(name).astype(np.float32, copy=False) for name in names}
        own = self._part("sentence_bert_config.json")
        limit = own.get("max_seq_length") or self._part("tokenizer_config.json").get("model_max_length")
        tokenizer = json.loads(words.read_bytes())
        if own.get("do_lower_case"):
            steps = [{"type": "Lowercase"}, *filter(None, [tokenizer["normalizer"]])]
            tokenizer["normalizer"] = {"type": "Sequence", "normalizers": steps}
        found = _from_bert(
            tensors, config, json.dumps(tokenizer, ensure_ascii=False), int(min(limit or 2**31, 2**31))
        )
        if not found.is_sound():
            raise ValueError("its weights are not finite, or are not of its configuration's shapes")
        return found

    def _modules(self) -> list[tuple[str, str]]:
        """Each one's kind and folder. A transformer that was published alone is pooled by its mean."""
        listed = [(own["type"].rpartition(".")[2], own["path"]) for own in self.settings("modules.json")]
        return listed or [("Transformer", ""), ("Pooling", "")]

    def _part(self, name: str) -> Any:
        """Settings of the first module."""
        return self.settings(_within(self._modules()[0][1], name))


def _within(folder: str, name: str) -> str:
    return Path(folder, name).as_posix()


def _usual(name: str) -> str:
    return name.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _from_bert(tensors: dict[str, Floats], config: dict[str, Any], tokenizer: str, limit: int) -> Transformer:
    def dense(*names: str) -> Dense:
        weights, bias = (
            np.concatenate([tensors[f"{n}.{part}"] for n in names]) for part in ("weight", "bias")
        )
        return Dense(Matrix(weights), bias)

    def norm(name: str) -> Norm:
        return Norm(tensors[f"{name}.LayerNorm.weight"], tensors[f"{name}.LayerNorm.bias"])

    blocks = [
        Block(
            dense(*(f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))),
            dense(f"{layer}.attention.output.dense"),
            norm(f"{layer}.attention.output"),
            dense(f"{layer}.intermediate.dense"),
            dense(f"{layer}.output.dense"),
            norm(f"{layer}.output"),
        )
        for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"]))
    ]
    tokens, positions, kinds = (
        tensors[f"embeddings.{part}_embeddings.weight"] for part in ("word", "position", "token_type")
    )
    return Transformer(
        pa.array([tokenizer], pa.large_string()),
        Matrix(tokens),
        positions[:limit] + kinds[0],  # every token is of the first type
        norm("embeddings"),
        blocks,
        config["num_attention_heads"],
        float(config.get("layer_norm_eps", 1e-12)),
    )
