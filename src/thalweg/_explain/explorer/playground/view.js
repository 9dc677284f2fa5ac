// "The playground": its controls, its lessons, and what is drawn again after each epoch.

{
  const root = document.querySelector("#playground");
  const find = (selector) => root.querySelector(selector);
  const control = (name) => find(`[name="${name}"]`);
  const FRAME = 8; // milliseconds of training between two pictures
  const SLOW_EPOCHS = 5; // that play slowly enough for all of the page to follow
  const CHOICES = {
    data: Object.keys(DATA_SETS),
    noise: [0, 0.1, 0.15, 0.25, 0.5, 0.7, 0.9],
    rows: [4, 10, 20, 50, 100, 200, 400],
    activation: Object.keys(ACTIVATIONS),
    optimizer: Object.keys(OPTIMIZERS),
    rate: [0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30],
    batch: [1, 4, 10, 20, 50, "full"],
    decay: [0, 0.001, 0.003, 0.01, 0.03, 0.1],
  };
  let run, frames, followed, unit;

  const options = (values, chosen, title = String) =>
    values.map((value) => Object.assign(html("option", { value }, title(value)), { selected: value === chosen }));
  const upTo = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

  function showSettings() {
    const { settings } = run;
    for (const [name, values] of Object.entries(CHOICES)) {
      const title = name === "data" ? (key) => DATA_SETS[key].title : String;
      control(name).replaceChildren(...options([...new Set([...values, settings[name]])], settings[name], title));
    }
    control("layers").replaceChildren(...options(upTo(0, MOST_LAYERS), settings.hidden.length));
    control("noise").disabled = control("rows").disabled = settings.data === "own";
    control("clear").hidden = settings.points.length === 0;
    let story = "Choose a lesson, or set up a run of your own and press Play.";
    for (const { button, lesson, words } of lessons) {
      const isShown = addressOf(lesson) === addressOf(settings);
      button.setAttribute("aria-pressed", isShown);
      if (isShown) story = words;
    }
    show(root, "story", story);
  }

  // A column for the inputs and for each layer. A hidden one is headed by its number of units.
  function layOutUnits() {
    const { hidden } = run.settings;
    const focused = document.activeElement.dataset.layer;
    frames = [2, ...hidden, 1].map((units, column) =>
      upTo(0, units - 1).map((j) => {
        const name = column ? `${layerName(column - 1, run.network)}, unit ${j + 1}` : `x${subscript(j)}`;
        const attributes = column ? { "data-unit": `${column - 1},${j}`, "aria-label": name } : {};
        return html(column ? "button" : "span", { class: "frame", ...attributes }, html("canvas"), html("small", {}, column ? "" : name));
      }),
    );
    const headings = hidden.map((units, k) =>
      html("select", { name: "units", "data-layer": k, "aria-label": `Units in layer ${k + 1}` }, ...options(upTo(1, MOST_UNITS), units)),
    );
    const columns = [html("span", {}, "in"), ...headings, html("span", {}, "out")].map((heading, k) => html("div", {}, heading, html("div", {}, ...frames[k])));
    find(".layers").replaceChildren(...columns);
    find(".layers").style.setProperty("--columns", columns.length);
    find(".layers").style.setProperty("--units", Math.max(4, ...hidden));
    headings[focused]?.focus();
  }

  function begin(settings) {
    run = new Run(settings);
    [followed, unit] = [null, [settings.hidden.length, 0]];
    showSettings();
    layOutUnits();
  }

  function change(changes, goesOn = false) {
    const settings = { ...run.settings, ...changes };
    if (goesOn) run.goOnWith(settings);
    else begin(settings);
    showSettings();
    history.replaceState(null, "", addressOf(settings));
    draw();
  }

  const currentInks = () => Object.fromEntries(["card", "orange", "blue"].map((name) => [name, channels(name)]));
  const SHADES = { input: (x) => x / REACH, sigmoid: (a) => 2 * a - 1, tanh: (a) => a, unbounded: (a) => a / (1 + Math.abs(a)) };

  function drawPlane(playing) {
    const [[outputs]] = unitMaps(run.network, playing ? 32 : 96, -1);
    paint(find(".ground"), outputs, (a) => 0.36 * SHADES.sigmoid(a), currentInks());
    drawBoundary(find(".boundary"), outputs);
    if (!playing) drawMarks(find(".marks"), run.training, control("held-out").checked ? run.heldOut : [], followed);
  }

  function drawUnits(playing) {
    const { network, settings } = run;
    const [maps, inks] = [unitMaps(network, playing ? 16 : 48), currentInks()];
    maps.forEach((column, k) => {
      const shade = k === 0 ? SHADES.input : k === maps.length - 1 ? SHADES.sigmoid : (SHADES[settings.activation] ?? SHADES.unbounded);
      column.forEach((values, j) => paint(frames[k][j].firstChild, values, (value) => 0.85 * shade(value), inks));
    });
    drawWeights(find(".wires"), network, frames);
  }

  function drawGradients() {
    find(".gradients tbody").replaceChildren(...gradientRows(run.gradientSizes(), run.network));
  }

  function drawWords() {
    const scores = run.history.at(-1);
    show(root, "status", statusOf(run));
    show(root, "training", scores.training.loss);
    show(root, "held-out", scores.heldOut.loss);
    show(root, "finding", (!run.blownUp && gradientsInWords(run.gradientSizes())) || lossesInWords(run));
    show(root, "python", run.hasBothLabels ? inPython(run) : "# Click some points in first, of both colours.");
  }

  function drawBackwardPass() {
    const { network, settings } = run;
    find(".pass").hidden = !followed;
    find(".backward .empty").hidden = Boolean(followed);
    if (!followed) return;
    const [x1, x2, y] = followed;
    const z = network.forward(x1, x2);
    network.backward(y);
    network.layers.forEach(({ delta }, k) =>
      frames[k + 1].forEach((frame, j) => {
        frame.lastChild.textContent = rounded(delta[j], Math.abs(delta[j]) < 1e-3 ? 1 : 2);
        frame.setAttribute("aria-pressed", unit[0] === k && unit[1] === j);
      }),
    );
    const [output, error, loss] = [sigmoid(z), sigmoid(z) - y, crossEntropy(z, y)].map((value) => rounded(value));
    const place = `(${rounded(x1)}, ${rounded(x2)})`;
    show(root, "point", `The point ${place} has y = ${y}. The network gives ŷ = ${output}, so its loss ℓ is ${loss}, and the output's δ is ŷ − y = ${error}.`);
    show(root, "unit", unit[0] === settings.hidden.length ? "The output unit" : `Layer ${unit[0] + 1}, unit ${unit[1] + 1}`);
    find(".deltas").replaceChildren(...backwardTables(network, unit));
    listWorking(find(".pass .forward"), unitLines(network, unit, y, settings.activation), (value) => rounded(value, 4));
  }

  // While it plays, a part is drawn only if it is on the screen, and no more often than its `gap` in milliseconds.
  // That leaves a phone its time for the boundary.
  const parts = [
    [".plane", drawPlane, 0],
    [".wiring", drawUnits, 60],
    [".chart", () => drawLosses(find(".chart"), run), 100],
    [".gradients", drawGradients, 200],
    [".backward", drawBackwardPass, 300],
    [".stage", drawWords, 200],
  ].map(([selector, drawPart, gap]) => ({ node: find(selector), drawPart, gap, drawnAt: 0 }));

  function draw(playing = false) {
    const now = performance.now();
    const isDue = ({ node, drawPart, gap, drawnAt }) => {
      const { top, bottom } = node.getBoundingClientRect();
      const hasWordsElsewhere = drawPart === drawWords || drawPart === drawBackwardPass;
      return (hasWordsElsewhere || (bottom > 0 && top < innerHeight)) && now - drawnAt >= gap;
    };
    for (const part of playing && run.epoch > SLOW_EPOCHS ? parts.filter(isDue) : parts) {
      part.drawPart(playing && run.epoch > 1);
      part.drawnAt = now;
    }
  }

  function step(playing) {
    if (!run.hasBothLabels) return;
    const [until, last] = [performance.now() + FRAME, run.epoch + (playing ? 1 + run.epoch / 250 : 1)];
    do run.runEpoch();
    while (!run.isOver && run.epoch + 1 <= last && performance.now() < until);
  }

  function follow(point) {
    followed = point;
    draw();
  }

  function clickPlane({ clientX, clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    const place = [scale(box.left, box.right, -REACH, REACH)(clientX), scale(box.bottom, box.top, -REACH, REACH)(clientY)];
    const [tool, { points }] = [control("tool").value, run.settings];
    if (tool === "follow") {
      const shown = [...run.training, ...(control("held-out").checked ? run.heldOut : [])];
      return follow(leastOf(shown, (point) => Math.hypot(...minus(place, point))));
    }
    if (points.length === MOST_CLICKED) return show(root, "story", `No more than ${MOST_CLICKED} points can be clicked in.`);
    change({ points: [...points, [...place.map((value) => hundredths(clamp(value, -REACH, REACH))), Number(tool)]] }, true);
  }

  const leastOf = (points, size) => points.reduce((least, point) => (size(point) < size(least) ? point : least), points[0]);

  function changeControl({ target: { name, value, dataset } }) {
    const { hidden, points } = run.settings;
    if (name === "layers") change({ hidden: upTo(1, Number(value)).map((_, k) => hidden[k] ?? hidden.at(-1) ?? 4) });
    else if (name === "units") change({ hidden: hidden.with(dataset.layer, Number(value)) });
    else if (name === "data") change({ data: value, points: value === "own" ? points : [] });
    else if (name in CHOICES) change({ [name]: READERS[name](value) }, STEPPING.includes(name));
    else draw();
    if (name === "data") control("tool").value = value === "own" ? "1" : "follow";
  }

  async function copy(button, text) {
    button.dataset.text ??= button.textContent;
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser forbids copying";
    }
    setTimeout(() => (button.textContent = button.dataset.text), 2000);
  }

  function openAddress() {
    if (!location.hash.startsWith(ADDRESS)) return;
    const { settings, unread } = readAddress(location.hash);
    begin(settings);
    if (unread.length) show(root, "story", `The address has settings that this page cannot run, so they were left out: ${unread.join(", ")}.`);
    player.pause();
    root.scrollIntoView();
  }

  const lessons = LESSONS.flatMap(({ title, shared, runs }) => {
    const pair = runs.map(([name, own, words]) => ({ button: html("button", {}, name), lesson: { ...DEFAULTS, ...shared, ...own }, words }));
    find(".lessons").append(html("div", { role: "group", "aria-label": title }, html("h3", {}, title), ...pair.map(({ button }) => button)));
    return pair;
  });
  for (const { button, lesson } of lessons) {
    button.addEventListener("click", () => {
      change(lesson);
      find(".stage").scrollIntoView({ block: "nearest" });
      player.play();
    });
  }

  root.addEventListener("input", changeControl);
  root.addEventListener("click", ({ target }) => {
    const chosen = target.closest("[data-unit]")?.dataset.unit;
    if (!chosen) return;
    unit = chosen.split(",").map(Number);
    follow(followed ?? run.training[0]);
  });
  find(".plane").addEventListener("click", clickPlane);
  control("worst").addEventListener("click", () => follow(leastOf(run.training, (point) => -run.network.score([point]).loss)));
  control("seed").addEventListener("click", () => change({ seed: (run.settings.seed + 1) % 2 ** 32 }));
  control("clear").addEventListener("click", () => change({ points: [] }));
  control("python").addEventListener("click", ({ target }) => copy(target, inPython(run)));
  control("link").addEventListener("click", ({ target }) => copy(target, new URL(addressOf(run.settings), location).href));
  addEventListener("hashchange", openAddress);

  begin(DEFAULTS);
  const player = addPlayer(root, {
    step,
    reset: () => begin(run.settings),
    isOver: () => run.isOver,
    interval: () => Math.max(8, 400 * 0.8 ** run.epoch),
    draw,
  });
  openAddress();
}
