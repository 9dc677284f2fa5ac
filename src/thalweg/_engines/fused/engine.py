"""The kernel that runs batches, and the engine that feeds it."""

import ctypes
import sys
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._compiled.instructions import atomic_advance, atomic_increment, atomic_read, call_address
from thalweg._compiled.jit import Float64s, Int64s, inlined, kernel
from thalweg._compiled.products import MOST_TILED, blas_address
from thalweg._compiled.threads import in_parallel
from thalweg._engines.fused.layout import TOTALS_STRIDE, Data, Parameters, Sample, Settings, Shape, Work
from thalweg._engines.fused.losses import compare
from thalweg._engines.fused.passes import backward, forward, summon
from thalweg._engines.fused.rows import AHEAD
from thalweg._engines.fused.sampled import sampled_output
from thalweg._engines.fused.updates import update
from thalweg._engines.interface import SQUARES, Examples, Method, State, aligned_zeros, step_cost
from thalweg._maths.activations import ACTIVATIONS
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS
from thalweg._maths.network import Network
from thalweg._maths.optimizers import OPTIMIZERS

_FINISHED, _LINE = 0, 16  # counters lie a cache line apart: the finished tasks, then each share's claims
_GRADIENT_BLOCK = 1 << 16  # floats of ∂L/∂W made at a time, to stay in the second-level cache
_SHARE_COST = 2_000_000  # the least work, in `step_cost`'s units, that repays handing a task to a thread


@inlined
def _claim(counters: Int64s, phase: int, shares: int, favourite: int) -> int:
    """Take a share that nobody has taken in this phase, or return −1."""
    for turn in range(shares):
        share = (favourite + turn) & (shares - 1)
        claims = _LINE * (share + 1)
        if atomic_read(counters, claims) == phase and atomic_advance(counters, claims, phase):
            return share
    return -1


@kernel
def _run_batches(
    shape: Shape, settings: Settings, data: Data, parameters: Parameters, work: Work, sample: Sample,
    order: Int64s, batch_size: int, rates: Float64s, steps_before: int, counters: Int64s, give_way: int,
    favourite: int,
) -> None:  # fmt: skip
    """Take one step per rate. Any number of threads may make this same call at once.

    A step has two phases, each split into `settings.shares` tasks: the passes, by rows of the batch, then
    the update, by blocks of weights. Once a phase has finished, each thread claims its `favourite` share
    of the next, whose weights are in its cache, and then any that are left. Nothing is summed across threads,
    so the result does not depend on how many there are.
    """
    shares, room, waited = settings.shares, len(work.gradients) // settings.shares, 0
    while True:
        phase = atomic_read(counters, _FINISHED) // shares
        if phase >= 2 * len(rates):
            return
        share = _claim(counters, phase, shares, favourite)
        if share < 0:
            waited += 1
            if waited % 4096 == 0:
                call_address(give_way)
            continue
        step, totals = phase // 2, work.totals[share * TOTALS_STRIDE :]
        rows = order[step * batch_size : (step + 1) * batch_size]
        low, high = len(rows) * share // shares, len(rows) * (share + 1) // shares
        spare, t = work.gradients[share * room : (share + 1) * room], steps_before + step
        if phase % 2:
            update(shape, settings, parameters, work, len(rows), share, rates[step], t + 1, spare, totals)
        elif high > low:
            summon(shape, data, rows[low:high], order[(step + 1) * batch_size :][low:high])
            forward(shape, settings, data, parameters.theta, work, rows, low, high, t)
            if sample.negatives:
                sampled_output(shape, settings, data, parameters, work, sample, rows, rates[step], t, totals)
            else:
                compare(shape, data, work, rows, low, high, shape.widths[-1], sample.slots, totals)
            backward(shape, parameters.theta, work, low, high, spare)
        atomic_increment(counters, _FINISHED)


