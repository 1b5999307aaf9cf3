const STATE = `dail ${location.pathname}`;
const QUIET_MS = 3000;

function takeState() {
  try {
    const state = JSON.parse(sessionStorage.getItem(STATE));
    sessionStorage.removeItem(STATE);
    return state;
  } catch {
    return null; // a browser may deny a file its storage
  }
}

// A followed report loads again, but not under a reader's hands.
function follow(holders) {
  let touched = 0;
  for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (touched = Date.now()), true);
  setInterval(() => {
    if (dialog.open || Date.now() - touched < QUIET_MS) return;
    const kept = (holder) => [holder.closest("[data-name]").dataset.name, keptOf.get(holder).map(({ runs, ...it }) => it)];
    try {
      sessionStorage.setItem(STATE, JSON.stringify({ scrollY, overlaid: [...overlaid], panels: holders.map(kept) }));
    } finally {
      location.reload();
    }
  }, 1000 * SHARED.follow);
}

// Panels are laid out at once, so that links land where they should; figures are drawn when scrolled to.
const holders = [...document.querySelectorAll(".panels[data-packed]")];
const state = takeState();
const earlier = new Map(state?.panels);
const unpacked = await Promise.all(holders.map(unpack));
holders.forEach((holder, place) => showPanels(unpacked[place], holder, earlier.get(holder.closest("[data-name]").dataset.name)));

const bar = document.querySelector("nav");
const clearBar = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
clearBar();
addEventListener("resize", clearBar);
state?.overlaid.forEach((id) => setOverlaid(id, true));
// The browser went to the address's section before the panels above it had their height.
if (state) scrollTo(0, state.scrollY);
else document.getElementById(location.hash.slice(1))?.scrollIntoView();

addEventListener("hashchange", followAddress);
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  empty(dialog);
  if (runInAddress() !== undefined) history.replaceState(null, "", location.href.split("#")[0]);
});
dialog.addEventListener("click", (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const { clientX: x, clientY: y, target } = event;
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
});
await followAddress();
if (SHARED.follow) follow(holders);
document.body.dataset.ready = "";
