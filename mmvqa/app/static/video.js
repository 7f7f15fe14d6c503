// A video as the server knows it.

import { introduce } from "./model.js";
import * as server from "./server.js";

/** Settle as a promise does, or fail as soon as a signal aborts. */
const unlessAborted = (promise, signal) =>
  new Promise((resolve, reject) => {
    promise.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });

/** A file, an upload from before a reload, or for precomputed features an id. */
export class Video {
  #turn = Promise.resolve();
  #uploaded = Promise.resolve();

  /** @param found What the server said of it. Its `content` is the same for every copy of a file. */
  constructor({ name, file = null, found = null }) {
    Object.assign(this, { name, file, found });
  }

  static withId = (id) => new Video({ name: id, found: { id, content: `id ${id}`, isId: true } });

  get path() {
    return `page/videos/${this.found.id}`;
  }

  get hasPicture() {
    return !this.found?.isId;
  }

  isSameAs(other) {
    return this === other || Boolean(this.found && this.found.content === other?.found?.content);
  }

  toJSON() {
    return { name: this.name, found: this.found };
  }

  async #send(signal, report) {
    const { upload_mb, too_large } = await introduce();
    if (this.file.size > upload_mb * 1e6) throw new Error(too_large);
    await this.file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`Cannot read ${this.name}: it is a folder, or has been moved. Choose a file.`);
    });
    this.found = await server.upload(this.file, signal, report);
  }

  upload(signal, report) {
    const sent = server.persist(() => this.#send(signal, report), signal, report);
    return (this.#uploaded = unlessAborted(sent, signal));
  }

  /** Run a call that names this video. It outlasts a break in the network, and a server's restart. */
  async use(call, signal, report) {
    // If a second upload has failed, the server's refusal below brings a third.
    const settled = () => unlessAborted(this.#uploaded.catch((error) => this.found ?? Promise.reject(error)), signal);
    for (let mayUpload = Boolean(this.file); ; mayUpload = false) {
      await settled();
      const uploaded = this.#uploaded;
      try {
        return await server.persist(call, signal, report);
      } catch (error) {
        if (!error.isForgotten || !mayUpload) throw error;
        if (uploaded === this.#uploaded) await this.upload(signal, report);
      }
    }
  }

  /** Have the server do one of its jobs on this video, such as "preview". */
  work(job, body, signal, report) {
    return this.use(() => server.work(`${this.path}/${job}`, body, signal, report), signal, report);
  }

  /** Do its questions one at a time, since a browser has few connections to spare. */
  inTurn(task, signal) {
    const done = this.#turn.then(task);
    this.#turn = done.catch(() => {});
    return unlessAborted(done, signal);
  }

  /** Let the server delete it, once its waiting questions are answered. */
  retire() {
    this.#turn.then(() => this.found && this.hasPicture && server.notify("DELETE", this.path));
  }
}
