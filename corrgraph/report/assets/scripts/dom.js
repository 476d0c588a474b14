// Building elements. Users' text goes into the page as text nodes only.

const byId = (id) => document.getElementById(id);

/** `properties` are set on the element, and those with a hyphen, and `role`, as attributes. */
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children);
  return element;
}

const link = (onclick, ...children) => make("button", { className: "link", onclick }, ...children);
const note = (...children) => make("p", { className: "note" }, ...children);

function swatch(shape, color) {
  const element = make("i", { className: shape });
  element.style.color = color;
  return element;
}

function range(count) {
  const numbers = new Array(count);
  for (let index = 0; index < count; index++) numbers[index] = index;
  return numbers;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const withCommas = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Cut out the middle, since long names often differ only at their ends. */
function shortened(text, length) {
  if (text.length <= length) return text;
  const letters = [...text], half = Math.floor(length / 2);
  return letters.length <= length ? text : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

