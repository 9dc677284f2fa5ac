// Wires a section's Play, Step and Reset buttons, redraws it when the window changes, and brings it back after Back.

const DARK = matchMedia("(prefers-color-scheme: dark)");

// `step` and `draw` are told whether the section is playing. One with an `epoch` has a button for that too.
// Returns the player's `play` and `pause`.
function addPlayer(root, { step, epoch, reset, isOver, draw, interval, save, restore }) {
  const button = (name) => root.querySelector(`button[name="${name}"]`);
  let timer = null;

  function showButtons() {
    button("play").textContent = timer !== null ? "Pause" : isOver() ? "Replay" : "Play";
    button("step").textContent = isOver() ? "Ended" : "Step";
    // A disabled button would lose the keyboard's focus.
    for (const name of ["step", "epoch"]) button(name)?.setAttribute("aria-disabled", isOver());
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    showButtons();
    draw(false);
  }

  function tick() {
    if (!isOver()) step(true);
    if (isOver()) return pause();
    timer = setTimeout(tick, interval());
    draw(true);
  }

  function play() {
    clearTimeout(timer);
    if (isOver()) reset();
    tick();
    showButtons();
  }

  button("play").addEventListener("click", () => (timer === null ? play() : pause()));
  for (const [name, action] of Object.entries({ step, epoch, reset })) {
    button(name)?.addEventListener("click", () => {
      if (name === "reset" || !isOver()) action();
      pause();
    });
  }
  // Any control may end a run, or take it back from its end.
  for (const kind of ["input", "click"]) root.addEventListener(kind, showButtons);
  addEventListener("resize", () => draw(false));
  DARK.addEventListener("change", () => draw(false));
  if (save) remember(root, save, restore);
  pause();
  return { play, pause };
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
