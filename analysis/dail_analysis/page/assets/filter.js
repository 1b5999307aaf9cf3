const SPELT = { δ: "delta", β: "beta", η: "eta", λ: "lambda" };
const SIGNS = { "==": "=", "≠": "!=", "≤": "<=", "≥": ">=" };
// The signs of a cell minus the value for which each test holds.
const TESTS = { "=": [0], "<": [-1], ">": [1], "<=": [-1, 0], ">=": [0, 1] };

const simplified = (name) => name.toLowerCase().replace(/[δβηλ]/g, (letter) => SPELT[letter]).replace(/[\s._-]/g, "");
const unquoted = (text) => text.trim().replace(/^["“]|["”]$/g, "");

function numberIn(text) {
  const bare = text.replace("−", "-").replace(/%$/, "").trim();
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/.test(bare) ? Number(bare) : null;
}

// Conditions stand between commas. Each is a text to look for, or a column, a sign and a value.
// One that cannot be read is left out, and comes back among the problems.
function rowFilter(query, { columns, rows }) {
  const texts = query.toLowerCase().match(/(?:["“][^"”]*["”]?|[^,])+/g) ?? [];
  const read = texts.map((text) => text.trim()).filter(Boolean).map((text) => condition(text, columns, rows));
  const tests = read.filter((it) => typeof it === "function");
  return { keeps: (row) => tests.every((holds) => holds(row)), problems: read.filter((it) => typeof it === "string") };
}

function condition(text, columns, rows) {
  const contains = (row) => row.parts.some((cell) => cell.join(" ").toLowerCase().includes(unquoted(text)));
  const sign = /^["“][^"”]*["”]?$/.test(text) ? null : text.match(/[<>!=]=|[=<>≠≤≥]/);
  if (!sign) return contains;
  const [name, value] = [unquoted(text.slice(0, sign.index)), text.slice(sign.index + sign[0].length).trim()];
  const found = columnsCalled(name, columns);
  if (found.length !== 1) {
    if (rows.some(contains)) return contains;
    const titles = (found.length ? found.map((place) => columns[place]) : columns).map((it) => it.title).join("; ");
    return `“${name}” is ${found.length ? "more than one" : "no"} column here. Choose from: ${titles}.`;
  }
  const [[column], test, number] = [found, SIGNS[sign[0]] ?? sign[0], numberIn(value)];
  if (!value) return `“${text}” needs a value.`;
  // A number equals a cell that holds it, and one that is shown as it.
  const order = ({ values, parts }) => {
    if (typeof values[column] !== "number" || number === null) return null;
    return numberIn(parts[column][0]) === number ? 0 : Math.sign(values[column] - number);
  };
  const equals = (row) =>
    order(row) === 0 || [row.parts[column][0], ...(row.lists[column] ?? [])].some((it) => it.toLowerCase() === unquoted(value));
  if (test === "=") return equals;
  if (test === "!=") return (row) => !equals(row);
  return number === null ? `“${value}” is not a number.` : (row) => TESTS[test].includes(order(row));
}

function columnsCalled(name, columns) {
  const ways = [(it) => it.title, (it) => it.key, (it) => it.name, (it) => it.key.split(".").at(-1)];
  const matches = (way) => columns.flatMap((it, place) => (way(it) && simplified(way(it)) === simplified(name) ? [place] : []));
  return ways.map(matches).find((found) => found.length) ?? [];
}
