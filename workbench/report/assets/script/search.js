// A long table of shares: the rows that match the search, highest first.
const MOST_FOUND = 15;

async function search(figure) {
  const { names, counts, totals } = await payload(figure);
  const wanted = (state.get("Variable") ?? "").trim().toLowerCase();
  const headings = all("th button", figure);
  const column = headings.findIndex((button) => button.value === state.get("sort"));
  const found = [...names.keys()].filter((i) => names[i].toLowerCase().includes(wanted));
  if (column >= 0) found.sort((i, j) => counts[column][j] - counts[column][i]);
  found.sort((i, j) => (names[j].toLowerCase() === wanted) - (names[i].toLowerCase() === wanted));
  const body = figure.querySelector("tbody");
  body.replaceChildren();
  for (const i of found.slice(0, MOST_FOUND)) {
    const row = body.insertRow();
    Object.assign(row.insertCell(), { textContent: names[i], className: "l" });
    counts.forEach((own, j) => {
      const percent = (100 * own[i]) / totals[j];
      const textContent = percent > 0 && percent < 1 ? "<1" : percent > 99 && percent < 100 ? ">99" : percent.toFixed(0);
      Object.assign(row.insertCell(), { textContent, className: own[i] ? "r" : "r muted" });
    });
  }
  headings.forEach((button, j) => (button.parentElement.ariaSort = j === column ? "descending" : null));
  const box = figure.querySelector("input");
  if (box !== document.activeElement) box.value = state.get("Variable") ?? "";
  figure.querySelector("output").value = found.length
    ? `${Math.min(MOST_FOUND, found.length)} of ${found.length.toLocaleString("en")}. Click a method to sort by it.`
    : "No variable in the page matches.";
  markTable(figure.querySelector("table"));
}

async function searchTable(figure) {
  const { names, counts, totals } = await payload(figure);
  const records = all("th button", figure).flatMap(({ value: method }, j) =>
    names.map((variable, i) => ({ method, variable, share: counts[j][i] / totals[j], reps: totals[j] })));
  return { records, columns: [] };
}
