// An answer, or what a search found, in words on its card.

import { $, clockSpan, copyOf, message, say } from "./elements.js";

const percent = (share) => `${(100 * share).toFixed(1)}%`;

const lengthOf = ({ clip_times, moments, length }) =>
  clip_times?.at(-1)[1] ?? (length || Math.max(...moments.map(([, end]) => end)));

function heading({ evidence, moments, text }) {
  if (evidence !== "found") return text || "No answer";
  return ["Nothing matches", "1 moment"][moments.length] ?? `${moments.length} moments`;
}

function evidenceText(answer) {
  const { evidence, moments, chosen, note } = answer;
  if (evidence === "found") return "";
  if (evidence === "still") return "This is a still picture, so it has no moment to mark.";
  if (evidence === "none") return "This model reads the whole video, and marks no evidence.";
  if (evidence === "whole") return `${note ?? "No moment stands out."} The answer comes from the whole video.`;
  if (evidence === "undecided") return "All clips score near 0.5, so the marks tell little.";
  const from = moments[1] ? "strongest from" : "from";
  const when = moments.length ? `, ${from} ${clockSpan(moments[0], lengthOf(answer))}` : "";
  return `Evidence: ${chosen.filter(Boolean).length} of ${chosen.length} clips${when}. ${note ?? ""}`.trim();
}

/** Of a long list of options, a model ranks the likeliest alone. The rest are at most as likely. */
function ranking({ top, options }) {
  if (!(top?.length > 1)) return [];
  const rest = (options ?? []).filter((option) => !top.some(({ answer }) => answer === option));
  return [...top, ...rest.map((answer) => ({ answer }))].map(({ answer, confidence }) => {
    const item = copyOf("#rank");
    $("bdi", item).textContent = answer;
    $(".bar span", item).style.width = percent(confidence ?? 0);
    const bound = confidence === undefined ? "≤" : "";
    $(".share", item).textContent = bound + percent(confidence ?? top.at(-1).confidence);
    return item;
  });
}

/** Fill a card. `actions` has `play` and `download`, which take a span of seconds. */
export function showResult(card, answer, actions) {
  const [length, { moments }] = [lengthOf(answer), answer];
  const row = (template, span) => {
    const item = copyOf(template);
    const when = ($(".when", item).textContent = clockSpan(span, length));
    $(".when", item).setAttribute("aria-label", `Play ${when}`);
    $(".when", item).onclick = () => actions.play(span);
    return item;
  };
  const moment = (span) => {
    const item = row("#moment", span);
    say($("small", item), span[2] === undefined ? "" : `score ${span[2].toFixed(2)}`);
    $(".download", item).setAttribute("aria-label", `Download ${clockSpan(span, length)}`);
    $(".download", item).onclick = () => actions.download(span);
    return item;
  };
  const quote = (span) => {
    const item = row("#quote", span);
    $("q", item).textContent = span[2];
    return item;
  };
  $(".result", card).hidden = false;
  $("h3 bdi", card).textContent = heading(answer);
  say($("h3 small", card), typeof answer.confidence === "number" ? `${percent(answer.confidence)} confident` : "");
  $("h3", card).after(...answer.notes.map((text) => message("note", text)));
  $(".ranking", card).append(...ranking(answer));
  $(".evidence", card).textContent = evidenceText(answer);
  $(".quotes", card).append(...(answer.quotes ?? []).map(quote));
  const isListed = moments.length > 1 || answer.evidence === "found";
  if (isListed) $(".moments", card).append(...moments.map(moment));
  $(".replay", card).hidden = !moments.length || answer.evidence === "found";
  $(".replay", card).onclick = () => actions.play(moments[0]);
  $(".buttons .download", card).hidden = !moments.length || isListed;
  $(".buttons .download", card).onclick = () => actions.download(moments[0]);
}
