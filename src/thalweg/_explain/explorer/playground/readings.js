// The playground's figures and words: the losses, each layer's gradient, and one point's backward pass.

const layerName = (k, { layers }) => (k === layers.length - 1 ? "output" : `layer ${k + 1}`);
const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

function statusOf(run) {
  if (!run.hasBothLabels) return "Click some points in, of both colours.";
  const { training, heldOut } = run.history.at(-1);
  const held = run.heldOut.length ? `\n${percent(heldOut.right)} of held-out rows right` : "";
  return `Epoch ${run.epoch}\n${percent(training.right)} of training rows right${held}`;
}

// What the two curves show, if it is more than that they fall.
function lossesInWords({ history, epoch, blownUp }) {
  const [training, heldOut] = ["training", "heldOut"].map((rows) => history.map((scores) => scores[rows].loss));
  const lowest = heldOut.indexOf(Math.min(...heldOut));
  if (blownUp) return `It diverged: in epoch ${epoch + 1} the loss passed ${BLOWN_UP.toLocaleString("en")}. Lower the rate.`;
  if (training[epoch] > 1.5 * training[0]) return `The loss has risen from ${rounded(training[0])} to ${rounded(training[epoch])}.`;
  if (heldOut[epoch] > 1.25 * heldOut[lowest] + 0.02 && training[epoch] < training[lowest]) {
    return `It overfits: since epoch ${lowest} the training loss has fallen, and the held-out loss has risen.`;
  }
  const lately = training.slice(-51);
  const isStuck = epoch >= 50 && training[epoch] > 0.3 && Math.max(...lately) < 1.005 * Math.min(...lately);
  return isStuck ? `The training loss has stayed near ${rounded(training[epoch], 2)} for 50 epochs.` : "";
}

function drawLosses(node, { history, epoch }) {
  const stride = Math.floor(epoch / 300) | 1;
  const curves = [["training", "var(--accent)"], ["heldOut", "var(--purple)"]].map(([rows, colour]) => {
    const points = history.map((scores, t) => [t, scores[rows].loss]).filter(([t, loss]) => (t % stride === 0 || t === epoch) && loss >= 0);
    return { colour, points, now: points.length - 1 };
  });
  const highest = Math.max(0.8, ...curves.flatMap(({ points }) => points.map(([, loss]) => loss)));
  const logarithmic = highest > 4;
  if (logarithmic) for (const curve of curves) curve.points = curve.points.map(([t, loss]) => [t, Math.log10(loss)]);
  const powers = [-2, -1, 0, 1, 2, 3, 4].filter((power) => power < Math.log10(highest) + 1);
  drawChart(node, curves, {
    xTicks: evenTicks([10, 25, 50, 100, 250, 500, 1000, 2000, MOST_EPOCHS].find((last) => last >= epoch), 5),
    yTicks: logarithmic ? powers.map((power) => [power, rounded(10 ** power)]) : evenTicks(0.4 * Math.ceil(highest / 0.4), 4),
    xTitle: "epoch",
    yTitle: logarithmic ? "Cross-entropy, on a logarithmic scale" : "Cross-entropy",
  });
}

// A bar spans the seven powers of ten from 10⁻⁶ to 10.
function gradientRows(sizes, network) {
  return sizes.map((size, k) => {
    const bar = html("span", { style: `width: ${clamp((100 * (Math.log10(size) + 6)) / 7, 0.5, 100)}%` });
    return html("tr", {}, html("td", {}, layerName(k, network)), html("td", { class: "bar" }, bar), numberCell(rounded(size, 2)));
  });
}

function gradientsInWords(sizes) {
  if (sizes.length > 1 && sizes[0] === 0 && sizes.at(-1) > 0) return "No gradient reaches layer 1.";
  const times = sizes.at(-1) / sizes[0];
  return times > 50 ? `Layer 1 is starved: its gradient is ${Number(times.toPrecision(2)).toLocaleString("en")} times smaller than the output's.` : "";
}

// A table for each hidden layer, from the output back. `network` has just been through the point, both ways.
function backwardTables(network, chosen) {
  const heading = (text) => html("th", { class: "number" }, text);
  const tables = network.layers.slice(0, -1).map(({ z, a, above, delta }, k) => {
    const rows = Array.from(z, (_, j) => {
      const numbers = [z[j], a[j], above[j], network.activation.derivative(z[j], a[j]), delta[j]];
      const kind = chosen[0] === k && chosen[1] === j ? "next" : "";
      return html("tr", { class: kind, "data-unit": `${k},${j}` }, html("td", {}, `unit ${j + 1}`), ...numbers.map((value) => numberCell(rounded(value))));
    });
    return html("table", {}, html("tr", {}, html("th", {}, html("b", {}, `Layer ${k + 1}`)), ...["z", "a", "Σwδ", "f′(z)", "δ"].map(heading)), ...rows);
  });
  return tables.reverse();
}

// One unit's sums, each as [formula, the same with its numbers, result].
function unitLines(network, [k, j], y, activation) {
  const { inputs, units, w, z, a, above, delta } = network.layers[k];
  const [below, next] = [[...network.inputOf(k)], network.layers[k + 1]];
  const operand = (value) => bracketed(rounded(value, 4));
  const products = (weights, values) => values.map((value, i) => `${operand(weights(i))} × ${operand(value)}`).join(" + ");
  const weighted = ["z = Σ w × input + b", `${products((i) => w[i * units + j], below)} + ${operand(w[inputs * units + j])}`, z[j]];
  const own = next
    ? [
        ["a = f(z)", `${activation}(${rounded(z[j], 4)})`, a[j]],
        ["Σwδ, from the layer above", products((i) => next.w[j * next.units + i], [...next.delta]), above[j]],
        ["δ = Σwδ × f′(z)", `${operand(above[j])} × ${operand(network.activation.derivative(z[j], a[j]))}`, delta[j]],
      ]
    : [
        ["ŷ = σ(z)", `σ(${rounded(z[j], 4)})`, a[j]],
        ["δ = ŷ − y", `${operand(a[j])} − ${y}`, delta[j]],
      ];
  const gradients = below.map((input, i) => [`∂ℓ/∂w${subscript(i)} = input × δ`, `${operand(input)} × ${operand(delta[j])}`, input * delta[j]]);
  return [weighted, ...own, ...gradients, ["∂ℓ/∂b = δ", operand(delta[j]), delta[j]]];
}
