// Naming how a descent stands at a step. _maths/outcome.py gives the reasons.

const STRETCHES = 16;
const GLANCE = 8;
const stretchLength = (optimizer, beta) => (optimizer === "sgd" ? 32 : 32 * Math.round(Math.min(Math.max(0.1 / (1 - beta), 1), 10)));

// A descent of `steps` steps, with the further ones that its outcomes depend on.
function follow(surface, start, rate, steps, optimizer, beta) {
  return descend(surface, start, rate, steps + STRETCHES * stretchLength(optimizer, beta), optimizer, beta);
}

function measure(records) {
  const coordinates = records[0].point.map((_, i) => records.map(({ point }) => point[i]));
  const moves = coordinates.map(differences);
  const travelled = (along, sign) => sum(along.map((move) => Math.max(sign * move, 0)));
  const lengths = moves[0].map((_, t) => longest(moves.map((along) => along[t])));
  const losses = records.map(({ loss }) => loss);
  return {
    width: Math.max(...coordinates.map((values) => Math.max(...values) - Math.min(...values))),
    swing: Math.max(...moves.map((along) => Math.min(travelled(along, 1), travelled(along, -1)))),
    unslowed: lengths.at(-1) >= (1 - 1e-6) * Math.max(...lengths),
    lowest: Math.min(...losses),
    highest: Math.max(...losses),
    end: records.at(-1),
  };
}

// `path` comes from `follow`.
function outcomeAt(surface, path, step, optimizer, beta) {
  if (step >= path.length) return "diverged";
  const [length, past, now] = [stretchLength(optimizer, beta), path.slice(0, step + 1), path[step]];
  const rounding = 1e-12 * longest(past.flatMap(({ point }) => point));
  const reach = 1e-4 * Math.min(measure(past).width, 1) + 1e-12 * longest(now.point);
  const stretchFrom = (first) => measure(path.slice(first, first + length + 1));
  const rests = ({ unslowed, width, end }) =>
    (!unslowed || width <= rounding || optimizer === "adam") && width <= reach && isLevel(surface, end, reach);

  const recent = past.slice(-length - 1);
  const smooth = measure(recent).swing <= rounding && differences(recent.map(({ loss }) => loss)).every((change) => change < 0);
  const ahead = [];
  let settles = false;
  for (let first = step; !settles && ahead.length < STRETCHES && first + 1 < path.length; first += length) {
    const stretch = stretchFrom(first);
    settles = rests(stretch);
    if (settles && first === step) return Math.min(...surface.curvatures(now.point)) > 0 ? "converged" : "saddle";
    if (smooth) return "descending";
    ahead.push(stretch);
  }
  if (smooth) return "descending";
  if (!settles) {
    const runsAway = path.length <= step + STRETCHES * length || keepsRising(ahead.map(({ highest }) => highest), path[0].loss);
    if (runsAway && now.loss > path[step - 1].loss && ahead.every(({ lowest }) => lowest >= now.loss)) return "diverged";
    settles = !runsAway && diesDown(ahead.slice(STRETCHES / 2).map(({ swing }) => swing), rounding);
  }

  const crest = measure(recent.slice(0, -1)).highest;
  if (now.loss > Math.min(crest, path[0].loss)) return "oscillating";
  const mayCalm = settles || optimizer === "adam";
  if (mayCalm && hasCollapsed(past)) return "descending";
  if (wasThrown(recent.map(({ loss }) => loss))) return "oscillating";
  const staysLower = settles && ahead.every(({ highest }) => highest <= crest);
  return staysLower || (mayCalm && isCalming(path, step, length)) ? "descending" : "oscillating";
}

function hasCollapsed(past) {
  const width = (from, to) => measure(past.slice(from, to)).width;
  return past.length > GLANCE && width(-5) < Math.min(width(-9, -4), width(-2 * GLANCE - 1) / 5);
}

function wasThrown(losses) {
  const recent = losses.slice(-4 * GLANCE - 1);
  const heights = recent.map((loss) => loss - Math.min(...recent));
  const crests = heights.slice(GLANCE).map((_, t) => Math.max(...heights.slice(t, t + GLANCE + 1)));
  return crests.length > 0 && Math.max(...heights.slice(-5)) > 100 * Math.min(...crests);
}

function isCalming(path, step, length) {
  const last = measure(path.slice(Math.max(step - GLANCE, 0), step + 1));
  if (last.width > 2 * last.swing && path[step].loss < measure(path.slice(Math.max(step - GLANCE, 0), step)).lowest) return true;
  for (const size of [GLANCE, length / 2, length]) {
    const starts = [-3, -2, -1, 0, 1].map((k) => step + k * size).filter((first) => first + size > 0 && first + 1 < path.length);
    const widths = starts.map((first) => measure(path.slice(Math.max(first, 0), first + size + 1)).width);
    for (let k = 0; k + 2 < widths.length; k++) {
      const [a, b, c] = widths.slice(k);
      if (a > b && b > c && a > 3 * c) return true;
      if (a < b && b < c && c > 3 * a && starts[k + 1] < step) return false;
    }
  }
  return false;
}

function isLevel(surface, { point, gradient }, reach) {
  const steepest = longest(gradient);
  if (steepest === 0) return true;
  const further = surface.gradient(point.map((value, i) => value - reach * (gradient[i] / steepest)));
  return longest(minus(further, gradient)) >= steepest;
}

function keepsRising(peaks, start) {
  const rises = differences(peaks.slice(STRETCHES / 2));
  return peaks.at(-1) > start && Math.min(...rises) > 1e-9 * Math.abs(peaks[STRETCHES / 2]) && rises.at(-1) > rises[0] / 2;
}

function diesDown(swings, rounding) {
  const half = swings.length / 2;
  if (Math.min(...swings) <= rounding || longest(swings.slice(half)) < longest(swings.slice(0, half)) / 100) return true;
  const paces = differences(swings.map((swing) => -Math.log(swing)));
  return Math.min(...paces) > 1e-6 && paces.at(-1) > paces[0] / 2;
}
