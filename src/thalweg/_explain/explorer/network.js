// A 2-3-1 network on one row. θ is laid out as in _maths/network.py, and its layers are named W, b and v, c.

// Each derivative is written in terms of the unit's z or a, as the page shows it.
const ACTIVATIONS = {
  tanh: { value: Math.tanh, derivative: (z, a) => 1 - a * a, formula: (j) => `1 − a${j}²` },
  sigmoid: { value: sigmoid, derivative: (z, a) => a * (1 - a), formula: (j) => `a${j}(1 − a${j})` },
  relu: { value: (z) => Math.max(z, 0), derivative: (z) => (z >= 0 ? 1 : 0), formula: (j) => `1 if z${j} ≥ 0, else 0` },
  leaky_relu: { value: (z) => (z >= 0 ? z : 0.01 * z), derivative: (z) => (z > 0 ? 1 : 0.01), formula: (j) => `1 if z${j} > 0, else 0.01` },
  linear: { value: (z) => z, derivative: () => 1, formula: () => "1" },
};

const INPUT = [1.5, -0.8];
const HIDDEN = [0, 1, 2];
const FIRST_THETA = [0.6, -0.4, 0.3, 0.5, 0.7, -0.9, 0.1, 0.2, -0.3, -0.8, 0.9, 0.5, 0.1];
const subscript = (i) => "₁₂₃₄₅₆₇₈"[i];

// `from` is the unit that a weight reads (a bias reads none), and `to` is the unit that it feeds.
const PARAMETERS = [
  ...INPUT.flatMap((_, from) => HIDDEN.map((to) => ({ name: `w${subscript(from)}${subscript(to)}`, layer: 0, from, to }))),
  ...HIDDEN.map((to) => ({ name: `b${subscript(to)}`, layer: 0, to })),
  ...HIDDEN.map((from) => ({ name: `v${subscript(from)}`, layer: 1, from, to: 0 })),
  { name: "c", layer: 1, to: 0 },
];

function forward(theta, activation, y) {
  const [w, b, v, c] = [[theta.slice(0, 3), theta.slice(3, 6)], theta.slice(6, 9), theta.slice(9, 12), theta[12]];
  const hidden = HIDDEN.map((j) => INPUT[0] * w[0][j] + INPUT[1] * w[1][j] + b[j]);
  const activations = hidden.map(ACTIVATIONS[activation].value);
  const z = dot(activations, v) + c;
  return { w, b, v, c, hidden, activations, z, output: sigmoid(z), loss: crossEntropy(z, y) };
}

// The derivatives from the loss back to one parameter, each as [symbol, meaning, value]. Their product is ∂L/∂θ.
function chain(theta, activation, y, { name, layer, from, to }) {
  const { v, hidden, activations, output } = forward(theta, activation, y);
  const error = ["∂L/∂z", "the error ŷ − y", output - y];
  const last = (z, letter, inputs) =>
    from === undefined
      ? [`∂${z}/∂${name}`, "a bias is added as it is", 1]
      : [`∂${z}/∂${name}`, `the input ${letter}${subscript(from)}`, inputs[from]];
  if (layer === 1) return [error, last("z", "a", activations)];
  const [j, { derivative, formula }] = [subscript(to), ACTIVATIONS[activation]];
  return [
    error,
    [`∂z/∂a${j}`, `the next weight, v${j}`, v[to]],
    [`∂a${j}/∂z${j}`, `f′(z${j}) = ${formula(j)}`, derivative(hidden[to], activations[to])],
    last(`z${j}`, "x", INPUT),
  ];
}

const productOf = (factors) => factors.reduce((product, [, , value]) => product * value, 1);
