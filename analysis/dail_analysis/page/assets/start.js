// Panels are laid out at once, so that links land where they should; figures are drawn when scrolled to.
const holders = [...document.querySelectorAll(".panels[data-packed]")];
await Promise.all(holders.map(async (holder) => showPanels(await unpack(holder), holder)));

addEventListener("hashchange", followAddress);
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  empty(dialog);
  if (runInAddress()) history.replaceState(null, "", location.href.split("#")[0]);
});
dialog.addEventListener("click", (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const { clientX: x, clientY: y, target } = event;
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
});
await followAddress();
document.body.dataset.ready = "";
