// On paper each figure is drawn again at a column's width, since those on the screen are too wide or not yet drawn.
const sheet = document.getElementById("sheet");

function drawForPrint(holder, figure) {
  const { data, layout } = forPrint(figure);
  return Plotly.newPlot(holder, data, layout, { staticPlot: true });
}

// Through the browser's own dialog, which saves a PDF of the figure's size with its text and lines as vectors.
async function printAlone(figure, title) {
  const [holder, { width, height }, pageTitle] = [element("div"), figure.printSize, document.title];
  empty(sheet);
  sheet.append(holder, element("style", {}, `@page { size: ${width}px ${height + 1}px; margin: 0; }`));
  await drawForPrint(holder, figure);
  document.title = fileName(title);
  addEventListener("afterprint", () => {
    empty(sheet);
    document.title = pageTitle;
  }, { once: true });
  print();
}

addEventListener("beforeprint", () => {
  if (sheet.childElementCount) return;
  const printed = dialog.open ? dialog : document.querySelector("main");
  printed.querySelectorAll("details").forEach((details) => (details.open = true));
  tell(printed, ".for-print, table", "print");
});
