// A table or chart that is wider than its place keeps its row names in view, and says that it goes on.
const NAMES_SHARE = 0.68;
const SVG = "http://www.w3.org/2000/svg";
let plotsNamed = 0;

function markOverflow(scroller) {
  const { scrollLeft, scrollWidth, clientWidth } = scroller;
  scroller.classList.toggle("scrolled", scrollLeft > 0);
  scroller.parentElement.classList.toggle("wide", scrollWidth > clientWidth + 1);
  scroller.classList.toggle("more", scrollLeft + clientWidth < scrollWidth - 1);
}

// The fewest labels that tell the rows apart; or the last of them, if they would take too much of the width.
function keepLabels(table) {
  const headings = [...[...table.tHead.rows].at(-1).cells];
  const rows = all("tbody tr", table).map(({ cells }) => [...cells].map((cell) => cell.textContent));
  const suffice = (j) => new Set(rows.map((row) => row.slice(0, j + 1).join("\n"))).size === rows.length;
  const last = headings.findIndex((_, j) => headings[j + 1]?.matches(".r") || suffice(j));
  const widths = headings.slice(0, Math.max(0, last) + 1).map((cell) => cell.offsetWidth);
  const room = Math.max(widths.at(-1), NAMES_SHARE * table.parentElement.clientWidth);
  let left = Math.min(0, room - widths.reduce((sum, width) => sum + width));
  widths.forEach((width, j) => {
    for (const cell of all(`tr:not(.spans) > :nth-child(${j + 1})`, table)) {
      cell.classList.add("label");
      cell.style.left = `${left}px`;
    }
    left += width;
  });
}

// A second view of the chart, cut down to its left axis, lies over the first.
async function keepRowNames(plot) {
  const { view, spec } = (await drawings.get(plot.parentElement).done) ?? {};
  // Panels wrap, and so scroll too little to lose their names.
  if (!view || spec.facet || spec.concat || plot.querySelector(".names")) return;
  const chart = plot.querySelector("svg");
  const shown = chart.getBoundingClientRect();
  const zoom = shown.width / chart.getAttribute("width");
  const [[left, top], padding] = [view.origin(), view.padding()];
  const [width, height] = [left + padding.left, top + padding.top + view.height()];
  if (zoom * width > NAMES_SHARE * plot.clientWidth) return;
  const [names, use] = ["svg", "use"].map((tag) => document.createElementNS(SVG, tag));
  use.setAttribute("href", `#${(chart.querySelector(":scope > g").id = `plot${plotsNamed++}`)}`);
  names.setAttribute("viewBox", `0 0 ${width} ${height}`);
  names.setAttribute("class", "names");
  const margin = `${-shown.height}px 0 ${shown.height - zoom * height}px`;
  Object.assign(names.style, { width: `${zoom * width}px`, height: `${zoom * height}px`, margin });
  names.append(use);
  chart.after(names);
}

function fitScroller(scroller) {
  markOverflow(scroller);
  const table = scroller.querySelector(":scope > table");
  if (table && scroller.matches(".wide > *")) keepLabels(table);
}

const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => fitScroller(target.closest(".scroll"))));
all(".scroll, .scroll > table").forEach((element) => resized.observe(element));
addEventListener("scroll", ({ target }) => {
  if (target.matches?.(".scroll")) markOverflow(target);
  if (target.matches?.(".plot.drawn")) keepRowNames(target);
}, true);
