// One question or search, from its asking on.

import { $, copyOf, message, moveFocus, say } from "./elements.js";
import { model } from "./model.js";
import * as player from "./player.js";
import { showResult } from "./result.js";
import * as server from "./server.js";
import * as timeline from "./timeline.js";
import * as viewer from "./viewer.js";

const changed = () => dispatchEvent(new Event("card-changed"));

export class Card {
  element = copyOf("#card");
  #stop = null; // Aborts what the server is doing for it.

  /** @param asked A `question` and its `options`, or a `text` to find. */
  constructor({ video, asked, answer = null, verdict = null, mistake = null }) {
    Object.assign(this, { video, asked, answer, verdict, mistake });
    const card = this.element;
    $(".asked", card).textContent = asked.question ?? `Search: ${asked.text}`;
    $(".cancel", card).onclick = () => this.#stop?.abort(new Error("Cancelled."));
    $(".again", card).onclick = () => this.ask(viewer.open);
    $(".check", card).onclick = () => this.#check();
    card.addEventListener("click", ({ target }) => {
      if (!target.closest("button") && getSelection().isCollapsed) this.select(true);
    });
    card.addEventListener("keydown", ({ key, target }) => {
      if (key === "Enter" && target === card) this.select(true);
    });
    if (answer) this.#showAnswer();
    if (mistake) this.#showMistake(mistake);
    say($(".verdict", card), verdict);
    this.update();
  }

  toJSON() {
    const { video, asked, answer, verdict, mistake } = this;
    return { video, asked, answer, verdict, mistake };
  }

  get isWaiting() {
    return !this.answer && !this.mistake;
  }

  get isOfOpenVideo() {
    return this.video.isSameAs(viewer.open);
  }

  get isOfThisModel() {
    return !this.answer?.model || this.answer.model === model.name;
  }

  /** Offer only what can be done with the video that is open, and the model that is served. */
  update() {
    const [card, isOpen] = [this.element, this.isOfOpenVideo];
    $(".source bdi", card).textContent = this.video.name + (this.isOfThisModel ? "" : `, by ${this.answer.model}`);
    for (const button of card.querySelectorAll(".when, .replay, .download")) {
      button.disabled = !isOpen || !this.video.hasPicture;
    }
    const hasPrediction = typeof this.answer?.prediction === "string";
    $(".check", card).hidden = !hasPrediction || Boolean(this.verdict) || !this.isOfThisModel;
    $(".again", card).hidden = !this.mistake || !viewer.open;
    $(".again", card).textContent = isOpen ? "Try again" : "Ask about the open video";
    card.classList.toggle("closed", !isOpen);
    card.tabIndex = this.answer && isOpen ? 0 : -1;
    if (!isOpen) card.removeAttribute("aria-current");
  }

  /** Mark its evidence on the timeline. If it `seeks`, the player goes there. */
  select(seeks) {
    if (!this.answer || !this.isOfOpenVideo) return;
    $(".card[aria-current]")?.removeAttribute("aria-current");
    this.element.setAttribute("aria-current", "true");
    timeline.show({ question: this.asked.text, ...this.answer });
    if (seeks && this.answer.moments.length) player.go(this.answer.moments[0][0], false);
  }

  /** Run a task that takes a signal and a function to report to, and say how it goes. */
  async #busy(doing, task) {
    const [card, status] = [this.element, $(".status", this.element)];
    const { signal } = (this.#stop = new AbortController());
    let start = null;
    const report = (line) => {
      if (signal.aborted) return;
      if (!line.ahead) start ??= Date.now();
      say(status, server.progressText(line, `${doing}… ${Math.floor((Date.now() - start) / 1000)} s`));
    };
    $(".mistake", card)?.remove();
    say(status, "Waiting…");
    $(".working", card).hidden = false;
    try {
      return await task(signal, report);
    } finally {
      this.#stop = null;
      moveFocus($(".working", card), card);
      $(".working", card).hidden = true;
    }
  }

  #consult(video, path, doing) {
    return this.#busy(doing, (signal, report) => {
      const call = () => server.work(path, { video: video.found.id, ...this.asked }, signal, report);
      return video.inTurn(() => video.use(call, signal, report), signal);
    });
  }

  #showMistake(text) {
    $(".again", this.element).before(message("mistake", text));
  }

  #showAnswer() {
    const play = ([start, end]) => {
      this.select(false);
      player.go(start, true, end);
      player.reveal();
    };
    showResult(this.element, this.answer, { play, download: (span) => this.#download(span) });
  }

  async ask(video = this.video) {
    Object.assign(this, { video, mistake: null });
    moveFocus($(".again", this.element), this.element);
    changed();
    try {
      const [path, doing] = this.asked.text ? ["page/find", "Searching"] : ["page/answer", "Answering"];
      this.answer = await this.#consult(video, path, doing);
      if (this.isOfOpenVideo) this.answer.length = player.duration();
      this.#showAnswer();
      this.select(!player.isPlaying());
    } catch (error) {
      this.#showMistake((this.mistake = error.message));
    }
    changed();
  }

  async #check() {
    if (this.#stop) return;
    try {
      this.verdict = await this.#consult(viewer.open, "page/check", "Checking");
      say($(".verdict", this.element), this.verdict);
      moveFocus($(".check", this.element), this.element);
      changed();
    } catch (error) {
      this.#showMistake(error.message);
    }
  }

  async #download([start, end]) {
    if (this.#stop) return;
    const video = viewer.open;
    try {
      const name = await this.#busy("Cutting", (signal, report) => video.work("clips", { start, end }, signal, report));
      const download = `${video.name.replace(/\.\w+$/, "")}-${start.toFixed(1)}s.mp4`;
      const href = server.address(`${video.path}/clips/${name}`);
      Object.assign(document.createElement("a"), { href, download }).click();
    } catch (error) {
      this.#showMistake(error.message);
    }
  }
}
