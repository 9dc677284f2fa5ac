"""The equations of `_maths` on PyTorch's float32 tensors, for a GPU. Autograd takes no part."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines import noise
from thalweg._engines.interface import HITS, LOSS, SQUARES, Examples, Method, State
from thalweg._engines.reference import apply_gradient, count_hits
from thalweg._errors import InputError, import_extra
from thalweg._maths.network import Network

torch: Any = import_extra("torch", "gpu")

_MOST_BATCH_INPUTS = 2**27  # once a sparse batch is made dense
_LOW_BITS = 0xFFFFFFFF


def gpu() -> Any:
    """The calling thread's current GPU, by its index, since another thread's current one may differ."""
    if not torch.cuda.is_available():
        why = "PyTorch finds none" if torch.version.cuda else "this build of PyTorch has no CUDA support"
        raise InputError(f'device="cuda" needs a GPU, but {why}. Leave device on auto to train on the CPU.')
    return torch.device("cuda", torch.cuda.current_device())


class _Matrix:
    """A dense or CSR matrix on the device, which hands out dense batches."""

    def __init__(self, matrix: Any, device: Any) -> None:
        self.width, self.is_sparse = matrix.shape[1], sparse.issparse(matrix)
        self.values = _sent(matrix.data if self.is_sparse else matrix, np.float32, device)
        if self.is_sparse:
            self.indptr, self.indices = (_sent(a, np.int64, device) for a in (matrix.indptr, matrix.indices))

    def take(self, rows: Any) -> Any:
        if not self.is_sparse:
            return self.values[rows]
        stops = self.indptr[rows + 1]
        lengths = stops - self.indptr[rows]
        row = torch.repeat_interleave(lengths)
        entry = torch.arange(len(row), device=row.device) + (stops - lengths.cumsum(0))[row]
        batch = self.values.new_zeros((len(rows), self.width))
        return batch.index_put_((row, self.indices[entry]), self.values[entry], accumulate=True)


class _Resident:
    """Examples on the device. Members and rival rates share one copy."""

    def __init__(self, examples: Examples, device: Any) -> None:
        self.examples = examples  # held, so that no other object can take its id
        self.x, self.y = _Matrix(examples.x, device), _Matrix(examples.y, device)
        self.weight = None if examples.weight is None else _sent(examples.weight, np.float32, device)


_residents: WeakValueDictionary[tuple[int, Any], _Resident] = WeakValueDictionary()


class TensorEngine:
    """The examples stay on the device for good, and a state for the length of one call to `run`."""

    def __init__(self, network: Network, method: Method, examples: Examples, threads: int = 1) -> None:
        self.network, self.method, self.device = network, method, gpu()
        batch, inputs = min(method.batch_size, len(examples)), network.widths[0]
        if sparse.issparse(examples.x) and batch * inputs > _MOST_BATCH_INPUTS:
            raise InputError(
                f'device="cuda" makes each batch dense, and {batch:,} rows of {inputs:,} inputs are too '
                "many. Leave device on auto, which skips the zeros, or choose a smaller batch_size."
            )
        try:
            self.data = _residents.get((id(examples), self.device)) or _Resident(examples, self.device)
        except torch.cuda.OutOfMemoryError:
            raise _out_of_memory() from None
        _residents[id(examples), self.device] = self.data

    def run(self, state: State, order: NDArray[np.int64], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        parts, size = (state.theta, state.first, state.second), self.method.batch_size
        try:
            theta, first, second = (_sent(part, np.float32, self.device) for part in parts)
            there, rows = (
                State(theta, first, second, state.seed, state.steps),
                _sent(order, np.int64, self.device),
            )
            totals = theta.new_zeros(SQUARES + len(self.network.widths) - 1, dtype=torch.float64)
            for index, rate in enumerate(rates.tolist()):
                self._step(there, rows[index * size : (index + 1) * size], rate, totals)
        except torch.cuda.OutOfMemoryError:
            raise _out_of_memory() from None
        for part, moved in zip(parts, (theta, first, second), strict=True):
            part[:] = moved.cpu().numpy()
        state.steps = there.steps
        return totals.cpu().numpy()

    def _step(self, state: State, rows: Any, rate: float, totals: Any) -> None:
        network, method, data = self.network, self.method, self.data
        x, y, masks = data.x.take(rows), data.y.take(rows), None
        if method.input_dropout:
            x = x * self._mask(state, method.input_dropout, 0, len(rows))
        if method.dropout:
            hidden = range(1, len(network.widths) - 1)
            masks = [self._mask(state, method.dropout, layer, len(rows)) for layer in hidden]
        weight = None if data.weight is None else data.weight[rows]
        loss, gradient, z = network.backward(state.theta, x, y, weight, masks)
        totals[LOSS] += loss * len(rows)
        totals[HITS] += count_hits(network.objective, z, y, weight)
        layers = zip(*network.split(gradient), strict=True)
        totals[SQUARES:] += torch.stack([torch.sum(w**2) + torch.sum(b**2) for w, b in layers])
        lazy = method.lazy and data.x.is_sparse
        touched = (x != 0).any(dim=0).nonzero()[:, 0] if lazy else slice(None)
        state.steps += 1
        apply_gradient(network, method, state, gradient, rate, touched)

    def _mask(self, state: State, share: float, layer: int, rows: int) -> Any:
        places = torch.arange(rows * self.network.widths[layer], device=self.device).reshape(rows, -1)
        drawn = _draw(places, noise.salt(state.seed, state.steps, layer))
        return (drawn >= noise.cutoff(share)).float() / (1 - share)


def _draw(place: Any, salted: int) -> Any:
    """`noise.draw` in 64-bit integers, since PyTorch has no arithmetic on unsigned 32-bit ones."""
    bits = (place * 0x9E3779B1 & _LOW_BITS) ^ salted
    bits = (bits ^ bits >> 16) * 0x7FEB352D & _LOW_BITS
    return (bits ^ bits >> 15) * 0x846CA68B & _LOW_BITS


def _sent(array: NDArray[Any], dtype: type, device: Any) -> Any:
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device, copy=True)


def _out_of_memory() -> InputError:
    return InputError(
        "The rows and the network do not fit in the GPU's memory. Choose a smaller batch_size or narrower "
        "hidden layers, or leave device on auto."
    )
