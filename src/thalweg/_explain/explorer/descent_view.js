// "Three ways down": the controls, the three maps with their readings, and the loss chart.

{
  const root = document.querySelector("#descent");
  const input = (name) => root.querySelector(`input[name="${name}"]`);
  const COLOURS = { sgd: "var(--orange)", momentum: "var(--blue)", adam: "var(--purple)" };
  let surface, start, rate, step;
  let rateBeforeTyping;

  const runners = Object.keys(COLOURS).map((optimizer) => {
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
    if (source !== input("rate")) [rateBeforeTyping, input("rate").value] = [value, Number(value.toPrecision(4))];
    if (source !== input("log-rate")) input("log-rate").value = Math.log10(value);
    refuse("");
  }

  function refuse(words) {
    input("rate").setAttribute("aria-invalid", words !== "");
    show(root, "refusal", words).hidden = words === "";
  }

  // The way to "10%" leads through "1" and "10", so what is no rate brings back the one from before the typing.
  function readRate(text) {
    const [top, bottom = 1, ...rest] = text.replaceAll(",", ".").replaceAll("−", "-").split("/").map(Number);
    const typed = top / bottom;
    if (typed > 0 && typed < Infinity && rest.length === 0) return setRate(typed, input("rate"));
    setRate(rateBeforeTyping, input("rate"));
    refuse(`Type a positive number or a fraction, such as 0.1 or 1/3. The rate stays at ${rounded(rate, 4)}.`);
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
    show(root, "bends", surface.bends);
    show(root, "story", surface.story);
  }

  function drawLimits(beta) {
    const slider = input("log-rate");
    const along = scale(Number(slider.min), Number(slider.max), 0, 1);
    const marks = [["sgd", "plain limit"], ["momentum", "momentum's"]].map(([optimizer, text]) => {
      const limit = stableRate(largestCurvature(surface, surface.floor), optimizer, beta);
      const at = along(Math.log10(limit));
      const style = `--own: ${COLOURS[optimizer]}; --at: ${100 * at}%`;
      const caption = slider.clientWidth > 400 ? `${text} ${rounded(limit)}` : rounded(limit);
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
      const path = follow(surface, start, rate, surface.steps, optimizer, beta);
      const shown = path.slice(0, surface.steps + 1);
      const outcome = drawCard(card, surface, path, step, { rate, optimizer, beta });
      terrain.draw(surface, shown, step);
      show(root, `${optimizer}-status`, `loss ${rounded(path[step]?.loss ?? Infinity)}\n${outcome}`);
      return { colour: COLOURS[optimizer], now: step, points: shown.map(({ loss }, t) => [t, Math.log10(loss)]) };
    });
    drawChart(root.querySelector(".chart"), series, {
      xTicks: evenTicks(surface.steps, 5),
      yTicks: [-8, -6, -4, -2, 0, 2, 4].map((power) => [power, rounded(Number(`1e${power}`))]),
      xTitle: "step",
      yTitle: "Loss, on a logarithmic scale",
    });
  }

  input("log-rate").addEventListener("input", ({ target }) => setRate(Number((10 ** target.value).toPrecision(2)), target));
  input("time").addEventListener("input", ({ target }) => (step = target.valueAsNumber));
  input("rate").addEventListener("input", ({ target }) => readRate(target.value));
  input("rate").addEventListener("change", () => (rateBeforeTyping = rate));
  // An arrow key moves the rate's second digit: 0.047 to 0.048, and 0.1 down to 0.099.
  input("rate").addEventListener("keydown", (event) => {
    const sign = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    const unit = 10 ** (Math.floor(Math.log10(rate * (1 + sign * 1e-9))) - 1);
    setRate(Number((rate + sign * unit).toPrecision(4)));
    draw();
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
    save: () => [surface.title, start, rate, step],
    restore([title, ...kept]) {
      setSurface(Object.values(SURFACES).find((entry) => entry.title === title));
      [start, rate, step] = kept;
      setRate(rate);
    },
  });
}
