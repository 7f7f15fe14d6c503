// The clips under the player, with the evidence of an answer or a search marked.

import { $, clock, copyOf } from "./elements.js";
import * as player from "./player.js";

const list = $("#timeline");
const CLIPS_BEFORE_AN_ANSWER = 20;
const PICTURE_WIDTH = 200;
const PICTURES_AT_ONCE = 20;

let answer = null;
let times = [];
let source = null; // The video that the pictures are of, and the signal of its closing.
let isFetching = false;

function equalClips(length) {
  const step = length / CLIPS_BEFORE_AN_ANSWER;
  return Array.from({ length: length && CLIPS_BEFORE_AN_ANSWER }, (_, n) => [n * step, (n + 1) * step]);
}

function playFrom(start, end) {
  player.go(start, true, end);
  player.reveal();
}

async function draw(canvas, time, url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  if (canvas.time !== time) return;
  canvas.width = PICTURE_WIDTH;
  canvas.height = (PICTURE_WIDTH * image.height) / image.width;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
}

/** Draw the pictures that are lacking, with one request at a time. */
async function fetchPictures() {
  const all = [...list.querySelectorAll("canvas")];
  const canvases = all.filter((canvas) => canvas.isWanted).slice(0, PICTURES_AT_ONCE);
  if (isFetching || !source || !canvases.length) return;
  isFetching = true;
  const wanted = canvases.map((canvas) => Object.assign(canvas, { isWanted: false }).time);
  try {
    const job = `thumbnails?${new URLSearchParams(wanted.map((time) => ["at", time]))}`;
    const urls = await source.video.work(job, null, source.signal, () => {});
    for (const [n, url] of urls.entries()) await draw(canvases[n], wanted[n], url);
  } catch {
    // The clips work without pictures, and a question will say what is wrong with the video.
  }
  isFetching = false;
  fetchPictures();
}

/** A picture stays if it is from the middle half of its clip. */
function setPicture(canvas, [start, end]) {
  const middle = (start + end) / 2;
  if (Math.abs(canvas.time - middle) <= (end - start) / 4) return;
  Object.assign(canvas, { time: middle, isWanted: true, width: 1, height: 1 });
}

function mark(number, span) {
  if (answer?.evidence === "marked" || answer?.evidence === "undecided") return answer.chosen[number];
  if (answer?.evidence !== "found" || !answer.moments.length) return null;
  // A clip that a moment only touches is not part of it.
  const shared = ([start, end]) => Math.min(end, span[1]) - Math.max(start, span[0]);
  return answer.moments.some((moment) => shared(moment) > Math.min(span[1] - span[0], moment[1] - moment[0]) / 4);
}

function updateClip(item, number) {
  const [button, span] = [$("button", item), times[number]];
  const label = span ? clock(span[0], times.at(-1)[1]) : `clip ${number + 1}`;
  const isChosen = mark(number, span);
  item.className = isChosen === null ? "" : isChosen ? "chosen" : "passed";
  button.title = isChosen !== null && answer.clip_scores ? `Score ${answer.clip_scores[number].toFixed(2)}` : "";
  $("span", item).textContent = label;
  button.setAttribute("aria-label", label + (isChosen ? ", evidence" : ""));
  button.disabled = !span || !player.duration();
  button.onclick = () => playFrom(span[0]);
  if (span) setPicture($("canvas", item), span);
}

/** The clips may differ in length. This bar shows the moments to scale, and the card lists them. */
function drawMoments() {
  const length = player.duration();
  const marks = (length ? (answer?.moments ?? []) : []).map(([start, end], n) => {
    const item = Object.assign(document.createElement("li"), { textContent: n + 1 });
    item.style.setProperty("--middle", `${(50 * (start + end)) / length}%`);
    item.style.setProperty("--share", `${(100 * (end - start)) / length}%`);
    item.style.zIndex = answer.moments.length - n;
    item.onclick = () => playFrom(start, end);
    return item;
  });
  $("#moments").replaceChildren(...marks);
}

function refresh() {
  times = answer?.evidence === "still" ? [] : (answer?.clip_times ?? equalClips(player.duration()));
  const count = times.length || (answer?.evidence === "still" ? 0 : (answer?.chosen?.length ?? 0));
  while (list.children.length > count) list.lastChild.remove();
  while (list.children.length < count) list.append(copyOf("#clip"));
  [...list.children].forEach(updateClip);
  list.classList.toggle("by-fives", count % 5 === 0);
  drawMoments();
  const what = answer?.evidence === "found" ? "what matches" : "the evidence for";
  const question = answer?.question?.replace(/^(.{100}).{2,}/su, "$1…");
  const marks = $(".chosen", list) ? `Framed: ${what} “${question}”. ` : "";
  $("#legend").textContent = marks + (count && player.duration() ? "Click a clip to play from there." : "");
  fetchPictures();
}

/** Mark an answer's evidence, or with null none. */
export function show(shown) {
  answer = shown;
  refresh();
}

/** Say which video the player has got. */
export function setVideo(video, signal) {
  source = { video, signal };
  refresh();
}

export function clear() {
  source = null;
  list.replaceChildren();
  show(null);
}

player.onTime((now) => {
  const current = times.findLastIndex(([start]) => start <= now);
  [...list.children].forEach((item, n) => item.toggleAttribute("data-playing", n === current));
});
