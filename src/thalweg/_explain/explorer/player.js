// Wires a section's Play, Step and Reset buttons, and redraws it when its width changes.

function addPlayer(root, { step, reset, isOver, draw, interval }) {
  const button = (name) => root.querySelector(`button[name="${name}"]`);
  let timer = null;

  function pause() {
    clearTimeout(timer);
    timer = null;
    button("play").textContent = "Play";
  }

  function advance() {
    if (!isOver()) step();
    draw();
  }

  function tick() {
    advance();
    if (isOver()) pause();
    else timer = setTimeout(tick, interval());
  }

  button("play").addEventListener("click", () => {
    if (timer !== null) return pause();
    if (isOver()) reset();
    button("play").textContent = "Pause";
    tick();
  });
  button("step").addEventListener("click", () => {
    pause();
    advance();
  });
  button("reset").addEventListener("click", () => {
    pause();
    reset();
    draw();
  });
  addEventListener("resize", draw);
  draw();
}
