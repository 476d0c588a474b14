// Starting the page, and what is chosen in it.

const PRINTED_SIZE = [690, 620];  // pixels

const report = JSON.parse(byId("data").textContent), tables = [];
let graph, picture;

/** Show a `node`, a `module`, any `members` under a `title`, a `missing` name, or with null nothing. */
function display(choice, stay) {
  if (choice?.module !== undefined) {
    choice = { ...choice, title: `Module ${graph.moduleName(choice.module)}`, members: graph.membersOf(choice.module) };
  }
  showDetails(choice);
  picture?.light(choice?.missing ? null : choice);
  if (picture) describeEdges();
  if (stay || !choice) return;
  picture?.lookAtFocus();
  const explorer = document.querySelector(".explorer");
  if (!explorer.contains(document.activeElement)) byId("panel").focus({ preventScroll: true });
  explorer.scrollIntoView({ block: "nearest" });
}

/** The address names the choice, so that Back returns to the last one and a link can point at it. */
function choose(choice, { stay = false } = {}) {
  display(choice, stay);
  const address = choice?.node !== undefined ? { variable: graph.name(choice.node) }
    : choice?.module !== undefined ? { module: graph.moduleName(choice.module) } : {};
  const hash = `#${new URLSearchParams(address)}`;
  if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const node = address.has("variable") ? range(graph.size).findIndex((k) => graph.name(k) === address.get("variable")) : -1;
  const module = range(graph.modules.nRows).findIndex((k) => graph.moduleName(k) === address.get("module"));
  if (node >= 0) display({ node });
  else if (module >= 0) display({ module });
  else if (address.get("variable")) display({ missing: address.get("variable") });
  else if (!location.hash) display(null);
}

function setUpTables() {
  const columns = graph.variables.columns.map((column) =>
    column.key === "name" ? nodeColumn(column.title, range(graph.size)) : column);
  for (const data of [...report.tables, graph.modules, { ...graph.variables, columns }, graph.edges]) {
    if (byId(data.id)) tables.push(new Table(byId(data.id), data, data.options));
  }
}

function setUpPrinting() {
  addEventListener("beforeprint", () => {
    for (const table of tables) table.showForPrint(Boolean(table.element.closest(".of-answer")));
    detailTable?.showForPrint(false);
    if (picture) paintStill(byId("printed"), View.around(graph.placed, ...PRINTED_SIZE), picture.scene);
  });
  addEventListener("afterprint", () => tables.forEach((table) => table.show()));
}

function setUpShortcuts() {
  addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=search], select")) return;
    if (event.key === "Escape") choose(null);
    if (event.key === "/") {
      event.preventDefault();
      byId("search").select();
      byId("search").focus();
    }
  });
}

async function start() {
  byId("needs-script").hidden = true;
  await Promise.all([report.variables, report.edges, report.modules, ...report.tables].map(unpack));
  graph = new Graph(report);
  setUpTables();
  if (graph.edges.nTotal) {
    picture = new Picture(byId("picture"));
    setUpControls();
    followPointer(picture.canvas);
    followKeys(picture.canvas);
  }
  new Finder(byId("search"), byId("matches"));
  byId("copy-methods").onclick = ({ target }) => copy(byId("methods-text").innerText, target);
  setUpPrinting();
  setUpShortcuts();
  showDetails(null);
  followAddress();
  addEventListener("popstate", followAddress);
  document.body.dataset.ready = "true";
}

start().catch((error) => {
  byId("needs-script").hidden = false;
  throw error;
});
