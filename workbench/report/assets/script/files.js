// Downloads. Each holds what the reader's choices show, and says in its name and inside what they are.
const about = (figure) => Object.entries(JSON.parse(figure.dataset.about));
const aboutLines = (figure) => [...about(figure).map((pair) => pair.join(": ")), figure.dataset.origin];
const titleOf = (figure) => figure.querySelector("figcaption b").textContent;
const noteOf = (figure) => figure.querySelector(":scope > .note")?.textContent;

function csv(figure, records) {
  // As in the files that Python writes, text that would start a spreadsheet formula gets an apostrophe.
  const quoted = (text) => `"${text.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1").replaceAll('"', '""')}"`;
  const cell = (value) => (typeof value === "string" ? quoted(value) : value == null ? "" : Number(value.toPrecision(12)));
  const place = Object.fromEntries(about(figure).map(([label, name]) => [label.toLowerCase(), name]));
  const words = [titleOf(figure), figure.dataset.origin, noteOf(figure)].filter(Boolean);
  const note = words.map((part) => part.replace(/\.?$/, ".")).join(" ");
  const rows = records.map((record, i) => ({ ...place, ...record, note: i ? null : note }));
  return [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((row) => `${row.map(cell).join(",")}\n`).join("");
}

// `down` and `across` name the method of each row and of each column.
function shownCsv({ text, down, across }) {
  const rows = [[]];
  for (const [, cell, end] of text.matchAll(/((?:"[^"]*")+|[^,\n]*)([,\n])/g)) {
    rows.at(-1).push(cell);
    if (end === "\n") rows.push([]);
  }
  const shown = rows.slice(0, -1).filter((_, i) => isShown(down[i - 1]));
  // The note is the last cell of the first row, which may be hidden.
  shown[1]?.splice(-1, 1, rows[1].at(-1));
  return shown.map((row) => `${row.filter((_, j) => isShown(across[j])).join(",")}\n`).join("");
}

async function picture(figure, format) {
  const spec = await specOf(figure, figure.clientWidth);
  const { text, subtitle } = JSON.parse(figure.dataset.heading);
  spec.title = { text, subtitle: [...subtitle, methodChoices()].filter(Boolean) };
  const drawn = await embed(document.createElement("div"), spec);
  const address = await drawn.view.toImageURL(format, format === "png" ? 3 : 1);
  drawn.finalize();
  return address;
}

// A chart's usermeta may describe a table of the rows of its layer named "table": the fields for a CSV file,
// and for each column on show the fields of its heading and of its text, and its side.
async function chartTable(figure) {
  const drawn = await draw(figure);
  const { fields, columns } = (await specOf(figure, figure.clientWidth)).usermeta.table;
  const rows = drawn?.view.data("table_marks").map(({ datum }) => datum) ?? [];
  return {
    records: rows.map((row) => Object.fromEntries(fields.map((field) => [field, row[field]]))),
    columns: columns.map(([heading, text, side]) => ({ heading: rows[0]?.[heading] ?? "", side, cells: rows.map((row) => row[text]) })),
  };
}

async function fileText(figure, format) {
  if (figure.matches(".table")) {
    const files = await payload(figure);
    return format === "csv" ? shownCsv(files.csv) : latex(files.tex);
  }
  const { records, columns, cut } = await (figure.matches(".search") ? searchTable(figure) : chartTable(figure));
  return format === "csv" ? csv(figure, records) : plainLatex([titleOf(figure), ...aboutLines(figure), cut, noteOf(figure)], columns);
}

async function save(figure, format) {
  const link = document.createElement("a");
  // Excel reads a CSV file as UTF-8 only if it starts with this mark.
  const mark = format === "csv" ? "\ufeff" : "";
  link.href = ["svg", "png"].includes(format)
    ? await picture(figure, format)
    : URL.createObjectURL(new Blob([mark, await fileText(figure, format)]));
  const hidden = figure.matches(".chart, :has([data-method])") ? chosenMethods("hide") : [];
  const choices = [
    figure.closest("section").querySelector(".choice")?.dataset.value,
    figure.querySelector(".find input")?.value.trim(),
    hidden.length && `without ${hidden.join(" ")}`,
  ];
  const endings = choices.filter(Boolean).map((choice) => choice.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40));
  link.download = `${[figure.dataset.file, ...endings].join("--")}.${format}`;
  link.click();
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
}
