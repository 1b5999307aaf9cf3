const dialog = document.getElementById("run");

const packedRun = (id) => document.getElementById(`run-${id}`);
const runInAddress = () => location.hash.match(/^#run=(.*)$/)?.[1];

// Through the address, so that a run can be linked to and the browser's Back closes it.
function openRun(id) {
  location.hash = `run=${id}`;
}

async function followAddress() {
  const start = runInAddress();
  if (start === undefined) return dialog.close();
  const ids = [...document.querySelectorAll("template")].map((it) => it.id.slice(4)).filter((id) => id.startsWith(start));
  const run = ids.length === 1 && (await unpack(packedRun(ids[0])));
  if (start !== runInAddress()) return;
  const panels = element("div", { className: "panels" });
  empty(dialog);
  dialog.dataset.name = `run ${ids[0]}`;
  dialog.append(...(run ? [...runHeading(ids[0], run), panels, reproduction(run)] : noSuchRun(start, ids)));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
  dialog.scrollTop = 0;
  if (run) showPanels(run, panels);
}

function titleBar(title) {
  const close = element("div", { className: "tools" }, button("Close", () => dialog.close()));
  return element("div", { className: "bar" }, element("h2", {}, title), close);
}

function noSuchRun(start, ids) {
  const links = ids.slice(0, 50).map((id) => element("a", { href: `#run=${id}` }, id));
  const title = `${ids.length ? `${ids.length} runs` : "No run"} of this report ${ids.length ? "have" : "has"} an id that starts with “${start}”`;
  return [titleBar(title), element("p", { className: "seeds" }, links)];
}

function runHeading(id, run) {
  const others = run.seeds.filter(([, other]) => other !== id);
  const links = others.map(([seed, other]) => element("a", { href: `#run=${other}` }, String(seed)));
  const about = `Run ${id} · ${run.about} · seed ${run.seed}${links.length ? " · other seeds:" : ""}`;
  const tiles = run.results.map(([name, value]) =>
    element("div", { className: "card" }, element("strong", {}, value), element("span", {}, name)),
  );
  return [
    titleBar(run.method),
    element("p", { className: "setting" }, run.settings.join(", ")),
    element("p", { className: "muted seeds" }, about, links),
    element("p", { className: "muted places" }, run.places.join(" ")),
    ...run.notes.map((note) => element("p", { className: "muted warning" }, note)),
    element("pre", { className: "error" }, run.error),
    element("div", { className: "tiles" }, tiles),
  ];
}

function reproduction(run) {
  const command = element("pre", { className: "command" }, run.command.split(/( )/).map((word) => element("span", {}, word)));
  const said = element("span", { className: "muted", role: "status" });
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(run.command);
      said.replaceChildren("Copied.");
    } catch {
      getSelection().selectAllChildren(command);
      said.replaceChildren("The browser does not let the page copy. The command is marked for you.");
    }
  });
  const facts = run.facts.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return element(
    "div",
    { className: "card" },
    element("div", { className: "bar" }, element("h3", {}, "Reproduce this run"), element("div", { className: "tools" }, said, copy)),
    command,
    element("dl", { className: "facts" }, facts),
  );
}
