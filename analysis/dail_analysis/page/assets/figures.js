const PLOT_OPTIONS = { responsive: true, displayModeBar: false, showTips: false };

function showFigure(figure, body, tools, title) {
  const plot = element("div");
  const layout = { ...structuredClone(figure.layout), template: FIGURE_TEMPLATE };
  // A finger that drags over a plot means to scroll the page, not to zoom.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  plot.style.height = `${layout.height ?? FIGURE_TEMPLATE.layout.height}px`;
  body.append(element("div", { className: "plot" }, plot));

  let drawing;
  const draw = () => (drawing ??= Plotly.newPlot(plot, structuredClone(figure.data), layout, PLOT_OPTIONS).then(listen));
  whenNearlyVisible(plot, draw);
  tools.append(
    button("SVG", async () => {
      await draw();
      const uri = await Plotly.toImage(plot, { format: "svg", width: plot.clientWidth, height: plot.clientHeight });
      download(title, "svg", decodeURIComponent(uri.slice(uri.indexOf(",") + 1)));
    }),
  );
}

function listen(plot) {
  const runsOf = (event) => event.points.map((point) => point.customdata).filter(Boolean);
  const markCursor = (on) => plot.querySelector(".nsewdrag").classList.toggle("on-run", on);
  const narrowTables = (runs) => {
    for (const table of plot.closest(".panels").querySelectorAll("table")) {
      table.dispatchEvent(new CustomEvent("narrow", { detail: runs }));
    }
  };
  plot.on("plotly_click", (event) => runsOf(event).slice(0, 1).forEach(openRun));
  plot.on("plotly_hover", (event) => markCursor(runsOf(event).length > 0));
  plot.on("plotly_unhover", () => markCursor(false));
  plot.on("plotly_selected", (event) => narrowTables(event?.range ? new Set(runsOf(event)) : null));
  plot.on("plotly_deselect", () => narrowTables(null));
}

function empty(holder) {
  holder.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  holder.replaceChildren();
}
