// Runs that are ticked in the table of runs, drawn together.
const overlaid = new Set();
const LONGEST_NAME = 52;
const DASHES = ["solid", "dot", "dash", "dashdot", "longdash"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down"];

function overlayBox(id) {
  const box = element("input", { type: "checkbox", checked: overlaid.has(id), value: id, ariaLabel: `Overlay ${id}` });
  box.onclick = (event) => event.stopPropagation();
  box.onchange = () => setOverlaid(id, box.checked);
  return box;
}

function setOverlaid(id, on) {
  overlaid[on ? "add" : "delete"](id);
  document.querySelectorAll(`#runs input[value="${id}"]`).forEach((box) => (box.checked = on));
  showOverlay();
}

// A run's first two panels are its accuracy and its forgetting, each with the run's own curve as the first trace.
async function showOverlay() {
  const ids = [...overlaid];
  const runs = await Promise.all(ids.map((id) => unpack(packedRun(id))));
  if (String(ids) !== String([...overlaid])) return;
  const started = runs.map((run, place) => ({ ...run, id: ids[place] })).filter((run) => run.panels.length > 1);
  const holder = document.getElementById("overlay");
  empty(holder);
  if (!ids.length) return;
  const views = [0, 1].map((panel) => (started.length ? overlayFigure(started, panel) : { message: "No session has ended." }));
  const panels = ["accuracy by session", "forgetting"].map((title, place) => ({ title: `Overlay: ${title}`, views: [[[""], place]] }));
  showPanels({ panels, views }, holder);
  holder.querySelector(".tools").prepend(button("Clear", () => ids.forEach((id) => setOverlaid(id, false))));
}

// What tells a run from the others that are ticked; its id, where that would be too long for a legend.
function overlayName(run, runs) {
  const traits = (it) => [it.method, ...it.settings, `seed ${it.seed}`, it.evaluate];
  const own = traits(run).filter((trait) => !runs.every((other) => traits(other).includes(trait))).join(", ");
  const name = own && own.length <= LONGEST_NAME ? own : `${run.method}, ${run.evaluate}, run ${run.id}`;
  return run.status === "finished" ? name : `${name} (${run.status})`;
}

function overlayFigure(runs, panel) {
  const plain = (text) => element("span", {}, text).innerHTML.replaceAll("$", "&#36;");
  const viewOf = (run) => run.views[run.panels[panel].views[0][1]];
  const data = runs.map((run, place) => {
    const [trace, color] = [viewOf(run).data[0], SHARED.colours[place % SHARED.colours.length]];
    return {
      ...trace,
      name: plain(overlayName(run, runs)),
      hovertext: [...run.settings, `seed ${run.seed}`].map(plain).join("<br>"),
      customdata: trace.y.map(() => run.id),
      line: { ...trace.line, color, dash: DASHES[place % DASHES.length] },
      marker: { ...trace.marker, color, symbol: SYMBOLS[place % SYMBOLS.length] },
    };
  });
  const { layout, printSize } = structuredClone(viewOf(runs[0]));
  const holdOuts = [...new Set(runs.map((run) => run.evaluate))].join(" and ");
  layout.yaxis.title.text = layout.yaxis.title.text.replace(runs[0].evaluate, holdOuts);
  const height = 200 + 20 * Math.min(runs.length, 8);
  return { data, layout: { ...layout, height }, printSize: { ...printSize, height } };
}
