// Choosing a video, and the forms for questions and searches.

import * as answers from "./answers.js";
import { $, moveFocus, say } from "./elements.js";
import { restore } from "./memory.js";
import { introduce, model } from "./model.js";
import * as server from "./server.js";
import { Video } from "./video.js";
import * as viewer from "./viewer.js";

// The options of the last question. The next one does not get them unless its user says so.
let lastOptions = null;

function showModel() {
  $("#model").textContent = model.name;
  $("#about").textContent = model.about;
  $("#limit").textContent = model.upload_mb.toLocaleString("en");
  $("#by-id").hidden = !model.by_id;
  $("#example").hidden = !model.example.file;
  $("#choices").hidden = model.takes_options === false;
  $("#choices").open ||= model.takes_options === true;
  // An example's question is about its own video.
  const question = model.example.file ? null : model.example.question;
  say($("#suggestion"), question && `For example: ${question}`);
  showViewer();
}

function showViewer() {
  $("#search").hidden = $("#loaded").hidden = !viewer.open?.hasPicture;
  if (viewer.open) moveFocus($("#empty"), $("#change"));
  $("#empty").hidden = Boolean(viewer.open) || model.by_id;
}

async function openFiles(files) {
  if (!files.length) return;
  if (model?.by_id) return viewer.showMistake(new Error("This model takes a video's id, and no file."));
  const [file, second] = files;
  say($("#form-mistake"), "");
  const isShown = await viewer.change(new Video({ name: file.name, file }));
  if (isShown && second) viewer.addNote("note", "Only the first file was taken.");
}

function ask() {
  const id = $("#video-id").value.trim();
  if (model?.by_id && id && id !== viewer.open?.name) viewer.show(Video.withId(id));
  const video = model?.by_id && !id ? null : (viewer.coming ?? viewer.open);
  const question = $("#question").value.trim();
  const hasOptions = !$("#choices").hidden && ($("#choices").open || model.takes_options);
  const options = hasOptions ? $("#options").value.split("\n").filter((line) => line.trim()) : [];
  let mistake = question ? "" : "The question is empty.";
  if (!video) mistake = model?.by_id ? "Give a video's id first." : "Upload a video first.";
  say($("#form-mistake"), mistake);
  if (mistake) return false;
  lastOptions = options.length ? $("#options").value : null;
  answers.ask(video, { question, options });
  return true;
}

/** Typing replaces what was sent, and a refused text can be corrected. A phone's keyboard would hide the answer. */
function readyForMore(input) {
  if (matchMedia("(pointer: coarse)").matches) return input.blur();
  input.focus({ preventScroll: true });
  input.setSelectionRange(0, input.value.length);
}

function dropOldOptions() {
  if (lastOptions !== $("#options").value) return;
  const old = lastOptions;
  [$("#options").value, lastOptions] = ["", null];
  $("#reuse").hidden = false;
  $("#reuse").onclick = () => {
    $("#options").value = old;
    $("#options").focus();
    $("#reuse").hidden = true;
  };
}

$("#ask").onsubmit = (event) => {
  event.preventDefault();
  if (ask()) readyForMore($("#question"));
};
$("#question").oninput = dropOldOptions;
$("#options").oninput = () => {
  lastOptions = null;
  $("#reuse").hidden = true;
};

$("#search").onsubmit = (event) => {
  event.preventDefault();
  const text = $("#text").value.trim();
  if (text) answers.ask(viewer.coming ?? viewer.open, { text });
  if (text) readyForMore($("#text"));
};

$("#suggestion").onclick = () => {
  $("#question").value = model.example.question;
  dropOldOptions();
  $("#question").focus();
};

$("#example").onclick = async ({ detail: clicks }) => {
  if (clicks > 1) return;
  try {
    const { file, question, options } = (await introduce()).example;
    openFiles([new File([await (await server.request("page/example")).blob()], file)]);
    $("#question").value = question;
    $("#options").value = options.join("\n");
    ask();
  } catch (error) {
    viewer.showMistake(error);
  }
};

$("#choose").onclick = $("#change").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  openFiles(target.files);
  target.value = ""; // Or choosing the same file again would do nothing.
};

const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dropping");
  openFiles(event.dataTransfer.files);
});

addEventListener("introduced", showModel);
addEventListener("video-changed", showViewer);

try {
  await server.persist(introduce, new AbortController().signal, () => {});
  await restore();
  const isAsked = ({ asked }) => asked.options?.length && asked.question === $("#question").value.trim();
  if (answers.cards.some(isAsked)) lastOptions = $("#options").value;
} catch (error) {
  viewer.showMistake(error);
}
