const EXPORTS = { csv: ["CSV", "csv"], md: ["Markdown", "md"], latex: ["LaTeX", "tex"] };
const ROWS_AT_ONCE = 200;
// A shorter table is shown whole, and a longer one in a box that says how many rows it has.
const ROWS_WITHOUT_A_BOX = 40;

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
  const cells = row.parts.map(([text, aside], column) => {
    const content = [text, aside && element("small", {}, ` ${aside}`)];
    const link = row.runs[column] && text && element("a", { href: `#run=${row.runs[column]}` }, content);
    const cell = element("td", {}, link || content);
    cell.classList.toggle("number", numeric[column]);
    cell.classList.toggle("prose", text.length > 60);
    cell.classList.toggle("best", row.best.includes(column));
    cell.classList.toggle("like-best", row.likeBest.includes(column));
    cell.classList.toggle("error", text === "failed" || aside.endsWith("failed)"));
    // An empty cell has no run, and the end of a drag that marked text is no click.
    if (run && text) cell.onclick = () => getSelection().isCollapsed && openRun(row.runs[column] ?? run);
    return cell;
  });
  if (chooseRuns) cells[0].prepend(overlayBox(run));
  return element("tr", { className: run ? "has-run" : "" }, cells);
}

// A long remark is a list, such as of what differs from the paper. It is folded at its colon.
function tableRemark(text) {
  const colon = text.indexOf(": ");
  if (text.length < 160 || colon < 0) return remark(text);
  return element("details", { className: "muted" }, element("summary", {}, text.slice(0, colon)), text.slice(colon + 2));
}

// What some of a table's rows are of, in place of what holds for all of them.
function scopeOf(rows, total) {
  const sentences = Object.entries(SHARED.conditions).map(([name, wording]) => {
    const values = new Set(rows.flatMap((row) => row.conditions[name]?.split(" and ") ?? []));
    return values.size ? wording.replace("{}", [...values].sort().join(" and ")) : "";
  });
  return [`${rows.length} of ${total} rows.`, ...sentences].filter(Boolean).join(" ");
}

// `kept` belongs to the panel, so that the filter outlasts a change of view.
function showTable(table, { body, tools, name, kept, chooseRuns }) {
  const rows = table.rows.map((row, place) => ({ ...row, place }));
  const state = { order: () => 0, limit: ROWS_AT_ONCE };
  const search = element("input", { type: "search", placeholder: "Filter, such as: avg > 80", ariaLabel: "Filter rows" });
  search.value = kept.query ?? "";
  search.oninput = () => {
    kept.query = search.value;
    refresh();
  };
  const [tbody, caption] = [element("tbody"), element("p", { className: "muted" })];
  const [tally, problems] = ["muted tally", "muted error"].map((className) => element("p", { className, role: "status" }));

  function shown() {
    const filter = rowFilter(search.value, table);
    problems.replaceChildren(filter.problems.map((problem) => `${problem} The condition is left out.`).join(" "));
    return rows.filter((row) => (!kept.runs || kept.runs.has(row.runs[0])) && filter.keeps(row)).sort(state.order);
  }

  function refresh() {
    const matching = shown();
    tbody.replaceChildren(...matching.slice(0, state.limit).map((row) => rowElement(row, table.numeric, chooseRuns)));
    const some = matching.length < rows.length;
    const all = rows.length > ROWS_WITHOUT_A_BOX ? `${rows.length} rows: scroll for more. ` : "";
    tally.replaceChildren(some ? `${matching.length} of ${rows.length} rows${matching.length ? " " : ": none matches."}` : all);
    if (matching.length > state.limit) tally.append(button(`Show all ${matching.length}`, () => update({ limit: Infinity })));
    caption.replaceChildren(`${some ? scopeOf(matching, rows.length) : table.scope} ${table.caption}`);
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

  function exported(format) {
    const [lines, matching] = [table.exports[format], shown()];
    const at = lines.head.lastIndexOf(lines.scope);
    const scope = matching.length < rows.length && lines.scope ? scopeOf(matching, rows.length) : lines.scope;
    const head = lines.head.slice(0, at) + scope + lines.head.slice(at + lines.scope.length);
    // Without the mark, Excel reads δ as two other letters.
    return (format === "csv" ? "\ufeff" : "") + head + matching.map((row) => lines.rows[row.place]).join("") + lines.foot;
  }

  const headers = table.columns.map((it, column) =>
    element("th", { className: table.numeric[column] ? "number" : "", title: it.key }, button(it.name, () => sortBy(column))),
  );
  const groups = table.groups.map(([text, colSpan]) => element("th", { colSpan }, text && element("div", {}, text)));
  const upper = groups.length > 0 && element("tr", { className: "groups" }, groups);
  const grid = element("table", { className: table.stacked ? "stacked" : "" }, element("thead", {}, upper, element("tr", {}, headers)), tbody);
  grid.addEventListener("narrow", (event) => {
    if (!rows.some((row) => row.runs[0])) return;
    kept.runs = event.detail;
    refresh();
  });
  grid.addEventListener("print", () => {
    if (rows.length > state.limit) update({ limit: Infinity });
    grid.classList.add("tight");
    grid.style.setProperty("--fit", Math.min(1, SHARED.pageWidth / grid.offsetWidth));
    grid.classList.remove("tight");
  });
  const box = element("div", { className: rows.length > ROWS_WITHOUT_A_BOX ? "scroll long" : "scroll" }, grid);
  const warnings = table.warnings.map((text) => element("p", { className: "muted warning" }, text));
  body.append(problems, box, element("footer", {}, tally, warnings, caption, table.remarks.map(tableRemark)));

  if (chooseRuns || rows.length > 8 || kept.query) tools.append(search);
  for (const [format, [label, extension]] of Object.entries(EXPORTS)) {
    tools.append(button(label, () => download(`${table.title} ${name}`, extension, exported(format))));
  }
  refresh();
}
