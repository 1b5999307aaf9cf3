function showPanels({ panels, views }, holder) {
  for (const panel of panels) {
    const [body, tools] = [element("div"), element("div", { className: "tools" })];
    const options = panel.views.map(([name, place]) => new Option(name, place, false, name === panel.first));
    const choice = element("select", { ariaLabel: `${panel.title} view`, onchange: show }, options);
    const heading = panel.title ? element("h3", {}, panel.title) : null;
    const bar = element("div", { className: "bar" }, heading, panel.views[0][0] ? choice : null, tools);
    holder.append(element("div", { className: panel.wide ? "card wide" : "card" }, bar, body, remark(panel.note)));
    show();

    function show() {
      const view = views[choice.value];
      [body, tools].forEach(empty);
      if (view.columns) showTable(view, body, tools, "chooseRuns" in holder.dataset);
      else if (view.pictures) body.append(picturesOf(view.pictures));
      else if (view.message) body.append(element("p", { className: "message" }, view.message));
      else {
        const context = holder.closest("section, dialog").querySelector("h2").textContent;
        showFigure(view, body, tools, `${context} ${panel.title} ${choice.selectedOptions[0].text}`);
      }
    }
  }
}

function picturesOf(pictures) {
  const figures = Object.entries(pictures).map(([caption, src]) =>
    element("figure", {}, element("img", { src, alt: caption }), element("figcaption", {}, caption)),
  );
  return element("div", { className: "pictures" }, figures);
}
