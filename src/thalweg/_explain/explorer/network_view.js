// "The chain rule": the network's diagram, one parameter's factors, and the nudge that checks them.

{
  const root = document.querySelector("#network");
  const control = (name) => root.querySelector(`[name="${name}"]`);
  const row = () => [control("activation").value, Number(control("label").value)];
  const [RATE, STEPS] = [0.2, 100];
  let theta, steps;

  const reset = () => ([theta, steps] = [FIRST_THETA, 0]);

  function step() {
    theta = theta.map((value, i) => value - RATE * productOf(chain(theta, ...row(), PARAMETERS[i])));
    steps += 1;
  }

  function drawDiagram(node, chosen, { activations, output, loss }) {
    const { width, height } = node.getBoundingClientRect();
    const layers = [INPUT, activations, [output]];
    const radius = width < 400 ? 24 : 29;
    const place = (layer, i) => [
      scale(0, 2, radius + 4, width - radius - 4)(layer),
      height / 2 + (i - (layers[layer].length - 1) / 2) * (layer === 0 ? 170 : 132),
    ];
    const onRoute = ({ name, layer, from }) => name === chosen.name || (chosen.layer < layer && from === chosen.to);

    const edges = PARAMETERS.flatMap((parameter, index) => {
      if (parameter.from === undefined) return [];
      const [[x1, y1], [x2, y2]] = [place(parameter.layer, parameter.from), place(parameter.layer + 1, parameter.to)];
      const [ends, weight, on] = [{ x1, y1, x2, y2 }, theta[index], onRoute(parameter)];
      const edge = svg(
        "g",
        { class: "edge", "data-name": parameter.name },
        svg("line", { ...ends, stroke: "transparent", "stroke-width": 24 }),
        svg("line", { ...ends, stroke: toneOf(weight), "stroke-width": 1.5 + 5 * Math.tanh(Math.abs(weight)), opacity: on ? 1 : 0.2 }),
      );
      const aside = 36 * Math.sin(Math.atan2(y2 - y1, x2 - x1));
      if (on) edge.append(label((x1 + x2) / 2 + aside, (y1 + y2) / 2 - 16, `${parameter.name} = ${fixed(weight, 2)}`, "middle", "strong halo"));
      edge.addEventListener("pointerdown", () => {
        control("parameter").selectedIndex = index;
        draw();
      });
      return [edge];
    });

    const units = layers.flatMap((values, layer) =>
      values.flatMap((value, i) => {
        const [cx, cy] = place(layer, i);
        const on = layer === 2 || (layer === chosen.layer && i === chosen.from) || (layer > chosen.layer && i === chosen.to);
        return [
          svg("circle", { cx, cy, r: radius, class: on ? "unit on" : "unit" }),
          label(cx, cy - 4, layer === 2 ? "ŷ" : "xa"[layer] + subscript(i)),
          label(cx, cy + 12, fixed(value, 2), "middle", "strong"),
        ];
      }),
    );
    node.replaceChildren(
      ...edges,
      ...units,
      label(0, 14, "inputs", "start"),
      label(width / 2, 14, "a = f(xW + b)"),
      label(width, 14, "ŷ = σ(av + c)", "end"),
      label(0, height - 6, "Click a line to choose it", "start"),
      label(width, height - 6, `Step ${steps}, loss ${fixed(loss, 4)}`, "end", "strong"),
    );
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
    const lines = factors.map(([symbol, meaning, value]) =>
      html("li", {}, html("span", {}, symbol), html("span", { class: "note" }, meaning), html("b", {}, fixed(value, 4))),
    );
    root.querySelector(".factors").replaceChildren(...lines);
    show(root, "partial", `∂L/∂${PARAMETERS[index].name}`);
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
  addPlayer(root, { step, reset, draw, isOver: () => steps >= STEPS, interval: () => 120 });
}
