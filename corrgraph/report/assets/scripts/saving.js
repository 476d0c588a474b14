// Taking things out of the page.

const FORMULA = /^(\s*[=+\-@].|[\t\r])/s, NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;

/** Put an apostrophe before text that a spreadsheet would take for a formula. */
const spreadsheetText = (text) => FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

function csvText(columns, rows) {
  const field = (text) => quoted(spreadsheetText(text));
  const cell = (column, row) => {
    const text = plainText(column, column.values[row]);
    return NUMERIC.has(column.kind) ? text : field(text);
  };
  const lines = rows.map((row) => columns.map((column) => cell(column, row)).join(","));
  return `${columns.map((column) => field(column.title)).join(",")}\r\n${lines.join("\r\n")}\r\n`;
}

/** One name to a line, to paste into a spreadsheet or an enrichment tool. */
const listText = (names) =>
  names.map(spreadsheetText).map((name) => /^"|[\t\r\n]/.test(name) ? quoted(name) : name).join("\n");

function download(blob, name, suffix) {
  const href = URL.createObjectURL(blob), stem = name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80);
  make("a", { href, download: `${stem}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// The byte order mark tells Excel that the text is UTF-8.
const saveCsv = (name, columns, rows) =>
  download(new Blob(["\ufeff", csvText(columns, rows)], { type: "text/csv" }), name, "csv");

/** Copy, and say on the button whether it worked. The older command needs no permission in a local file. */
function copy(text, button) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? "Copied" : "Not copied";
  setTimeout(() => { button.textContent = button.dataset.label; }, 1500);
}

