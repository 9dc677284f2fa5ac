// "Three ways down": the controls, the three maps with their readings, and the loss chart.

{
  const root = document.querySelector("#descent");
  const input = (name) => root.querySelector(`input[name="${name}"]`);
  const COLOURS = { sgd: "var(--orange)", momentum: "var(--blue)", adam: "var(--purple)" };
  const TONES = { converged: "good", saddle: "warn", oscillating: "warn", diverged: "bad", descending: "" };
  let surface, start, rate, step;

  const runners = Object.keys(OPTIMIZERS).map((optimizer) => {
    const card = root.querySelector(`#${optimizer}`);
    return { optimizer, card, terrain: new Terrain(card.querySelector(".map"), moveStart) };
  });

  // The start snaps to twentieths, so that a hand can put it exactly on the ridge.
  function moveStart(point) {
    const inside = (value, i) => clamp(value, surface.view[2 * i] + 0.1, surface.view[2 * i + 1] - 0.1);
    start = point.slice(0, start.length).map((value, i) => Math.round(inside(value, i) * 20) / 20 + 0);
    draw();
  }

  function setRate(value, source) {
    rate = value;
    if (source !== input("rate")) input("rate").value = Number(value.toPrecision(4));
    if (source !== input("log-rate")) input("log-rate").value = Math.log10(value);
    input("rate").setAttribute("aria-invalid", false);
  }

  function choice(text, key, choose) {
    const button = html("button", { value: key }, text);
    button.addEventListener("click", () => {
      choose();
      draw();
    });
    return button;
  }

  function setSurface(chosen) {
    [surface, start, step] = [chosen, chosen.start, Math.round(chosen.steps / 6)];
    [input("log-rate").min, input("log-rate").max] = surface.rates.map((end) => Math.log10(end).toFixed(2));
    input("time").max = surface.steps;
    setRate(surface.rate);
    const presets = Object.entries(surface.presets).map(([text, value]) => choice(text, value, () => setRate(value)));
    root.querySelector(".presets").replaceChildren(...presets);
    show(root, "formula", surface.formula);
    show(root, "story", surface.story);
  }

  function inWords(outcome, path) {
    if (step >= path.length) return "The numbers grew until they overflowed.";
    if (outcome === "converged") return "It has come to rest at the bottom.";
    if (outcome === "saddle") return "It rests where the ground is level, but this is no minimum.";
    if (outcome === "oscillating") return "It jumps from wall to wall, and the jumps do not shrink.";
    if (outcome === "diverged") return "Each step lands higher than the one before.";
    if (step === 0) return "The faint line lies ahead.";
    const [before, now] = [path[step - 1], path[step]];
    if (now.loss > before.loss) return "Its last step went uphill.";
    if (dot(before.gradient, now.gradient) < 0) return "It overshoots, but lands lower.";
    return "The loss is falling.";
  }

  // How the whole run ends, so that a rate can be judged without playing it.
  function fate(outcomeAfter) {
    const [now, last] = [outcomeAfter(step), outcomeAfter(surface.steps)];
    if (last === "descending") return step < surface.steps ? `Not there by step ${surface.steps}.` : "";
    if (last === now) return "";
    if (last === "diverged") return "It will blow up.";
    if (last === "oscillating") return "It will not settle.";
    let arrival = surface.steps;
    while (arrival > step && outcomeAfter(arrival - 1) === last) arrival -= 1;
    return `${last === "saddle" ? "Stops on the saddle" : "Converges"} at step ${arrival}.`;
  }

  function drawLimits(beta) {
    const slider = input("log-rate");
    const along = scale(Number(slider.min), Number(slider.max), 0, 1);
    const marks = [["sgd", "plain descent's limit"], ["momentum", "momentum's"]].map(([optimizer, text]) => {
      const limit = stableRate(surface, surface.floor, optimizer, beta);
      const at = along(Math.log10(limit));
      const style = `--own: ${COLOURS[optimizer]}; --at: ${100 * at}%`;
      const caption = optimizer === "sgd" || root.clientWidth > 560 ? `${text} ${rounded(limit)}` : rounded(limit);
      return { edge: `calc(9px + (100% - 18px) * ${at})`, node: html("span", { class: optimizer, style }, caption) };
    });
    const [plain, heavy] = marks.map(({ edge }) => edge);
    slider.style.setProperty("--track", `linear-gradient(90deg, #8fcbc8 ${plain}, #f0cf8a 0 ${heavy}, #eba9a0 0)`);
    root.querySelector(".limits").replaceChildren(...marks.map(({ node }) => node));
  }

  function draw() {
    const beta = input("beta").valueAsNumber;
    input("time").value = step;
    input("log-rate").setAttribute("aria-valuetext", rounded(rate));
    show(root, "step", step);
    show(root, "beta", beta);
    drawLimits(beta);
    for (const button of root.querySelectorAll(".surfaces button, .presets button")) {
      button.setAttribute("aria-pressed", SURFACES[button.value] === surface || Number(button.value) === rate);
    }

    const series = runners.map(({ optimizer, card, terrain }) => {
      const path = descend(surface, start, rate, surface.steps, optimizer, beta);
      const outcomeAfter = (steps) => outcomeAt(surface, path, steps, rate, optimizer, beta);
      const outcome = outcomeAfter(step);
      const now = path[step] ?? { loss: Infinity, limit: NaN, predicted: NaN, real: NaN };
      terrain.draw(surface, path, step);
      show(card, "outcome", outcome).className = `pill ${TONES[outcome]}`;
      show(card, "words", inWords(outcome, path));
      show(card, "fate", fate(outcomeAfter));
      for (const name of ["loss", "limit", "predicted", "real"]) show(card, name, now[name]);
      return { colour: COLOURS[optimizer], now: step, points: path.map(({ loss }, t) => [t, Math.log10(loss)]) };
    });
    drawChart(root.querySelector(".chart"), series, {
      xTicks: evenTicks(surface.steps, 5),
      yTicks: [-8, -6, -4, -2, 0, 2, 4].map((power) => [power, rounded(10 ** power, 2)]),
      xTitle: "step",
      yTitle: "Loss, on a logarithmic scale",
    });
  }

  input("log-rate").addEventListener("input", ({ target }) => setRate(Number((10 ** target.value).toPrecision(2)), target));
  input("time").addEventListener("input", ({ target }) => (step = target.valueAsNumber));
  input("rate").addEventListener("input", ({ target }) => {
    if (target.valueAsNumber > 0) setRate(target.valueAsNumber, target);
    else target.setAttribute("aria-invalid", true);
  });
  input("rate").addEventListener("blur", () => setRate(rate));
  root.addEventListener("input", draw);

  const tabs = Object.entries(SURFACES).map(([key, entry]) => choice(entry.title, key, () => setSurface(entry)));
  root.querySelector(".surfaces").append(...tabs);
  setSurface(SURFACES.ravine);
  addPlayer(root, {
    step: () => (step += 1),
    reset: () => (step = 0),
    isOver: () => step >= surface.steps,
    interval: () => Math.max(50, 260 - 10 * step),
    draw,
  });
}
