// The points that the playground learns. A point is [x₁, x₂, y], and the plane is shown from −REACH to REACH.

const REACH = 3;
const EDGE = 2.9; // that noise may not carry a point beyond, so that every one shows
const MOST_ROWS = 400;
const HELD_OUT = 200;

// Each gives row i's radius and angle, from a uniform u. Odd rows have the label 1.
const DATA_SETS = {
  blobs: { title: "Blobs", polar: (i) => [1.3, Math.PI * (i + 0.25)], python: "1.3, np.pi * (i + 0.25)" },
  xor: { title: "XOR", polar: (i) => [1.8, Math.PI * (i / 2 + 0.25)], python: "1.8, np.pi * (i / 2 + 0.25)" },
  circles: { title: "Circles", polar: (i, u) => [2.1 - 1.4 * (i % 2), 2 * Math.PI * u], python: "2.1 - 1.4 * (i % 2), 2 * np.pi * u" },
  spirals: { title: "Spirals", polar: (i, u) => [0.4 + 2.3 * u, Math.PI * (i + 2.3 * u)], python: "0.4 + 2.3 * u, np.pi * (i + 2.3 * u)" },
  own: { title: "Your own" },
};

// Points and starting weights have two decimals, so that a first step can be redone by hand.
const hundredths = (value) => Math.round(value * 100) / 100;

// The same number are always drawn, so that asking for more rows keeps the first ones, and the held-out ones.
function drawPoints({ data, noise, rows }, random) {
  const { polar } = DATA_SETS[data];
  if (!polar) return { training: [], heldOut: [] };
  const points = Array.from({ length: MOST_ROWS + HELD_OUT }, () => random.rand()).map((u, i) => {
    const [radius, angle] = polar(i, u);
    const place = [Math.cos, Math.sin].map((along) => radius * along(angle) + noise * random.randn());
    return [...place.map((value) => hundredths(clamp(value, -EDGE, EDGE))), i % 2];
  });
  return { training: points.slice(0, rows), heldOut: points.slice(MOST_ROWS) };
}
