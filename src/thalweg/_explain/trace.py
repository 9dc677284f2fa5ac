"""A forward and backward pass, written out as a calculation that can be redone by hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from thalweg._maths.activations import ACTIVATIONS, Array
from thalweg._maths.losses import LOSSES, OUTPUT_ACTIVATIONS, output_minus_target
from thalweg._maths.network import Network
from thalweg._maths.trace import Layer

_MOST = 4  # units of a layer, weights of a layer, or terms of a sum, that are written out


class _Line(NamedTuple):
    name: str
    working: str
    value: float


_Section = tuple[str, list[_Line]]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The mean `loss` on some rows, their targets `y` as the network takes them, and each of its `layers`."""

    loss: float
    layers: list[Layer]
    y: NDArray[np.float64]
    _network: Network

    def __repr__(self) -> str:
        text = [self._summary()]
        for heading, lines in self._sections():
            text += ["", heading]
            text += ["  " + " = ".join(filter(None, [*line[:2], _number(line.value)])) for line in lines]
        return "\n".join(text)

    def _repr_html_(self) -> str:
        left, rows = 'style="text-align:left"', []
        for heading, lines in self._sections():
            rows.append(f'<tr><th colspan="3" {left}>{escape(heading)}</th></tr>')
            rows += [
                f"<tr><td {left}>{name}</td><td {left}>{'= ' * bool(working)}{escape(working)}</td>"
                f"<td {left}>=&#160;<b>{_number(value)}</b></td></tr>"
                for name, working, value in lines
            ]
        return f"<div><p>{self._summary()}</p><table>{''.join(rows)}</table></div>"

    def _summary(self) -> str:
        widths, rows = self._network.widths, len(self.y)
        text = f"A {' → '.join(f'{width:,}' for width in widths)} network has a loss of {_number(self.loss)}"
        text += f" on {rows:,} rows. The first is worked out." if rows > 1 else " on this row."
        wide = any(layer.weights.size > _MOST for layer in self.layers)
        return text + f" A layer shows the {_MOST} units and weights with the largest gradients." * wide

    def _sections(self) -> Iterator[_Section]:
        yield from map(self._forward, range(len(self.layers)))
        yield self._losses()
        for k in reversed(range(len(self.layers))):
            formula, deltas = self._output_deltas() if k == len(self.layers) - 1 else self._hidden_deltas(k)
            yield f"Backward through layers[{k}]: δ = ∂L/∂z = {formula}", deltas
            over_rows = ", summed over the rows" * (len(self.y) > 1)
            yield f"Gradients of layers[{k}]: ∂L/∂W = input × δ and ∂L/∂b = δ{over_rows}", self._gradients(k)

    def _units(self, k: int) -> NDArray[np.intp]:
        return _largest(self.layers[k].delta[0])

    def _forward(self, k: int) -> _Section:
        layer, last, lines = self.layers[k], k == len(self.layers) - 1, []
        function = self._network.objective.output_activation if last else self._network.activation
        name, inputs = "ŷ" if last else "a", _dense(layer.input[[0]])
        for j in self._units(k):
            z, weighted = layer.z[0, j], _products(inputs, layer.weights[:, j])
            argument = "z" if function == "softmax" else _number(z)
            lines += [
                _Line(f"z[{j}]", f"{weighted} + {_operand(layer.biases[j])}", z),
                _Line(f"{name}[{j}]", f"{function}({argument})", layer.a[0, j]),
            ]
        return f"Forward through layers[{k}]: z = input·W + b and {name} = {function}(z)", lines

    def _losses(self) -> _Section:
        objective, last = self._network.objective, self.layers[-1]
        term = LOSSES[objective.loss].formula
        if (objective.loss, objective.output_activation) == ("cross_entropy", "softmax"):
            term = "−{y} × ln {p}"
        terms, each = LOSSES[objective.loss].terms(objective, last.z, self.y), objective.value(last.z, self.y)
        working = _sum(
            terms[0],
            lambda j: term.format(p=_operand(last.a[0, j]), y=_operand(self.y[0, j]), q=objective.quantile),
        )
        lines = [_Line("ℓ" if len(each) > 1 else "L", working, each[0])]
        if len(each) > 1:
            lines.append(
                _Line("L", f"({_sum(each, lambda row: _operand(each[row]))}) / {len(each)}", self.loss)
            )
        formula = term.format(p="ŷ", y="y", q=objective.quantile)
        if objective.loss == "huber":
            bends = ", ".join(map(_number, objective.huber_delta))
            formula += f", which is ½e² up to |e| = {bends} and goes on straight from there"
        return f"Loss: {formula}" + ", summed over the outputs" * (self.y.shape[1] > 1), lines

    def _output_deltas(self) -> tuple[str, list[_Line]]:
        objective, last = self._network.objective, self.layers[-1]
        output, y, activation = last.a[0], self.y[0], objective.output_activation
        mean, units = f" / {len(self.y)}" * (len(self.y) > 1), self._units(-1)
        errors = [f"({_operand(output[j])} − {_operand(y[j])})" for j in units]
        formula, workings = "(ŷ − y)", errors
        if LOSSES[objective.loss].gradient is not output_minus_target:
            by_output = replace(objective, output_activation="linear").gradient(output[None], y[None])[0]
            if objective.loss != "squared_error":
                formula, workings = "∂ℓ/∂ŷ", [_operand(by_output[j]) for j in units]
            if activation == "softmax":
                formula, shared = f"({formula} − Σ {formula}ŷ) × ŷ", _operand(by_output @ output)
                workings = [
                    f"({text} − {shared}) × {_operand(output[j])}"
                    for text, j in zip(workings, units, strict=True)
                ]
            elif activation != "linear":
                derivatives = OUTPUT_ACTIVATIONS[activation].backward(output, np.ones_like(output))[units]
                formula += f" × {activation}′(z)"
                workings = [f"{text} × {_operand(d)}" for text, d in zip(workings, derivatives, strict=True)]
        lines = [
            _Line(f"δ[{j}]", text + mean, last.delta[0, j]) for j, text in zip(units, workings, strict=True)
        ]
        return formula + mean, lines

    def _hidden_deltas(self, k: int) -> tuple[str, list[_Line]]:
        layer, above, activation = self.layers[k], self.layers[k + 1], self._network.activation
        derivatives = ACTIVATIONS[activation].derivative(layer.z[0])
        return f"(δ·Wᵀ of layers[{k + 1}]) × {activation}′(z)", [
            _Line(
                f"δ[{j}]",
                f"({_products(above.delta[0], above.weights[j])}) × {_operand(derivatives[j])}",
                layer.delta[0, j],
            )
            for j in self._units(k)
        ]

    def _gradients(self, k: int) -> list[_Line]:
        layer, lines = self.layers[k], []
        places = np.unravel_index(_largest(layer.weight_gradient.ravel()), layer.weights.shape)
        for i, j in zip(*places, strict=True):
            working = _products(_dense(layer.input[:, [i]]), layer.delta[:, j])
            lines.append(_Line(f"∂L/∂W[{i}, {j}]", working, layer.weight_gradient[i, j]))
        return lines + [_Line(f"∂L/∂b[{j}]", "", layer.bias_gradient[j]) for j in self._units(k)]


def _largest(values: Array) -> NDArray[np.intp]:
    """The places of the few that are furthest from zero, in their own order."""
    return np.sort(np.argpartition(-abs(values), min(_MOST, len(values)) - 1)[:_MOST])


def _dense(part: Array) -> Array:
    return np.ravel(part.toarray() if sparse.issparse(part) else part)


def _sum(terms: Array, written: Callable[[int], str]) -> str:
    """A long sum loses its zeros, and its small terms become one, so that what is written still adds up."""
    if len(terms) <= _MOST:
        return " + ".join(map(written, range(len(terms))))
    shown = [place for place in _largest(terms).tolist() if terms[place]]
    rest = np.delete(terms, shown)
    others = [f"{_operand(rest.sum())} [{np.count_nonzero(rest):,} more]"] if rest.any() else []
    return " + ".join([*map(written, shown), *others]) or "0"


def _products(first: Array, second: Array) -> str:
    return _sum(first * second, lambda place: f"{_operand(first[place])} × {_operand(second[place])}")


def _number(value: float) -> str:
    return f"{value + 0.0:.6g}".replace("-", "−")


def _operand(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)
