"use strict";
// Users' text goes into the page through textContent only.

const PAGE = 15;  // rows
const CLOSE_UP = 700;  // the height of the view, in the layout's units, around a variable that was found
const byId = (id) => document.getElementById(id);
const network = JSON.parse(byId("network-data").textContent);
const columns = JSON.parse(byId("hubs-data").textContent);
const model = (name) => Bokeh.documents[0].get_model_by_name(name);

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

async function drawNetwork() {
  await Bokeh.embed.embed_item(network, "network");
  // The wheel scrolls the page until the reader turns to the picture.
  const zoom = (on) => () => { model("zoom").active = on; };
  byId("network").addEventListener("pointerdown", zoom(true));
  byId("network").addEventListener("mouseleave", zoom(false));
}

function findInNetwork(name) {
  const nodes = model("nodes").data, at = nodes.label.indexOf(name);
  if (at < 0) {
    byId("count").textContent = `${name} is not in the part of the network that is drawn.`;
    return;
  }
  model("marked").data = { x: [nodes.x[at]], y: [nodes.y[at]], label: [name] };
  const plot = model("network"), factor = Math.min(1, CLOSE_UP / (plot.y_range.end - plot.y_range.start));
  for (const [range, centre] of [[plot.x_range, nodes.x[at]], [plot.y_range, nodes.y[at]]]) {
    const half = factor * (range.end - range.start) / 2;
    range.have_updated_interactively = true;
    range.setv({ start: centre - half, end: centre + half });
  }
  byId("network").scrollIntoView({ block: "center" });
}

function hubTable() {
  const table = byId("hubs"), order = columns[0].text.map((_, row) => row);
  const words = columns.filter((column) => !column.rank);
  const searched = order.map((row) => words.map((column) => column.text[row]).join("\n").toLowerCase());
  const collator = new Intl.Collator(undefined, { numeric: true });
  let shown = PAGE;

  function show() {
    const query = byId("search").value.trim().toLowerCase();
    const rows = order.filter((row) => searched[row].includes(query));
    table.tBodies[0].replaceChildren();
    for (const row of rows.slice(0, shown)) {
      const line = table.tBodies[0].insertRow(), name = columns[0].text[row];
      add(add(line, "td", ""), "button", name).onclick = () => findInNetwork(name);
      for (const column of columns.slice(1)) add(line, "td", column.text[row], column.rank && "number");
    }
    const count = rows.length.toLocaleString("en");
    byId("count").textContent = `${Math.min(shown, rows.length).toLocaleString("en")} of ${count} shown`;
    byId("more").hidden = rows.length <= shown;
  }

  function sort(column, heading) {
    const before = heading.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : column.rank) ? -1 : 1;
    for (const cell of table.tHead.rows[0].cells) cell.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const { rank, text } = column;
    const compare = rank ? (a, b) => rank[a] - rank[b] : (a, b) => collator.compare(text[a], text[b]);
    order.sort((a, b) => !text[a] - !text[b] || sign * compare(a, b) || a - b);  // gaps go last
    show();
  }

  for (const column of columns) {
    const heading = add(table.tHead.rows[0], "th", "", column.rank && "number");
    add(heading, "button", column.title).onclick = () => sort(column, heading);
  }
  byId("search").oninput = () => { shown = PAGE; show(); };
  byId("more").onclick = () => { shown *= 4; show(); };
  show();
}

if (columns) hubTable();
if (network) drawNetwork();
