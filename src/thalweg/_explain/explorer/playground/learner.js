// The playground's network and its run, as _maths/network.py and the reference engine compute them.

const MOST_EPOCHS = 3000;
const BLOWN_UP = 1e4; // an epoch's mean loss. The library allows more, so it follows a run as far as the page does

const squaredLength = (values) => values.reduce((total, value) => total + value * value, 0);

// A layer keeps its z, a and δ = ∂ℓ/∂z for the last point. `w` has a row for each input, and then the biases.
class Layers {
  constructor(widths, activation, random) {
    this.activation = ACTIVATIONS[activation];
    this.input = new Float64Array(2);
    this.layers = widths.slice(1).map((units, k) => {
      const [inputs, zeros] = [widths[k], (length) => new Float64Array(length)];
      const w = zeros((inputs + 1) * units).map((_, i) => (i < inputs * units ? hundredths(random.randn() * Math.sqrt(2 / inputs)) : 0));
      return { inputs, units, w, gradient: zeros(w.length), z: zeros(units), a: zeros(units), above: zeros(units), delta: zeros(units) };
    });
    this.output = this.layers.at(-1);
  }

  inputOf(k) {
    return k ? this.layers[k - 1].a : this.input;
  }

  // Returns the output's z.
  forward(x1, x2) {
    this.input[0] = x1;
    this.input[1] = x2;
    for (let k = 0; k < this.layers.length; k++) {
      const { inputs, units, w, z, a } = this.layers[k];
      const below = this.inputOf(k);
      const f = k === this.layers.length - 1 ? sigmoid : this.activation.value;
      for (let j = 0; j < units; j++) {
        let total = 0;
        for (let i = 0; i < inputs; i++) total += below[i] * w[i * units + j];
        z[j] = total + w[inputs * units + j];
        a[j] = f(z[j]);
      }
    }
    return this.output.z[0];
  }

  // After `forward`: the output's δ is ŷ − y, and a hidden unit's is Σwδ of the layer above, times f′(z).
  backward(y) {
    this.output.delta[0] = this.output.a[0] - y;
    for (let k = this.layers.length - 2; k >= 0; k--) {
      const { units, z, a, above, delta } = this.layers[k];
      const next = this.layers[k + 1];
      for (let i = 0; i < units; i++) {
        above[i] = 0;
        for (let j = 0; j < next.units; j++) above[i] += next.w[i * next.units + j] * next.delta[j];
        delta[i] = above[i] * this.activation.derivative(z[i], a[i]);
      }
    }
  }

  // Sets each layer's `gradient` to the mean of input × δ over the points, and returns their mean loss.
  differentiate(points) {
    let loss = 0;
    for (const { gradient } of this.layers) gradient.fill(0);
    for (const [x1, x2, y] of points) {
      loss += crossEntropy(this.forward(x1, x2), y);
      this.backward(y);
      for (let k = 0; k < this.layers.length; k++) {
        const { inputs, units, gradient, delta } = this.layers[k];
        const below = this.inputOf(k);
        for (let j = 0; j < units; j++) {
          const share = delta[j] / points.length;
          for (let i = 0; i < inputs; i++) gradient[i * units + j] += below[i] * share;
          gradient[inputs * units + j] += share;
        }
      }
    }
    return loss / points.length;
  }

  // The mean loss, and the share of the points that are right. Both are NaN of no points.
  score(points) {
    let [loss, right] = [0, 0];
    for (const [x1, x2, y] of points) {
      const z = this.forward(x1, x2);
      loss += crossEntropy(z, y);
      right += Number(z > 0) === y;
    }
    return { loss: loss / points.length, right: right / points.length };
  }
}

// A stage is a stretch of epochs with the same rows and way of stepping, which is one `fit` in Python.
class Run {
  constructor(settings) {
    const random = new RandomState(settings.seed);
    const { training, heldOut } = drawPoints(settings, random);
    Object.assign(this, { drawn: training, heldOut, stages: [], epoch: 0, blownUp: false });
    this.network = new Layers([2, ...settings.hidden, 1], settings.activation, random);
    this.goOnWith(settings);
  }

  // Begins a stage. The weights stay, and the optimizer's running sums start again.
  goOnWith(settings) {
    const { optimizer, rate, batch, decay, points } = settings;
    Object.assign(this, { settings, training: [...this.drawn, ...points], steps: 0, blownUp: false });
    const stage = { optimizer, rate, batch, decay, rows: this.training.length, epochs: 0, start: this.scores().training.loss, highest: 0 };
    this.stages = [...this.stages.filter(({ epochs }) => epochs), stage];
    this.sums = this.network.layers.map(({ w }) => Array.from(w, () => ({ first: 0, second: 0 })));
    if (this.epoch === 0) this.history = [this.scores()];
  }

  get hasBothLabels() {
    return new Set(this.training.map(([, , y]) => y)).size === 2;
  }

  get isOver() {
    return this.blownUp || this.epoch >= MOST_EPOCHS;
  }

  scores() {
    return { training: this.network.score(this.training), heldOut: this.network.score(this.heldOut) };
  }

  // One pass through the rows, in their order. One that blows up is undone, and ends the run.
  runEpoch() {
    const [stage, { layers }] = [this.stages.at(-1), this.network];
    const [size, before] = [stage.batch === "full" ? stage.rows : stage.batch, layers.map(({ w }) => w.slice())];
    let loss = 0;
    for (let first = 0; first < stage.rows; first += size) {
      const batch = this.training.slice(first, first + size);
      loss += (this.network.differentiate(batch) * batch.length) / stage.rows;
      this.step(stage);
    }
    const scores = this.scores();
    this.blownUp = !(loss < BLOWN_UP && scores.training.loss < BLOWN_UP);
    if (this.blownUp) return layers.forEach(({ w }, k) => w.set(before[k]));
    this.history.push(scores);
    this.epoch += 1;
    stage.epochs += 1;
    stage.highest = Math.max(stage.highest, loss, scores.training.loss);
  }

  // θ ← θ(1 − η·decay) − ηd, where the biases do not decay.
  step({ optimizer, rate, decay }) {
    this.steps += 1;
    this.network.layers.forEach(({ inputs, units, w, gradient }, k) => {
      const sums = this.sums[k];
      for (let i = 0; i < w.length; i++) {
        sums[i] = OPTIMIZERS[optimizer](gradient[i], sums[i], 0.9, this.steps);
        w[i] = w[i] * (i < inputs * units ? 1 - rate * decay : 1) - rate * sums[i].d;
      }
    });
  }

  // The root mean square, over the training rows, of the length of one row's gradient in each layer.
  // The gradient of their mean loss would not do: it is small wherever the rows pull against each other.
  gradientSizes() {
    const { network, training } = this;
    const squares = network.layers.map(() => 0);
    for (const [x1, x2, y] of training) {
      network.forward(x1, x2);
      network.backward(y);
      network.layers.forEach(({ delta }, k) => (squares[k] += (squaredLength(network.inputOf(k)) + 1) * squaredLength(delta)));
    }
    return squares.map((total) => Math.sqrt(total / training.length));
  }
}
