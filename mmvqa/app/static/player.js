// The player.

import { $ } from "./elements.js";

const player = $("#player");
// At a clip's very start, rounding can show the frame before.
const NUDGE = 0.002;

let wanted = null; // Where to go once there is something to play.
let stopAt = Infinity;

/** Wait for an event of a video, and say whether it came before an error. */
function reaches(video, name) {
  const done = new AbortController();
  return new Promise((resolve) => {
    video.addEventListener(name, () => resolve(true), { signal: done.signal });
    video.addEventListener("error", () => resolve(false), { signal: done.signal });
  }).finally(() => done.abort());
}

export function close() {
  player.removeAttribute("src");
  player.load();
  player.hidden = true;
  wanted = null;
}

/** Start a video, and say whether this browser can show it. */
export async function open(url, isStill, signal) {
  player.src = url;
  player.load();
  // Of a file whose picture it cannot decode, a browser may play the sound alone.
  if (!(await reaches(player, "loadeddata")) || signal.aborted || !player.videoWidth) return false;
  player.hidden = false;
  player.controls = !isStill;
  if (!isStill) go(...(wanted ?? [0, true]));
  return true;
}

/** Go to a time, and pause there or play on until `end`. */
export function go(start, plays, end = Infinity) {
  wanted = [start, plays, end];
  if (player.hidden) return;
  player.pause();
  player.currentTime = start + NUDGE;
  stopAt = end;
  if (plays) player.play().catch(() => {}); // It fails if the user pauses or swaps first.
}

export const duration = () => (player.hidden ? 0 : player.duration || 0);

export const isPlaying = () => !player.hidden && !player.paused;

export const reveal = () => player.scrollIntoView({ block: "nearest" });

export const onTime = (follow) => player.addEventListener("timeupdate", () => follow(player.currentTime));

/** Resolves if the video that is open breaks later on, as a damaged one does. */
export const broken = (signal) =>
  new Promise((resolve) => player.addEventListener("error", resolve, { once: true, signal }));

// "timeupdate" comes too seldom to stop before the next shot.
function watchEnd() {
  if (player.paused) return;
  if (player.currentTime >= stopAt - 10 * NUDGE) {
    player.pause();
    player.currentTime = stopAt - 10 * NUDGE;
    stopAt = Infinity;
  } else requestAnimationFrame(watchEnd);
}
player.addEventListener("play", watchEnd);
player.addEventListener("seeking", () => {
  if (player.currentTime > stopAt) stopAt = Infinity;
});
