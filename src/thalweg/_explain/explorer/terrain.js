// One optimizer's map: the surface on a canvas, and its path on an SVG above that.

// From the lowest ground to the highest. The last entry is what a contour line adds.
const PALETTES = {
  light: [[104, 184, 190], [178, 219, 210], [229, 238, 219], [250, 246, 232], [-52, -38, -38]],
  dark: [[8, 26, 38], [17, 54, 66], [36, 70, 72], [58, 76, 68], [26, 38, 40]],
};
const palette = () => PALETTES[DARK.matches ? "dark" : "light"];
const BANDS = 13;
const contourMaps = new Map();

function colourAt(height) {
  const place = clamp(height, 0, 0.999) * 3;
  const [below, above] = palette().slice(Math.floor(place));
  return below.map((channel, i) => channel + (above[i] - channel) * (place % 1));
}

// Contours are evenly spaced in √L, which spaces them evenly on a quadratic.
function contourMap(surface, width = 880, height = 660) {
  const [key, ink] = [`${surface.title} ${DARK.matches}`, palette()[4]];
  if (contourMaps.has(key)) return contourMaps.get(key);
  const [left, right, bottom, top] = surface.view;
  const [x, y] = [scale(0, width, left, right), scale(0, height, top, bottom)];
  const spacing = Math.sqrt(surface.loss([left, top])) / BANDS;
  const level = (column, row) => Math.sqrt(surface.loss([x(column), y(row)])) / spacing;
  const colours = Array.from({ length: BANDS + 1 }, (_, band) => colourAt(band / (BANDS - 2)));
  const image = new ImageData(width, height);
  for (let row = 0, at = 0; row < height; row++) {
    for (let column = 0; column < width; column++, at += 4) {
      const here = level(column, row);
      const perPixel = Math.hypot(level(column + 1, row) - here, level(column, row + 1) - here);
      const line = here < 0.5 ? 0 : Math.max(0, 1 - Math.abs(here - Math.round(here)) / (1.4 * perPixel));
      const colour = colours[Math.min(Math.floor(here), BANDS)];
      for (let i = 0; i < 3; i++) image.data[at + i] = colour[i] + line * ink[i];
      image.data[at + 3] = 255;
    }
  }
  contourMaps.set(key, image);
  return image;
}

class Terrain {
  constructor(frame, moveStart) {
    this.canvas = frame.querySelector("canvas");
    this.overlay = frame.querySelector("svg");
    // On a touch screen only this grip drags, so that the rest of the map still scrolls the page.
    this.grip = frame.appendChild(html("div", { class: "grip" }));

    const follow = (event) => {
      const box = frame.getBoundingClientRect();
      const [left, right, bottom, top] = this.surface.view;
      moveStart([scale(box.left, box.right, left, right)(event.clientX), scale(box.bottom, box.top, bottom, top)(event.clientY)]);
    };
    frame.addEventListener("pointerdown", (event) => {
      if (event.pointerType === "touch" && event.target !== this.grip) return;
      frame.setPointerCapture(event.pointerId);
      follow(event);
    });
    frame.addEventListener("pointermove", (event) => frame.hasPointerCapture(event.pointerId) && follow(event));
    frame.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] }[event.key];
      if (!move) return;
      event.preventDefault();
      moveStart(this.start.map((value, i) => value + 0.1 * move[i]));
    });
  }

  draw(surface, path, step) {
    const curve = surface.start.length === 1;
    const image = curve ? null : contourMap(surface);
    if (image && image !== this.image) {
      Object.assign(this.canvas, { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
    }
    Object.assign(this, { surface, image, start: path[0].point });
    this.canvas.hidden = curve;

    const { width, height } = this.overlay.getBoundingClientRect();
    const [left, right, bottom, top] = surface.view;
    const [x, y] = [scale(left, right, 0, width), scale(bottom, top, height, 0)];
    const place = (point) => [x(point[0]), y(curve ? surface.loss(point) : point[1])].map(finite);
    const box = [[-10, width + 10], [-10, height + 10]];
    const placed = path.map(({ point }) => place(point));
    const now = Math.min(step, path.length - 1);
    const circles = (points, r, kind) => points.filter((point) => isInside(point, box)).map(([cx, cy]) => svg("circle", { cx, cy, r, class: kind }));
    const [startX, startY] = placed[0];
    Object.assign(this.grip.style, { left: `${startX}px`, top: `${startY}px` });

    this.overlay.replaceChildren(
      ...(curve ? this.hillside(place, height) : []),
      polyline(placed, "trace ahead", box),
      polyline(placed.slice(0, now + 1), "trace", box),
      ...circles(placed.slice(1, now), 2.3, "dot"),
      ...circles([placed[0]], 7.5, "start"),
      ...this.downhill(placed[now], path[now].gradient),
      ...circles([placed[now]], 6, "dot now"),
      ...this.axes(x, y, curve, width, height),
      label(10, 18, `start ${this.start.map((value) => rounded(value)).join(", ")}`, "start", "halo"),
    );
  }

  axes(x, y, curve, width, height) {
    const [left, right, bottom, top] = this.surface.view;
    const whole = (low, high) => [-3, -2, -1, 0, 1, 2, 3].filter((value) => low + 0.25 < value && value < high - 0.3);
    return [
      ...whole(left, right).map((value) => label(x(value), height - 7, rounded(value), "middle", "halo")),
      ...whole(bottom, top).map((value) => label(width - 7, y(value) + 4, rounded(value), "end", "halo")),
      label(8, height - 7, curve ? "w" : "x", "start", "strong halo"),
      label(width - 7, 16, curve ? "L" : "y", "end", "strong halo"),
    ];
  }

  hillside(place, height) {
    const [left, right] = this.surface.view;
    const outline = Array.from({ length: 81 }, (_, i) => place([left + ((right - left) * i) / 80]));
    const ground = [[outline[0][0] - 9, height + 9], ...outline, [outline[80][0] + 9, height + 9]];
    return [
      svg("rect", { width: "100%", height: "100%", fill: `rgb(${palette()[3]})` }),
      svg("polygon", { points: ground.join(" "), fill: `rgb(${palette()[1]})`, stroke: "var(--accent)", "stroke-width": 1.5 }),
    ];
  }

  // The arrow grows with the gradient, but slowly, so that it stays on the map.
  downhill([x, y], [dx, dy = 0]) {
    const size = Math.hypot(dx, dy);
    if (!(size > 1e-3)) return [];
    const length = 22 + 46 * (size / (size + 2));
    const [across, down] = [-dx / size, dy / size];
    const { width, height } = this.overlay.getBoundingClientRect();
    if (x < 0 || x > width || y < 0 || y > height) return [];
    const [captionX, captionY] = [x + across * (length + 19), y + down * (length + 11) + 4];
    const caption = label(clamp(captionX, 20, width - 20), clamp(captionY, 14, height - 6), "−∇L", "middle", "strong halo");
    return [arrow([x, y], [across * length, down * length]), caption];
  }
}
