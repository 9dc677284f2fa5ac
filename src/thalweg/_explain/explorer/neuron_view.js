// "One neuron reads ten reviews": the reviews, the words' weights, and the count of steps and epochs.

{
  const root = document.querySelector("#neuron");
  const input = (name) => root.querySelector(`input[name="${name}"]`);
  const EPOCHS = 40;
  let neuron;

  const reset = () => (neuron = new Neuron(REVIEWS, LABELS, input("batch").valueAsNumber, input("rate").valueAsNumber));
  const isOver = () => neuron.epochs >= EPOCHS;
  const isRight = (z, row) => Number(z > 0) === LABELS[row];

  function term(name, weight, kind = "word") {
    const tint = `color-mix(in srgb, ${toneOf(weight)} ${40 * Math.tanh(Math.abs(weight) / 1.5)}%, transparent)`;
    return html("span", { class: kind, style: `background: ${tint}` }, name, html("small", {}, fixed(weight, 3)));
  }

  function review(z, row) {
    const terms = REVIEWS[row].split(" ").map((word) => term(word, neuron.weightOf(word)));
    const [y, right] = [LABELS[row], isRight(z, row)];
    return html(
      "tr",
      { class: neuron.nextBatch().includes(row) ? "next" : "" },
      html("td", { class: "terms" }, ...terms, term("bias", neuron.bias, "word bias")),
      ...[z, sigmoid(z)].map((value) => numberCell(fixed(value, 3))),
      html("td", { class: `number mark ${right ? "right" : ""}` }, `${y} ${right ? "✓" : "✗"}`),
      ...[sigmoid(z) - y, crossEntropy(z, y)].map((value) => numberCell(fixed(value, 3))),
    );
  }

  function weightRows() {
    const gradient = neuron.gradient();
    const words = neuron.words.map((word, j) => [word, neuron.weights[j], gradient.weights[j]]).sort((a, b) => b[1] - a[1]);
    const reach = Math.max(1, longest([...neuron.weights, neuron.bias]));
    return [["bias", neuron.bias, gradient.bias], ...words].map(([name, weight, g], place) => {
      const bar = `margin-left: ${50 + (50 * Math.min(weight, 0)) / reach}%; width: ${(50 * Math.abs(weight)) / reach}%`;
      return html(
        "tr",
        { class: place === 0 ? "bias" : name === NEUTRAL_WORD ? "neutral" : "" },
        html("td", {}, name),
        html("td", { class: "bar" }, html("span", { style: `${bar}; background: ${toneOf(weight)}` })),
        numberCell(fixed(weight, 3)),
        ...[g, weight - neuron.rate * g].map((value) => numberCell(g === 0 ? "" : fixed(value, 3))),
      );
    });
  }

  function draw() {
    const { steps, epochs, batchSize, curve } = neuron;
    const [losses, stepsPerEpoch] = [curve.map(([, loss]) => loss), Math.ceil(REVIEWS.length / batchSize)];
    const logits = neuron.logits();
    const right = logits.filter(isRight).length;
    show(root, "batch", batchSize);
    show(root, "rate", neuron.rate);
    show(root, "steps", steps);
    show(root, "epochs", epochs);
    show(root, "loss", losses[steps], fixed(losses[steps], 4));
    show(root, "right", right, `${right}/${REVIEWS.length}`);
    show(root, "neutral", neuron.weightOf(NEUTRAL_WORD), fixed(neuron.weightOf(NEUTRAL_WORD), 3));
    const pace = stepsPerEpoch === 1 ? "one step, on the exact gradient" : `${stepsPerEpoch} steps, each on a rough estimate of the gradient`;
    show(root, "pace", `With ${batchSize} of ${REVIEWS.length} rows in a batch, an epoch is ${pace}.`);
    root.querySelector(".reviews tbody").replaceChildren(...logits.map(review));
    root.querySelector(".weights tbody").replaceChildren(...weightRows());
    show(root, "status", `Step ${steps}: loss ${fixed(losses[steps], 4)}, with ${right} of ${REVIEWS.length} right`);
    drawChart(root.querySelector(".chart"), [{ colour: "var(--accent)", points: curve, now: steps }], {
      xTicks: evenTicks(Math.max(10, 10 * Math.ceil(epochs / 10)), 5),
      yTicks: evenTicks(0.8 * Math.ceil(longest(losses) / 0.8), 4),
      xTitle: "epoch",
      yTitle: "Loss on all ten reviews",
    });
  }

  root.addEventListener("input", () => {
    Object.assign(neuron, { batchSize: input("batch").valueAsNumber, rate: input("rate").valueAsNumber });
    draw();
  });
  reset();
  addPlayer(root, {
    step: () => neuron.step(),
    epoch() {
      do neuron.step();
      while (!Number.isInteger(neuron.epochs));
    },
    reset,
    isOver,
    interval: () => Math.max(30, 300 - 12 * neuron.steps),
    draw,
    save: () => neuron,
    restore: (kept) => Object.assign(neuron, kept),
  });
}
