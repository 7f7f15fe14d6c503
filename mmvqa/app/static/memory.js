// What a reload brings back. The browser keeps it for this tab alone.

import * as answers from "./answers.js";
import { $ } from "./elements.js";
import { model } from "./model.js";
import * as server from "./server.js";
import { Video } from "./video.js";
import * as viewer from "./viewer.js";

const KEY = "mmvqa 1"; // Count up when what is stored changes its form.
const FIELDS = ["#question", "#options", "#text", "#video-id"];

let isRestored = false;

/** Say whether all is stored. A browser may have no room, or forbid it. */
function save() {
  if (!isRestored) return true;
  const [fields, hasOptions] = [FIELDS.map((field) => $(field).value), $("#choices").open];
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ open: viewer.open, cards: answers.cards, fields, hasOptions }));
    return true;
  } catch {
    return false;
  }
}

function saved() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY));
  } catch {
    return null;
  }
}

async function reopen(video) {
  if (video.hasPicture === model.by_id) return;
  try {
    if (video.hasPicture) await server.request(video.path, { method: "PUT" });
    if (!viewer.open) viewer.show(video);
  } catch {
    viewer.addNote("note", `The server no longer has ${video.name}. Choose it again to go on with its answers.`);
  }
}

export async function restore() {
  const { open, cards = [], fields = [], hasOptions } = saved() ?? {};
  const videos = new Map(); // Cards of one upload share its queue.
  const revived = (video) => {
    if (!videos.has(video.found?.id)) videos.set(video.found?.id, new Video(video));
    return video.found ? videos.get(video.found.id) : new Video(video);
  };
  fields.forEach((text, n) => ($(FIELDS[n]).value ||= text));
  $("#choices").open ||= hasOptions;
  if (open) await reopen(revived(open));
  answers.restore(cards.map((card) => ({ ...card, video: revived(card.video) })));
  isRestored = true;
}

function tellServer(isLeft) {
  if (viewer.open?.hasPicture) server.notify("PUT", `${viewer.open.path}?left=${isLeft}`);
}

for (const name of ["card-changed", "video-changed"]) addEventListener(name, save);
addEventListener("beforeunload", (event) => {
  if (viewer.coming || (!save() && answers.cards.length)) event.preventDefault();
});
addEventListener("pagehide", () => {
  save();
  tellServer(true);
});
addEventListener("pageshow", ({ persisted }) => persisted && tellServer(false));
