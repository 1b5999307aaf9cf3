// Parallel coordinates: a drag along an axis keeps the trials that pass through that stretch of it.
function brushAxes(plot, figure, draw) {
  const stretches = new Map();
  const axes = figure.layout.xaxis.tickvals.length;
  let start = null;

  function placeOf({ clientX, clientY }) {
    const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
    const along = ({ range: [low, high] }, share) => low + share * (high - low);
    const x = along(figure.layout.xaxis, (clientX - area.left) / area.width);
    const y = along(figure.layout.yaxis, (area.bottom - clientY) / area.height);
    return { axis: Math.max(0, Math.min(axes - 1, Math.round(x))), y, clientY };
  }

  function show() {
    // Each trial has a point on every axis, and then a gap.
    const passes = (trace, at) =>
      [...stretches].every(([axis, [low, high]]) => {
        const y = trace.y[at - (at % (axes + 1)) + axis];
        return low <= y && y <= high;
      });
    const kept = figure.data.map((trace) => ({ ...trace, y: trace.y.map((y, at) => (passes(trace, at) ? y : null)) }));
    const dimmed = figure.data.map((trace) => ({ ...trace, opacity: 0.08, hoverinfo: "skip" }));
    const shapes = [...stretches].map(([axis, [y0, y1]]) => ({
      type: "line", x0: axis, x1: axis, y0, y1, opacity: 0.45, line: { color: SHARED.ink, width: 9 },
    }));
    const runs = new Set(kept.flatMap((trace) => trace.customdata.filter((_, at) => trace.y[at] !== null)));
    draw(stretches.size ? { ...figure, data: [...dimmed, ...kept], layout: { ...figure.layout, shapes } } : figure);
    tell(plot.closest(".panels"), "table", "narrow", stretches.size ? runs : null);
  }

  // Plotly covers the page during a drag, so the rest of it is heard on the document.
  function move(event) {
    const { y, clientY } = placeOf(event);
    if (Math.abs(clientY - start.clientY) < 4) return;
    plot.dataset.brushing = "";
    stretches.set(start.axis, [Math.min(start.y, y), Math.max(start.y, y)]);
    show();
  }

  plot.addEventListener("pointerdown", (event) => {
    delete plot.dataset.brushing;
    if (event.pointerType === "touch") return;
    start = placeOf(event);
    document.addEventListener("pointermove", move);
    document.addEventListener("pointerup", () => document.removeEventListener("pointermove", move), { once: true });
  });
  const clear = () => {
    stretches.clear();
    show();
  };
  plot.closest(".card").querySelector(".tools").prepend(button("Clear", clear));
}
