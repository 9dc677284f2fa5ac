// One optimizer's card: its verdict in words, its readings, and its next step worked out.

const TONES = { converged: "good", saddle: "warn", oscillating: "warn", diverged: "bad", descending: "" };

function inWords(outcome, path, step) {
  if (step >= path.length) return "The numbers grew until they overflowed.";
  if (outcome === "converged") return "It has come to rest at the bottom.";
  if (outcome === "saddle") return "It rests where the ground is level, but this is no minimum.";
  if (outcome === "oscillating") return "It swings back and forth, and the swings do not die down.";
  if (outcome === "diverged") return "The loss is rising, and will not come back down.";
  if (step === 0) return "The faint line lies ahead.";
  const [before, now] = [path[step - 1], path[step]];
  if (now.loss > before.loss) return "Its last step went uphill.";
  if (now.loss === before.loss) return "Its last step left the loss as it was.";
  if (dot(before.gradient, now.gradient) < 0) return "It overshoots, but lands lower.";
  return "The loss is falling.";
}

// How the whole run ends, so that a rate can be judged without playing it.
function forecast(outcomeAfter, step, steps) {
  const [now, last] = [outcomeAfter(step), outcomeAfter(steps)];
  if (last === "descending") return step < steps ? `Not there by step ${steps}.` : "";
  if (last === now) return "";
  if (last === "diverged") return "It will blow up.";
  if (last === "oscillating") return now === "converged" ? "Its steps lengthen as v fades, and will shake it loose." : "It will not settle for good.";
  let arrival = steps;
  while (arrival > step && outcomeAfter(arrival - 1) === last) arrival -= 1;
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
  show(card, "words", inWords(outcome, path, step));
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
