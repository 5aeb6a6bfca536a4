// Making elements. Strings become text nodes, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const classes = (...names) => ({ class: names.filter(Boolean).join(" ") });

/** What stands in backquotes is code. */
const prose = (words) => words.split("`").map((part, n) => (n % 2 ? html("code", {}, part) : part));

const figure = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

const CHARACTER_PIXELS = 6.7;

/** Text in the fixed-width font, cut to a width; nothing if too little of it would be left. */
function fitted(text, pixels) {
  const room = Math.floor(pixels / CHARACTER_PIXELS);
  return text.length <= room ? text : room > 8 ? `${text.slice(0, room - 1)}…` : "";
}

/** Calls the handler of a key that is pressed without a modifier. */
function onKeys(element, handlers) {
  element.addEventListener("keydown", (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
    if (isPlain && Object.hasOwn(handlers, event.key)) {
      event.preventDefault();
      handlers[event.key]();
    }
  });
}

/** About `count` round numbers from `low` to `high`, none closer than `least`. */
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}
