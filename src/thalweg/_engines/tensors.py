"""The equations of `_maths` on PyTorch's float32 tensors, for a GPU. Autograd takes no part.

A step only queues work: it sends nothing to the device, and reads nothing back.
"""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._engines import noise
from thalweg._engines.interface import SQUARES, Examples, Method, State
from thalweg._engines.reference import apply_gradient, tallied_gradient
from thalweg._errors import InputError, import_extra
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS

torch: Any = import_extra("torch", "gpu")

_MOST_BATCH_INPUTS = 2**27  # once a sparse batch is made dense
_LOW_BITS = 0xFFFFFFFF
_VECTORS = ("theta", "first", "second")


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
        if self.is_sparse:
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
            self.lengths = np.diff(matrix.indptr)
            self.indptr, self.indices = (_sent(a, np.int64, device) for a in (matrix.indptr, matrix.indices))
        self.values = _sent(matrix.data if self.is_sparse else matrix, np.float32, device)

    def take(self, rows: Any, rows_here: NDArray[np.int64]) -> Any:
        """`rows_here` are the same rows on the host, which counts their entries without asking the device."""
        if not self.is_sparse:
            return self.values[rows]
        stops, entries = self.indptr[rows + 1], int(self.lengths[rows_here].sum())
        lengths = stops - self.indptr[rows]
        row = torch.repeat_interleave(lengths, output_size=entries)
        entry = torch.arange(entries, device=row.device) + (stops - lengths.cumsum(0))[row]
        batch = self.values.new_zeros((len(rows), self.width))
        return batch.index_put_((row, self.indices[entry]), self.values[entry])


class _Resident:
    """Examples on the device. Members and rival rates share one copy."""

    def __init__(self, examples: Examples, device: Any) -> None:
        self.examples = examples  # held, so that no other object can take its id
        self.x, self.y = _Matrix(examples.x, device), _Matrix(examples.y, device)
        self.weight = None if examples.weight is None else _sent(examples.weight, np.float32, device)


_residents: WeakValueDictionary[tuple[int, Any], _Resident] = WeakValueDictionary()


class _DeviceState(State):
    """A state that lives `there`, on the device. A vector is copied back to its `home` when it is read."""

    there: State
    home: dict[str, NDArray[Any]]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in _VECTORS:
            raise AttributeError(name)
        vars(self)[name] = vector = self.home[name]
        vector[:] = getattr(self.there, name).cpu().numpy()
        return vector


class TensorEngine:
    """The examples stay on the device. If `resident`, so do states, which the caller may then only read."""

    def __init__(
        self, network: Network, method: Method, examples: Examples, threads: int = 1, resident: bool = False
    ) -> None:
        self.network, self.method, self.device, self.resident = network, method, gpu(), resident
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
        own, size = vars(state), self.method.batch_size
        try:
            if "there" not in own:
                home = {name: own[name] for name in _VECTORS}
                theta, first, second = (_sent(part, np.float32, self.device) for part in home.values())
                own |= {"home": home, "there": State(theta, first, second, state.seed, state.steps)}
            there, rows = own["there"], _sent(order, np.int64, self.device)
            totals = there.theta.new_zeros(SQUARES + len(self.network.widths) - 1, dtype=torch.float64)
            for index, rate in enumerate(rates.tolist()):
                batch = slice(index * size, (index + 1) * size)
                self._step(there, rows[batch], order[batch], rate, totals)
        except torch.cuda.OutOfMemoryError:
            raise _out_of_memory() from None
        state.steps = there.steps
        if self.resident:
            state.__class__ = _DeviceState
            for name in _VECTORS:
                own.pop(name, None)
        else:
            for name, vector in own.pop("home").items():
                vector[:] = getattr(there, name).cpu().numpy()
            del own["there"]
        return totals.cpu().numpy()

    def _step(self, state: State, rows: Any, rows_here: NDArray[np.int64], rate: float, totals: Any) -> None:
        network, method, data = self.network, self.method, self.data
        x, y, masks = data.x.take(rows, rows_here), data.y.take(rows, rows_here), None
        if method.input_dropout:
            x = x * self._mask(state, method.input_dropout, 0, len(rows))
        if method.dropout:
            hidden = range(1, len(network.widths) - 1)
            masks = [self._mask(state, method.dropout, layer, len(rows)) for layer in hidden]
        weight = None if data.weight is None else data.weight[rows]
        gradient = tallied_gradient(network, state.theta, x, y, weight, masks, totals)
        # Listing the batch's inputs would wait for the device, so all are stepped and the absent put back.
        # Row-wise sums need no putting back, since a gradient of zero leaves them as they are.
        vectors = [state.theta] + [state.first, state.second] * (not OPTIMIZERS[method.rule.name].rowwise)
        layers = [network.split(own)[0][0] for own in vectors] if method.lazy and data.x.is_sparse else []
        before = [layer.clone() for layer in layers]
        state.steps += 1
        apply_gradient(network, method, state, gradient, rate)
        for layer, earlier in zip(layers, before, strict=True):
            layer.copy_(torch.where((x != 0).any(dim=0)[:, None], layer, earlier))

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
