// Descent, its stable rate and its outcome, as _maths/descend.py and _maths/outcome.py compute them.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (a, b) => sum(a.map((value, i) => value * b[i]));
const minus = (a, b) => a.map((value, i) => value - b[i]);
const longest = (values) => Math.max(...values.map(Math.abs));
const differences = (values) => values.slice(1).map((value, i) => value - values[i]);

// Each maps one coordinate's gradient and state to [direction, first, second, the factor it rescaled by].
const OPTIMIZERS = {
  sgd: (g) => [g, 0, 0, 1],
  momentum: (g, v, _, beta) => [beta * v + g, beta * v + g, 0, 1],
  adam(g, first, second, beta, t) {
    const m = beta * first + (1 - beta) * g;
    const v = 0.999 * second + (1 - 0.999) * (g * g);
    const root = Math.sqrt(v / (1 - 0.999 ** t)) + 1e-8;
    return [m / (1 - beta ** t) / root, m, v, 1 / root];
  },
};

function stabilityBound(optimizer, beta) {
  return { sgd: 2, momentum: 2 + 2 * beta, adam: (2 + 2 * beta) / (1 - beta) }[optimizer];
}

function stableRate(surface, point, optimizer, beta, rescaling = point.map(() => 1)) {
  const largest = Math.max(...surface.curvatures(point).map((curvature, i) => curvature * rescaling[i]));
  return largest > 0 ? stabilityBound(optimizer, beta) / largest : Infinity;
}

// One record for the start and one per step. The path ends early if the numbers overflow.
function descend(surface, start, rate, steps, optimizer, beta) {
  const path = [];
  let point = start;
  let state = start.map(() => [0, 0, 0]);
  for (let t = 0; t <= steps; t++) {
    const [loss, gradient] = [surface.loss(point), surface.gradient(point)];
    if (![loss, ...gradient].every(Number.isFinite)) break;
    state = state.map(([, first, second], i) => OPTIMIZERS[optimizer](gradient[i], first, second, beta, t + 1));
    const direction = state.map(([d]) => d);
    const next = point.map((value, i) => value - rate * direction[i]);
    const limit = stableRate(surface, point, optimizer, beta, state.map((entry) => entry[3]));
    const [predicted, real] = [rate * dot(gradient, direction), loss - surface.loss(next)];
    path.push({ point, loss, gradient, next, limit, predicted, real });
    point = next;
  }
  return path;
}

function outcomeAt(surface, wholePath, step, rate, optimizer, beta) {
  if (step >= wholePath.length) return "diverged";
  const path = wholePath.slice(0, step + 1);
  const moving = motion(path, rate, optimizer, beta);
  if ((moving !== "descending" && optimizer !== "adam") || !isAtRest(surface, path)) return moving;
  return Math.min(...surface.curvatures(path[step].point)) > 0 ? "converged" : "saddle";
}

function motion(path, rate, optimizer, beta) {
  const NEARLY = 1 - 1e-6;
  const recent = path.slice(-12);
  const halfSteps = (rows) => rows.slice(1).map((row, i) => minus(row, rows[i]).map((value) => value / 2));
  let [moves, changes] = [recent.map(({ point }) => point), recent.map(({ gradient }) => gradient)];
  const rounding = 1e-12 * longest(moves.flat());
  const curvatures = [];
  while (moves.length > 1) {
    [moves, changes] = [halfSteps(moves), halfSteps(changes)];
    moves.forEach((move, i) => {
      if (longest(move) > rounding && dot(move, changes[i]) > 0) curvatures.push(Math.hypot(...changes[i]) / Math.hypot(...move));
    });
  }
  const across = changes[0].map((value) => value / (longest(changes[0]) || 1));
  const slopes = recent.map(({ gradient }) => dot(gradient, across));
  const tooFast = curvatures.some((curvature) => rate * curvature >= NEARLY * stabilityBound(optimizer, beta));
  const adaptive = optimizer === "adam";

  if (optimizer === "momentum" && !tooFast && curvatures.length > 0) return "descending";
  const latest = path.slice(-5).map(({ loss }) => loss);
  const rising = latest.length > 1 && differences(latest).every((rise, i) => rise > 1e-12 * Math.abs(latest[i + 1]));
  if (rising && (latest.at(-1) > path[0].loss || (tooFast && !adaptive))) return "diverged";
  if (curvatures.length > 0 && (tooFast || adaptive)) {
    const alternates = differences(slopes.slice(-4).map(Math.sign)).every((flip) => Math.abs(flip) === 2);
    const half = Math.ceil(slopes.length / 2);
    const earlier = slopes.slice(0, half).map(Math.abs).sort((a, b) => a - b);
    const median = (earlier[(half - 1) >> 1] + earlier[half >> 1]) / 2;
    if (alternates && longest(slopes.slice(half)) >= NEARLY * median) return "oscillating";
  }
  return "descending";
}

function isAtRest(surface, path) {
  const { point: end, next, gradient } = path.at(-1);
  const extent = longest(path.flatMap(({ point }) => minus(point, end)));
  const reach = 1e-4 * Math.min(extent, 1) + 1e-12 * longest(end);
  const steepest = longest(gradient);
  if (longest(minus(next, end)) > reach) return false;
  if (steepest === 0) return true;
  const further = surface.gradient(end.map((value, i) => value - reach * (gradient[i] / steepest)));
  return longest(minus(further, gradient)) >= steepest;
}
