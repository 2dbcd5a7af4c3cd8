// What the reader has chosen. It is kept in the address, so that it survives a reload and can be shared.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const state = new URLSearchParams(location.search);

function writeAddress() {
  const address = new URL(location);
  address.search = state;
  try {
    history.replaceState(null, "", address);
  } catch {
    // A sandboxed frame may not change its address. The choice then lasts until a reload.
  }
}

function remember(key, ...values) {
  state.delete(key);
  values.forEach((value) => state.append(key, value));
  writeAddress();
}

// Back and Forward move between sections, whose addresses were written before the latest choices.
addEventListener("popstate", writeAddress);

const inflations = new Map();

function inflated(element) {
  if (!inflations.has(element)) {
    const packed = element.querySelector(":scope > script").textContent;
    const bytes = Uint8Array.from(atob(packed), (byte) => byte.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    inflations.set(element, new Response(stream).text());
  }
  return inflations.get(element);
}

function byRow(key, node) {
  if (!node?.$columns) return node;
  const columns = Object.entries(node.$columns);
  const cell = (column, i) => (column.levels ? column.levels[column.codes[i]] : column[i]);
  const row = (_, i) => Object.fromEntries(columns.map(([name, column]) => [name, cell(column, i)]));
  return Array.from({ length: node.$rows }, row);
}

const payload = async (element) => JSON.parse(await inflated(element), byRow);
