// The open video: its upload, its picture and its indexing.

import { $, copyOf, message, moveFocus } from "./elements.js";
import { model } from "./model.js";
import * as player from "./player.js";
import * as server from "./server.js";
import * as timeline from "./timeline.js";

// Work that is over sooner shows no progress, which would only make the page jump.
const QUICK_MILLISECONDS = 300;

/** The video that is shown. */
export let open = null;
/** The one that takes its place, if the server accepts it. */
export let coming = null;

let closing = new AbortController();
let uploading = new AbortController();

const changed = () => dispatchEvent(new Event("video-changed"));

export const addNote = (kind, text) => $("#video-notes").append(message(kind, text));

export function showMistake(error) {
  $("#video-notes .mistake")?.remove();
  addNote("mistake", error.message);
  $("#video-notes").scrollIntoView({ block: "nearest" });
}

/** Run a task beside a bar of its progress, and a button that aborts it. */
async function withBar(doing, name, stop, task) {
  const bar = copyOf("#task");
  const report = (line) => {
    $("span", bar).textContent = server.progressText(line, doing);
    if (line.step) $("progress", bar).value = line.done;
    else $("progress", bar).removeAttribute("value");
  };
  report({});
  $("bdi", bar).textContent = name;
  $("button", bar).onclick = () => stop.abort(new Error("The upload was cancelled."));
  const timer = setTimeout(() => $("#tasks").append(bar), QUICK_MILLISECONDS);
  try {
    return await task(report);
  } finally {
    clearTimeout(timer);
    moveFocus(bar, $(open ? "#change" : "#choose"));
    bar.remove();
  }
}

function showLoading(text, share) {
  $("#loading").hidden = !text;
  $("#loading span").textContent = text;
  if (share === undefined) $("#loading progress").removeAttribute("value");
  else $("#loading progress").value = share;
}

async function play(video, signal) {
  const { still, as_it_is } = video.found;
  const start = async (url) => {
    const works = await player.open(url, still, signal);
    signal.throwIfAborted();
    if (works) showLoading("");
    if (works && !still) timeline.setVideo(video, signal);
    return works;
  };
  showLoading("Opening…");
  if (as_it_is) {
    const url = video.file ? URL.createObjectURL(video.file) : server.address(`${video.path}/file`);
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    if (await start(url)) await player.broken(signal);
  }
  const report = (line) => showLoading(server.progressText(line, "Making a preview…"), line.done);
  report({});
  await video.work("preview", {}, signal, report);
  signal.throwIfAborted();
  if (!(await start(server.address(`${video.path}/preview`)))) {
    throw new Error("This browser cannot play the preview, which is WebM. You can still ask.");
  }
}

async function index(video, closed) {
  const stop = new AbortController();
  closed.addEventListener("abort", () => stop.abort());
  try {
    const task = (report) => video.inTurn(() => video.work("index", {}, stop.signal, report), stop.signal);
    for (const note of await withBar("Indexing…", video.name, stop, task)) addNote("note", note);
  } catch (error) {
    if (closed.aborted) return;
    if (stop.signal.aborted) addNote("note", "Indexing was cancelled. A question or a search resumes it.");
    else showMistake(error);
  }
}

/** Show a video that the server has. */
export function show(video) {
  closing.abort();
  const { signal } = (closing = new AbortController());
  open?.retire();
  player.close();
  timeline.clear();
  open = video;
  $("#name").textContent = video.name;
  $("#video-notes").replaceChildren(...(video.found.notes ?? []).map((text) => message("note", text)));
  changed();
  if (!video.hasPicture) return;
  if (model.indexes) index(video, signal);
  play(video, signal).catch((error) => {
    if (signal.aborted) return;
    showLoading("No picture", 0);
    showMistake(error);
  });
}

/** Upload a video, and say whether it is now shown. Until then, the open one stays. */
export async function change(video) {
  uploading.abort(new Error("Another video was chosen before this one was uploaded."));
  const stop = (uploading = new AbortController());
  $("#video-notes .mistake")?.remove();
  coming = video;
  try {
    await withBar("Uploading…", video.name, stop, (report) => video.upload(stop.signal, report));
    coming = null;
    show(video);
    return true;
  } catch (error) {
    if (coming === video) coming = null;
    if (!stop.signal.aborted) showMistake(error);
    changed();
    return false;
  }
}
