// Draws the charts that the page carries, and filters the findings.

const AXIS = { gridcolor: "#edefeb", zeroline: false, fixedrange: true, automargin: true };
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5a6b73" },
  margin: { l: 10, r: 10, t: 26, b: 10 },
  legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  showlegend: true,
  dragmode: false,
};

for (const [name, { data, layout }] of Object.entries(CHARTS)) {
  const axes = { xaxis: { ...AXIS, ...layout.xaxis }, yaxis: { ...AXIS, ...layout.yaxis } };
  Plotly.newPlot(`chart-${name}`, data, { ...LAYOUT, ...layout, ...axes }, { displayModeBar: false, responsive: true });
}

const [search, proven, more] = ["search", "proven", "more"].map((id) => document.getElementById(id));
let shown = 8;

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const strict = proven.getAttribute("aria-pressed") === "true";
  more.hidden = true;
  for (const list of document.querySelectorAll(".findings")) {
    let matches = 0;
    for (const row of list.querySelectorAll("tbody tr")) {
      const match = row.cells[0].textContent.toLowerCase().includes(wanted) && !(strict && row.matches(".unproven"));
      row.hidden = !match || ++matches > shown;
    }
    list.querySelector(".none").hidden = matches > 0;
    if (matches > shown) more.hidden = false;
  }
}

search.oninput = filter;
proven.onclick = () => {
  proven.setAttribute("aria-pressed", proven.getAttribute("aria-pressed") !== "true");
  filter();
};
more.onclick = () => {
  shown *= 3;
  filter();
};
filter();
