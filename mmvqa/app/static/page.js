// Choosing a video, and the form for questions.

import * as answers from "./answers.js";
import { $, message, say } from "./elements.js";
import * as server from "./server.js";
import { Video } from "./video.js";

let video = null;
let model = null;

/** Done again for each video, since the server may have restarted with another model. */
async function introduce() {
  model = await (await server.request("page/model")).json();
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
  return model;
}

function showViewer() {
  $("#empty").hidden = Boolean(video) || Boolean(model?.by_id);
  $("#loaded").hidden = !video?.file;
}

function closeVideo() {
  video?.close();
  video = null;
  answers.clear();
  say($("#form-mistake"), "");
  showViewer();
}

function showMistake(error) {
  $("#video-notes").replaceChildren(message("mistake", error.message));
}

function openVideo(source) {
  closeVideo();
  $("#video-notes").replaceChildren();
  const opened = (video = new Video(source, source instanceof File && introduce()));
  showViewer();
  opened.id.catch((error) => {
    if (opened !== video) return;
    closeVideo();
    showMistake(error);
  });
}

function openFiles(files) {
  if (!files.length) return;
  if (model?.by_id) return showMistake(new Error("This model takes a video's id, and no file."));
  openVideo(files[0]);
  if (files.length > 1) $("#video-notes").append(message("note", "Only the first file was taken."));
}

$("#ask").onsubmit = (event) => {
  event.preventDefault();
  const id = $("#video-id").value.trim();
  if (model?.by_id && id && id !== video?.name) openVideo(id);
  const question = $("#question").value.trim();
  const hasOptions = !$("#choices").hidden && ($("#choices").open || model.takes_options);
  const options = hasOptions ? $("#options").value.split("\n").filter((line) => line.trim()) : [];
  let mistake = question ? "" : "The question is empty.";
  if (!video) mistake = model?.by_id ? "Give a video's id first." : "Upload a video first.";
  say($("#form-mistake"), mistake);
  if (mistake) return;
  answers.ask(video, question, options);
  $("#question").select(); // Typing replaces it, and a refused one can be corrected.
};

$("#suggestion").onclick = () => {
  $("#question").value = model.example.question;
  $("#question").focus();
};

$("#example").onclick = async () => {
  try {
    const { file, question, options } = (await introduce()).example;
    openVideo(new File([await (await server.request("page/example")).blob()], file));
    $("#question").value = question;
    $("#options").value = options.join("\n");
    answers.ask(video, question, options);
  } catch (error) {
    showMistake(error);
  }
};

$("#video-id").oninput = closeVideo;
$("#choose").onclick = $("#change").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  openFiles(target.files);
  target.value = ""; // Or choosing the same file again would do nothing.
};

addEventListener("upload-again", ({ detail }) => {
  openVideo(detail.file);
  $("#question").value = detail.question;
});
addEventListener("pagehide", closeVideo);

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

introduce().catch(showMistake);
