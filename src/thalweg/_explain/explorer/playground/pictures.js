// The playground's pictures: what each unit gives over the plane, the points on it, and the weights between units.

const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const channels = (name) => [1, 3, 5].map((at) => parseInt(themeColour(name).slice(at, at + 2), 16));

// Each unit's a at the centres of a grid's cells, row by row from the top. The inputs come first, and `first`
// is the first column that is wanted.
function unitMaps(network, size, first = 0) {
  const columns = [network.input, ...network.layers.map(({ a }) => a)].slice(first);
  const maps = columns.map((values) => Array.from(values, () => new Float32Array(size * size)));
  const along = scale(-0.5, size - 0.5, -REACH, REACH);
  for (let cell = 0; cell < size * size; cell++) {
    network.forward(along(cell % size), -along(Math.floor(cell / size)));
    for (let k = 0; k < columns.length; k++) for (let j = 0; j < columns[k].length; j++) maps[k][j][cell] = columns[k][j];
  }
  return maps;
}

// `shade` takes a value to between −1, which is orange, and 1, which is blue. Zero is the colour of `inks.card`.
function paint(canvas, values, shade, inks) {
  const size = Math.sqrt(values.length);
  const image = new ImageData(size, size);
  for (let cell = 0; cell < values.length; cell++) {
    const strength = shade(values[cell]);
    const ink = strength < 0 ? inks.orange : inks.blue;
    for (let i = 0; i < 3; i++) image.data[4 * cell + i] = inks.card[i] + Math.abs(strength) * (ink[i] - inks.card[i]);
    image.data[4 * cell + 3] = 255;
  }
  if (canvas.width !== size) canvas.width = canvas.height = size;
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// A blank context whose units are CSS pixels, and which is as sharp as the screen.
function sharpContext(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  const [ratio, context] = [Math.min(devicePixelRatio, 2), canvas.getContext("2d")];
  const [across, down] = [width, height].map((length) => Math.round(length * ratio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

// Marching squares: in each cell, a line joins the sides on which ŷ passes ½.
function drawBoundary(canvas, outputs) {
  const [context, width, size] = [sharpContext(canvas), canvas.clientWidth, Math.sqrt(outputs.length)];
  Object.assign(context, { strokeStyle: themeColour("ink"), lineWidth: 1.5, lineCap: "round" });
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]];
  const height = (column, row) => outputs[row * size + column] - 0.5;
  context.beginPath();
  for (let row = 0; row + 1 < size; row++) {
    for (let column = 0; column + 1 < size; column++) {
      let crossings = 0;
      for (let side = 0; side < 4; side++) {
        const from = corners[side];
        const to = corners[side + 1];
        const a = height(column + from[0], row + from[1]);
        const b = height(column + to[0], row + to[1]);
        if (a > 0 === b > 0) continue;
        const place = [column, row].map((start, i) => ((start + 0.5 + from[i] + (a / (a - b)) * (to[i] - from[i])) * width) / size);
        context[crossings++ % 2 ? "lineTo" : "moveTo"](...place);
      }
    }
  }
  context.stroke();
}

// Training rows are filled, held-out ones hollow, and the one that is followed has a ring.
function drawMarks(canvas, training, heldOut, followed) {
  const [context, width] = [sharpContext(canvas), canvas.clientWidth];
  const [x, y] = [scale(-REACH, REACH, 0, width), scale(REACH, -REACH, 0, width)];
  const [ink, card, tones] = [themeColour("ink"), themeColour("card"), ["orange", "blue"].map(themeColour)];

  // The labels differ in shape as well as in colour.
  function mark(points, radius, style) {
    context.beginPath();
    for (const [x1, x2, label] of points) {
      context.moveTo(x(x1) + radius, y(x2));
      if (label) context.arc(x(x1), y(x2), radius, 0, 2 * Math.PI);
      else context.rect(x(x1) - 0.9 * radius, y(x2) - 0.9 * radius, 1.8 * radius, 1.8 * radius);
    }
    Object.assign(context, style).stroke();
    context.fill();
  }
  tones.forEach((tone, label) => mark(heldOut.filter((point) => point[2] === label), 2, { strokeStyle: tone, fillStyle: card, lineWidth: 2 }));
  tones.forEach((tone, label) => mark(training.filter((point) => point[2] === label), 3.4, { strokeStyle: card, fillStyle: tone, lineWidth: 2 }));
  if (followed) mark([[followed[0], followed[1], 1]], 9, { strokeStyle: ink, fillStyle: "transparent", lineWidth: 2.5 });
}

// `frames` has each unit's element, by column. A line's width shows its weight's size, and its colour the sign.
function drawWeights(canvas, network, frames) {
  const origin = canvas.getBoundingClientRect();
  const boxes = frames.map((column) => column.map((frame) => frame.getBoundingClientRect()));
  const [context, tones] = [sharpContext(canvas), ["orange", "blue"].map(themeColour)];
  network.layers.forEach(({ inputs, units, w }, k) => {
    for (let at = 0; at < inputs * units; at++) {
      const [from, to, size] = [boxes[k][Math.floor(at / units)], boxes[k + 1][at % units], Math.tanh(Math.abs(w[at]) / 2.5)];
      const [x1, x2] = [from.right - origin.left, to.left - origin.left];
      const [y1, y2] = [from, to].map(({ top, height }) => top + height / 2 - origin.top);
      Object.assign(context, { strokeStyle: tones[Number(w[at] > 0)], lineWidth: 0.5 + 4 * size, globalAlpha: 0.2 + 0.65 * size });
      context.beginPath();
      context.moveTo(x1, y1);
      context.bezierCurveTo((x1 + x2) / 2, y1, (x1 + x2) / 2, y2, x2, y2);
      context.stroke();
    }
  });
}
