// One sigmoid neuron on word counts, stepped through the reviews in their order.
// The rate and the batch size may change between any two steps.

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const crossEntropy = (z, y) => Math.max(z, 0) - y * z + Math.log1p(Math.exp(-Math.abs(z)));

class Neuron {
  constructor(texts, labels, batchSize, rate) {
    Object.assign(this, { labels, batchSize, rate, bias: 0, steps: 0, rowsRead: 0 });
    const rows = texts.map((text) => text.split(" "));
    this.words = [...new Set(rows.flat())];
    this.counts = rows.map((row) => this.words.map((word) => row.filter((other) => other === word).length));
    this.weights = this.words.map(() => 0);
    this.curve = [[0, this.loss()]];
  }

  get epochs() {
    return this.rowsRead / this.labels.length;
  }

  logits() {
    return this.counts.map((x) => dot(x, this.weights) + this.bias);
  }

  loss() {
    return sum(this.logits().map((z, row) => crossEntropy(z, this.labels[row]))) / this.labels.length;
  }

  weightOf(word) {
    return this.weights[this.words.indexOf(word)];
  }

  nextBatch() {
    const first = this.rowsRead % this.labels.length;
    return [...this.labels.keys()].slice(first, first + this.batchSize);
  }

  // ∂L/∂w = Xᵀ(ŷ − y) / B on the next batch. The bias is the weight of an input that is always 1.
  gradient() {
    const [batch, logits] = [this.nextBatch(), this.logits()];
    const errors = batch.map((row) => (sigmoid(logits[row]) - this.labels[row]) / batch.length);
    return { weights: this.words.map((_, j) => dot(batch.map((row) => this.counts[row][j]), errors)), bias: sum(errors) };
  }

  step() {
    const gradient = this.gradient();
    this.weights = this.weights.map((w, j) => w - this.rate * gradient.weights[j]);
    this.bias -= this.rate * gradient.bias;
    this.steps += 1;
    this.rowsRead += this.nextBatch().length;
    this.curve.push([this.epochs, this.loss()]);
  }
}
