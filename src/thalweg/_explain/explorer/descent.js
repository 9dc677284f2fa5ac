// Descent and its stable rate, as _maths/descend.py and _maths/curvature.py compute them.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => sum(a.map((value, i) => value * b[i]));
const minus = (a, b) => a.map((value, i) => value - b[i]);
const longest = (values) => Math.max(...values.map(Math.abs));
const differences = (values) => values.slice(1).map((value, i) => value - values[i]);

const rescaled = (g, second) => ({ d: g / (Math.sqrt(second) + 1e-8), second });

// Each maps one coordinate's gradient and running sums to its direction d and its new sums.
const OPTIMIZERS = {
  sgd: (g) => ({ d: g }),
  momentum: (g, { first }, beta) => ({ d: beta * first + g, first: beta * first + g }),
  adam(g, { first, second }, beta, t) {
    const m = beta * first + (1 - beta) * g;
    const v = 0.999 * second + (1 - 0.999) * (g * g);
    const [mHat, root] = [m / (1 - beta ** t), Math.sqrt(v / (1 - 0.999 ** t)) + 1e-8];
    // A coordinate that has never had a gradient never moves, so it sets no limit.
    return { d: mHat / root, first: m, second: v, mHat, root, rescaling: v > 0 ? 1 / root : 0 };
  },
  adagrad: (g, { second }) => rescaled(g, second + g * g),
  rmsprop: (g, { second }) => rescaled(g, 0.99 * second + (1 - 0.99) * (g * g)),
};

function stabilityBound(optimizer, beta) {
  return { sgd: 2, momentum: 2 + 2 * beta, adam: (2 + 2 * beta) / (1 - beta) }[optimizer];
}

// The largest curvature λ, after any rescaling of each coordinate's step.
function largestCurvature(surface, point, rescaling = point.map(() => 1)) {
  return Math.max(...surface.curvatures(point).map((curvature, i) => curvature * rescaling[i]));
}

const stableRate = (curvature, optimizer, beta) => (curvature > 0 ? stabilityBound(optimizer, beta) / curvature : Infinity);

// One record for the start and one per step. The path ends early if the numbers overflow.
function descend(surface, start, rate, steps, optimizer, beta) {
  const path = [];
  let point = start;
  let after = start.map(() => ({ first: 0, second: 0 }));
  for (let t = 0; t <= steps; t++) {
    const [loss, gradient, before] = [surface.loss(point), surface.gradient(point), after];
    if (![loss, ...gradient].every(Number.isFinite)) break;
    after = before.map((state, i) => OPTIMIZERS[optimizer](gradient[i], state, beta, t + 1));
    const direction = after.map(({ d }) => d);
    const next = point.map((value, i) => value - rate * direction[i]);
    const curvature = largestCurvature(surface, point, after.map(({ rescaling = 1 }) => rescaling));
    path.push({ point, loss, gradient, before, after, direction, next, curvature });
    point = next;
  }
  return path;
}
