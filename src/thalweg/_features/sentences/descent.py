"""Training a transformer's blocks with PyTorch, which importing this module imports."""

from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thalweg._compiled.threads import in_parallel
from thalweg._features.sentences.fallback import torch_threads
from thalweg._features.sentences.transformer import Floats, Transformer

Batch = tuple[list[list[int]], Floats, float]  # texts' token ids, their targets, and the rate

_DROPOUT, _WEIGHT_DECAY, _LONGEST_GRADIENT = 0.1, 0.01, 1.0
_SHARDS = 4  # of a batch. Threads only decide who does which, so their number does not change the weights


def descend(
    transformer: Transformer, layers: tuple[int, ...], batches: Iterable[Batch], threads: int, seed: int
) -> Transformer:
    """AdamW on the blocks. The tokens' own vectors stay as they are."""
    weights: list[Tensor] = []

    def trainable(values: Floats) -> Tensor:
        weights.append(torch.tensor(values, requires_grad=True))
        return weights[-1]

    blocks = _mapped(transformer.blocks[: max(layers)], trainable)
    optimizer = torch.optim.AdamW(weights, weight_decay=_WEIGHT_DECAY, fused=True)
    network, random = _Network(transformer, blocks, layers), np.random.default_rng([seed, 1])
    with torch_threads(1):
        for texts, y, rate in batches:
            shards = [own for own in np.array_split(np.arange(len(texts)), _SHARDS) if len(own)]
            inputs = [([texts[k] for k in own], int(random.integers(2**62))) for own in shards]
            vectors = in_parallel(lambda own: network.vectors(*own), inputs, threads)
            slopes = torch.autograd.grad(
                _loss(torch.cat(vectors), torch.tensor(y, dtype=torch.float32)), vectors
            )
            pairs = list(zip(vectors, slopes, strict=True))
            gradients = in_parallel(lambda own: torch.autograd.grad(own[0], weights, own[1]), pairs, threads)
            for weight, first, *others in zip(weights, *gradients, strict=True):
                for other in others:
                    first += other
                weight.grad = first
            torch.nn.utils.clip_grad_norm_(weights, _LONGEST_GRADIENT)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
    trained = _mapped(blocks, lambda weight: weight.detach().numpy())
    return replace(transformer, blocks=trained + transformer.blocks[len(trained) :])


def _loss(vectors: Tensor, y: Tensor) -> Tensor:
    """The squared error between each pair's cosine and that of their targets."""
    found, wanted = (functional.normalize(own) for own in (vectors, y))
    return functional.mse_loss(found @ found.T, wanted @ wanted.T)


class _Network:
    """As in graph.py, with dropout. States are (all the texts' tokens, width), with no padding."""

    def __init__(self, transformer: Transformer, blocks: list[Any], layers: tuple[int, ...]) -> None:
        self.transformer, self.blocks, self.layers = transformer, blocks, layers
        self.first_norm = _mapped(transformer.norm, torch.tensor)
        # Elsewhere bfloat16 is emulated, and many times slower than float32.
        self.half = torch.cpu._is_avx512_bf16_supported()

    def vectors(self, texts: list[list[int]], seed: int) -> Tensor:
        transformer, lengths = self.transformer, np.array(list(map(len, texts)))
        present = np.arange(lengths.max()) < lengths[:, None]
        x = transformer.tokens.values[np.concatenate(texts)] + transformer.positions[np.nonzero(present)[1]]
        mask, random = torch.from_numpy(present), torch.Generator().manual_seed(seed)

        def dropped(x: Tensor) -> Tensor:
            return x * ((torch.rand(x.shape, generator=random) >= _DROPOUT) / (1 - _DROPOUT))

        states = [self.norm(torch.from_numpy(x), self.first_norm)]
        for block in self.blocks:
            attended = self.attend(self.dense(states[-1], block.attention), mask)
            x = self.norm(
                states[-1] + dropped(self.dense(attended, block.attention_output)), block.attention_norm
            )
            output = self.dense(functional.gelu(self.dense(x, block.intermediate)), block.output)
            states.append(self.norm(x + dropped(output), block.output_norm))
        owners = torch.from_numpy(np.repeat(np.eye(len(texts), dtype=np.float32), lengths, axis=1))
        return torch.cat([functional.normalize(owners @ states[k]) for k in self.layers], dim=1)

    def attend(self, projected: Tensor, mask: Tensor) -> Tensor:
        padded = projected.new_zeros(*mask.shape, projected.shape[1])
        padded[mask] = projected
        queries, keys, values = padded.view(*mask.shape, 3, self.transformer.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
        return mixed.transpose(1, 2).flatten(2)[mask]

    def dense(self, x: Tensor, dense: Any) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.half):
            return functional.linear(x, dense.weights.values, dense.bias).float()

    def norm(self, x: Tensor, norm: Any) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], norm.gain, norm.bias, self.transformer.epsilon)


def _mapped(tree: Any, function: Callable[[Any], Any]) -> Any:
    """Lists and dataclasses like these, with `function` of each array."""
    if isinstance(tree, list):
        return [_mapped(item, function) for item in tree]
    if is_dataclass(tree) and not isinstance(tree, type):
        return replace(tree, **{own.name: _mapped(getattr(tree, own.name), function) for own in fields(tree)})
    return tree if tree is None else function(tree)
