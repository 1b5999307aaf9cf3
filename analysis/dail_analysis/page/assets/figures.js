const PLOT_OPTIONS = { responsive: true, displayModeBar: false, showTips: false };
const darkScreen = matchMedia("screen and (prefers-color-scheme: dark)");

function onScreen(value) {
  const colours = new Map(darkScreen.matches ? Object.entries(SHARED.dark) : []);
  return JSON.parse(JSON.stringify(value), colours.size ? (_, it) => colours.get(it) ?? it : undefined);
}

const forPrint = ({ data, layout, printSize }) =>
  structuredClone({ data, layout: { ...layout, ...printSize, template: SHARED.printTemplate } });

function showFigure(figure, { body, tools, context, name }) {
  const [plot, title] = [element("div"), `${context} ${name}`];
  const frame = element("div", { className: figure.layout.meta?.is_tall ? "plot tall" : "plot" }, plot);
  const paper = element("div", { className: "for-print", ariaHidden: true });
  plot.style.height = `${figure.layout.height}px`;
  body.append(frame, paper);

  // `shown` is the figure as it stands, which brushing changes.
  let shown = figure;
  const draw = (next = shown) => {
    shown = next;
    const { data, layout } = onScreen({ data: next.data, layout: { ...next.layout, template: SHARED.template } });
    // A finger that drags over a plot means to scroll the page, not to zoom.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    return Plotly.react(plot, data, layout, PLOT_OPTIONS);
  };
  whenNearlyVisible(frame, async () => {
    await draw();
    openRunsOnClick(plot);
    if (figure.layout.meta?.brushes) brushAxes(plot, figure, draw);
    frame.addEventListener("theme", () => draw());
  });
  paper.addEventListener("print", () => drawForPrint(paper, shown));
  tools.append(
    button("SVG", async () => {
      const uri = await Plotly.toImage(forPrint(shown), { format: "svg", ...shown.printSize });
      download(title, "svg", decodeURIComponent(uri.slice(uri.indexOf(",") + 1)));
    }),
    button("PDF", () => printAlone(shown, title)),
  );
}

function openRunsOnClick(plot) {
  const runOf = (event) => event.points[0]?.customdata;
  const markCursor = (on) => plot.querySelector(".nsewdrag").classList.toggle("on-run", Boolean(on));
  plot.on("plotly_click", (event) => runOf(event) && !("brushing" in plot.dataset) && openRun(runOf(event)));
  plot.on("plotly_hover", (event) => markCursor(runOf(event)));
  plot.on("plotly_unhover", () => markCursor(false));
}

function empty(holder) {
  holder.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  holder.replaceChildren();
}

darkScreen.addEventListener("change", () => tell(document, ".plot", "theme"));
