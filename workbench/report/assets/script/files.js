// Downloads. Each says in its name and inside which scenario and metric it shows.
function csv(rows) {
  // As in the files that Python writes, text that would start a spreadsheet formula gets an apostrophe.
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1").replaceAll('"', '""')}"` : (value ?? "");
  return [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((row) => `${row.map(cell).join(",")}\n`).join("");
}

async function picture(figure, format) {
  const spec = await specOf(figure, figure.clientWidth);
  const subtitle = Object.entries(JSON.parse(figure.dataset.about)).map((pair) => pair.join(": "));
  if (figure.dataset.footnote) subtitle.push(figure.dataset.footnote);
  spec.title ??= { text: figure.querySelector("figcaption b").textContent, subtitle };
  const drawn = await embed(document.createElement("div"), spec);
  const address = await drawn.view.toImageURL(format, format === "png" ? 3 : 1);
  drawn.finalize();
  return address;
}

async function fileText(figure, format) {
  if (!figure.matches(".search")) return (await payload(figure))[format];
  const about = Object.entries(JSON.parse(figure.dataset.about)).map(([label, name]) => [label.toLowerCase(), name]);
  return csv((await searchRows(figure)).map((row) => ({ ...Object.fromEntries(about), ...row })));
}

async function save(figure, format) {
  const link = document.createElement("a");
  // Excel reads a CSV file as UTF-8 only if it starts with this mark.
  const mark = format === "csv" ? "\ufeff" : "";
  link.href = figure.matches(".chart")
    ? await picture(figure, format)
    : URL.createObjectURL(new Blob([mark, await fileText(figure, format)]));
  const choice = figure.closest("section").querySelector(".choice")?.dataset.value;
  link.download = `${figure.dataset.file}${choice ? `--${choice.replace(/[^\p{L}\p{N}]+/gu, "-")}` : ""}.${format}`;
  link.click();
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent);
}
