// A 2-3-1 network on one row. θ is laid out as in _maths/network.py, and its layers are named W, b and v, c.

const ACTIVATIONS = {
  tanh: { value: Math.tanh, slope: (z) => 1 - Math.tanh(z) ** 2 },
  sigmoid: { value: sigmoid, slope: (z) => sigmoid(z) * (1 - sigmoid(z)) },
  relu: { value: (z) => Math.max(z, 0), slope: (z) => (z >= 0 ? 1 : 0) },
  linear: { value: (z) => z, slope: () => 1 },
};

const INPUT = [1.5, -0.8];
const HIDDEN = [0, 1, 2];
const FIRST_THETA = [0.6, -0.4, 0.3, 0.5, 0.7, -0.9, 0.1, 0.2, -0.3, -0.8, 0.9, 0.5, 0.1];
const subscript = (i) => "₁₂₃"[i];

// `from` is the unit that a weight reads (a bias reads none), and `to` is the unit that it feeds.
const PARAMETERS = [
  ...INPUT.flatMap((_, from) => HIDDEN.map((to) => ({ name: `w${subscript(from)}${subscript(to)}`, layer: 0, from, to }))),
  ...HIDDEN.map((to) => ({ name: `b${subscript(to)}`, layer: 0, to })),
  ...HIDDEN.map((from) => ({ name: `v${subscript(from)}`, layer: 1, from, to: 0 })),
  { name: "c", layer: 1, to: 0 },
];

function forward(theta, activation, y) {
  const [w, b, v, c] = [[theta.slice(0, 3), theta.slice(3, 6)], theta.slice(6, 9), theta.slice(9, 12), theta[12]];
  const sums = HIDDEN.map((j) => INPUT[0] * w[0][j] + INPUT[1] * w[1][j] + b[j]);
  const activations = sums.map(ACTIVATIONS[activation].value);
  const z = dot(activations, v) + c;
  return { v, sums, activations, output: sigmoid(z), loss: crossEntropy(z, y) };
}

// The slopes from the loss back to one parameter, each as [symbol, meaning, value]. Their product is ∂L/∂θ.
function chain(theta, activation, y, { name, layer, from, to }) {
  const { v, sums, activations, output } = forward(theta, activation, y);
  const error = ["∂L/∂z", "the error ŷ − y", output - y];
  const last = (z, letter, inputs) =>
    from === undefined
      ? [`∂${z}/∂${name}`, "a bias is added as it is", 1]
      : [`∂${z}/∂${name}`, `the input ${letter}${subscript(from)}`, inputs[from]];
  if (layer === 1) return [error, last("z", "a", activations)];
  const j = subscript(to);
  return [
    error,
    [`∂z/∂a${j}`, `the next weight, v${j}`, v[to]],
    [`∂a${j}/∂z${j}`, `the slope f′(z${j})`, ACTIVATIONS[activation].slope(sums[to])],
    last(`z${j}`, "x", INPUT),
  ];
}

const productOf = (factors) => factors.reduce((product, [, , value]) => product * value, 1);
