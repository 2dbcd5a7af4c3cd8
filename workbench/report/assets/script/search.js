// A long table of shares: the rows that match the search, highest first, each with its final figures.
const MOST_FOUND = 15;
const MOST_TYPESET = 500;
const MISSING = "–";

// Each match has the place of its variable, and of those of its columns that are to be shown.
function matches({ names, counts, terms }, sortBy) {
  const wanted = (state.get("Variable") ?? "").trim().toLowerCase();
  const has = (name) => name.toLowerCase().includes(wanted);
  const columns = names.map(() => []);
  // A reference level has no column, so "stage=S1" finds "stage=S4 vs S1".
  const hasLevel = (name) => has(name) || has(name.replace(/=.* vs /, "="));
  if (wanted) terms.variables.forEach((i, k) => (has(names[i]) || hasLevel(terms.names[k])) && columns[i].push(k));
  const found = [...names.keys()].filter((i) => has(names[i]) || columns[i].length);
  if (sortBy >= 0) found.sort((i, j) => counts[sortBy][j] - counts[sortBy][i]);
  found.sort((i, j) => (names[j].toLowerCase() === wanted) - (names[i].toLowerCase() === wanted));
  return found.map((i) => ({ i, columns: columns[i] }));
}

function percent(count, total) {
  const share = (100 * count) / total;
  return !total ? MISSING : share > 0 && share < 1 ? "<1" : share > 99 && share < 100 ? ">99" : share.toFixed(0);
}

function threeDigits(value) {
  if (value == null) return MISSING;
  const rounded = Number(value.toPrecision(3));
  return (rounded && Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded)).replaceAll("-", "−");
}

// The texts of a match's rows: first its shares, and then a row for each kind of figure of each column.
function searchRows({ names, counts, totals, terms }, methods, { i, columns }) {
  const figures = columns.flatMap((k) => Object.entries(terms.figures).map(([kind, byMethod]) => [
    terms.names[k] === names[i] ? kind : `${terms.names[k]}: ${kind}`,
    ...methods.map((method) => threeDigits(byMethod[method]?.[k])),
  ]));
  return [[figures.length ? `${names[i]}, % selected` : names[i], ...counts.map((own, j) => percent(own[i], totals[j]))], ...figures];
}

async function searched(figure) {
  const data = await payload(figure);
  const methods = all("th button", figure).map(({ value }) => value);
  return { data, methods, found: matches(data, methods.indexOf(state.get("sort"))) };
}

async function search(figure) {
  const { data, methods, found } = await searched(figure);
  const body = figure.querySelector("tbody");
  body.replaceChildren();
  for (const match of found.slice(0, MOST_FOUND)) {
    searchRows(data, methods, match).forEach(([name, ...texts], k) => {
      const row = Object.assign(body.insertRow(), { className: k ? "term" : "" });
      Object.assign(row.insertCell(), { textContent: name, className: name.length > 30 ? "l long" : "l short" });
      for (const textContent of texts) {
        Object.assign(row.insertCell(), { textContent, className: ["0", MISSING].includes(textContent) ? "r muted" : "r" });
      }
    });
  }
  all("th button", figure).forEach(({ value, parentElement }) => (parentElement.ariaSort = value === state.get("sort") ? "descending" : null));
  const box = figure.querySelector("input");
  if (box !== document.activeElement) box.value = state.get("Variable") ?? "";
  const cut = found.length > MOST_FOUND ? "; the CSV has all" : "";
  figure.querySelector("output").value = found.length
    ? `${Math.min(MOST_FOUND, found.length)} of ${found.length.toLocaleString("en")}${cut}. Click a method to sort by it.`
    : "No variable in the page matches.";
  markTable(figure.querySelector("table"));
  fitScroller(figure.querySelector(".scroll"));
}

async function searchTable(figure) {
  const { data, methods, found } = await searched(figure);
  const { names, counts, totals, terms } = data;
  const kinds = state.get("Variable")?.trim() ? Object.entries(terms.figures) : [];
  const records = methods.flatMap((method, j) => !isShown(method) ? [] : found.flatMap(({ i, columns }) => {
    const shares = { method, variable: names[i], share: totals[j] ? counts[j][i] / totals[j] : null, reps: totals[j] };
    const figures = (k) => Object.fromEntries(kinds.map(([kind, byMethod]) => [kind, byMethod[method]?.[k]]));
    return kinds.length ? (columns.length ? columns : [null]).map((k) => ({ ...shares, column: terms.names[k], ...figures(k) })) : [shares];
  }));
  const rows = found.slice(0, MOST_TYPESET).flatMap((match) => searchRows(data, methods, match));
  const columns = ["Variable", ...methods].map((heading, j) => ({ heading, side: j ? "r" : "l", cells: rows.map((row) => row[j]) }));
  const cut = found.length > MOST_TYPESET && `The first ${MOST_TYPESET} of ${found.length.toLocaleString("en")} variables.`;
  return { records, columns: columns.filter(({ heading }, j) => !j || isShown(heading)), cut };
}
