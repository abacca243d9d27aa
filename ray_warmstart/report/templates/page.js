for (const section of document.querySelectorAll("section")) {
  const link = document.createElement("a");
  link.href = "#" + section.id;
  link.textContent = section.querySelector("h2").textContent;
  document.querySelector("nav").append(link);
}

// Numbers come before text, and empty cells come last in both directions.
function compare(a, b, direction) {
  const rank = (cell) => ("number" in cell.dataset ? 0 : cell.textContent ? 1 : 2);
  const order =
    rank(a) === 0
      ? a.dataset.number - b.dataset.number
      : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  return rank(a) - rank(b) || direction * order;
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const cell = (row) => row.cells[heading.cellIndex];
    body.append(...[...body.rows].sort((a, b) => compare(cell(a), cell(b), direction)));
  });
}

const details = JSON.parse(document.getElementById("details").text);
const dialog = document.querySelector("dialog");

function showTrial(position) {
  const trial = details.trials[position];
  if (!trial || dialog.open) return;
  dialog.querySelector("h2").textContent = trial.title;
  dialog.querySelector(".results").textContent = trial.facts.join("\n");
  dialog.querySelector("pre").textContent = trial.lines.map((i) => details.lines[i]).join("\n");
  dialog.querySelector(".note").textContent = details.lines[trial.note];
  dialog.querySelector(".copy").textContent = "Copy";
  dialog.showModal();
}

// The clipboard API is missing from a page that is served over plain HTTP.
async function copy(button) {
  const code = button.nextElementSibling;
  getSelection().selectAllChildren(code);
  if (!document.execCommand("copy")) await navigator.clipboard.writeText(code.textContent);
  getSelection().removeAllRanges();
  button.textContent = "Copied";
}

addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  else showTrial(target.closest("[data-trial]")?.dataset.trial);
});
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("tr")) return;
  event.preventDefault();
  showTrial(event.target.dataset.trial);
});

// Plotly reads a caption as a subset of HTML.
function caption(position) {
  const { title, facts } = details.trials[position];
  const escaped = [title, ...facts].map((text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;"));
  return escaped.join("<br>");
}

function theme() {
  const { color, backgroundColor, borderColor } = getComputedStyle(document.querySelector("section"));
  const axis = { automargin: true, gridcolor: borderColor, zeroline: false, exponentformat: "e" };
  const layout = {
    font: { family: "system-ui, sans-serif", size: 12, color },
    paper_bgcolor: backgroundColor,
    plot_bgcolor: backgroundColor,
    margin: { l: 10, r: 20, t: 10, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { align: "left", bgcolor: backgroundColor, font: { color } },
    hovermode: "closest",
    // A finger scrolls the page, where a mouse zooms.
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom",
    xaxis: axis,
    yaxis: axis,
  };
  return { layout, data: { bar: [{ marker: { line: { color: backgroundColor, width: 1 } } }] } };
}

async function draw(plot) {
  observer.unobserve(plot);
  const { data, layout } = JSON.parse(plot.querySelector("script").text);
  for (const trace of data.filter((trace) => trace.customdata)) {
    Object.assign(trace, { hovertext: trace.customdata.map(caption), hoverinfo: "text" });
  }
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  if (!theme().layout.dragmode) config.displayModeBar = false;
  await Plotly.newPlot(plot, data, { ...layout, template: theme() }, config);
  plot.on("plotly_click", ({ points }) => showTrial(points[0].customdata));
  plot.dataset.drawn = "";
}

const observer = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "200px" },
);
document.querySelectorAll(".plot").forEach((plot) => observer.observe(plot));
addEventListener("beforeprint", () => document.querySelectorAll(".plot:not(.js-plotly-plot)").forEach(draw));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const plot of document.querySelectorAll("[data-drawn]")) Plotly.relayout(plot, { template: theme() });
});
