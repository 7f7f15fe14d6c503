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
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
