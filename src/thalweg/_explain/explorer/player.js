// Wires a section's Play, Step and Reset buttons, redraws it when the window changes, and brings it back after Back.

const DARK = matchMedia("(prefers-color-scheme: dark)");

function addPlayer(root, { step, reset, isOver, draw, interval, save, restore }) {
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
  DARK.addEventListener("change", draw);
  remember(root, save, restore);
  draw();
}

// A browser would bring back the controls without the steps taken, so they have autocomplete="off" and all is kept here.
function remember(root, save, restore) {
  const [key, controls] = [`thalweg ${root.id}`, [...root.querySelectorAll("input, select")]];
  try {
    const kept = JSON.parse(sessionStorage.getItem(key));
    addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify([controls.map(({ value }) => value), save()])));
    if (kept && performance.getEntriesByType("navigation")[0].type === "back_forward") {
      controls.forEach((control, i) => (control.value = kept[0][i]));
      restore(kept[1]);
    }
  } catch (error) {
    if (error.name !== "SecurityError") throw error; // with storage turned off, the page starts afresh
  }
}
