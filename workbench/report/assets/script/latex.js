// Joins a table that latex.py has laid out, without the rows and columns of hidden methods.
const PLAIN_LINES = 40;
const PLAIN_WIDTH = 83; // In digits, with one gap too many.
const latexRow = (cells) => `${cells.join(" & ")} \\\\`;
const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);
const comment = (lines) => lines.filter(Boolean).map((line) => `% ${line.trim().replace(/\s+/g, " ")}\n`).join("");

function spanLines(columns, titles) {
  const starts = range(0, columns.length).filter((j) => !j || columns[j].span !== columns[j - 1].span);
  const runs = starts.map((first, k) => ({ first, end: starts[k + 1] ?? columns.length, span: columns[first].span }));
  return [
    latexRow(runs.map(({ first, end, span }) => `\\multicolumn{${end - first}}{@{}c@{}}{${titles[span]}}`)),
    runs.map(({ first, end, span }) => (span ? `\\cmidrule(lr){${first + 1}-${end}}` : "")).join(""),
  ];
}

function tabular(columns, titles, rows, groups) {
  const lines = [`\\noindent\\begin{tabular}{@{}${columns.map(({ side }) => side).join("")}@{}}`, "\\toprule"];
  if (columns.some(({ span }) => span)) lines.push(...spanLines(columns, titles));
  lines.push(latexRow(columns.map(({ heading }) => heading)), "\\midrule");
  rows.forEach((i, k) => {
    const starts = !k || groups[i] !== groups[rows[k - 1]];
    if (groups.length && starts) {
      lines.push(`${k ? "\\addlinespace" : ""}\\multicolumn{${columns.length}}{@{}l}{\\textit{${groups[i]}}} \\\\`);
    }
    // A label that stood in a hidden row is printed in the next.
    const same = (repeated) => !starts && repeated?.slice(rows[k - 1] + 1, i + 1).every(Boolean);
    lines.push(latexRow(columns.map(({ cells, repeated }) => (same(repeated) ? "" : cells[i]))));
  });
  return [...lines, "\\bottomrule", "\\end{tabular}%\n"].join("\n");
}

function latex({ comments, layout: { start, parts, groups }, down }) {
  const tabulars = parts.flatMap(({ columns, titles, pages }) => {
    const shown = columns.filter(({ method }) => isShown(method));
    const onlyLabels = shown.length < columns.length && shown.every(({ side }) => side === "l");
    if (onlyLabels && parts.length > 1) return [];
    const kept = pages.map((page) => range(...page).filter((i) => isShown(down[i])));
    return kept.filter((rows, page) => rows.length || !page).map((rows) => tabular(shown, titles, rows, groups));
  });
  const hidden = chosenMethods("hide");
  const said = hidden.length && `Hidden: ${hidden.join(", ")}. Marks, ranks and tests still refer to all methods.`;
  return `${comments}${comment([said])}${start}\n${tabulars.join("\\par\\medskip\n")}}\n`;
}

// For columns of plain text, which the reader's choices have put together. Those at the left are labels.
function plainLatex(notes, plain) {
  const escaped = (text) => text.replace(/(-(?=-))|./gsu, (sign, dash) => (dash ? "-{}" : (LATEX_ESCAPES[sign.codePointAt(0)] ?? sign)));
  const digits = (text) => text.length - 0.4 * text.replace(/[^ .,()/il]/g, "").length + 0.6 * text.replace(/[^−%<=mw]/g, "").length;
  const columns = plain.map(({ heading, side, cells }) => {
    const widest = Math.max(0, ...cells.map(digits));
    const gap = digits(heading) > widest ? heading.indexOf(" ", heading.length / 2) : -1;
    const lines = gap < 0 ? [heading] : [heading.slice(0, gap), heading.slice(gap + 1)];
    const stacked = gap < 0 ? escaped(heading) : `\\shortstack[${side}]{${lines.map(escaped).join("\\\\")}}`;
    return { heading: stacked, side, cells: cells.map(escaped), width: 1.7 + Math.max(widest, ...lines.map(digits)) };
  });
  const labels = columns.splice(0, Math.max(1, columns.findIndex(({ side }) => side === "r")));
  const parts = [[...labels]];
  for (const column of columns) {
    const width = parts.at(-1).reduce((sum, { width }) => sum + width, column.width);
    if (width > PLAIN_WIDTH && parts.at(-1).length > labels.length) parts.push([...labels]);
    parts.at(-1).push(column);
  }
  const rows = labels[0].cells.length;
  const pages = range(0, Math.ceil(rows / PLAIN_LINES)).map((k) => [k * PLAIN_LINES, Math.min(rows, (k + 1) * PLAIN_LINES)]);
  const layout = { start: "{\\footnotesize\\setlength{\\tabcolsep}{0.45em}%", parts: parts.map((columns) => ({ columns, pages })), groups: [] };
  return latex({ comments: comment([...notes, "Needs \\usepackage{booktabs}"]), layout, down: [] });
}
