// All of this tab's cards: the open video's, and below them those of earlier videos.

import { Card } from "./card.js";
import { $, follow } from "./elements.js";
import * as viewer from "./viewer.js";

/** The newest is first. */
export let cards = [];

const isCurrent = (card) => card.isOfOpenVideo || card.video === viewer.coming;

/** Move only the elements that must, since one that moves loses the focus. */
function fill(list, wanted) {
  for (const element of [...list.children]) if (!wanted.includes(element)) element.remove();
  wanted.forEach((element, n) => list.children[n] === element || list.insertBefore(element, list.children[n]));
}

function arrange() {
  const focused = document.activeElement;
  for (const card of cards) card.update();
  fill($("#answers"), cards.filter(isCurrent).map((card) => card.element));
  fill($("#earlier ol"), cards.filter((card) => !isCurrent(card)).map((card) => card.element));
  $("#earlier").hidden = cards.every(isCurrent);
  if (focused !== document.activeElement) focused?.focus();
}

/** Put a question or a search at the top. One that is there already, as by a double click, moves up. */
export function ask(video, asked) {
  const isSame = (card) =>
    card.video.isSameAs(video) && card.isOfThisModel && JSON.stringify(card.asked) === JSON.stringify(asked);
  const known = cards.find((card) => isSame(card) && !card.answer?.error);
  const card = known ?? new Card({ video, asked });
  cards = [card, ...cards.filter((other) => other !== card)];
  if (!known || card.mistake) card.ask(video);
  else card.select(false);
  arrange();
  follow(card.element);
}

/** Bring back the cards from before a reload, and ask again what was still waiting. */
export function restore(saved) {
  const lost = "The page was left before this video was uploaded.";
  const old = saved.map((card) => new Card(card.video.found ? card : { ...card, mistake: card.mistake ?? lost }));
  cards.push(...old);
  for (const card of old.reverse()) if (card.isWaiting) card.ask();
  showVideosCards();
}

function showVideosCards() {
  arrange();
  if (!$(".card[aria-current]")) cards.find((card) => card.answer && card.isOfOpenVideo)?.select(true);
}

$("#forget").onclick = () => {
  const old = cards.filter((card) => !isCurrent(card) && !card.isWaiting);
  if (!old.length || !confirm(`Remove ${old.length === 1 ? "this answer" : `these ${old.length} answers`}?`)) return;
  cards = cards.filter((card) => !old.includes(card));
  $("#ask .primary").focus();
  dispatchEvent(new Event("card-changed"));
};

addEventListener("card-changed", arrange);
addEventListener("introduced", arrange);
addEventListener("video-changed", () => {
  // Another copy of the same file starts with a bare timeline.
  if (!$("#timeline li")) $(".card[aria-current]")?.removeAttribute("aria-current");
  showVideosCards();
});
