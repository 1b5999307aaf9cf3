// What a reader has chosen in each panel of the page. It is carried over when a followed report loads again.
const keptOf = new Map();

function showPanels({ panels, views }, holder, earlier = []) {
  keptOf.set(holder, panels.map((panel, number) => showPanel(panel, views, holder, earlier[number] ?? {})));
}

function showPanel(panel, views, holder, kept) {
  const [body, tools] = [element("div"), element("div", { className: "tools" })];
  const menus = panel.views[0][0].map((_, menu) => {
    const names = [...new Set(panel.views.map(([name]) => name[menu]))];
    const options = names.map((name) => new Option(name, name, false, name === (kept.names?.[menu] ?? panel.first)));
    return element("select", { ariaLabel: `${panel.title} ${menu ? "reference" : "view"}`.trim(), onchange: show }, options);
  });
  const heading = panel.title ? element("h3", {}, panel.title) : null;
  const bar = element("div", { className: "bar" }, heading, panel.views[0][0][0] ? menus : null, tools);
  holder.append(element("div", { className: panel.wide ? "card wide" : "card" }, bar, body, remark(panel.note)));
  show();
  return kept;

  function show() {
    kept.names = menus.map((menu) => menu.value);
    const view = views[panel.views.find(([names]) => names.every((name, menu) => name === kept.names[menu]))[1]];
    const context = holder.closest("[data-name]").dataset.name;
    const place = { body, tools, kept, context, chooseRuns: "chooseRuns" in holder.dataset };
    [body, tools].forEach(empty);
    if (view.columns) showTable(view, { ...place, name: kept.names[0] });
    else if (view.pictures) body.append(picturesOf(view.pictures));
    else if (view.message) body.append(element("p", { className: "message" }, view.message));
    else showFigure(view, { ...place, name: `${panel.title} ${kept.names[0]}` });
  }
}

function picturesOf(pictures) {
  const figures = Object.entries(pictures).map(([caption, src]) =>
    element("figure", {}, element("img", { src, alt: caption }), element("figcaption", {}, caption)),
  );
  return element("div", { className: "pictures" }, figures);
}
