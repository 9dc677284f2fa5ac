// Draws the charts that the page carries, filters the findings, and readies the page for printing.

const root = document.documentElement;
const AXIS = { gridcolor: "var(--line)", zeroline: false, fixedrange: true, automargin: true };
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "var(--muted)" },
  paper_bgcolor: "var(--card)",
  plot_bgcolor: "var(--card)",
  hoverlabel: { bgcolor: "var(--card)", bordercolor: "var(--edge)", font: { color: "var(--ink)" } },
  margin: { l: 10, r: 10, t: 26, b: 10 },
  legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  dragmode: false,
};

// Plotly takes no CSS variables, so each is replaced by its value in the present theme.
function themed(value) {
  const theme = getComputedStyle(root);
  return JSON.parse(JSON.stringify(value).replace(/"var\((--[\w-]+)\)"/g, (_, name) => `"${theme.getPropertyValue(name).trim()}"`));
}

function drawCharts() {
  const frames = Object.keys(CHARTS).map((name) => document.getElementById(`chart-${name}`));
  frames.forEach((frame) => Plotly.purge(frame));
  const sizes = frames.map((frame) => ({ width: frame.clientWidth, height: frame.clientHeight }));
  Object.values(CHARTS).forEach(({ data, layout }, i) => {
    const axes = { xaxis: { ...AXIS, ...layout.xaxis }, yaxis: { ...AXIS, ...layout.yaxis } };
    Plotly.newPlot(frames[i], themed(data), themed({ ...LAYOUT, ...layout, ...axes, ...sizes[i] }), { displayModeBar: false });
  });
}

const [search, proven, more, label] = ["search", "proven", "more", "label"].map((id) => document.getElementById(id));
const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ");
const PRINTED = 40;
let shown = 8;

function filter() {
  const words = plain(search.value).split(" ");
  const strict = proven.getAttribute("aria-pressed") === "true";
  const most = root.classList.contains("printing") ? Math.max(shown, PRINTED) : shown;
  let [remaining, leftOut] = [false, 0];
  for (const list of document.querySelectorAll(".findings")) {
    const rows = [...list.querySelectorAll("tbody tr")];
    const own = rows.filter((row) => !label?.value || row.dataset.label === label.value);
    const matches = own.filter((row) => words.every((word) => plain(row.cells[0].textContent).includes(word)));
    const wanted = matches.filter((row) => !(strict && row.matches(".unproven")));
    const visible = new Set(wanted.slice(0, most));
    for (const row of rows) row.hidden = !visible.has(row);
    list.querySelector(".rest").textContent = [
      matches.length === 0 && (search.value.trim() ? "Nothing on this page matches." : "None among the strongest."),
      wanted.length > most && `The strongest ${most} of the ${wanted.length.toLocaleString("en")} on this page.`,
      matches.length > wanted.length && `“Evidence only” hides ${(matches.length - wanted.length).toLocaleString("en")}.`,
      list.dataset.leftOut > 0 && `The page leaves out ${Number(list.dataset.leftOut).toLocaleString("en")} weaker ones.`,
    ].filter(Boolean).join(" ");
    remaining ||= wanted.length > most;
    leftOut += Number(list.dataset.leftOut);
  }
  // A print has no controls, so it says which of them were set.
  const filters = [
    label?.value && `the label ${label.selectedOptions[0].text}`,
    search.value.trim() && `names with “${search.value.trim()}”`,
    strict && "evidence",
  ].filter(Boolean);
  const notice = document.getElementById("filters");
  notice.textContent = `These lists are filtered to ${filters.join(", and to ")}.`;
  notice.hidden = !(filters.length && root.classList.contains("printing"));
  // A hidden or disabled button would lose the keyboard's focus.
  more.setAttribute("aria-disabled", !remaining);
  more.textContent = remaining ? "Show more" : leftOut || filters.length ? "No more on this page" : "All are shown";
}

function setPrinting(printing) {
  if (root.classList.contains("printing") === printing) return;
  root.classList.toggle("printing", printing);
  for (const details of document.querySelectorAll("details")) {
    if (printing) details.dataset.wasOpen = details.open;
    details.open = printing || details.dataset.wasOpen === "true";
  }
  filter();
  drawCharts();
}

search.oninput = filter;
if (label) label.onchange = filter;
proven.onclick = () => {
  proven.setAttribute("aria-pressed", proven.getAttribute("aria-pressed") !== "true");
  filter();
};
more.onclick = () => {
  if (more.getAttribute("aria-disabled") === "false") shown *= 3;
  filter();
  // It sticks to the foot of the screen from now on, so the new rows do not push the focus out of sight.
  more.classList.add("pinned");
};
document.getElementById("print-card").onclick = () => {
  root.classList.add("card-only");
  print();
};
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => {
  root.classList.remove("card-only");
  setPrinting(false);
});
matchMedia("print").onchange = ({ matches }) => setPrinting(matches);
matchMedia("(prefers-color-scheme: dark)").onchange = () => root.classList.contains("printing") || drawCharts();

let drawnAt = innerWidth;
let pending;
addEventListener("resize", () => {
  clearTimeout(pending);
  if (innerWidth === drawnAt) return;
  pending = setTimeout(() => {
    drawnAt = innerWidth;
    drawCharts();
  }, 100);
});
filter();
drawCharts();
