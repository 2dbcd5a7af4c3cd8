// Switches, scrolling, printing, and the events that start everything else.
const PAPER_WIDTH = 700;
const FULL_WIDTH = 960;
const FILLED = "figure.chart, figure.search";
const fill = (figure, width) => (figure.matches(".chart") ? draw(figure, width) : search(figure));

// Printing will not wait for a stream, so whatever it would draw is inflated beforehand.
const printed = (figure) => !figure.closest(".switch:not(.print-all) > .away, details:not([open], .for-print)");
const prepareForPrint = () =>
  all(FILLED).filter(printed).forEach((figure) => [figure, figure.closest("section")].forEach(inflated));

// An address may come from another report, or from an earlier version of this one.
function forgetUnknown() {
  const known = new Map(["hide", "highlight", "sort"].map((key) => [key, METHODS]));
  for (const group of all(".switch, .choice")) {
    const values = all("button, option", group.querySelector(".choices")).map(({ value }) => value);
    known.set(group.dataset.label, [...(known.get(group.dataset.label) ?? []), ...values]);
  }
  for (const [key, values] of known) {
    const kept = state.getAll(key).filter((value) => values.includes(value));
    if (kept.length < state.getAll(key).length) remember(key, ...kept);
  }
}

function showChoices() {
  for (const group of all(".switch, .choice")) {
    const { label, fallsBack } = group.dataset;
    const controls = group.querySelector(".choices");
    const values = all("button, option", controls).map(({ value }) => value);
    const wanted = state.get(label);
    const elsewhere = () => all(".panel").find(({ dataset }) => dataset.name === wanted);
    const absent = !values.includes(wanted) && wanted !== null && !fallsBack && elsewhere();
    const value = values.includes(wanted) || absent ? wanted : values[0];
    group.dataset.value = value;
    all(":scope > .panel", group).forEach((panel) => panel.classList.toggle("away", panel.dataset.name !== value));
    all("button", controls).forEach((button) => (button.ariaPressed = button.value === value));
    all("select", controls).forEach((select) => (select.value = value));
    group.querySelector(":scope > .absent").textContent = absent ? `Nothing here for ${absent.dataset.shown ?? wanted}.` : "";
  }
  prepareForPrint();
}

// Charts grow as they are drawn. Whatever the reader jumped to or clicked stays in place until they move on.
let pinned = null;
const pin = (element, top = element.getBoundingClientRect().top) => (pinned = { element, top });
const holdPinned = () => pinned && scrollBy(0, pinned.element.getBoundingClientRect().top - pinned.top);
new ResizeObserver(holdPinned).observe(document.body);
for (const type of ["wheel", "touchmove", "keydown", "pointerdown"]) addEventListener(type, () => (pinned = null), true);
addEventListener("scroll", () => {
  if (pinned && Math.abs(pinned.element.getBoundingClientRect().top - pinned.top) > 2 * innerHeight) pinned = null;
});

function jump(hash) {
  const section = all("section").find(({ id }) => `#${encodeURIComponent(id)}` === hash);
  pinned = null;
  if (section) pin(section, 0), holdPinned();
}

const nearby = new Set();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) nearby.delete(target);
    else if (nearby.add(target) && target.clientWidth) fill(target);
  }
}, { rootMargin: "300px" });
const refresh = () => nearby.forEach((figure) => figure.clientWidth && fill(figure));

function choose(control) {
  pin(control);
  remember(control.closest(".switch, .choice").dataset.label, control.value);
  showChoices();
  holdPinned();
  refresh();
}

function methodsChanged() {
  showMethods();
  fadeCharts();
  refresh();
}

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(refresh, 200);
});

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("details.for-print:not([open])");
  unfolded.forEach((details) => (details.open = true));
  all(FILLED).filter(printed).forEach((figure) => fill(figure, FULL_WIDTH));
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
  refresh();
});

addEventListener("input", ({ target }) => {
  if (target.matches(".choices select")) choose(target);
  if (target.matches(".search input")) remember("Variable", target.value), refresh();
  if (target.matches(".methods input")) toggleMethod("hide", target.value), methodsChanged();
});
addEventListener("click", ({ target }) => {
  const inLegend = target.closest(".role-legend-entry") && target.__data__?.datum?.value;
  const method = target.closest(".methods button[value]")?.value ?? inLegend;
  if (METHODS.includes(method)) toggleMethod("highlight", method), methodsChanged();
  if (target.matches("[data-reset]")) remember("highlight"), remember("hide"), methodsChanged();
  if (target.matches(".choices button")) choose(target);
  if (target.closest(".search th button")) remember("sort", target.closest("button").value), refresh();
  if (target.matches("nav a")) jump(target.hash);
  if (target.matches("[data-save]")) save(target.closest("figure"), target.dataset.save);
  if (target.matches("[data-copy]")) copy(target);
});
addEventListener("hashchange", () => jump(location.hash));

const reading = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    all("nav a").forEach((link) => link.classList.toggle("here", link.getAttribute("href") === `#${target.id}`));
  }
}, { rootMargin: "-25% 0px -74% 0px" });

forgetUnknown();
showChoices();
showMethods();
if (state.get("Variable")) all("details:has(.search)").forEach((details) => (details.open = true));
jump(location.hash);
all(FILLED).forEach((figure) => watcher.observe(figure));
all("section").forEach((section) => reading.observe(section));
