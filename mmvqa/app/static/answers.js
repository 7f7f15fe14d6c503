// The list of one video's questions and their answers.

import { $, clock, copyOf, message, say } from "./elements.js";
import * as player from "./player.js";
import * as server from "./server.js";
import * as timeline from "./timeline.js";

const list = $("#answers");

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function evidenceText({ evidence, span, chosen, clip_times }) {
  if (evidence === "still") return "This is a still picture, so it has no moment to mark.";
  if (evidence === "none") return "This model reads the whole video, and marks no evidence.";
  if (evidence === "whole") return "No moment stands out, so the answer comes from the whole video.";
  if (evidence === "undecided") return "All clips score near 0.5, so the marks tell little.";
  const clips = `Evidence: ${chosen.filter(Boolean).length} of ${chosen.length} clips`;
  if (!span) return `${clips}.`;
  const [start, end] = span.map((time) => clock(time, clip_times.at(-1)[1]));
  const runs = chosen.filter((isChosen, n) => isChosen && !chosen[n - 1]).length;
  return `${clips}, ${runs > 1 ? "strongest " : ""}from ${start} to ${end}.`;
}

function rank({ answer, confidence }) {
  const item = copyOf("#rank");
  $("bdi", item).textContent = answer;
  $(".bar span", item).style.width = percent(confidence);
  $(".share", item).textContent = percent(confidence);
  return item;
}

/** Ask the server in this video's turn, and keep an element saying how that goes. */
async function consult(video, path, asked, status, doing) {
  say(status, "Waiting…");
  status.setAttribute("aria-busy", "true");
  const result = await video
    .inTurn((id) => {
      let start = null;
      return server.work(path, { video: id, ...asked }, video.signal, ({ ahead }) => {
        if (ahead) return say(status, `Waiting, with ${ahead} ahead in the model's queue…`);
        start ??= Date.now();
        say(status, `${doing}… ${Math.floor((Date.now() - start) / 1000)} s`);
      });
    })
    .finally(() => {
      say(status, "");
      status.removeAttribute("aria-busy");
    });
  video.signal.throwIfAborted(); // An answer must not stand beside another video.
  return result;
}

function showMistake(card, video, error) {
  if (video.signal.aborted) return;
  const mistake = message("mistake", error.message);
  card.append(mistake);
  if (!error.isLost || !video.file) return;
  const again = Object.assign(document.createElement("button"), { textContent: "Upload again" });
  const detail = { file: video.file, question: $(".asked", card).textContent };
  again.onclick = () => dispatchEvent(new CustomEvent("upload-again", { detail }));
  mistake.append(again);
}

async function check(card, video, asked) {
  const button = $(".check", card);
  button.disabled = true;
  $(".mistake", card)?.remove();
  try {
    say($(".verdict", card), await consult(video, "page/check", asked, $(".verdict", card), "Checking"));
  } catch (error) {
    button.disabled = false;
    showMistake(card, video, error);
  }
}

function showAnswer(card, video, asked, answer) {
  const span = ["marked", "undecided"].includes(answer.evidence) ? answer.span : null;
  const select = () => {
    if (card.hasAttribute("aria-current")) return;
    $("[aria-current]", list)?.removeAttribute("aria-current");
    card.setAttribute("aria-current", "true");
    timeline.show(answer);
    player.go(span?.[0] ?? 0, false);
  };
  $(".result", card).hidden = false;
  $("h3 bdi", card).textContent = answer.text || "No answer";
  say($("h3 small", card), answer.confidence === null ? "" : `${percent(answer.confidence)} confident`);
  $("h3", card).after(...answer.notes.map((text) => message("note", text)));
  if (answer.top?.length > 1) $(".ranking", card).append(...answer.top.map(rank));
  $(".evidence", card).textContent = evidenceText(answer);
  $(".replay", card).hidden = !span || !video.file;
  $(".replay", card).onclick = () => {
    select();
    player.go(span[0], true, span[1]);
    player.reveal();
  };
  $(".check", card).hidden = answer.prediction === null;
  $(".check", card).onclick = () => check(card, video, asked);
  card.tabIndex = 0;
  card.onclick = select;
  card.onkeydown = (event) => event.key === "Enter" && select();
  select();
}

/** Put a question at the top of the list at once, and its answer when that comes. */
export async function ask(video, question, options) {
  const card = copyOf("#card");
  $(".asked", card).textContent = question;
  $(".source bdi", card).textContent = video.name;
  list.prepend(card);
  const asked = { question, options };
  try {
    showAnswer(card, video, asked, await consult(video, "page/answer", asked, $(".status", card), "Answering"));
  } catch (error) {
    showMistake(card, video, error);
  }
}

export const clear = () => list.replaceChildren();
