// Users' text reaches the page through textContent alone, so it is never taken for markup.

export const $ = (selector, within = document) => within.querySelector(selector);

export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

/** Show a text in an element, or hide the element if there is none. */
export function say(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}

/** Return a paragraph of the kind "note" or "mistake". */
export function message(kind, text) {
  const paragraph = document.createElement("p");
  paragraph.className = kind;
  paragraph.textContent = text;
  if (kind === "mistake") paragraph.setAttribute("role", "alert");
  return paragraph;
}

/** Write a time with as many digits as a video of this length needs. */
export function clock(seconds, length) {
  if (length < 100) return `${seconds.toFixed(length < 3 ? 2 : 1)}\u00a0s`;
  const whole = Math.round(seconds);
  const parts = length < 3600 ? [whole / 60, whole % 60] : [whole / 3600, (whole / 60) % 60, whole % 60];
  return parts.map((part, n) => String(Math.floor(part)).padStart(n ? 2 : 1, "0")).join(":");
}

export const clockSpan = ([start, end], length) => `${clock(start, length)} to ${clock(end, length)}`;

/** Before a part of the page goes away, pass on the focus if it is there. */
export function moveFocus(from, to) {
  if (from.contains(document.activeElement)) to.focus({ preventScroll: true });
}

let followed = null;
const reveal = () => followed?.scrollIntoView({ block: "nearest" });

/** Scroll to an element, and keep it in view as the page grows, until the user does something. */
export function follow(element) {
  followed = element;
  reveal();
}

new ResizeObserver(reveal).observe(document.body);
for (const name of ["wheel", "pointerdown", "keydown"]) {
  addEventListener(name, () => (followed = null), { capture: true, passive: true });
}
