// NumPy's RandomState, whose numbers never change between releases. With it, a few lines of Python draw
// the very points and weights that the page does. The generator is the Mersenne Twister.

class RandomState {
  constructor(seed) {
    Object.assign(this, { words: new Uint32Array(624), place: 0, spare: null });
    this.words[0] = seed;
    for (let i = 1; i < 624; i++) this.words[i] = Math.imul(1812433253, this.words[i - 1] ^ (this.words[i - 1] >>> 30)) + i;
  }

  bits() {
    const { words, place } = this;
    const joined = (words[place] & 0x80000000) | (words[(place + 1) % 624] & 0x7fffffff);
    words[place] = words[(place + 397) % 624] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    this.place = (place + 1) % 624;
    let bits = words[place] ^ (words[place] >>> 11);
    bits ^= (bits << 7) & 0x9d2c5680;
    bits ^= (bits << 15) & 0xefc60000;
    return (bits ^ (bits >>> 18)) >>> 0;
  }

  // Uniform between 0 and 1.
  rand() {
    return ((this.bits() >>> 5) * 2 ** 26 + (this.bits() >>> 6)) / 2 ** 53;
  }

  // Normal, by the polar method, which gives two at a time.
  randn() {
    const { spare } = this;
    this.spare = null;
    if (spare !== null) return spare;
    const [a, b] = [2 * this.rand() - 1, 2 * this.rand() - 1];
    const square = a * a + b * b;
    if (square >= 1 || square === 0) return this.randn();
    const factor = Math.sqrt((-2 * Math.log(square)) / square);
    this.spare = factor * a;
    return factor * b;
  }
}
