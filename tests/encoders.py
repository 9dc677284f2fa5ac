"""A tiny sentence encoder, in the layout of sentence-transformers, for tests that need one."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WORDS = ["query", "topic", ":", "we", "saw", "a", "dog", "cat", "goat", "car", "bus", "van"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def make_encoder(
    folder, words=WORDS, *, width=8, layers=6, heads=1, length=512, alike=(), seed=0, **settings
):
    """A BERT with random weights, whose folder is returned. A released model depends on the default one.

    The words of each group in `alike` get nearly one vector, so the encoder knows that they mean the same.
    `settings` go to config_sentence_transformers.json.
    """
    folder, random = Path(folder), np.random.default_rng(seed)
    words = dict.fromkeys([*SPECIAL, *words, *(word for group in alike for word in group)])
    vocabulary = {word: place for place, word in enumerate(words)}
    tensors = {}
    for name, shape in sorted(_shapes(len(vocabulary), width, layers).items()):
        if "LayerNorm" in name:
            tensors[name] = np.full(shape, name.endswith("weight"), np.float32)
        else:
            tensors[name] = (random.uniform(-0.3, 0.3, shape) * (8 / width) ** 0.5).astype(np.float32)
    for group in alike:
        places = [vocabulary[word] for word in group]
        tensors["embeddings.word_embeddings.weight"][places] += 3 * random.normal(size=width)

    sizes = {"hidden_size": width, "intermediate_size": width, "vocab_size": len(vocabulary)}
    modules = enumerate([("Transformer", ""), ("Pooling", "1_Pooling")])
    documents = {
        "config.json": {"model_type": "bert", "num_hidden_layers": layers, "num_attention_heads": heads}
        | sizes,
        "tokenizer.json": _tokenizer(vocabulary),
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "model_max_length": 512},
        "sentence_bert_config.json": {"max_seq_length": length},
        "config_sentence_transformers.json": {"__version__": {}} | settings,
        "1_Pooling/config.json": {"word_embedding_dimension": width, "pooling_mode_mean_tokens": True},
        "modules.json": [
            {"idx": k, "name": str(k), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for k, (kind, path) in modules
        ],
    }
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def _tokenizer(vocabulary):
    """As BERT's is published. The library's own ways of building one differ between its versions."""
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {
        "version": "1.0",
        "added_tokens": [{"id": k, "content": own, "special": True} | plain for k, own in enumerate(SPECIAL)],
        "normalizer": {"type": "BertNormalizer"} | cleaning,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {"type": "WordPiece", "vocab": vocabulary} | pieces,
    }


def _shapes(words, width, layers):
    tables = {"word": words, "position": 512, "token_type": 2}
    shapes = {f"embeddings.{kind}_embeddings.weight": (rows, width) for kind, rows in tables.items()}
    parts = ["attention.self.query", "attention.self.key", "attention.self.value", "intermediate.dense"]
    parts += [f"{half}output.{part}" for half in ("attention.", "") for part in ("dense", "LayerNorm")]
    names = [f"encoder.layer.{layer}.{part}" for layer in range(layers) for part in parts]
    for name in [*names, "embeddings.LayerNorm", "pooler.dense"]:
        shapes[f"{name}.weight"] = (width,) if "LayerNorm" in name else (width, width)
        shapes[f"{name}.bias"] = (width,)
    return shapes


def token_inputs(path, texts):
    """The token ids and their offsets that a graph takes, by the tokeniser that was exported with it."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    ids = [tokenizer.encode(text or "").ids for text in texts]
    return np.concatenate(ids), np.cumsum([0, *map(len, ids)])
