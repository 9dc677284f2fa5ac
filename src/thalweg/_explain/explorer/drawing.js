// Making elements, showing numbers, and the one kind of chart that the page needs.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, text, anchor = "middle", kind = "") => svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const scale = (from, to, onto, upto) => (value) => onto + ((value - from) / (to - from)) * (upto - onto);
const toneOf = (value) => (value < 0 ? "var(--orange)" : "var(--blue)");
const fixed = (value, places) => value.toFixed(places).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const bracketed = (text) => (text.startsWith("−") ? `(${text})` : text);
const numberCell = (text) => html("td", { class: "number" }, text);

function rounded(value, digits = 3) {
  if (Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const plain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e5);
  const text = plain ? String(Number(value.toPrecision(digits))) : value.toExponential(digits - 1).replace(/\.?0+e/, "e").replace("+", "");
  return text.replaceAll("-", "−");
}

// Fills the element marked data-show="name". The unrounded value stays on it, in data-value.
function show(root, name, value, text = typeof value === "number" ? rounded(value) : value) {
  const node = root.querySelector(`[data-show="${name}"]`);
  node.textContent = text;
  node.dataset.value = value;
  return node;
}

// Fills a list with lines of arithmetic, each given as [formula, the same with its numbers, result].
function listWorking(node, lines, written = (value) => fixed(value, 4)) {
  const items = lines.map(([formula, working, value]) =>
    html("li", {}, html("span", {}, formula), html("span", { class: "note" }, working), html("b", {}, written(value))),
  );
  node.replaceChildren(...items);
}

// The part of a segment that lies in a box of [low, high] for each axis, or null.
function clipped(ends, box) {
  for (const [axis, [low, high]] of box.entries()) {
    for (const [edge, sign] of [[low, -1], [high, 1]]) {
      const [first, second] = ends.map((end) => sign * (end[axis] - edge) > 0);
      if (first && second) return null;
      if (!first && !second) continue;
      const [far, near] = first ? ends : [ends[1], ends[0]];
      const share = (edge - near[axis]) / (far[axis] - near[axis]);
      const cut = near.map((value, i) => (i === axis ? edge : value + share * (far[i] - value)));
      ends = first ? [cut, near] : [near, cut];
    }
  }
  return ends;
}

// A line through points, cut off where it leaves the box. Browsers misdraw a line to a far-off point.
function polyline(points, kind, box) {
  const pieces = points.slice(1).map((point, i) => clipped([points[i], point], box));
  const strokes = pieces.map((piece, i) => (piece ? `${pieces[i - 1]?.[1] === piece[0] ? "" : `M${piece[0]}`}L${piece[1]}` : ""));
  return svg("path", { d: strokes.join(""), class: kind });
}

const isInside = (point, box) => box.every(([low, high], axis) => low <= point[axis] && point[axis] <= high);
const finite = (value) => clamp(value, -1e300, 1e300) || 0;

function arrow([x, y], [dx, dy]) {
  const angle = Math.atan2(dy, dx);
  const barb = (turn) => [x + dx - 9 * Math.cos(angle + turn), y + dy - 9 * Math.sin(angle + turn)];
  return svg("path", { class: "arrow", d: `M${x},${y} l${dx},${dy} M${barb(0.45)} L${x + dx},${y + dy} L${barb(-0.45)}` });
}

// Each series is { colour, points: [[x, y], …], now: the index reached so far }. Ticks are [value, text].
function drawChart(node, series, { xTicks, yTicks, xTitle, yTitle }) {
  const { width, height } = node.getBoundingClientRect();
  const [low, high] = [yTicks[0][0], yTicks.at(-1)[0]];
  const x = scale(0, xTicks.at(-1)[0], 54, width - 16);
  const y = scale(low, high, height - 40, 28);
  const box = [[0, width], [27, height - 39]];
  node.replaceChildren(
    label(1, 13, yTitle, "start"),
    label(width - 1, height - 4, xTitle, "end"),
    ...xTicks.map(([value, text]) => label(x(value), height - 22, text)),
    ...yTicks.flatMap(([value, text]) => [
      svg("line", { x1: x(0), x2: width - 16, y1: y(value), y2: y(value), class: "grid" }),
      label(46, y(value) + 4, text, "end"),
    ]),
    ...series.map(({ colour, points, now }) => {
      const placed = points.map(([a, b]) => [x(a), finite(y(b))]);
      const marks = [polyline(placed, "trace ahead", box), polyline(placed.slice(0, now + 1), "trace", box)];
      const dots = placed.slice(now, now + 1).filter((point) => isInside(point, box));
      return svg("g", { style: `--own: ${colour}` }, ...marks, ...dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 5, class: "dot now" })));
    }),
  );
}

const evenTicks = (top, count) =>
  Array.from({ length: count + 1 }, (_, i) => [(top * i) / count, rounded((top * i) / count)]);
