// Highlighting and hiding methods, in every chart and table. Charts name a row's method in the field "method".
const FADED = 0.12;
const FADED_TEXT = 0.3;
const METHODS = all(".methods button[value]").map((button) => button.value);
const chosenMethods = (key) => state.getAll(key).filter((method) => METHODS.includes(method));
const isShown = (method) => !chosenMethods("hide").includes(method);

function fadedMethods() {
  const highlighted = chosenMethods("highlight").filter(isShown);
  return highlighted.length ? METHODS.filter((method) => !highlighted.includes(method)) : [];
}

function* nodesOf(node) {
  if (typeof node !== "object" || !node) return;
  yield node;
  for (const [key, inner] of Object.entries(node)) if (key !== "datasets") yield* nodesOf(inner);
}

function withoutHidden(spec) {
  const hidden = chosenMethods("hide");
  if (!hidden.length) return spec;
  const fields = new Set(["method"]);
  for (const { field, scale } of nodesOf(spec)) {
    if (!["method", "series", "other"].includes(field) || !Array.isArray(scale?.domain)) continue;
    fields.add(field);
    if (Array.isArray(scale.range)) scale.range = scale.range.filter((_, i) => !hidden.includes(scale.domain[i]));
    scale.domain = scale.domain.filter((label) => !hidden.includes(label));
  }
  for (const [name, rows] of Object.entries(spec.datasets)) {
    if (Array.isArray(rows)) spec.datasets[name] = rows.filter((row) => ![...fields].some((f) => hidden.includes(row[f])));
  }
  return spec;
}

// Patches the compiled Vega: the marks of a faded method are pale, lie underneath and have no tooltip.
function withFading(vega) {
  // A row about two methods stays bright if either is highlighted.
  const faded = "indexof(fadedMethods, datum.method) >= 0 && indexof(fadedMethods, datum.other || datum.method) >= 0";
  vega.signals = [...(vega.signals ?? []), { name: "fadedMethods", value: fadedMethods() }];
  const patch = (marks = []) => marks.forEach(({ type, from, encode, marks }) => {
    if (type === "group") return patch(marks);
    const update = from && encode?.update;
    if (!update) return;
    const mult = { signal: `(${faded} ? ${type === "text" ? FADED_TEXT : FADED} : 1)` };
    update.opacity = [update.opacity ?? { value: 1 }].flat().map((rule) => ({ ...rule, mult }));
    if (type === "symbol") update.zindex = { signal: `${faded} ? 0 : 1` };
    if (update.tooltip) update.tooltip = [{ test: faded, value: null }, update.tooltip].flat();
  });
  patch(vega.marks);
  return vega;
}

// A cell names the method of its row, or of its column if it is a heading.
function markTable(table) {
  const [faded, hidden] = [fadedMethods(), chosenMethods("hide")];
  const headings = [...table.tHead.rows].at(-1);
  const rows = [headings, ...all("tbody tr", table)];
  for (const cell of all("[data-method]", table)) {
    for (const part of cell.tagName === "TH" ? rows.map((row) => row.cells[cell.cellIndex]) : [cell.parentElement]) {
      part.classList.toggle("faded", faded.includes(cell.dataset.method));
      part.hidden = hidden.includes(cell.dataset.method);
    }
  }
  const columns = [...headings.cells];
  for (const span of all(".spans th", table)) {
    const under = columns.splice(0, (span.dataset.columns ??= span.colSpan)).filter((cell) => !cell.hidden);
    Object.assign(span, { colSpan: under.length, hidden: !under.length });
  }
}

// In words, for the page and for its files.
function methodChoices() {
  const said = Object.entries({ Highlighted: chosenMethods("highlight"), Hidden: chosenMethods("hide") });
  return said.filter(([, methods]) => methods.length).map(([how, methods]) => `${how}: ${methods.join(", ")}. `).join("");
}

function showMethods() {
  const [highlighted, hidden] = [chosenMethods("highlight"), chosenMethods("hide")];
  all(".methods button[value]").forEach((button) => (button.ariaPressed = highlighted.includes(button.value)));
  all(".methods input").forEach((box) => (box.checked = !hidden.includes(box.value)));
  all("figure table").forEach(markTable);
  const notice = document.querySelector(".view");
  notice.hidden = !methodChoices();
  notice.firstChild.textContent = methodChoices();
}

function toggleMethod(key, method) {
  const others = chosenMethods(key).filter((other) => other !== method);
  remember(key, ...(chosenMethods(key).includes(method) ? others : [...others, method]));
}
