const EXPORTS = { csv: ["CSV", "csv"], md: ["Markdown", "md"], latex: ["LaTeX", "tex"] };
const ROWS_AT_ONCE = 200;
const TESTS = {
  "=": (a, b) => String(a).toLowerCase() === b || (a !== null && a === Number(b)),
  "!=": (a, b) => !TESTS["="](a, b),
  "<": (a, b) => a !== null && a < Number(b),
  ">": (a, b) => a !== null && a > Number(b),
  "<=": (a, b) => a !== null && a <= Number(b),
  ">=": (a, b) => a !== null && a >= Number(b),
};
const SPELT = { δ: "delta", β: "beta", η: "eta", λ: "lambda" };

// Conditions are separated by commas. Each is a text to look for, or `column < value` with any of TESTS.
function rowFilter(query, columns) {
  const simplify = (name) => name.toLowerCase().replace(/[δβηλ]/g, (letter) => SPELT[letter]).replace(/[ ._]/g, "");
  const names = columns.map(({ title, setting }) => [title, setting, setting.split(".").at(-1)].map(simplify));
  const conditions = query.toLowerCase().split(",").map((text) => {
    const [, name, test, value] = text.trim().match(/^(.+?)\s*([<>!]=|[=<>])\s*(.+)$/) ?? [];
    const column = name ? names.findIndex((known) => known.includes(simplify(name))) : -1;
    if (column >= 0) return (row) => TESTS[test](row.values[column], value);
    return (row) => row.texts.some((cell) => cell.toLowerCase().includes(text.trim()));
  });
  return (row) => conditions.every((holds) => holds(row));
}

function rowOrder(column, direction) {
  return (first, second) => {
    const [a, b] = [first.values[column], second.values[column]];
    if (a === null || b === null) return (a === null) - (b === null);
    const numbers = typeof a === "number" && typeof b === "number";
    return direction * (numbers ? a - b : String(a).localeCompare(String(b), "en", { numeric: true }));
  };
}

function rowElement(row, numeric, chooseRuns) {
  const [run] = Object.values(row.runs);
  const cells = row.texts.map((text, column) => {
    const [mean, interval] = numeric[column] ? text.split(" ± ") : [text];
    const cell = element("td", {}, mean, interval && element("small", {}, ` ± ${interval}`));
    cell.classList.toggle("number", numeric[column]);
    cell.classList.toggle("best", row.best.includes(column));
    cell.classList.toggle("like-best", row.likeBest.includes(column));
    if (run) cell.onclick = () => openRun(row.runs[column] ?? run);
    return cell;
  });
  const keyboard = { tabIndex: 0, onkeydown: (event) => event.key === "Enter" && openRun(run) };
  return element("tr", run ? keyboard : {}, chooseRuns && element("td", {}, overlayBox(run)), cells);
}

// A long note is a list, such as of what differs from the paper. It is folded at its colon.
function tableNote(text, place) {
  const colon = text.indexOf(": ");
  if (place === 0 || text.length < 160 || colon < 0) return remark(text);
  return element("details", { className: "muted" }, element("summary", {}, text.slice(0, colon)), text.slice(colon + 2));
}

function showTable(table, body, tools, chooseRuns) {
  const rows = table.rows.map((row, place) => ({ ...row, place }));
  const state = { order: () => 0, runs: null, limit: ROWS_AT_ONCE };
  const hint = "Filter, such as: avg > 80";
  const search = element("input", { type: "search", placeholder: hint, ariaLabel: "Filter rows", oninput: refresh });
  const [tbody, tally] = [element("tbody"), element("p", { className: "muted tally" })];

  function shown() {
    const narrowed = rows.filter((row) => !state.runs || state.runs.has(row.runs[0]));
    return narrowed.filter(rowFilter(search.value, table.columns)).sort(state.order);
  }

  function refresh() {
    const matching = shown();
    tbody.replaceChildren(...matching.slice(0, state.limit).map((row) => rowElement(row, table.numeric, chooseRuns)));
    tally.replaceChildren(matching.length < rows.length ? `${matching.length} of ${rows.length} rows ` : "");
    if (matching.length > state.limit) tally.append(button(`Show all ${matching.length}`, () => update({ limit: Infinity })));
  }

  function update(change) {
    Object.assign(state, change);
    refresh();
  }

  function sortBy(column) {
    const direction = headers[column].ariaSort === "descending" ? 1 : -1;
    headers.forEach((header) => (header.ariaSort = null));
    headers[column].ariaSort = direction > 0 ? "ascending" : "descending";
    update({ order: rowOrder(column, direction) });
  }

  const headers = table.columns.map(({ name, setting }, column) =>
    element("th", { className: table.numeric[column] ? "number" : "", title: setting }, button(name, () => sortBy(column))),
  );
  const groups = table.groups.map(([name, colSpan]) => element("th", { colSpan }, name && element("div", {}, name)));
  const upper = groups.length > 0 && element("tr", { className: "groups" }, groups);
  const head = element("thead", {}, upper, element("tr", {}, chooseRuns && element("th"), headers));
  const grid = element("table", { className: table.stacked ? "stacked" : "" }, head, tbody);
  grid.addEventListener("narrow", (event) => update({ runs: event.detail }));
  const footer = element("footer", {}, tally, table.notes.map(tableNote));
  body.append(element("div", { className: "scroll" }, grid), footer);

  if (chooseRuns || rows.length > 8) tools.append(search);
  for (const [format, [label, extension]] of Object.entries(EXPORTS)) {
    const lines = table.exports[format];
    const text = () => lines.head + shown().map((row) => lines.rows[row.place]).join("") + lines.foot;
    tools.append(button(label, () => download(table.title, extension, text())));
  }
  refresh();
}
