// The player, and the small pictures that are taken from what it plays.

import { $ } from "./elements.js";

const player = $("#player");
// At a clip's very start, rounding can show the frame before.
const NUDGE = 0.002;
const PICTURE_WIDTH = 200;
// Times that are closer than this, in seconds, count as one.
const SAME_TIME = 0.001;

let wanted = null; // Where to go once there is something to play.
let stopAt = Infinity;
let camera = null;

/** Wait for an event of a video, and say whether it came before an error. */
function reaches(video, name) {
  const done = new AbortController();
  return new Promise((resolve) => {
    video.addEventListener(name, () => resolve(true), { signal: done.signal });
    video.addEventListener("error", () => resolve(false), { signal: done.signal });
  }).finally(() => done.abort());
}

/**
 * Start something that brings a new frame, and wait for its event and for the frame too. In
 * Chromium the frame comes from another thread: it can be later than the event, and it can be
 * there before the next line runs, so it is asked for first. A hidden tab gets it once it is shown.
 */
async function reachesWithFrame(video, name, start) {
  const frame = new Promise((resolve) => video.requestVideoFrameCallback?.(resolve) ?? resolve());
  start();
  if (!(await reaches(video, name))) return false;
  await frame;
  return true;
}

/** Takes pictures in a second player, one at a time, so that the first is left alone. */
class Camera {
  constructor(url) {
    this.video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
    Object.assign(this.video, { preload: "auto", src: url });
    this.turn = reachesWithFrame(this.video, "loadeddata", () => this.video.load());
  }

  draw(canvas, seconds) {
    this.turn = this.turn.then(async (works) => {
      if (!works || !canvas.isConnected) return works;
      if (!(await this.#seek(seconds))) return false;
      canvas.width = PICTURE_WIDTH;
      canvas.height = (PICTURE_WIDTH * this.video.videoHeight) / this.video.videoWidth;
      canvas.getContext("2d").drawImage(this.video, 0, 0, canvas.width, canvas.height);
      return true;
    });
  }

  async #seek(seconds) {
    // At the very end, Firefox does not always have the last frame.
    const time = Math.min(seconds, this.video.duration - NUDGE);
    // Chromium sends no frame for a seek to where it already is.
    if (Math.abs(time - this.video.currentTime) < SAME_TIME) return true;
    return reachesWithFrame(this.video, "seeked", () => (this.video.currentTime = time));
  }
}

function unload(video) {
  video.removeAttribute("src");
  video.load();
}

export function close() {
  if (camera) unload(camera.video);
  unload(player);
  player.hidden = true;
  camera = wanted = null;
}

/** Start a video, and say whether this browser can show it. */
export async function open(url, isStill, signal) {
  player.src = url;
  player.load();
  // Of a file whose picture it cannot decode, a browser may play the sound alone.
  if (!(await reaches(player, "loadeddata")) || signal.aborted || !player.videoWidth) return false;
  if (camera) unload(camera.video);
  camera = new Camera(url);
  player.hidden = false;
  player.controls = !isStill;
  if (!isStill) go(...(wanted ?? [0, true]));
  return true;
}

/** Go to a time, and pause there or play on until `end`. */
export function go(start, plays, end = Infinity) {
  wanted = [start, plays, end];
  if (!camera) return;
  player.pause();
  player.currentTime = start + NUDGE;
  stopAt = end;
  if (plays) player.play().catch(() => {}); // It fails if the user pauses or swaps first.
}

export const duration = () => (camera ? player.duration : 0);

export const drawFrame = (canvas, seconds) => camera?.draw(canvas, seconds);

export const reveal = () => player.scrollIntoView({ block: "nearest" });

export const onTime = (follow) => player.addEventListener("timeupdate", () => follow(player.currentTime));

/** Resolves if the video that is open breaks later on, as one does that is cut short. */
export const broken = (signal) =>
  new Promise((resolve) => {
    for (const video of [player, camera.video]) {
      video.addEventListener("error", resolve, { once: true, signal });
    }
  });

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
