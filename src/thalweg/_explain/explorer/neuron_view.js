// "One neuron reads ten reviews": the reviews, the words' weights, and the count of steps and epochs.

{
  const root = document.querySelector("#neuron");
  const input = (name) => root.querySelector(`input[name="${name}"]`);
  const EPOCHS = 40;
  let neuron;

  const reset = () => (neuron = new Neuron(REVIEWS, LABELS, input("batch").valueAsNumber, input("rate").valueAsNumber));
  const isOver = () => neuron.steps >= EPOCHS * neuron.stepsPerEpoch;
  const isRight = (z, row) => Number(z > 0) === LABELS[row];

  function review(z, row) {
    const words = REVIEWS[row].split(" ").flatMap((word) => {
      const weight = neuron.weightOf(word);
      const tint = `color-mix(in srgb, ${toneOf(weight)} ${45 * Math.tanh(Math.abs(weight) / 1.5)}%, transparent)`;
      return [html("span", { class: "word", style: `background: ${tint}` }, word), " "];
    });
    const verdict = `${(100 * sigmoid(z)).toFixed(0)}% ${isRight(z, row) ? "✓" : "✗"}`;
    return html(
      "li",
      { class: neuron.nextBatch().includes(row) ? "next" : "" },
      html("span", {}, ...words),
      html("b", { class: `mark ${isRight(z, row) ? "right" : ""}`, title: LABELS[row] ? "Praise" : "Not praise" }, verdict),
      html("span", { class: "chance", style: `--at: ${100 * sigmoid(z)}%` }),
    );
  }

  function drawWeights(node) {
    const { width, height } = node.getBoundingClientRect();
    const ranked = neuron.words.map((word) => [word, neuron.weightOf(word)]).sort((a, b) => b[1] - a[1]);
    const reach = Math.max(1, longest(neuron.weights));
    const x = scale(-reach, reach, 70, width - 52);
    const pitch = height / ranked.length;
    const bars = ranked.flatMap(([word, weight], i) => {
      const [top, neutral] = [i * pitch, word === NEUTRAL_WORD];
      const bar = { x: Math.min(x(0), x(weight)), width: Math.abs(x(weight) - x(0)), y: top + 4, height: pitch - 8 };
      return [
        svg("rect", { y: top, width, height: pitch, rx: 5, fill: neutral ? "#fdf4dc" : "none" }),
        svg("rect", { ...bar, rx: 2, fill: toneOf(weight) }),
        label(6, top + pitch / 2 + 4, word, "start", neutral ? "strong" : ""),
        label(width - 6, top + pitch / 2 + 4, fixed(weight, 2), "end", neutral ? "strong" : ""),
      ];
    });
    node.replaceChildren(...bars, svg("line", { x1: x(0), x2: x(0), y2: height, class: "grid" }));
  }

  function draw() {
    const { steps, stepsPerEpoch, batchSize, losses } = neuron;
    const sums = neuron.sums();
    const right = sums.filter(isRight).length;
    show(root, "batch", batchSize);
    show(root, "rate", neuron.rate);
    show(root, "steps", steps);
    show(root, "epochs", steps / stepsPerEpoch);
    show(root, "loss", losses[steps], fixed(losses[steps], 4));
    show(root, "right", right, `${right}/${REVIEWS.length}`);
    show(root, "neutral", neuron.weightOf(NEUTRAL_WORD), fixed(neuron.weightOf(NEUTRAL_WORD), 2));
    const pace = stepsPerEpoch === 1 ? "one step, on the exact gradient" : `${stepsPerEpoch} steps, each on a rough estimate of the gradient`;
    show(root, "pace", `With ${batchSize} of ${REVIEWS.length} rows in a batch, an epoch is ${pace}.`);
    root.querySelector(".reviews").replaceChildren(...sums.map(review));
    drawWeights(root.querySelector(".weights"));
    const points = losses.map((loss, step) => [step / stepsPerEpoch, loss]);
    drawChart(root.querySelector(".chart"), [{ colour: "var(--accent)", points, now: steps }], {
      xTicks: evenTicks(Math.max(10, 10 * Math.ceil(steps / stepsPerEpoch / 10)), 5),
      yTicks: evenTicks(0.8 * Math.ceil(longest(losses) / 0.8), 4),
      xTitle: "epoch",
      yTitle: "Loss on all ten reviews",
    });
  }

  root.addEventListener("input", () => {
    reset();
    draw();
  });
  root.querySelector('[name="epoch"]').addEventListener("click", () => {
    if (isOver()) return;
    do neuron.step();
    while (neuron.steps % neuron.stepsPerEpoch > 0);
    draw();
  });
  reset();
  addPlayer(root, { step: () => neuron.step(), interval: () => Math.max(30, 300 - 12 * neuron.steps), reset, isOver, draw });
}
