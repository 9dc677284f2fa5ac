// The Python that repeats a run of the playground in the library, and so reaches the same weights.

function inPython({ settings, stages, heldOut }) {
  const { data, noise, rows, points, hidden, activation, seed } = settings;
  const [{ python }, count] = [DATA_SETS[data], MOST_ROWS + HELD_OUT];
  const lines = ["import numpy as np", "import thalweg", "", `random = np.random.RandomState(${seed})`];
  if (python) {
    lines.push(
      `i, u = np.arange(${count}), random.rand(${count})`,
      `radius, angle = ${python}`,
      "X = np.c_[radius * np.cos(angle), radius * np.sin(angle)]",
      `X, y = (X + ${noise} * random.randn(${count}, 2)).clip(-${EDGE}, ${EDGE}).round(2), i % 2`,
      `held_out = X[${MOST_ROWS}:], y[${MOST_ROWS}:]`,
    );
  }
  if (points.length || !python) {
    const places = `[${points.map(([x1, x2]) => `[${x1}, ${x2}]`).join(", ")}]`;
    const labels = `[${points.map(([, , y]) => y).join(", ")}]`;
    lines.push(python ? `X = np.r_[X[:${rows}], ${places}]` : `X = np.array(${places})`);
    lines.push(python ? `y = np.r_[y[:${rows}], ${labels}]` : `y = np.array(${labels})`);
  }
  lines.push(
    "",
    `widths = [${[2, ...hidden, 1].join(", ")}]`,
    "weights = [(random.randn(a, b) * np.sqrt(2 / a)).round(2) for a, b in zip(widths, widths[1:])]",
    "biases = [np.zeros(b) for b in widths[1:]]",
    `model = thalweg.Classifier(recipe="textbook", init=(weights, biases), activation="${activation}", shuffle=False)`,
  );
  const taken = stages.filter(({ epochs }, k) => epochs || k === 0);
  for (const [k, { optimizer, rate, batch, decay, rows, epochs, start, highest }] of taken.entries()) {
    if (k) lines.push("model.set_params(init=(model.weights_, model.biases_))");
    const stepping = `optimizer="${optimizer}", learning_rate=${rate}, batch_size=${JSON.stringify(batch)}, weight_decay=${decay}`;
    lines.push(`model.set_params(${stepping}, epochs=${epochs})`);
    const rowsAndLabels = `X[:${rows}], y[:${rows}]`;
    // The library may refuse a run whose loss rose tenfold, so such a run's last model is taken from a callback.
    if (highest < 5 * Math.max(start, 0.05)) lines.push(`model.fit(${rowsAndLabels})`);
    else {
      lines.push(
        "models = []",
        "try:",
        `    model.fit(${rowsAndLabels}, callback=lambda epoch: models.append(epoch.model))`,
        "except thalweg.DivergenceError as error:",
        "    print(error)",
        "model = models[-1]",
      );
    }
  }
  lines.push(heldOut.length ? "print(model.score(*held_out), model.weights_)" : "print(model.weights_)");
  return lines.join("\n");
}