class FusedEngine:
    """Holds one descent's buffers. With `threads` of 0, batches are never split into shares."""

    def __init__(self, network: Network, method: Method, examples: Examples, threads: int = 1) -> None:
        widths, x = np.array(network.widths, np.int64), examples.x
        if x.shape != (len(examples), widths[0]) or examples.y.shape[1] != widths[-1]:
            raise ValueError(f"Rows of shape {x.shape} and {examples.y.shape} do not fit {network}.")
        if network.sampling and not OPTIMIZERS[method.rule.name].squares:
            raise ValueError(f"Sampled classes take steps of their own, which {method.rule.name} would not.")
        self.network, self.method, self.rows = network, method, len(examples)
        batch = min(method.batch_size, self.rows)
        divisible = threads and not (network.gates or network.monotone or network.sampling)
        self.shares = _shares(step_cost(network, examples, batch), batch) if divisible else 1
        self.threads = min(threads, self.shares)

        self.sample = _sample(network, examples, batch)
        buffered = widths * batch
        if network.sampling:
            buffered[-1] = len(self.sample.classes) * batch
        if sparse.issparse(x):
            buffered[0] = 0
        places = np.concatenate([[0], np.cumsum(-(-buffered // 16) * 16)])
        self.shape = Shape(
            widths=widths,
            starts=np.cumsum([0] + [(fan_in + 1) * fan_out for fan_in, fan_out in pairwise(network.widths)]),
            places=places[:-1],
            activation=list(ACTIVATIONS).index(network.activation),
            output_activation=list(OUTPUT_ACTIVATIONS).index(network.objective.output_activation),
            loss=list(LOSSES).index(network.objective.loss),
            quantile=float(network.objective.quantile),
            gate_of_input=_plain(network.gate_of_input + network.n_parameters - len(network.gates), np.int32),
            linear_units=network.linear_units,
            signed_rows=_signed_rows(network),
            unit_signs=np.concatenate([np.empty(0, np.float32), *(own.targets for own in network.signs)]),
            sparse=sparse.issparse(x),
            whole_layers=len(widths) - 1 - bool(network.sampling),
            blas=blas_address() if _needs_blas(network, sparse.issparse(x), batch) else 0,
        )
        weight = np.ones(self.rows) if examples.weight is None else examples.weight
        self.data = Data(*_csr_arrays(x), *_csr_arrays(examples.y), _plain(weight, np.float32))
        entries = AHEAD + 1 + (_most_entries(x, batch) if self.shape.sparse else 0)
        self.work = Work(
            inputs=aligned_zeros(places[-1]),
            derivatives=aligned_zeros(places[-1]),
            deltas=aligned_zeros(places[-1]),
            gradients=aligned_zeros(self.shares * max(_GRADIENT_BLOCK, 64 * widths[1:].max())),
            columns=np.zeros(entries, np.int32),
            values=np.empty(entries, np.float32),
            firsts=np.zeros(batch, np.int64),
            lasts=np.zeros(batch, np.int64),
            counts=np.zeros(self.shares * widths[0], np.int32),
            touched=np.zeros(
                self.shares * (entries if method.lazy else max(entries, widths[0] + 1)), np.int32
            ),
            own=np.empty(2 * self.shares * entries, np.int32),
            sorted_rows=np.zeros(self.shares * entries, np.int32),
            sorted_values=np.empty(self.shares * entries, np.float32),
            gate_gradients=np.zeros(len(network.gates), np.float32),
            totals=np.zeros(self.shares * TOTALS_STRIDE),
        )

    def run(self, state: State, order: NDArray[np.int64], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        method, rule = self.method, self.method.rule
        parameters = Parameters(state.theta, state.first, state.second)
        if any(len(part) != self.network.n_parameters for part in parameters):
            raise ValueError(f"{len(state.theta)} parameters do not fit {self.network}.")
        given: dict[str, Any] = vars(method) | vars(rule) | {"seed": state.seed, "shares": self.shares}
        settings = Settings(
            list(OPTIMIZERS).index(rule.name), *(given[name] for name in Settings._fields[1:])
        )
        self.work.totals[:] = 0
        counters, threads = np.zeros(_LINE * (self.shares + 1), np.int64), max(self.threads, 1)
        arguments = (
            self.shape, settings, self.data, parameters, self.work, self.sample,
            _plain(order, np.int64), method.batch_size, _plain(rates, np.float64), state.steps, counters,
            _give_way(),
        )  # fmt: skip
        in_parallel(lambda k: _run_batches(*arguments, k * self.shares // threads), range(threads), threads)
        state.steps += len(rates)
        return self.work.totals.reshape(self.shares, -1)[:, : SQUARES + len(self.network.widths) - 1].sum(
            axis=0
        )


def _signed_rows(network: Network) -> NDArray[np.int64]:
    found, start, signs_start = [], 0, 0
    for fan_in, (rows, sources, targets) in zip(network.widths, network.signs, strict=False):
        if not 0 <= rows.min() <= rows.max() < fan_in:
            raise ValueError(f"The monotone inputs do not fit {network}.")
        width = len(targets)
        found += [(start + row * width, width, s, signs_start) for row, s in zip(rows, sources, strict=True)]
        start, signs_start = start + (fan_in + 1) * width, signs_start + width
    return np.array(found, np.int64).reshape(-1)


def _most_entries(matrix: Any, batch: int) -> int:
    return int(np.partition(np.diff(matrix.indptr), -batch)[-batch:].sum())


def _sample(network: Network, examples: Examples, batch: int) -> Sample:
    negatives, offsets = network.sampling or (0, np.zeros(0))
    most, width = negatives and negatives + _most_entries(examples.y, batch), network.widths[-2]
    places = np.zeros(most, np.int32), np.zeros(len(offsets), np.int32)
    buffers = aligned_zeros(most * width), aligned_zeros(most * (width + 1))
    return Sample(negatives, _plain(offsets, np.float32), *places, *buffers)


def _needs_blas(network: Network, is_sparse: bool, batch: int) -> bool:
    """Whether any product is too large for tiles. Most are not, and SciPy's BLAS is slow to import."""
    layers = list(pairwise(network.widths))[is_sparse:]
    return any(
        fan_in * fan_out > _GRADIENT_BLOCK or batch * fan_out > MOST_TILED for fan_in, fan_out in layers
    )


def _shares(cost: float, batch: int) -> int:
    """A power of two that depends on the work alone, never on the threads at hand."""
    if cost < 2 * _SHARE_COST or batch < 16:
        return 1
    return 2 if batch < 512 else 4 if batch < 2048 else 8


def _plain(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    return np.require(array, dtype, ["C", "W", "A"])


def _csr_arrays(matrix: Any) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]:
    if not sparse.issparse(matrix):
        return np.zeros(1, np.int64), np.zeros(0, np.int32), _plain(matrix, np.float32).reshape(-1)
    return _plain(matrix.indptr, np.int64), _plain(matrix.indices, np.int32), _plain(matrix.data, np.float32)


@cache
def _give_way() -> int:
    """The address of the system call that lets another thread run."""
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    return ctypes.cast(give_way, ctypes.c_void_p).value or 0
