// The clips under the player, with an answer's evidence marked.

import { $, clock, copyOf } from "./elements.js";
import * as player from "./player.js";

const list = $("#timeline");
const CLIPS_BEFORE_AN_ANSWER = 20;

let answer = null;
let times = [];

function equalClips(length) {
  const step = length / CLIPS_BEFORE_AN_ANSWER;
  return Array.from({ length: length && CLIPS_BEFORE_AN_ANSWER }, (_, n) => [n * step, (n + 1) * step]);
}

function clip(number, span) {
  const item = copyOf("#clip");
  const button = $("button", item);
  const label = span ? clock(span[0], times.at(-1)[1]) : `clip ${number + 1}`;
  const isMarked = answer?.evidence === "marked" || answer?.evidence === "undecided";
  if (isMarked) {
    item.className = answer.chosen[number] ? "chosen" : "passed";
    button.title = `Score ${answer.clip_scores[number].toFixed(2)}`;
  }
  $("span", item).textContent = label;
  button.setAttribute("aria-label", label + (item.className === "chosen" ? ", evidence" : ""));
  button.disabled = !span || !player.duration();
  button.onclick = () => {
    player.go(span[0], true);
    player.reveal();
  };
  return item;
}

/** Draw the clips anew, as when the player has got its video. */
export function refresh() {
  times = answer?.evidence === "still" ? [] : (answer?.clip_times ?? equalClips(player.duration()));
  const count = times.length || (answer?.evidence === "still" ? 0 : (answer?.chosen?.length ?? 0));
  list.replaceChildren(...Array.from({ length: count }, (_, n) => clip(n, times[n])));
  list.classList.toggle("by-fives", count % 5 === 0);
  times.forEach(([start, end], n) => player.drawFrame($("canvas", list.children[n]), (start + end) / 2));
  const marks = $(".chosen", list) ? `Framed: the evidence for “${answer.question}” ` : "";
  $("#legend").textContent = marks + (count && player.duration() ? "Click a clip to play from there." : "");
}

/** Mark an answer's evidence, or with null none. */
export function show(shown) {
  answer = shown;
  refresh();
}

player.onTime((now) => {
  const current = times.findLastIndex(([start]) => start <= now);
  [...list.children].forEach((item, n) => item.toggleAttribute("data-playing", n === current));
});
