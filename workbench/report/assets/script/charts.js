// Drawing a chart when it comes near, at the width of its place and with the reader's choices.
const NARROWEST_PLOT = 170;
const CHARACTER_WIDTH = 6.4;
const drawings = new Map();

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
  const labels = [...nodesOf(spec)].flatMap(({ legend, scale }) => (legend && Array.isArray(scale?.domain) ? scale.domain : []));
  const longest = Math.max(0, ...labels.map((label) => String(label).length));
  const legendEntry = longest ? Math.floor(CHARACTER_WIDTH * longest) + 36 : 150;
  spec.config.legend.columns = Math.max(1, Math.floor((width - margin + 16) / legendEntry));
  return spec;
}

// A chart's own slider or box is remembered for that chart. A choice of the page sets the parameter of its name.
const inputKey = (figure, { name }) => `${figure.dataset.file}.${name}`;
const choiceValue = (name) => all(".choice").find((choice) => choice.dataset.label === name)?.dataset.value;

// What the address says of a slider, list or box. Undefined if that has no such position.
function inputValue({ bind, value }, kept) {
  if (typeof value === "string") return kept;
  if (kept === "true" || kept === "false") return typeof value === "number" ? undefined : kept === "true";
  const { min = -Infinity, max = Infinity, step } = bind;
  const [number, steps] = [Number(kept), (Number(kept) - min) / step];
  const between = Math.abs(steps - Math.round(steps)) > 1e-6;
  return typeof value !== "boolean" && number >= min && number <= max && !between ? number : undefined;
}

async function specOf(figure, width) {
  const [specs, own] = await Promise.all([payload(figure.closest("section")), payload(figure)]);
  const spec = specs[own.spec];
  spec.datasets = { ...spec.datasets, ...own.datasets };
  for (const parameter of spec.params ?? []) {
    const kept = parameter.bind?.input && state.get(inputKey(figure, parameter));
    const value = kept ? inputValue(parameter, kept) : choiceValue(parameter.name);
    if (kept && value === undefined) remember(inputKey(figure, parameter));
    parameter.value = value ?? parameter.value;
  }
  return fitted(withoutHidden(spec), width);
}

const embed = (element, spec, options) =>
  vegaEmbed(element, spec, { mode: "vega-lite", renderer: "svg", actions: false, patch: withFading, ...options });

// What a drawing depends on. It is drawn again when this changes.
const circumstances = (width) => JSON.stringify([width, chosenMethods("hide"), all(".choice").map((c) => c.dataset.value)]);

function draw(figure, width = figure.clientWidth) {
  const previous = drawings.get(figure);
  if (previous?.key === circumstances(width)) return previous.done;
  const [inputs, plot] = [figure.querySelector(".inputs"), figure.querySelector(".plot")];
  const done = Promise.all([specOf(figure, width), previous?.done]).then(async ([spec, old]) => {
    old?.finalize();
    inputs.replaceChildren();
    if (chosenMethods("hide").length && spec.datasets.rows?.length === 0) {
      plot.textContent = "All of this chart's methods are hidden.";
      return plot.classList.add("drawn");
    }
    const drawn = await embed(plot, spec, { bind: inputs });
    for (const parameter of spec.params?.filter(({ bind }) => bind?.input) ?? []) {
      drawn.view.addSignalListener(parameter.name, (_, value) => remember(inputKey(figure, parameter), value));
    }
    plot.style.setProperty("--natural", `${plot.querySelector("svg").getAttribute("width")}px`);
    markOverflow(plot);
    plot.classList.add("drawn");
    return drawn;
  }).catch((error) => {
    console.error(error);
    plot.textContent = `This chart could not be drawn: ${error.message}`;
    plot.classList.add("drawn", "warning");
  });
  drawings.set(figure, { key: circumstances(width), done });
  return done;
}

function fadeCharts() {
  drawings.forEach(async ({ done }) => (await done)?.view.signal("fadedMethods", fadedMethods()).runAsync());
}
