const PAPER_WIDTH = 700;
const FULL_WIDTH = 960;
const NARROWEST_PLOT = 170;
const CHARACTER_WIDTH = 6.4;
const LONGEST_LABEL = 260;
const texts = new Map();
const drawings = new Map();
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function unpack(key, node) {
  if (!node?.$columns) return node;
  const columns = Object.entries(node.$columns);
  const cell = (column, i) => (column.levels ? column.levels[column.codes[i]] : column[i]);
  const row = (_, i) => Object.fromEntries(columns.map(([name, column]) => [name, cell(column, i)]));
  return Array.from({ length: node.$rows }, row);
}

function inflated(figure) {
  if (!texts.has(figure)) {
    const bytes = Uint8Array.from(atob(figure.querySelector("script").textContent), (byte) => byte.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    texts.set(figure, new Response(stream).text());
  }
  return texts.get(figure);
}

const payload = async (figure) => JSON.parse(await inflated(figure), unpack);

// Printing will not wait for a stream, so whatever it would draw is inflated beforehand.
const printed = (figure) => !figure.closest(".switch:not(.print-all) > .away, details:not([open])");
const prepareForPrint = () => all("figure.chart").filter(printed).forEach(inflated);
prepareForPrint();

function legendLabels(node) {
  if (typeof node !== "object" || !node) return [];
  if (node.legend && Array.isArray(node.scale?.domain)) return node.scale.domain;
  return Object.entries(node).flatMap(([key, inner]) => (key === "datasets" ? [] : legendLabels(inner)));
}

// Fits a chart to the window. Its usermeta may give these sizes in pixels: margin (for axis labels),
// gap (between panels), narrowest (panel, before one wraps) and least (plot, before it scrolls).
function fitted(spec, width) {
  const { margin = 70, gap = 22, narrowest, least = NARROWEST_PLOT } = spec.usermeta ?? {};
  let room = Math.max(least, width - margin);
  const panels = spec.concat ?? [spec.spec ?? spec];
  if (spec.columns && typeof panels[0].width === "number") {
    const fitting = Math.floor((room + gap) / ((narrowest ?? panels[0].width) + gap));
    spec.columns = Math.max(1, Math.min(spec.columns, fitting));
    room = Math.floor((room + gap) / spec.columns) - gap;
  }
  for (const panel of panels) if (typeof panel.width === "number") panel.width = Math.min(panel.width, room);
  const longest = Math.max(0, ...legendLabels(spec).map((label) => String(label).length));
  const legendEntry = longest ? Math.min(LONGEST_LABEL, Math.floor(CHARACTER_WIDTH * longest)) + 36 : 150;
  spec.config.legend.columns = Math.max(1, Math.floor((width - margin + 16) / legendEntry));
  return spec;
}

function draw(figure, width = figure.clientWidth) {
  const previous = drawings.get(figure);
  if (previous?.width === width) return previous.done;
  const plot = figure.querySelector(".plot");
  const done = Promise.all([payload(figure), previous?.done]).then(([spec, old]) => {
    old?.finalize();
    return vegaEmbed(plot, fitted(spec, width), { mode: "vega-lite", renderer: "svg", actions: false });
  });
  drawings.set(figure, { width, done });
  done.then(() => {
    plot.style.setProperty("--natural", `${plot.querySelector("svg").getAttribute("width")}px`);
    plot.classList.add("drawn");
  }, (error) => {
    console.error(error);
    plot.textContent = `This chart could not be drawn: ${error.message}`;
    plot.classList.add("drawn", "warning");
  });
  return done;
}

const nearby = new Set();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) nearby.delete(target);
    else if (nearby.add(target) && target.clientWidth) draw(target);
  }
}, { rootMargin: "300px" });
all("figure.chart").forEach((figure) => watcher.observe(figure));

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => nearby.forEach((figure) => draw(figure)), 200);
});

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("header details:not([open])");
  unfolded.forEach((details) => (details.open = true));
  all("figure.chart").filter(printed).forEach((figure) => draw(figure, FULL_WIDTH));
  // A table cannot scroll on paper, so it is scaled. Hidden ones are shown for as long as measuring takes.
  const hidden = all(".print-all > .away");
  hidden.forEach((panel) => panel.classList.remove("away"));
  for (const table of all("figure table").filter(printed)) {
    table.style.width = "min-content";
    table.style.setProperty("--fit", Math.min(1, (1.07 * PAPER_WIDTH) / table.offsetWidth));
    table.style.width = "";
  }
  hidden.forEach((panel) => panel.classList.add("away"));
});
addEventListener("afterprint", () => {
  unfolded.forEach((details) => (details.open = false));
  nearby.forEach((figure) => draw(figure));
});

function choose(control) {
  const { value } = control;
  const { label } = control.closest(".switch").dataset;
  const top = control.getBoundingClientRect().top;
  for (const group of all(".switch").filter((other) => other.dataset.label === label)) {
    const panels = all(":scope > .panel", group);
    if (!panels.some((panel) => panel.dataset.name === value)) continue;
    panels.forEach((panel) => panel.classList.toggle("away", panel.dataset.name !== value));
    all(":scope > .choices button", group).forEach((button) => (button.ariaPressed = button.value === value));
    all(":scope > .choices select", group).forEach((select) => (select.value = value));
  }
  // Panels further up may have changed height.
  scrollBy(0, control.getBoundingClientRect().top - top);
  prepareForPrint();
}

async function save(figure, format) {
  const link = document.createElement("a");
  if (figure.matches(".chart")) {
    link.href = await (await draw(figure)).view.toImageURL(format, format === "png" ? 3 : 1);
  } else {
    // Excel reads a CSV file as UTF-8 only if it starts with this mark.
    const mark = format === "csv" ? "\ufeff" : "";
    link.href = URL.createObjectURL(new Blob([mark, (await payload(figure))[format]]));
  }
  link.download = `${figure.dataset.file}.${format}`;
  link.click();
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
}

addEventListener("change", ({ target }) => target.matches(".choices select") && choose(target));
addEventListener("click", ({ target }) => {
  if (target.matches(".choices button")) choose(target);
  if (target.matches("[data-save]")) save(target.closest("figure"), target.dataset.save);
  if (target.matches("[data-copy]")) copy(target);
});

const reading = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    all("nav a").forEach((link) => link.classList.toggle("here", link.getAttribute("href") === `#${target.id}`));
  }
}, { rootMargin: "-25% 0px -74% 0px" });
all("section").forEach((section) => reading.observe(section));
