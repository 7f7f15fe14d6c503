// The video that the page is about, from its upload until another takes its place.

import { $, message } from "./elements.js";
import * as player from "./player.js";
import * as server from "./server.js";
import * as timeline from "./timeline.js";

function showLoading(text, share) {
  $("#loading").hidden = !text;
  $("#loading span").textContent = share ? `${text} ${Math.floor(100 * share)}%` : text;
  if (share) $("#loading progress").value = share;
  else $("#loading progress").removeAttribute("value");
}

/** A video, or for precomputed features its id. Closing it stops all that is being done for it. */
export class Video {
  #closing = new AbortController();
  #turn = Promise.resolve();
  #key = null;
  #url = null;

  /** @param model A promise of what the server says of itself. */
  constructor(source, model) {
    this.file = source instanceof File ? source : null;
    this.name = this.file?.name ?? source;
    this.signal = this.#closing.signal;
    /** What the server knows it by. */
    this.id = this.file ? this.#upload(model) : Promise.resolve(source);
  }

  /** Do its questions one at a time, since a browser has few connections to spare. */
  inTurn(task) {
    const done = this.#turn.then(async () => task(await this.id));
    this.#turn = done.catch(() => {});
    return done;
  }

  close() {
    this.#closing.abort();
    if (this.#key) server.forget(this.#key);
    URL.revokeObjectURL(this.#url);
    player.close();
    timeline.show(null);
    $("#video-notes").replaceChildren();
  }

  async #upload(model) {
    $("#name").textContent = this.name;
    showLoading("Uploading…");
    const { upload_mb, too_large } = await model;
    this.signal.throwIfAborted();
    if (this.file.size > upload_mb * 1e6) throw new Error(too_large);
    await this.file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`Cannot read ${this.name}: it is a folder, or has been moved. Choose a file.`);
    });
    this.signal.throwIfAborted();
    const found = await server.upload(this.file, this.signal, (share) => showLoading("Uploading…", share));
    this.#key = found.id;
    $("#video-notes").append(...found.notes.map((text) => message("note", text)));
    this.#play(found).catch((error) => {
      if (this.signal.aborted) return;
      showLoading("No picture");
      $("#loading progress").value = 0;
      $("#video-notes").append(message("mistake", error.message));
    });
    return found.id;
  }

  async #open(url, isStill) {
    const works = await player.open(url, isStill, this.signal);
    this.signal.throwIfAborted();
    if (works) showLoading("");
    if (works && !isStill) timeline.refresh();
    return works;
  }

  async #play({ id, still, as_it_is }) {
    if (as_it_is) {
      this.#url = URL.createObjectURL(this.file);
      if (await this.#open(this.#url, still)) await player.broken(this.signal);
    }
    const path = `page/videos/${id}/preview`;
    showLoading("Making a preview…");
    await server.work(path, {}, this.signal, ({ ahead, done }) =>
      showLoading(ahead ? "Waiting for another video's preview…" : "Making a preview…", done),
    );
    this.signal.throwIfAborted();
    if (!(await this.#open(server.address(path), still))) {
      throw new Error("This browser cannot play the preview, which is WebM. You can still ask.");
    }
  }
}
