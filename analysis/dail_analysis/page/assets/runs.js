const dialog = document.getElementById("run");
const overlaid = new Set();
const LONGEST_NAME = 52;
const DASHES = ["solid", "dot", "dash", "dashdot", "longdash"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down"];

const packedRun = (id) => document.getElementById(`run-${id}`);
const runInAddress = () => location.hash.match(/^#run=(\w+)$/)?.[1];

// Through the address, so that a run can be linked to and the browser's Back closes it.
function openRun(id) {
  location.hash = `run=${id}`;
}

async function followAddress() {
  const id = runInAddress();
  if (!packedRun(id)) return dialog.close();
  const run = await unpack(packedRun(id));
  if (id !== runInAddress()) return;
  const panels = element("div", { className: "panels" });
  empty(dialog);
  dialog.append(...runHeading(id, run), panels, reproduction(run));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  showPanels(run, panels);
}

function runHeading(id, run) {
  const title = element("h2", {}, run.method);
  const close = element("div", { className: "tools" }, button("Close", () => dialog.close()));
  const others = run.seeds.filter(([, other]) => other !== id);
  const links = others.map(([seed, other]) => element("a", { href: `#run=${other}` }, String(seed)));
  const about = `Run ${id} · ${run.about} · seed ${run.seed}${links.length ? " · other seeds:" : ""}`;
  const tiles = run.results.map(([name, value]) =>
    element("div", { className: "card" }, element("strong", {}, value), element("span", {}, name)),
  );
  return [
    element("div", { className: "bar" }, title, close),
    element("p", { className: "setting" }, run.settings.join(", ")),
    element("p", { className: "muted seeds" }, about, links),
    element("pre", { className: "error" }, run.error),
    element("div", { className: "tiles" }, tiles),
  ];
}

function reproduction(run) {
  const copy = element("div", { className: "tools" }, button("Copy", () => navigator.clipboard?.writeText(run.command)));
  const facts = run.facts.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return element(
    "div",
    { className: "card" },
    element("div", { className: "bar" }, element("h3", {}, "Reproduce this run"), copy),
    element("pre", { className: "command" }, run.command.split(/( )/).map((word) => element("span", {}, word))),
    element("dl", { className: "facts" }, facts),
  );
}

function overlayBox(id) {
  const onchange = () => {
    if (!overlaid.delete(id)) overlaid.add(id);
    showOverlay();
  };
  return element("input", { type: "checkbox", checked: overlaid.has(id), ariaLabel: `Overlay ${id}`, onchange });
}

// A run's first two views are its accuracy and its forgetting, each with the run's own curve as the first trace.
async function showOverlay() {
  const ids = [...overlaid];
  const runs = await Promise.all(ids.map((id) => unpack(packedRun(id))));
  if (String(ids) !== String([...overlaid])) return;
  const started = runs.map((run, place) => ({ ...run, id: ids[place] })).filter((run) => run.panels.length);
  const holder = document.getElementById("overlay");
  empty(holder);
  if (!started.length) return;
  const panels = Object.entries({ "Accuracy by session": 0, Forgetting: 1 }).map(([title, place]) => ({
    title: `Overlay: ${title.toLowerCase()}`,
    views: [["", place]],
  }));
  showPanels({ panels, views: [0, 1].map((place) => overlayFigure(started, place)) }, holder);
}

// What tells a run from the others that are ticked; its id, where that would be too long for a legend.
function overlayName(run, runs) {
  const traits = (it) => [it.method, ...it.settings, `seed ${it.seed}`, it.evaluate];
  const own = traits(run).filter((trait) => !runs.every((other) => traits(other).includes(trait))).join(", ");
  const name = own && own.length <= LONGEST_NAME ? own : `${run.method}, ${run.evaluate}, run ${run.id}`;
  return run.status === "finished" ? name : `${name} (${run.status})`;
}

function overlayFigure(runs, view) {
  const plain = (text) => element("span", {}, text).innerHTML;
  const data = runs.map((run, place) => {
    const trace = run.views[view].data[0];
    return {
      ...trace,
      name: plain(overlayName(run, runs)),
      hovertext: [...run.settings, `seed ${run.seed}`].map(plain).join("<br>"),
      customdata: trace.y.map(() => run.id),
      line: { ...trace.line, dash: DASHES[place % DASHES.length] },
      marker: { ...trace.marker, symbol: SYMBOLS[place % SYMBOLS.length] },
    };
  });
  const layout = structuredClone(runs[0].views[view].layout);
  const holdOuts = [...new Set(runs.map((run) => run.evaluate))].join(" and ");
  layout.yaxis.title.text = layout.yaxis.title.text.replace(runs[0].evaluate, holdOuts);
  return { data, layout: { ...layout, height: 300 + 20 * Math.min(runs.length, 8) } };
}
