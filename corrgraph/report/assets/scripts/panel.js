// The details beside the picture: of a variable, a module or another group.

const PANEL_ROWS = 50, FIRST_HUBS = 12;

let detailTable;  // the latest one in the panel

const nodeColumn = (title, nodes) => ({ key: "variable", title, kind: "variable", values: nodes });

/** A table whose first column's names can be copied. */
function panelTable(data, options = {}) {
  const element = make("div"), [names] = data.columns;
  const onclick = ({ target }) => copy(listText(detailTable.rows.map((row) => graph.label(names.values[row]))), target);
  const tools = [make("button", { className: "copy", onclick }, "Copy names")];
  detailTable = new Table(element, data, { pageSize: PANEL_ROWS, tools, ...options });
  return element;
}

/** Whether each partner leads the node, follows it, or moves with it. */
function roleColumn(node, edges) {
  const values = edges.map((edge) => !graph.hasArrow(edge) ? 2 : graph.source[edge] === node ? 1 : 0);
  return { key: "role", title: "Role", kind: "text", labels: ["leader", "follower", "same time"], values };
}

function partnerTable(node) {
  const edges = graph.edgesOf(node), { by, topK, file, source } = graph.edges;
  // Changes come first, since they are what a comparison is for.
  const leads = (edge) => report.edgeKinds[graph.kind[edge]].leads;
  edges.sort((a, b) => leads(b) - leads(a));
  const columns = [
    nodeColumn("Partner", edges.map((edge) => graph.otherEnd(edge, node))),
    ...(report.directed ? [roleColumn(node, edges)] : []),
    ...report.partnerKeys.map((key) => taken(by[key], edges, key === "correlation" ? { title: "r" } : {})),
    taken(by.kind, edges),
  ];
  const data = { title: `Partners of ${graph.name(node)}`, columns, nRows: edges.length, nTotal: graph.degree[node] };
  const cut = topK && data.nRows < data.nTotal;
  return [
    make("h4", {}, "Partners"),
    ...(cut ? [note(`Its ${topK} ${report.ranking}, and some others.`)] : []),
    panelTable({ ...data, file, source }, { facet: report.directed ? "role" : "kind" }),
  ];
}

function variableDetails(node) {
  const linked = graph.degree[node] > 0, skipped = ["name", "partner", "correlation", "strength"];
  const facts = graph.variables.columns
    .filter((column) => column.title !== null && !skipped.includes(column.key))
    .filter((column) => shownText(column, column.values[node]))
    .flatMap((column) => [make("dt", {}, column.title), make("dd", {}, ...cellContent(column, column.values[node]))]);
  const verdict = [];
  if (!linked) verdict.push("It is in the data, but it has no edge. That does not show that it is unrelated to the others.");
  else if (!graph.isPlaced(node)) verdict.push("It is not in the picture, which has only the best connected variables.");
  return [
    make("h3", {}, graph.fullLabel(node)),
    ...verdict.map((text) => make("p", { className: "warning" }, text)),
    make("dl", {}, ...facts),
    ...(linked ? partnerTable(node) : []),
  ];
}

function groupDetails({ title, members, module, unknown = [] }) {
  const { by } = graph.variables, own = [by.degree, ...(module === undefined ? [by.module] : []), ...graph.annotations];
  const columns = [nodeColumn("Variable", members), ...own.map((column) => taken(column, members))];
  const nTotal = graph.modules.by.size.values[module] ?? members.length, { file, source } = graph.modules;
  const nAlone = members.filter((node) => !graph.degree[node]).length;
  const order = module === undefined ? "" : ", the most central first";
  return [
    make("h3", {}, ...(module === undefined ? [] : [swatch("dot", graph.moduleColor(module))]), title),
    note(`${counted(nTotal, "variable")}${order}.${nAlone ? ` Without an edge: ${withCommas(nAlone)}.` : ""}`),
    ...(unknown.length ? [make("p", { className: "warning" }, `No such name: ${unknown.join(", ")}`)] : []),
    panelTable({ title, columns, nRows: members.length, nTotal, file, source }),
  ];
}

function missingDetails(text) {
  const { nRows, nTotal } = graph.variables;
  const sentence = nRows === nTotal
    ? [`None of the ${counted(nTotal, "variable")} has “${text}” in its name or annotations.`]
    : [`“${text}” is not among the ${withCommas(nRows)} best connected of ${counted(nTotal, "variable")}, `,
      "for which the report has room; ", ...restOf(graph.variables)];
  return [make("h3", {}, nRows === nTotal ? "No such name" : "Not in this report"), make("p", {}, ...sentence)];
}

function welcome() {
  if (!graph.edges.nTotal) return [note("There is no edge to draw. A search tells whether a variable was in the data.")];
  const hubs = graph.placed.slice(0, FIRST_HUBS).filter((node) => graph.degree[node]);
  const { degree, module } = graph.variables.by;
  const columns = [nodeColumn("Variable", hubs), taken(degree, hubs), taken(module, hubs)], table = make("div");
  new Table(table, { title: "Best connected", columns, nRows: hubs.length }, { pageSize: FIRST_HUBS });
  return [
    make("h3", {}, "Best connected"),
    note("Choose a dot or a name to see its partners, or a module to see its members."),
    table.querySelector(".scroll"),
  ];
}

function showDetails(choice) {
  const panel = byId("panel"), hadFocus = panel.contains(document.activeElement);
  panel.classList.toggle("at-rest", !choice);
  if (!choice) panel.replaceChildren(...welcome());
  else {
    const close = make("button", { className: "close", "aria-label": "Close", onclick: () => choose(null) }, "×");
    const details = choice.members ? groupDetails(choice)
      : choice.missing ? missingDetails(choice.missing) : variableDetails(choice.node);
    panel.replaceChildren(close, ...details);
  }
  byId("spoken").textContent = choice ? [...panel.querySelectorAll("h3, h3 + p")].map((e) => e.textContent).join(". ") : "";
  panel.scrollTop = 0;
  if (hadFocus) panel.focus({ preventScroll: true });  // the button that had it is gone
}

