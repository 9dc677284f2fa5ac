// One optimizer's card: its verdict in words, its readings, and its next step worked out.

const TONES = { converged: "good", saddle: "warn", oscillating: "warn", diverged: "bad", descending: "" };

// The highest loss of the few steps up to `step`, which a swing through the bottom does not lower.
const crestAt = (path, step) => measure(path.slice(Math.max(step - GLANCE, 0), step + 1)).highest;

// What the steps taken so far show. Only `forecast` speaks of the steps to come.
function inWords(outcome, surface, path, step) {
  if (step >= path.length) return "The numbers grew until they overflowed.";
  const [start, before, now] = [path[0], path[step - 1], path[step]];
  if (outcome === "converged") return `It has come to rest at the bottom${surface.valley?.(now.point) ?? ""}.`;
  if (outcome === "saddle") return "It rests where the ground is level, but this is no minimum.";
  if (outcome === "diverged") return "The loss is rising, and will not come back down.";
  if (step === 0) return "The faint line lies ahead.";
  if (outcome === "oscillating") {
    const { lowest, highest } = measure(path.slice(Math.max(step - GLANCE, 0), step + 1));
    const lately = [...path.keys()].slice(Math.max(step - 6 * GLANCE, 0), step + 1);
    const calmest = Math.min(...lately.map((t) => crestAt(path, t)));
    if (highest > 100 * calmest) {
      const event = highest > start.loss ? "It was thrown out of the valley" : "It was shaken loose";
      return `${event}: the loss climbed from ${rounded(calmest, 2)} to ${rounded(highest, 2)}.`;
    }
    if (now.loss > start.loss * (1 + 1e-9)) return "It overshot, and is higher than it started.";
    const [low, high] = [rounded(lowest, 2), rounded(highest, 2)];
    return `It swings back and forth, ${low === high ? `and the loss stays at ${low}` : `with the loss between ${low} and ${high}`}.`;
  }
  const earlier = path.slice(Math.max(step - 2 * GLANCE, 0), step + 1).map(({ loss }) => loss);
  const swung = differences(earlier).some((change) => change > 0);
  if (swung && step > GLANCE && crestAt(path, step) < crestAt(path, step - GLANCE)) return "It swings back and forth, and the swings die down.";
  if (now.loss > before.loss) return "Its last step went uphill.";
  if (now.loss === before.loss) return "Its last step left the loss as it was.";
  if (dot(before.gradient, now.gradient) < 0) return "It overshoots, but lands lower.";
  return "The loss is falling.";
}

// How the rest of the run goes, so that a rate can be judged without playing it.
function forecast(outcomeAfter, step, steps) {
  const [now, last] = [outcomeAfter(step), outcomeAfter(steps)];
  if (step === steps || now === "diverged") return "";
  if (last === "diverged") return "It will blow up.";
  if (now === "converged" && last !== now) return "Its steps lengthen as v fades, and will shake it loose.";
  if (last === "descending") return `Not at rest by step ${steps}.`;
  if (last === "oscillating") return `It will be swinging at step ${steps}.`;
  let arrival = steps;
  while (arrival > step && outcomeAfter(arrival - 1) === last) arrival -= 1;
  if (arrival === step) return "";
  if (now === last) return `It will be shaken loose, and be back at rest at step ${arrival}.`;
  return `${last === "saddle" ? "Stops on the saddle" : "Converges"} at step ${arrival}.`;
}

// The lines between the gradient and the step, each as [formula, a number for each coordinate].
function runningSums(optimizer, { before, after, direction }, t) {
  const each = (states, name) => states.map((state) => state[name]);
  if (optimizer === "sgd") return [["d = g", direction]];
  if (optimizer === "momentum") return [["v so far", each(before, "first")], ["d = v ← βv + g", direction]];
  const power = [...String(t)].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit]).join("");
  return [
    ["m so far", each(before, "first")],
    ["m ← βm + (1 − β)g", each(after, "first")],
    ["v so far", each(before, "second")],
    ["v ← 0.999v + 0.001g²", each(after, "second")],
    [`s = √(v / (1 − 0.999${power})) + 10⁻⁸`, each(after, "root")],
    [`d = m / (1 − β${power}) / s`, direction],
  ];
}

function drawCard(card, surface, path, step, { rate, optimizer, beta }) {
  const outcomeAfter = (steps) => outcomeAt(surface, path, steps, optimizer, beta);
  const [outcome, now] = [outcomeAfter(step), path[step]];
  show(card, "outcome", outcome).className = `pill ${TONES[outcome]}`;
  show(card, "words", inWords(outcome, surface, path, step));
  show(card, "fate", forecast(outcomeAfter, step, surface.steps));

  const next = now ? surface.loss(now.next) : NaN;
  const readings = {
    loss: now?.loss ?? Infinity,
    next,
    real: now?.loss - next,
    predicted: now ? rate * dot(now.gradient, now.direction) : NaN,
    curvature: now?.curvature ?? NaN,
    limit: now ? stableRate(now.curvature, optimizer, beta) : NaN,
  };
  for (const [name, value] of Object.entries(readings)) show(card, name, value, rounded(value, 4));

  const lines = now ? [["θ", now.point], ["g = ∇L", now.gradient], ...runningSums(optimizer, now, step + 1), ["θ ← θ − ηd", now.next]] : [];
  const names = surface.start.length === 1 ? ["w"] : ["x", "y"];
  card.querySelector("table").replaceChildren(
    html("tr", {}, html("th", {}, `Step ${step + 1}, by hand`), ...names.map((name) => html("th", { class: "number" }, name))),
    ...lines.map(([formula, values]) => html("tr", {}, html("td", {}, formula), ...values.map((value) => numberCell(rounded(value, 4))))),
  );
  return outcome;
}
