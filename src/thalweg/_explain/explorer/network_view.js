// "The chain rule": the network's diagram, its forward pass, one parameter's factors, and the nudge that checks them.

{
  const root = document.querySelector("#network");
  const control = (name) => root.querySelector(`[name="${name}"]`);
  const row = () => [control("activation").value, Number(control("label").value)];
  const [RATE, STEPS] = [0.2, 100];
  const short = (value) => fixed(value, 4).replace(/\.?0+$/, "");
  const operand = (value) => bracketed(short(value));
  let theta, steps;

  const reset = () => ([theta, steps] = [FIRST_THETA, 0]);

  function step() {
    theta = theta.map((value, i) => value - RATE * productOf(chain(theta, ...row(), PARAMETERS[i])));
    steps += 1;
  }

  function choosable(index, ...marks) {
    const group = svg("g", { class: "edge", "data-name": PARAMETERS[index].name }, ...marks);
    group.addEventListener("click", () => {
      control("parameter").selectedIndex = index;
      draw();
    });
    return group;
  }

  function drawDiagram(node, chosen, { activations, output }) {
    const { width, height } = node.getBoundingClientRect();
    const [layers, radius] = [[INPUT, activations, [output]], 27];
    const place = (layer, i) => [
      [radius + 2, 0.54 * width, width - radius - 4][layer],
      height / 2 - 15 + (i - (layers[layer].length - 1) / 2) * (layer === 0 ? 220 : 132),
    ];
    const onRoute = ({ name, layer, from }) => name === chosen.name || (chosen.layer < layer && from === chosen.to);

    const lines = [];
    const captions = PARAMETERS.map((parameter, index) => {
      const { name, layer, from, to } = parameter;
      const [[x2, y2], weight, on] = [place(layer + 1, to), theta[index], onRoute(parameter)];
      const caption = (x, y) =>
        choosable(
          index,
          svg("rect", { x: x - 22, y: y - 14, width: 44, height: 28, rx: 6, fill: "var(--card)" }),
          label(x, y - 3, name),
          label(x, y + 10, fixed(weight, 3), "middle", on ? "strong" : ""),
        );
      if (from === undefined) return caption(x2, y2 + radius + 16);
      const [x1, y1] = place(layer, from);
      const stroke = { stroke: toneOf(weight), "stroke-width": 1.5 + 5 * Math.tanh(Math.abs(weight)), opacity: on ? 1 : 0.25 };
      const ends = { x1, y1, x2, y2 };
      lines.push(choosable(index, svg("line", { ...ends, stroke: "transparent", "stroke-width": 24 }), svg("line", { ...ends, ...stroke })));
      const along = layer === 0 ? 0.38 : 0.5;
      return caption(x1 + along * (x2 - x1), y1 + along * (y2 - y1));
    });

    const units = layers.flatMap((values, layer) =>
      values.flatMap((value, i) => {
        const [cx, cy] = place(layer, i);
        const on = layer === 2 || (layer === chosen.layer && i === chosen.from) || (layer > chosen.layer && i === chosen.to);
        return [
          svg("circle", { cx, cy, r: radius, class: on ? "unit on" : "unit" }),
          label(cx, cy - 5, layer === 2 ? "ŷ" : "xa"[layer] + subscript(i)),
          label(cx, cy + 11, fixed(value, 3), "middle", "strong"),
        ];
      }),
    );
    node.replaceChildren(...lines, ...units, ...captions);
  }

  // Each line is [formula, the same with its numbers, result].
  function forwardLines({ w, b, v, c, hidden, activations, z, output, loss }, activation, y) {
    const weighted = (inputs, weights, bias) =>
      [...inputs.map((input, i) => `${operand(input)} × ${operand(weights[i])}`), operand(bias)].join(" + ");
    return [
      ...HIDDEN.flatMap((unit) => {
        const j = subscript(unit);
        return [
          [`z${j} = x₁w₁${j} + x₂w₂${j} + b${j}`, weighted(INPUT, [w[0][unit], w[1][unit]], b[unit]), hidden[unit]],
          [`a${j} = f(z${j})`, `${activation}(${short(hidden[unit])})`, activations[unit]],
        ];
      }),
      ["z = a₁v₁ + a₂v₂ + a₃v₃ + c", weighted(activations, v, c), z],
      ["ŷ = σ(z) = 1 / (1 + e⁻ᶻ)", `σ(${short(z)})`, output],
      ["L = −y ln ŷ − (1 − y) ln(1 − ŷ)", y ? `−ln ${short(output)}` : `−ln(1 − ${short(output)})`, loss],
    ];
  }

  function draw() {
    const index = control("parameter").selectedIndex;
    const nudge = Number(`1e${control("nudge").value}`);
    const factors = chain(theta, ...row(), PARAMETERS[index]);
    const pass = forward(theta, ...row());
    const after = forward(theta.map((value, i) => (i === index ? value + nudge : value)), ...row()).loss;
    const [product, measured] = [productOf(factors), (after - pass.loss) / nudge];
    const places = 4 - control("nudge").valueAsNumber;

    drawDiagram(root.querySelector(".diagram"), PARAMETERS[index], pass);
    listWorking(root.querySelector(".forward"), forwardLines(pass, ...row()));
    listWorking(root.querySelector(".factors"), factors);
    const { name } = PARAMETERS[index];
    const moved = theta[index] - RATE * product;
    show(root, "update", `${name} ← ${name} − η ∂L/∂${name} = ${short(theta[index])} − ${RATE} × ${operand(product)}`);
    show(root, "moved", moved, fixed(moved, 4));
    show(root, "status", `Step ${steps}: ŷ = ${fixed(pass.output, 4)}, loss ${fixed(pass.loss, 4)}`);
    show(root, "partial", `∂L/∂${name}`);
    show(root, "product", product, fixed(product, 6));
    show(root, "nudge", nudge, String(nudge));
    show(root, "before", pass.loss, fixed(pass.loss, places));
    show(root, "after", after, fixed(after, places));
    show(root, "measured", measured, fixed(measured, 6));
    show(root, "gap", Math.abs(product - measured));
  }

  control("parameter").append(...PARAMETERS.map(({ name }) => html("option", {}, name)));
  control("activation").append(...Object.keys(ACTIVATIONS).map((name) => html("option", {}, name)));
  root.addEventListener("input", draw);
  reset();
  addPlayer(root, {
    step,
    reset,
    isOver: () => steps >= STEPS,
    interval: () => 120,
    draw,
    save: () => [theta, steps],
    restore: (kept) => ([theta, steps] = kept),
  });
}
