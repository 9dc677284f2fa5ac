// The playground's settings: what each may be, how the address holds them, and the four lessons.

const [MOST_LAYERS, MOST_UNITS, MOST_CLICKED] = [6, 8, 200];
const DEFAULTS = {
  ...{ data: "circles", noise: 0.25, rows: 200, points: [], hidden: [4, 3], activation: "tanh", seed: 1 },
  ...{ optimizer: "sgd", rate: 0.1, batch: 20, decay: 0 },
};
// A change to one of these goes on from the present weights. Any other starts again.
const STEPPING = ["optimizer", "rate", "batch", "decay"];

// Each lesson is a pair of runs that differ in one setting.
const LESSONS = [
  {
    title: "What a hidden layer is for",
    shared: { data: "xor", rate: 0.3 },
    runs: [
      ["One neuron", { hidden: [] }, "One neuron can only draw a straight line, and no line parts XOR."],
      ["Two hidden units", { hidden: [2] }, "Each hidden unit draws a line, and the output keeps what lies between them."],
    ],
  },
  {
    title: "Vanishing gradients",
    shared: { hidden: [6, 6, 6, 6, 6, 6], rate: 0.03 },
    runs: [
      ["Deep sigmoids", { activation: "sigmoid" }, "A sigmoid's slope is at most ¼, and the gradient passes through six. See what reaches layer 1."],
      ["Deep ReLUs", { activation: "relu" }, "The same starting weights. An active ReLU's slope is 1, so the gradient reaches layer 1."],
    ],
  },
  {
    title: "Overfitting",
    shared: { data: "xor", noise: 0.9, hidden: [8, 8], optimizer: "adam", rate: 0.01, batch: "full", seed: 2 },
    runs: [
      ["20 noisy rows", { rows: 20 }, "The boundary bends around every row. Watch the two losses part."],
      ["400 rows", { rows: 400 }, "With more rows it finds the pattern long before it learns the noise."],
    ],
  },
  {
    title: "The learning rate",
    shared: { hidden: [6, 6], activation: "leaky_relu", batch: "full" },
    runs: [
      ["Rate 10", { rate: 10 }, "Each step overshoots onto steeper ground, which makes the next one longer."],
      ["Rate 0.3", { rate: 0.3 }, "The same start, with steps that are short enough to go downhill."],
    ],
  },
];

// Each turns a setting's text in the address into its value, or into undefined if the page cannot run it.
const oneOf = (table) => (text) => (Object.hasOwn(table, text) ? text : undefined);
const between = (low, high) => (text) => (text !== "" && low <= Number(text) && Number(text) <= high ? Number(text) : undefined);
const whole = (low, high) => (text) => (Number.isInteger(Number(text)) ? between(low, high)(text) : undefined);
const listOf = (read, separator, most) => (text) => {
  const values = text ? text.split(separator).map(read) : [];
  return values.length > most || values.includes(undefined) ? undefined : values;
};
function readPoint(text) {
  const point = listOf(between(-REACH, REACH), ",", 3)(text);
  return [0, 1].includes(point?.[2]) ? point : undefined;
}
const READERS = {
  data: oneOf(DATA_SETS),
  noise: between(0, 1),
  rows: whole(2, MOST_ROWS),
  points: listOf(readPoint, ";", MOST_CLICKED),
  hidden: listOf(whole(1, MOST_UNITS), ",", MOST_LAYERS),
  activation: oneOf(ACTIVATIONS),
  seed: whole(0, 2 ** 32 - 1),
  optimizer: oneOf(OPTIMIZERS),
  rate: between(1e-6, 100),
  batch: (text) => (text === "full" ? text : whole(1, MOST_ROWS)(text)),
  decay: between(0, 1),
};

const ADDRESS = "#playground?";
const inAddress = (name, value) => (name === "points" ? value.join(";") : String(value));
const addressOf = (settings) => ADDRESS + Object.keys(DEFAULTS).map((name) => `${name}=${inAddress(name, settings[name])}`).join("&");

// The settings that an address holds, and the names in it that were left at their defaults as unreadable.
function readAddress(hash) {
  const [settings, unread] = [{ ...DEFAULTS }, []];
  for (const [name, text] of new URLSearchParams(hash.slice(ADDRESS.length))) {
    const value = Object.hasOwn(READERS, name) ? READERS[name](text) : undefined;
    if (value === undefined) unread.push(name);
    else settings[name] = value;
  }
  return { settings, unread };
}
